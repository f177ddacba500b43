package resolve

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// errEnough ends a scan early.
var errEnough = errors.New("the scan has found enough")

func (r *resolver) scan(ctx context.Context, g *state.Group) iter.Seq2[*groupfile.Record, error] {
	return datafile.Current(r.table.Blobs, r.state).Scan(ctx, g.Current())
}

// withStates visits rows together with what the index knows of their keys. It asks the index about many at a time.
func (r *resolver) withStates(ctx context.Context, rows iter.Seq2[*groupfile.Record, error], visit func(*groupfile.Record, *index.State) error) error {
	const maxRows, maxBytes = 2048, 1 << 20
	var (
		records []groupfile.Record
		keys    [][]byte
		size    int
	)
	flush := func() error {
		// Find answers in the order of the index, which puts shorter keys first.
		slices.SortFunc(records, func(a, b groupfile.Record) int { return index.Compare(a.Key, b.Key) })
		items, err := index.Find(ctx, r.table.Blobs, r.state.Runs, keys)
		for i := 0; err == nil && i < len(items); i++ {
			err = visit(&records[i], &items[i].State)
		}
		records, keys, size = records[:0], keys[:0], 0
		return err
	}
	err := stream.Each(rows, func(record *groupfile.Record) error {
		key := bytes.Clone(record.Key)
		records, keys, size = append(records, groupfile.Record{Key: key, Row: paging.Clone(record.Row)}), append(keys, key), size+len(record.Row)
		if len(records) < maxRows && size < maxBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// addRow gives the commit a stored row that no event names.
func (r *resolver) addRow(record *groupfile.Record) {
	key := r.budget.keeper.Keep(record.Key)
	r.keys.get(key, index.Hash(key)).Row = r.budget.keeper.Keep(record.Row)
}
