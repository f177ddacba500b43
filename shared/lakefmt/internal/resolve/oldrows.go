package resolve

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// readsRow reports whether an event needs its key's stored row, even if no before image is kept.
func (r *resolver) readsRow(e *event) bool {
	if e.Action == lakefmt.Put {
		return e.request.Restoration != nil || len(e.Unavailable) > 0 || e.Position.Snapshot || e.Precombine != nil && e.Position.Log == 0 || e.state.group.Clustered()
	}
	return r.mayChangeKey(e) || r.redaction() != nil
}

// inOpenRange reports whether a key's last change may yet be netted with this one, so that no data file will have its row.
func (r *resolver) inOpenRange(s *keyState) bool {
	return !r.state.Open.Empty() && s.Previous >= r.state.Open.First
}

// loadRows finds the stored rows that the events need, in the cache or else in the data files.
func (r *resolver) loadRows(ctx context.Context) (err error) {
	if !r.keys.anyStored {
		return nil
	}
	for e := range r.all {
		if e.state != nil && e.state.group != nil && e.state.Row == nil {
			e.state.needsRow = e.state.needsRow || !r.images.OmitBefore || r.readsRow(e) || r.inOpenRange(e.state)
		}
	}
	wants, err := r.cachedRows(ctx)
	if err == nil {
		err = r.fetch(ctx, wants)
	}
	evolved := r.schema.Converter()
	for i := 0; err == nil && evolved != nil && i < len(r.keys.all); i++ {
		s := r.keys.all[i]
		stored := len(s.Row)
		if s.Row, err = evolved.Convert(s.Row); err == nil && s.Row != nil {
			s.Row, err = r.budget.keeper.Keep(s.Row), r.budget.load(len(s.Row)-stored)
		}
	}
	return err
}

// fetch reads files side by side only while the account can spare that.
func (r *resolver) fetch(ctx context.Context, wants []datafile.Want) error {
	return datafile.Current(r.table.Blobs, r.state).FetchInto(ctx, wants, r.budget.keep)
}

// The cache may have to wait for a disk, so it is asked from up to maxCacheReaders goroutines, for keysPerCacheRead keys at a time.
const keysPerCacheRead, maxCacheReaders = 256, 16

// cachedRows takes rows from the cache, and returns those still wanted.
func (r *resolver) cachedRows(ctx context.Context) ([]datafile.Want, error) {
	shares := slices.Collect(slices.Chunk(r.keys.all, keysPerCacheRead))
	wants := make([][]datafile.Want, len(shares))
	// Each reader holds a bucket of the cache, and a copy of its row.
	const rowsPerReader = 4
	readers := r.budget.share.Window() / (rowsPerReader*r.state.Bytes()/max(r.state.Rows(), 1) + 1)
	err := stream.Parallel(ctx, len(shares), int(min(max(readers, 1), maxCacheReaders)), func(_ context.Context, i int) (err error) {
		converters := r.state.Converters(len(r.state.Schemas) - 1)
		// A row of the cache is copied, or it would keep all of its commit in memory after the cache had let go.
		keeper, uncounted := account.Keeper{Arena: r.budget.arena}, 0
		for _, s := range shares[i] {
			if !s.needsRow {
				continue
			}
			row, version := r.table.Rows.Get(cache.Commit{Name: r.table.Name, Table: r.state.Table.ID, Instant: int64(s.Changed)}, s.Hash, s.Key)
			if row == nil {
				wants[i] = append(wants[i], datafile.WantAt(s.group.Stored, lakefmt.Latest, s.Changed, s.Key, &s.Row))
				continue
			}
			if row, err = converters(version).Convert(row); err != nil {
				return err
			}
			s.Row = keeper.Keep(row)
			uncounted += len(s.Row)
			if uncounted >= countEvery {
				if err := r.budget.load(uncounted); err != nil {
					return err
				}
				uncounted = 0
			}
		}
		return r.budget.load(uncounted)
	})
	return slices.Concat(wants...), err
}
