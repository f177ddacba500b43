package read

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// commitsOfKey finds the commits in (after, through] that changed f.key, and reads no others.
// The index names the last, and each change names the one before it. Dropping a group
// writes no change, so those commits are found by the groups that the key was in.
func (f *feed) commitsOfKey(ctx context.Context, after, through lakefmt.Instant) (iter.Seq2[*state.Commit, error], error) {
	items, err := index.Find(ctx, f.Table.Blobs, f.State.Runs, [][]byte{f.key})
	if err != nil {
		return nil, err
	}
	item := items[0]
	var instants []lakefmt.Instant
	held := map[*state.Group]bool{f.State.Heir(item.Group, f.key): true}
	// An insert does not say where the key's earlier row was, so any group dropped up to then may be it.
	// Nor does the change before it, if the key may have moved since.
	unknownThrough := lakefmt.Beginning
	for instant := item.Changed; instant > after; {
		link, err := f.link(ctx, instant)
		if err != nil {
			return nil, err
		}
		instants, held[f.State.Heir(link.origin, f.key)], held[f.State.Heir(link.result, f.key)] = append(instants, instant), true, true
		if link.origin == 0 && link.previous != 0 && link.previous <= max(after, f.State.Moved) {
			unknownThrough = max(unknownThrough, instant)
		}
		instant = link.previous
	}
	f.searched = func(g *state.Group) bool { return held[g] || g.Retired <= unknownThrough }
	for _, g := range f.State.Groups {
		if g.Dropped && g.Rows > 0 && g.Retired > after && f.searched(g) {
			instants = append(instants, g.Retired)
		}
	}
	slices.Sort(instants)
	return stream.Of(func(emit func(*state.Commit) error) error {
		for _, instant := range slices.Compact(instants) {
			if err := stream.Each(f.history().Commits(ctx, instant-1, min(instant, through)), emit); err != nil {
				return err
			}
		}
		return nil
	}), nil
}

// link is one commit's part in a key's history: the row's group before and after, and the commit before.
type link struct {
	origin, result uint64
	previous       lakefmt.Instant
}

func (f *feed) link(ctx context.Context, instant lakefmt.Instant) (link, error) {
	commit, err := f.history().Latest(ctx, instant)
	if err != nil {
		return link{}, err
	}
	if commit != nil && commit.Instant == instant {
		for set, err := range f.history().Sets(ctx, stream.Values([]*state.Commit{commit}), history.Selection{}) {
			if err != nil {
				return link{}, err
			}
			for i := range set.Changes {
				if c := &set.Changes[i]; !c.Superseded && f.selects(c.Key) {
					return link{c.Origin, c.To, c.Previous}, nil
				}
			}
		}
	}
	return link{}, lakefmt.Errorf(lakefmt.ErrCorrupt, "commit %s lacks a change of key %.80q: run cdclake verify", instant, f.key)
}
