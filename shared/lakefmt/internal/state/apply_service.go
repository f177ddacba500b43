package state

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
)

// maxHistory is how many history files are kept. No snapshot needs any: one is enough
// to make Hudi refuse a CDC query that starts in the archive.
const maxHistory = 32

func (s *State) applyService(e *Entry) {
	s.Fence = max(s.Fence, e.Fence)
	switch {
	case e.Plan != nil:
		s.Plan = &Plan{Version: e.Version, Instant: e.Instant, Groups: e.Plan}
	case e.Compacted != nil:
		s.completePlan()
	case e.Cluster != nil:
		s.cluster(e.Cluster)
	case e.Merge != nil:
		s.merge(e.Merge)
	case e.Pack != nil:
		s.Packs = append(s.Packs, *e.Pack)
		s.Commits = without(s.Commits, func(c *Commit) bool { return c.Instant <= e.Pack.Last })
	case e.Clean != nil:
		before := *s
		*s = *before.Cleaned(*e.Clean)
		if s.Figures.LastClean = e.Instant; s.Bounds.Hudi > before.Bounds.Hudi {
			s.complete(timeline.ActionClean, "", e.Instant, len(before.Removed(s)))
		}
	case e.Archive != nil:
		s.Timeline = without(s.Timeline, func(a *Action) bool { return a.Instant <= e.Archive.Last })
		s.History = append(slices.Clone(s.History[max(len(s.History)+1-maxHistory, 0):]), *e.Archive)
		s.Manifest++
	}
}

// complete puts a service's instant on the timeline.
func (s *State) complete(action timeline.Action, operation string, requested lakefmt.Instant, files int) {
	s.Timeline = append(s.Timeline, &Action{TimelineEntry: lakefmt.TimelineEntry{
		Instant: requested, Completed: s.Instant + 1, Action: string(action), State: completed,
		Version: s.Version, Operation: operation, Files: files,
	}})
}

func (s *State) completePlan() {
	s.Groups = slices.Clone(s.Groups)
	for _, planned := range s.Plan.Groups {
		g := s.edit(planned.Group)
		g.Bases = append(g.Bases, Base{Instant: s.Plan.Instant, Done: s.Instant, Bytes: planned.Bytes})
	}
	s.complete(timeline.ActionCommit, "COMPACT", s.Plan.Instant, len(s.Plan.Groups))
	s.Plan, s.Figures.LastCompaction = nil, s.Instant
}

func (s *State) cluster(c *Cluster) {
	s.Groups, s.Successors = slices.Clone(s.Groups), slices.Clone(s.Successors)
	output := &Group{ID: c.Output}
	for _, id := range c.Inputs {
		g := s.edit(id)
		g.Retired = s.Instant
		output.Partition, output.Written = g.Partition, max(output.Written, g.Written)
		output.Rows, output.Bytes = output.Rows+g.Rows, output.Bytes+g.Bytes
		at, _ := s.successionIndex(id)
		s.Successors = slices.Insert(s.Successors, at, Succession{From: id, To: c.Output, Instant: s.Instant})
	}
	s.add(output)
	s.complete(timeline.ActionReplace, "CLUSTER", s.Instant, 1)
	s.Reshaped, s.Figures.LastCompaction = s.Version, s.Instant
}

func (s *State) merge(m *Merge) {
	covered := func(r index.Run) bool { return m.Run.From <= r.From && r.Through <= m.Run.Through }
	at := slices.IndexFunc(s.Runs, covered)
	if s.Runs = without(s.Runs, covered); len(m.Run.Shards) > 0 {
		s.Runs = slices.Insert(s.Runs, at, m.Run)
	}
	s.Successors = without(s.Successors, func(e Succession) bool { return e.Instant <= m.Settled })
}
