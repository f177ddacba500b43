package state

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Bounds are the oldest instants that queries may ask for. They only rise.
type Bounds struct {
	// Changes and Snapshots are commits. The feed starts after the first, and as_of at the second.
	Changes   lakefmt.Instant `json:"changes"`
	Snapshots lakefmt.Instant `json:"snapshots"`
	// Layout is the oldest moment whose file groups are known. No rows changed between Snapshots and it.
	Layout lakefmt.Instant `json:"layout"`
	// Timeline is the oldest published instant that other engines can read. Files that only older ones read leave the partition folders.
	Timeline lakefmt.Instant `json:"hudi"`
}

// Kept is the commit after which change sets are kept. Old rows are found by undoing them.
func (b Bounds) Kept() lakefmt.Instant { return min(b.Changes, b.Snapshots) }

// Cleaned returns the state with higher bounds, less all that only the old ones needed.
func (s *State) Cleaned(b Bounds) *State {
	next := *s
	next.Bounds, next.Groups = b, nil
	next.Packs = without(s.Packs, func(p Pack) bool { return p.Last <= b.Kept() })
	next.Commits = without(s.Commits, func(c *Commit) bool { return c.Instant <= b.Kept() })
	for _, g := range s.Groups {
		if g := g.cleaned(b); len(g.Bases) > 0 || g.Bulk || g.Open.First != 0 {
			next.Groups = append(next.Groups, g)
		}
	}
	return &next
}

func (g *Group) cleaned(b Bounds) *Group {
	next := *g
	next.Bulk = g.Bulk && g.Created > b.Changes
	switch oldest, ok := g.SliceAt(b.Timeline); {
	case g.hidden(b) && g.Retired <= b.Layout && (!g.Dropped || g.Retired <= b.Changes):
		next.Bases, next.Logs = nil, nil
	case ok:
		next.Bases = without(g.Bases, func(base Base) bool { return base.Instant < oldest.Base.Instant })
		next.Logs = slices.Clone(g.Logs[g.logsThrough(oldest.Base.Instant):])
	}
	return &next
}

// hidden reports whether no instant that other engines can read has the group.
func (g *Group) hidden(b Bounds) bool { return g.Retired != 0 && g.Retired <= b.Timeline }
