package datafile

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// In a copy-on-write table, a range gives each group that it touches a new base file, made from the one before.

// StreamWeight is what reading and writing some rows takes beside windows, which the account grants one by one:
// a row group on its way in and out, and some copies of a row.
func StreamWeight(window, rows, bytes int64) int64 {
	const rowGroups, copies = 8 << 20, 6
	return min(rowGroups, window, copies*bytes) + copies*bytes/max(rows, 1)
}

// Updated streams the rows of a group's base file of an instant, or of none, as some records replace and delete them. It sorts those.
func (r Reader) Updated(ctx context.Context, g *state.Group, base lakefmt.Instant, newer []groupfile.Record) iter.Seq2[*groupfile.Record, error] {
	slices.SortFunc(newer, byKey)
	slice, _ := g.SliceAt(base)
	changes := stream.Of(func(emit func(*groupfile.Record) error) (err error) {
		for i := 0; err == nil && i < len(newer); i++ {
			err = emit(&newer[i])
		}
		return err
	})
	return Overlaid(r.Scan(ctx, slice), changes, nil)
}

// unwrittenRange streams a base file that a range has yet to write: the last one that is sure to exist, under the ranges since.
func (s *Slice) unwrittenRange(ctx context.Context, p *state.Publication, keys keyRange, columns []bool) records {
	var (
		ranges []part
		older  state.Slice
	)
	for p != nil && !p.Range.Empty() {
		ranges = append(ranges, s.standIn(p))
		older, _ = s.Group.SliceAt(p.Range.First - 1)
		p = s.State.PendingAt(older.Base.Instant)
	}
	changes := stream.Of(func(emit func(*groupfile.Record) error) error {
		return s.sorted(ctx, s.Group.ID, stream.Values(ranges), keys, emit)
	})
	return Overlaid(s.scan(ctx, []state.Slice{older}, keys, columns), changes, nil)
}

// changedSince is Newer for a group that has no logs. It compares the base file of a moment with the current one.
func (r Reader) changedSince(ctx context.Context, g *state.Group, moment lakefmt.Instant, keys keyRange) records {
	then, _ := g.SliceAt(moment)
	deletes := stream.Of(func(emit func(*groupfile.Record) error) error {
		gone, noColumns := groupfile.Record{Instant: lakefmt.Latest}, make([]bool, len(r.State.Schema().Columns))
		return stream.Each(r.scan(ctx, []state.Slice{then}, keys, noColumns), func(record *groupfile.Record) error {
			gone.Key = record.Key
			return emit(&gone)
		})
	})
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		return stream.Each(liveOfEach([]records{r.scan(ctx, []state.Slice{g.Current()}, keys, nil), deletes}), func(record *groupfile.Record) error {
			if record.Instant <= moment {
				return nil
			}
			return emit(record)
		})
	})
}
