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
func (d *Folder) write(f, old *File, fields []columnar.Field, added []*columnar.Chunk, m mask) error {
	pieces := [][]byte{[]byte(columnar.ChunksHead)}
	f.columns, f.end = make([]columnar.Placed, len(added)), int64(len(columnar.ChunksHead))
	if old != nil {
		pieces, f.columns, f.end = nil, slices.Clone(old.columns), old.end
	}
	for i, chunk := range added {
		if chunk != nil {
			pieces, f.columns[i], f.end = append(pieces, chunk.Pieces...), chunk.At(f.end), f.end+chunk.Size()
		}
	}
	live := columnar.Booleans(m, int(f.Rows))
	footer, err := columnar.ChunksFooter(fields, append(slices.Clip(f.columns), live.At(f.end)), f.Rows)
	if err != nil {
		return err
	}
	f.Masked, f.size = f.Rows-m.live(), f.end+live.Size()+int64(len(footer))
	moved, err := d.allocate(f, old)
	if err != nil {
		return err
	}
	if err := f.fill(old, moved, append(append(pieces, live.Pieces...), footer)); err != nil {
		d.Release(f)
		return errors.Join(ErrNoRoom, err)
	}
	d.publish(f)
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
