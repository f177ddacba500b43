package datafile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// An output of a rebuild is its staged file under its patches. A patch is frames of records by key, of which an empty row is a delete.

// AppendPatch adds a record to the payload of a patch.
func AppendPatch(payload []byte, record *groupfile.Record) []byte {
	payload = binary.AppendVarint(binary.AppendVarint(frame.AppendBytes(payload, record.Key), int64(record.Instant)), record.Seq)
	return frame.AppendBytes(payload, record.Row)
}

func (r Reader) patch(ctx context.Context, ref blob.Ref, written lakefmt.Instant) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		converter := r.State.Converter(r.State.SchemaIndex(written), r.Schema)
		return stream.Each(r.Blobs.Payloads(ctx, ref), func(payload []byte) (err error) {
			for f := frame.NewFields(payload); err == nil && f.More(); {
				record := groupfile.Record{Key: f.Bytes(), Instant: lakefmt.Instant(f.Int()), Seq: f.Int()}
				if row := f.Bytes(); len(row) > 0 {
					record.Row, err = converter.Convert(row)
				}
				if err != nil || f.Err() != nil {
					return blob.Damaged(ref.Object, errors.Join(err, f.Err()))
				}
				err = emit(&record)
			}
			return err
		})
	})
}

func (r Reader) patched(ctx context.Context, p *state.Publication, output state.Output) records {
	rows := r.staged(ctx, output.Staged, p.Instant)
	for _, ref := range output.Patches {
		rows = Overlaid(rows, r.patch(ctx, ref, p.Instant), nil)
	}
	return rows
}

// unwrittenOutput streams the rows above after of a rebuild's output. Its uploads go once its file is written, and then it goes on in that.
func (s *Slice) unwrittenOutput(ctx context.Context, p *state.Publication, after []byte, columns []bool) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		after = bytes.Clone(after)
		for record, err := range s.patched(ctx, p, outputOf(p, s.Group.ID)) {
			if _, missing := blob.Missing(err); missing {
				return stream.Each(s.stored(ctx, s.State.BaseFile(s.Group, p.Instant), s.appetite, after, columns), emit)
			}
			if err == nil && bytes.Compare(record.Key, after) > 0 {
				after, err = append(after[:0], record.Key...), emit(record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
