package datafile

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Newer streams the last record of each key in some logs of a group, deletes included, in byte order.
func (r Reader) Newer(ctx context.Context, g *state.Group, logs []state.Log) iter.Seq2[*groupfile.Record, error] {
	return stream.Of(func(emit func(*groupfile.Record) error) error {
		m := merger{Reader: r, seen: map[string]bool{}, converters: r.State.Converters(r.Schema)}
		err := m.addNewer(ctx, state.Slice{Group: g, Logs: logs})
		slices.SortFunc(m.records, byKey)
		for i := 0; err == nil && i < len(m.records); i++ {
			err = emit(&m.records[i])
		}
		return err
	})
}
