package hudi

import (
	"context"
	"runtime"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

func compactionPlan(job *publish.Job) []byte {
	var plan []timeline.Slice
	s := job.Reader.State
	for _, file := range job.Files {
		slice, _ := s.Group(file.Group).SliceAt(job.Instant - 1)
		plan = append(plan, timeline.Slice{
			Base: s.BaseFile(slice.Group, slice.Base.Instant).DataFile, Logs: logsBetween(slice.Group, slice.Base.Instant, job.Instant),
		})
	}
	return timeline.EncodeCompactionPlan(plan)
}

// logsBetween returns the instants of a group's logs that lie strictly between two.
func logsBetween(g *state.Group, after, before lakefmt.Instant) (instants []lakefmt.Instant) {
	for _, log := range g.Logs {
		if after < log.Instant && log.Instant < before {
			instants = append(instants, log.Instant)
		}
	}
	return instants
}

func compactionCommit(job *publish.Job) []byte {
	s, commit := job.Reader.State, &timeline.Commit{Operation: job.Operation}
	for _, file := range job.Files {
		commit.Stats = append(commit.Stats, timeline.WriteStat{
			File: s.BaseFile(s.Group(file.Group), job.Instant).DataFile, Size: file.Size, Rows: file.Rows, Base: file.Base,
		})
	}
	// Readers take the table's schema from the newest commit, so it is that of the last published write.
	return timeline.EncodeCommit(job.Reader.Layout(lastWrite(s, job.Version)), timeline.ActionCommit, commit)
}

// prepareRewrite writes what Hudi calls a clustering.
func prepareRewrite(ctx context.Context, job *publish.Job) ([]byte, error) {
	// hudi-rs reads only the innermost folders, so the first new file would hide the old ones from it.
	if job.Rebuilt != nil && job.Rebuilt.Deeper {
		if _, err := closeTable(ctx, job); err != nil {
			return nil, err
		}
	}
	s, commit := job.Reader.State, &timeline.Commit{Operation: job.Operation, Stats: make([]timeline.WriteStat, len(job.Outputs)), Replaced: replaced(job)}
	err := stream.Parallel(ctx, len(job.Outputs), runtime.GOMAXPROCS(0), func(ctx context.Context, i int) (err error) {
		output, stat := job.Outputs[i], &commit.Stats[i]
		stat.File, stat.Rows, stat.Inserted = s.BaseFile(s.Group(output.Group), job.Instant).DataFile, output.Rows, output.Rows
		stat.Size, err = job.WriteOutput(ctx, output)
		return err
	})
	if err != nil {
		return nil, err
	}
	return timeline.EncodeCommit(job.Reader.Layout(job.Instant), timeline.ActionReplace, commit), nil
}

// replaced maps partitions to the file IDs that a publication hides.
func replaced(job *publish.Job) map[string][]string {
	s, byPartition := job.Reader.State, map[string][]string{}
	for _, id := range job.Replaced {
		partition := s.Group(id).Partition
		byPartition[partition] = append(byPartition[partition], s.Table.FileID(id))
	}
	return byPartition
}

// lastWrite returns the newest instant, other than a clean, whose publication the entries through a version decided.
func lastWrite(s *state.State, through lakefmt.Version) (instant lakefmt.Instant) {
	for _, action := range s.Timeline {
		if action.Version <= through && action.Action != state.ActionClean {
			instant = max(instant, action.Instant)
		}
	}
	return instant
}
