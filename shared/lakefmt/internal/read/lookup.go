package read

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// lookUp answers a query for keys through the index, which knows only the present.
// It declines, and delivers nothing, if one of the rows has changed or moved since the moment.
func (s *scan) lookUp(ctx context.Context, deliver func(*state.Group, *groupfile.Record) error) (done bool, _ error) {
	var keys [][]byte
	for key := range s.keys {
		keys = append(keys, []byte(key))
	}
	items, err := index.Find(ctx, s.Table.Blobs, s.State.Runs, keys)
	if err != nil {
		return false, err
	}
	walked := map[*state.Group]bool{}
	for _, g := range s.groups {
		walked[g] = true
	}
	var wants []datafile.Want
	for _, item := range items {
		g := s.State.Heir(item.Group, item.Key)
		if item.Changed > s.moment || g != nil && (g.Created > s.moment || g.Retired > s.moment) {
			return false, nil
		}
		if walked[g] && bytes.Compare(item.Key, s.after(g)) > 0 {
			wants = append(wants, datafile.WantAt(g, lakefmt.Latest, item.Changed, item.Key, new(schema.Row)))
		}
	}
	err = s.files().Fetch(ctx, wants)
	slices.SortFunc(wants, func(a, b datafile.Want) int {
		return cmp.Or(cmp.Compare(a.Group.ID, b.Group.ID), bytes.Compare(a.Key, b.Key))
	})
	for i := 0; err == nil && i < len(wants); i++ {
		err = deliver(wants[i].Group, &groupfile.Record{Key: wants[i].Key, Row: *wants[i].Into})
	}
	return true, err
}
