package datafile

import (
	"context"
	"errors"
	"iter"
	"path"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// baseRows streams a range of the slice's base file. One that is not written yet comes from what it will be written from.
func (s *Slice) baseRows(ctx context.Context, keys keyRange, columns []bool) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		if s.Base.Instant == 0 {
			return nil
		}
		file := s.State.BaseFile(s.Group, s.Base.Instant)
		if s.base != nil {
			rows := basefile.Scan(s.base, s.State.SchemaAt(file.Instant), keys.after, columns)
			return stream.Each(keys.cut(s.converted(ctx, rows, file.StoredKey(), file.Instant)), emit)
		}
		_, err := s.Index(ctx, file)
		switch p := s.unwritten(file, err); {
		case p == nil && err != nil:
			return err
		case p == nil:
			return stream.Each(keys.cut(s.stored(ctx, file, s.appetite, keys.after, columns)), emit)
		case p.Rebuilt != nil:
			return stream.Each(keys.cut(s.unwrittenOutput(ctx, p, keys.after, columns)), emit)
		case p.Order != nil:
			return stream.Each(keys.cut(s.unwrittenCell(ctx, p, outputOf(p, s.Group.ID), keys.after)), emit)
		case p.Range.Empty():
			return stream.Each(keys.cut(s.fromInputs(ctx, p, s.Group.ID, keys.after, columns)), emit)
		default:
			return stream.Each(s.unwrittenRange(ctx, p, keys, columns), emit)
		}
	})
}

// cut ends rows with the range.
func (k keyRange) cut(rows records) records {
	if k.through == nil {
		return rows
	}
	return func(yield func(*groupfile.Record, error) bool) {
		for record, err := range rows {
			if err == nil && k.endsBefore(record.Key) || !yield(record, err) {
				return
			}
		}
	}
}

// Index returns the index of a base file that must exist.
func (r Reader) Index(ctx context.Context, file state.File) (*basefile.Index, error) {
	x, cached := r.Blobs.Cached(file.Key(), 0).(*basefile.Index)
	if cached {
		return x, nil
	}
	err := locate(file, func(key string) (err error) {
		x, err = basefile.ReadIndex(ctx, r.Blobs, key, r.State.SchemaAt(file.Instant))
		return err
	})
	if err == nil {
		r.Blobs.Keep(file.Key(), 0, x, x.Footprint())
	}
	return x, err
}

// stored streams a base file that must exist.
func (r Reader) stored(ctx context.Context, file state.File, appetite int64, after []byte, columns []bool) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		x, err := r.Index(ctx, file)
		if err != nil {
			return err
		}
		return stream.Each(r.converted(ctx, x.Scan(ctx, r.ranges(file), appetite, after, columns), file.StoredKey(), file.Instant), emit)
	})
}

// A row that is being decoded is held so many times: as a page, as a row, and converted or rendered.
const rowCopies = 3

// converted brings the rows of an object from the schema of an instant to the reader's, and blames the object for their damage.
// It holds the memory of the largest so far, which no file's index tells beforehand.
func (r Reader) converted(ctx context.Context, rows records, object string, written lakefmt.Instant) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		var out groupfile.Record
		converter, share, held := r.State.Converter(r.State.SchemaIndex(written), r.Schema), account.From(ctx), int64(0)
		defer func() { share.Drop(held) }()
		for record, err := range rows {
			if _, named := errors.AsType[*blob.DamageError](err); errors.Is(err, lakefmt.ErrCorrupt) && !named {
				return blob.Damaged(object, err)
			} else if err != nil {
				return err
			}
			if more := rowCopies*int64(len(record.Row)) - held; more > 0 {
				share.Count(more)
				held += more
			}
			if converter != nil {
				out, record = *record, &out
				if out.Row, err = converter.Convert(out.Row); err != nil {
					return blob.Damaged(object, err)
				}
			}
			if err := emit(record); err != nil {
				return err
			}
		}
		return nil
	})
}

// WriteBase encodes rows in the reader's schema as a dense base file, and finishes the buffer. The journal says how many there are.
func (r Reader) WriteBase(out *stream.Buffer, file state.File, count int64, rows iter.Seq2[*groupfile.Record, error]) error {
	w, written := basefile.NewWriter(out, r.Layout(file.Instant), file.Partition, file.Name()), int64(0)
	err := stream.Each(rows, func(record *groupfile.Record) error {
		written++
		return w.Add(record)
	})
	if err != nil {
		return err
	}
	if written != count {
		return lakefmt.Errorf(lakefmt.ErrCorrupt, "file group %s has %d rows, and the journal says %d: run cdclake verify",
			path.Join(file.Partition, file.FileID), written, count)
	}
	return w.Finish()
}
