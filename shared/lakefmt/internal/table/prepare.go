package table

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// prepare writes all that a step needs before its marker, and returns the marker's content.
func (t *Table) prepare(ctx context.Context, step journal.Step, content *Content) (marker []byte, err error) {
	switch e, s := step.Entry, step.After; {
	case step.Marker() == "":
		return nil, nil
	case e.Write != nil:
		return t.prepareWrite(ctx, step, content)
	case e.Cluster != nil:
		return t.prepareCluster(ctx, step)
	case e.Plan != nil:
		return compactionPlan(s), nil
	case e.Compacted != nil:
		return timeline.EncodeCommit(t.Layout(s, e.Instant), timeline.ActionCommit, compactionCommit(step)), nil
	case e.Clean != nil:
		return cleanMetadata(step), nil
	default:
		_, marker = timeline.Manifest(s.Manifest, s.History)
		return marker, nil
	}
}

func logInstants(slice state.Slice) []lakefmt.Instant {
	instants := make([]lakefmt.Instant, len(slice.Logs))
	for i, log := range slice.Logs {
		instants[i] = log.Instant
	}
	return instants
}

func compactionPlan(s *state.State) []byte {
	var plan []timeline.Slice
	for _, planned := range s.Plan.Groups {
		slice := s.Group(planned.Group).Current()
		plan = append(plan, timeline.Slice{Base: s.BaseFile(slice.Group, slice.Base.Instant).DataFile, Logs: logInstants(slice)})
	}
	return timeline.EncodeCompactionPlan(plan)
}

func compactionCommit(step journal.Step) *timeline.Commit {
	commit, s := &timeline.Commit{Operation: "COMPACT"}, step.Before
	for i, planned := range s.Plan.Groups {
		g := s.Group(planned.Group)
		commit.Stats = append(commit.Stats, timeline.WriteStat{
			File: s.BaseFile(g, s.Plan.Instant).DataFile, Size: step.Entry.Compacted.Sizes[i], Rows: planned.Rows, Base: g.Current().Base.Instant,
		})
	}
	return commit
}

func (t *Table) prepareCluster(ctx context.Context, step journal.Step) ([]byte, error) {
	s, cluster := step.After, step.Entry.Cluster
	body, err := t.Blobs.Open(ctx, cluster.Staged)
	if err != nil {
		return nil, err
	}
	g := s.Group(cluster.Output)
	stat := timeline.WriteStat{File: s.BaseFile(g, s.Instant).DataFile, Rows: g.Rows, Counts: lakefmt.Counts{Inserted: g.Rows}}
	if stat.Size, err = t.createSized(ctx, step, stat.File.Key(), body); err != nil {
		return nil, err
	}
	commit := &timeline.Commit{Operation: "CLUSTER", Stats: []timeline.WriteStat{stat}, Replaced: replaced(s, cluster.Inputs)}
	return timeline.EncodeCommit(t.Layout(s, s.Instant), timeline.ActionReplace, commit), nil
}

func replaced(s *state.State, groups []uint64) map[string][]string {
	byPartition := map[string][]string{}
	for _, id := range groups {
		partition := s.Group(id).Partition
		byPartition[partition] = append(byPartition[partition], s.Table.FileID(id))
	}
	return byPartition
}

func cleanMetadata(step journal.Step) []byte {
	var removed []groupfile.DataFile
	for _, file := range step.Before.Removed(step.After) {
		removed = append(removed, file.DataFile)
	}
	s := step.After
	return timeline.EncodeClean(s.Instant, s.Bounds.Hudi, max(s.LastWrite, s.Bounds.Hudi), removed)
}
