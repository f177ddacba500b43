package mirror

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Fields returns the columns of the copies of a table's files.
func Fields(s *schema.Schema) []columnar.Field {
	fields := make([]columnar.Field, 0, len(s.Columns)+1)
	for i, column := range s.Columns {
		fields = append(fields, columnar.Field{Name: fmt.Sprint("c", i), Type: withTextForJSON(column.Type)})
	}
	return append(fields, columnar.Field{Name: lakefmt.LiveColumn, Type: schema.Type{Kind: schema.Bool}})
}

func withTextForJSON(t schema.Type) schema.Type {
	switch t.Kind {
	case schema.Object:
		t.Kind = schema.String
	case schema.List:
		t.Elem = new(withTextForJSON(*t.Elem))
	default:
	}
	return t
}

// A mask has a bit for each row, which is set if the row is live.
type mask []byte

func newMask(rows int) mask {
	m := slices.Repeat(mask{0xff}, (rows+7)/8)
	for row := rows; row < 8*len(m); row++ {
		m.hide(row)
	}
	return m
}

func (m mask) hide(row int) { m[row/8] &^= 1 << (row % 8) }

func (m mask) live() (rows int64) {
	for _, b := range m {
		rows += int64(bits.OnesCount8(b))
	}
	return rows
}

// write makes f of old's columns, if there is an old, the added ones, which go by position, and a mask. It leaves f pinned.
func (q *Query) write(f, old *File, added []*columnar.Chunk, m mask) error {
	pieces := [][]byte{[]byte(columnar.ChunksHead)}
	f.columns, f.extents, f.end = make([]columnar.Placed, len(added)), make([]*extent, len(added)), int64(len(columnar.ChunksHead))
	if old != nil {
		pieces, f.columns, f.extents, f.end = nil, slices.Clone(old.columns), slices.Clone(old.extents), old.end
	}
	for i, chunk := range added {
		if chunk != nil {
			f.columns[i], f.extents[i] = chunk.At(f.end), newExtent(f.end, chunk.Pieces, q.Now)
			pieces, f.end = append(pieces, chunk.Pieces...), f.end+chunk.Size()
		}
	}
	live := columnar.Booleans(m, int(f.Rows))
	footer, err := columnar.ChunksFooter(q.Fields, append(slices.Clip(f.columns), live.At(f.end)), f.Rows)
	if err != nil {
		return err
	}
	tail := append(slices.Clip(live.Pieces), footer)
	f.tail = newExtent(f.end, tail, q.Now)
	f.Masked, f.size = f.Rows-m.live(), f.end+f.tail.size
	moved, err := q.Folder.allocate(f, old)
	if err != nil {
		return err
	}
	if err := f.fill(old, moved, append(pieces, tail...)); err != nil {
		q.Folder.Release(f)
		return errors.Join(ErrNoRoom, err)
	}
	q.Folder.publish(f)
	return nil
}

func (f *File) fill(old *File, moved bool, pieces [][]byte) (err error) {
	out, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	if moved {
		_, err = out.Seek(old.end, io.SeekStart)
	} else if old != nil {
		err = old.copyColumns(out)
	}
	for i := 0; err == nil && i < len(pieces); i++ {
		_, err = out.Write(pieces[i])
	}
	if err == nil {
		err = out.Truncate(f.size)
	}
	if err != nil {
		return err
	}
	info, err := out.Stat()
	if err == nil {
		f.written = info.ModTime()
	}
	return err
}

func (f *File) copyColumns(out *os.File) error {
	in, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = io.CopyN(out, in, f.end)
	return err
}
