package mirror

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// rowsName names a file of the rows that no section has.
func (s *Slice) rowsName(number int) name {
	if s.Sections == nil {
		return s.name(allRows, number)
	}
	return s.name(newerRows, number)
}

func (s *Slice) pinRows() {
	files := []*File{}
	for more := s.Sections == nil || s.through != 0; more; {
		f := s.pin(s.rowsName(len(files)))
		files = append(files, f)
		if f == nil || f.through != s.through {
			s.Folder.Release(files...)
			return
		}
		more = f.more
	}
	s.rows = files
}

func (s *Slice) copyRows(ctx context.Context) error {
	rows := s.newer(ctx)
	if s.Sections == nil {
		slice, err := s.Reader.Load(ctx, s.slice, smallBase)
		if err != nil {
			return err
		}
		rows = slice.Rows(ctx, nil, nil)
	}
	w := &rowWriter{Slice: s, schema: s.Reader.State.Schema()}
	w.start()
	defer func() { w.encoder.Release() }()
	if err := stream.Each(rows, w.add); err != nil {
		return err
	}
	return w.endFile(false)
}

// newer streams the slice's newer records, and keeps their keys.
func (s *Slice) newer(ctx context.Context) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		const perKey = 32
		keys, size := [][]byte{}, 0
		err := stream.Each(s.Reader.After(ctx, s.slice), func(record *groupfile.Record) error {
			keys, size = append(keys, bytes.Clone(record.Key)), size+perKey+len(record.Key)
			return emit(record)
		})
		if err == nil {
			s.keys = keys
			s.Reader.Blobs.Keep(s.keysName(), int64(s.through), keys, int64(size))
		}
		return err
	})
}

func (s *Slice) keysName() string { return "keys newer than " + s.base().Key() }

func (s *Slice) newerKeys(ctx context.Context) (_ [][]byte, err error) {
	if s.keys == nil {
		s.keys, _ = s.Reader.Blobs.Cached(s.keysName(), int64(s.through)).([][]byte)
	}
	if s.keys == nil && s.through != 0 {
		err = stream.Each(s.newer(ctx), func(*groupfile.Record) error { return nil })
	}
	return s.keys, err
}

// rowWriter encodes rows as pages, which then take the same way to a file as a base file's.
type rowWriter struct {
	*Slice
	schema  *schema.Schema
	encoder *columnar.Encoder
	count   int
}

func (w *rowWriter) start() {
	w.encoder, w.count = columnar.Snappy.NewEncoder(w.Fields[:len(w.schema.Columns)]), 0
}

func (w *rowWriter) add(record *groupfile.Record) error {
	const pageBytes = 256 << 10
	if record.Row == nil {
		return nil
	}
	if w.encoder.GroupBytes() >= basefile.SectionBytes {
		if err := w.endFile(true); err != nil {
			return err
		}
		w.encoder.Release()
		w.start()
	}
	w.encoder.Pending().Add(record.Row)
	w.encoder.EndRow(len(record.Row))
	w.count++
	if w.encoder.PageBytes() < pageBytes {
		return nil
	}
	return w.endPage()
}

func (w *rowWriter) endPage() error {
	for i := range w.schema.Columns {
		if t := &w.schema.Columns[i].Type; t.Kind != schema.Unknown {
			w.encoder.Column(i).Take(w.encoder.Pending(), t)
		}
	}
	w.encoder.EndPage()
	return w.encoder.Pending().Finish()
}

func (w *rowWriter) endFile(more bool) error {
	if err := w.endPage(); err != nil {
		return err
	}
	chunks := make([]*columnar.Chunk, len(w.schema.Columns))
	for i, pages := range w.encoder.TakePages() {
		var err error
		if t := w.Fields[i].Type; t.Kind == schema.Unknown || slices.Contains(w.Withheld, i) {
			chunks[i] = columnar.Nulls(t, w.count)
		} else if chunks[i], err = merge(t, []columnar.Pages{pages}); err != nil {
			return err
		}
	}
	f := &File{Rows: int64(w.count), name: w.rowsName(len(w.rows)), through: w.through, more: more}
	if err := w.write(f, nil, chunks, newMask(w.count)); err != nil {
		return err
	}
	w.rows = append(w.rows, f)
	return nil
}
