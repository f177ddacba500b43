package resolve

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// readsRow reports whether an event needs its key's stored row, even if no before image is kept.
func (r *resolver) readsRow(e *event) bool {
	if e.kind == lakefmt.Put {
		return len(e.Unavailable) > 0 || e.Position.Snapshot || e.order != nil && e.Position.Log == 0
	}
	return r.isDonor(e)
}

// inOpenRange reports whether a key's last change may yet be netted with this one, so that no data file will have its row.
func (r *resolver) inOpenRange(s *slot) bool {
	return !r.state.Open.Empty() && s.previous >= r.state.Open.First
}

// loadRows finds the stored rows that the events need, in the cache or else in the data files.
func (r *resolver) loadRows(ctx context.Context) (err error) {
	if !r.slots.anyStored {
		return nil
	}
	for e := range r.all {
		if e.slot != nil && e.slot.group != nil && e.slot.row == nil {
			e.slot.needsRow = e.slot.needsRow || !r.images.OmitBefore || r.readsRow(e) || r.inOpenRange(e.slot)
		}
	}
	wants, err := r.recallRows(ctx)
	if err != nil {
		return err
	}
	err = datafile.Current(r.table.Blobs, r.state).Fetch(ctx, wants)
	evolved := schema.NewConverter([]*schema.Schema{r.schema.stored, r.schema.Schema})
	for i := 0; err == nil && evolved != nil && i < len(r.slots.all); i++ {
		r.slots.all[i].row, err = evolved.Convert(r.slots.all[i].row)
	}
	return err
}

// The cache may have to wait for a disk, so it is asked from up to maxRecalls goroutines, for recallShare keys at a time.
const recallShare, maxRecalls = 256, 16

// recallRows takes rows from the cache, and returns those still wanted.
func (r *resolver) recallRows(ctx context.Context) ([]datafile.Want, error) {
	shares := slices.Collect(slices.Chunk(r.slots.all, recallShare))
	wants := make([][]datafile.Want, len(shares))
	err := stream.Parallel(ctx, len(shares), maxRecalls, func(_ context.Context, i int) (err error) {
		converters := r.state.Converters(len(r.state.Schemas) - 1)
		for _, s := range shares[i] {
			if !s.needsRow {
				continue
			}
			row, version := r.table.Rows.Get(cache.Commit{Table: r.state.Table.ID, Instant: int64(s.Changed)}, s.Hash, s.Key)
			if row == nil {
				wants[i] = append(wants[i], datafile.WantAt(s.group.stored, lakefmt.Latest, s.Changed, s.Key, &s.row))
			} else if s.row, err = converters(version).Convert(row); err != nil {
				return err
			}
		}
		return nil
	})
	return slices.Concat(wants...), err
}
