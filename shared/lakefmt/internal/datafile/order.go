package datafile

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// An output of a rewrite with an order has rows from anywhere in its inputs. A cell has
// its staged rows, less those that have changed since the basis. The rest has those.

// unwrittenCell streams such an output's rows above after. Searching all inputs for them takes long, so that is the last resort.
func (r Reader) unwrittenCell(ctx context.Context, p *state.Publication, output state.Output, after []byte) records {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		last := bytes.Clone(after)
		emitNext := func(record *groupfile.Record) error {
			if bytes.Compare(record.Key, last) <= 0 {
				return nil
			}
			last = append(last[:0], record.Key...)
			return emit(record)
		}
		for record, err := range r.FromStaged(ctx, p, output) {
			if errors.Is(err, lakefmt.ErrCorrupt) || errors.Is(err, ErrNoBasis) {
				return stream.Each(r.cellFromInputs(ctx, p, output.Group), emitNext)
			}
			if err == nil {
				err = emitNext(record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (r Reader) cellFromStaged(ctx context.Context, p *state.Publication, output state.Output) records {
	switch {
	case output.Group == p.Order.Rest():
		return Overlaid(stream.Values[*groupfile.Record](nil), r.gained(ctx, p, keyRange{}), nil)
	case output.Changed:
		return Overlaid(r.staged(ctx, output.Staged, p.Basis), r.changedKeys(ctx, p), nil)
	}
	return r.staged(ctx, output.Staged, p.Basis)
}

// changedKeys streams a delete for each key that has changed since the basis. Every cell needs them, so they are cached if they are few.
func (r Reader) changedKeys(ctx context.Context, p *state.Publication) records {
	const name, perKey = "changed keys", 32
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		var record groupfile.Record
		emitDelete := func(key []byte) error {
			record.Key = key
			return emit(&record)
		}
		keys, cached := r.Blobs.Cached(name, int64(p.Version)).([][]byte)
		if cached {
			return stream.Each(stream.Values(keys), emitDelete)
		}
		share, size, fits := account.From(ctx), int64(0), true
		defer func() { share.Drop(size) }()
		err := stream.Each(r.gained(ctx, p, keyRange{}), func(changed *groupfile.Record) error {
			more := int64(len(changed.Key) + perKey)
			if fits = fits && size+more <= share.Window(); fits {
				share.Count(more)
				keys, size = append(keys, bytes.Clone(changed.Key)), size+more
			}
			return emitDelete(changed.Key)
		})
		if err == nil && fits {
			r.Blobs.Keep(name, int64(p.Version), keys, size)
		}
		return err
	})
}

// cellFromInputs reads the inputs one by one, and asks the rewrite's moves about each row.
func (r Reader) cellFromInputs(ctx context.Context, p *state.Publication, output uint64) records {
	const batchRows, batchBytes = 4096, 1 << 20
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		var (
			batch []groupfile.Record
			keys  [][]byte
			size  int
		)
		sorter := NewRecordSorter(ctx)
		defer sorter.Close()
		sift := func() error {
			groups, err := index.Destinations(ctx, r.Blobs, p.Order.Moves, keys)
			for i := 0; err == nil && i < len(batch); i++ {
				if record := &batch[i]; record.Instant > p.Basis || groups[string(record.Key)] == output {
					err = sorter.Add(0, record)
				}
			}
			batch, keys, size = batch[:0], keys[:0], 0
			return err
		}
		err := stream.Each(r.ScanEach(ctx, r.lastSlices(p), nil), func(record *groupfile.Record) error {
			if changed := record.Instant > p.Basis; changed != (output == p.Order.Rest()) {
				return nil
			}
			own := detach(*record)
			batch, keys, size = append(batch, own), append(keys, own.Key), size+len(own.Row)
			if len(batch) < batchRows && size < batchBytes {
				return nil
			}
			return sift()
		})
		if err == nil {
			err = sift()
		}
		if err != nil {
			return err
		}
		return stream.Each(sorter.Sorted(), func(placed *Placed) error { return emit(&placed.Record) })
	})
}

func outputOf(p *state.Publication, group uint64) state.Output {
	return p.Outputs[slices.IndexFunc(p.Outputs, func(o state.Output) bool { return o.Group == group })]
}
