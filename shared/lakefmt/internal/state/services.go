package state

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// CompactionPlan starts a compaction of some groups. Their new base files will hold all changes before it.
type CompactionPlan []PlannedGroup

// PlannedGroup is a file group as it stood when its compaction was planned.
type PlannedGroup struct {
	Group uint64 `json:"group"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// Plan is the one compaction that is pending.
type Plan struct {
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	Groups  []PlannedGroup  `json:"groups"`
}

func (groups CompactionPlan) apply(s *State) {
	s.closeRangeBefore()
	s.Plan = &Plan{Version: s.Version, Instant: s.Instant, Groups: groups}
	p := &Publication{Action: ActionPlan, Instant: s.Instant}
	for _, planned := range groups {
		p.Files = append(p.Files, PublishedFile{Group: planned.Group})
	}
	s.decide(p)
}

// Compacted completes the pending plan. Sizes holds those of its base files, in the plan's order.
type Compacted struct {
	Sizes []int64 `json:"sizes"`
}

func (c *Compacted) apply(s *State) {
	p := &Publication{Action: ActionCompaction, Instant: s.Plan.Instant, Completed: s.Instant + 1, Operation: "COMPACT"}
	s.Groups = slices.Clone(s.Groups)
	for i, planned := range s.Plan.Groups {
		g := s.edit(planned.Group)
		p.Files = append(p.Files, PublishedFile{Group: g.ID, Base: g.Current().Base.Instant, Rows: planned.Rows, Size: c.Sizes[i]})
		g.Bases = append(g.Bases, Base{Instant: s.Plan.Instant, Done: s.Instant, Bytes: planned.Bytes})
	}
	s.complete(p, len(p.Files))
	s.Plan, s.Figures.LastCompaction = nil, s.Instant
}

// Merge replaces the index runs that Run covers.
type Merge struct {
	Run index.Run `json:"run"`
	// Settled, if set, says that no key names a file group any longer that was rewritten at or before it.
	Settled lakefmt.Instant `json:"settled,omitempty"`
}

func (m *Merge) apply(s *State) {
	covered := func(r index.Run) bool { return m.Run.From <= r.From && r.Through <= m.Run.Through }
	at := slices.IndexFunc(s.Runs, covered)
	s.Runs = without(s.Runs, covered)
	if len(m.Run.Shards) > 0 {
		s.Runs = slices.Insert(s.Runs, at, m.Run)
	}
	s.Successors = without(s.Successors, func(e Succession) bool { return e.Instant <= m.Settled })
}

// Pack is one object with the change sets of consecutive commits, and at its end their directory.
type Pack struct {
	First     lakefmt.Instant `json:"first"`
	Last      lakefmt.Instant `json:"last"`
	Commits   int             `json:"commits"`
	Directory blob.Ref        `json:"directory"`
}

// Size is that of the pack's object.
func (p Pack) Size() int64 { return p.Directory.Offset + p.Directory.Length }

func (p *Pack) apply(s *State) {
	s.Packs = append(s.Packs, *p)
	s.Commits = without(s.Commits, func(c *Commit) bool { return c.Instant <= p.Last })
}

// Clean raises the bounds.
type Clean struct{ Bounds }

func (c *Clean) apply(s *State) {
	before := *s
	*s = *before.Cleaned(c.Bounds)
	s.Figures.LastClean = s.Instant
	if s.Bounds.Timeline == before.Bounds.Timeline {
		return
	}
	p := &Publication{Action: ActionClean, Instant: s.Instant, Completed: s.Instant + 1}
	for _, file := range before.Removed(s) {
		p.Removed = append(p.Removed, file.DataFile)
	}
	s.complete(p, len(p.Removed))
}

// Fence bars later entries from referring to new uploads with a lower basis, so that the cleaner may delete those.
type Fence lakefmt.Version

func (f Fence) apply(s *State) { s.Fence = max(s.Fence, lakefmt.Version(f)) }
