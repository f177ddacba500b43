// Package hudi publishes a table as an Apache Hudi table, version 8, merge-on-read or copy-on-write.
// A range of commits is one deltacommit, or one commit. Its timeline file is written last, and makes it visible.
package hudi

import (
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Format is the [publish.Format] of the table whose folder is Store.
type Format struct{ Store storage.Store }

// Marker is a publication's timeline file, an archive's manifest, or the object that follows a [Format.Switch].
func (Format) Marker(s *state.State, p *state.Publication) string {
	if p.Action == state.ActionArchive {
		key, _ := Manifest(s)
		return key
	}
	if p.Rebuilt.Switches() {
		return switchedKey(p.Instant)
	}
	return timelineKey(s, p)
}

func timelineKey(s *state.State, p *state.Publication) string {
	return timeline.TimelineFile{Action: actionOf(s, p.Action, p.Instant), Requested: p.Instant, Completed: p.Completed}.Key()
}

// actionOf returns Hudi's name for an action. A copy-on-write table has neither deltacommits
// nor compactions. When a change of type needs all its files written again, that is a commit too.
func actionOf(s *state.State, action string, instant lakefmt.Instant) timeline.Action {
	if s.CopyOnWriteAt(instant) && (action == state.ActionWrite || action == state.ActionPlan) {
		return timeline.ActionCommit
	}
	return timeline.Action(action)
}

// PlanFile returns the timeline file of the compaction that was planned at an instant.
func PlanFile(s *state.State, instant lakefmt.Instant) timeline.TimelineFile {
	return timeline.TimelineFile{Action: actionOf(s, state.ActionPlan, instant), Requested: instant}
}

// Prepare implements [publish.Format].
func (Format) Prepare(ctx context.Context, job *publish.Job) ([]byte, error) {
	switch s := job.Reader.State; {
	case !job.Range.Empty():
		return prepareWrite(ctx, job)
	case job.Action == state.ActionReplace:
		return prepareRewrite(ctx, job)
	case job.Action == state.ActionPlan:
		return compactionPlan(job), nil
	case job.Action == state.ActionCompaction:
		return compactionCommit(job), nil
	case job.Action == state.ActionClean:
		return timeline.EncodeClean(job.Instant, s.Bounds.Timeline, lastWrite(s, job.Version), job.Removed), nil
	default:
		_, manifest := Manifest(s)
		return manifest, nil
	}
}

// Occupied looks for hoodie.properties.
func (f Format) Occupied(ctx context.Context) (bool, error) {
	_, err := f.Store.Stat(ctx, timeline.PropertiesKey)
	if errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return err == nil, blob.ReadFailure(timeline.PropertiesKey, err)
}

// PublishedAfter returns the first timeline file of a later instant.
func (f Format) PublishedAfter(ctx context.Context, instant lakefmt.Instant) (string, error) {
	const folder = timeline.TimelineFolder
	objects, err := f.Store.List(ctx, storage.Listing{Folder: folder, After: folder + (instant + 1).String(), Limit: 1, Shallow: true})
	if err != nil {
		return "", fmt.Errorf("list %s: %w", folder, err)
	}
	if len(objects) == 0 || objects[0].Key[len(folder)] > '9' {
		return "", nil
	}
	return objects[0].Key, nil
}

// TimelineFiles returns the files of an action: its completed one, and before that a compaction's plan.
func TimelineFiles(s *state.State, a *state.Action) []timeline.TimelineFile {
	completed := timeline.TimelineFile{Action: actionOf(s, a.Action, a.Instant), Requested: a.Instant, Completed: a.Completed}
	if a.Action == state.ActionCompaction {
		return []timeline.TimelineFile{PlanFile(s, a.Instant), completed}
	}
	return []timeline.TimelineFile{completed}
}
