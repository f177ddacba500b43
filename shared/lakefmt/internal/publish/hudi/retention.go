package hudi

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Manifest returns the object that lists a state's history.
func Manifest(s *state.State) (key string, body []byte) {
	files := make([]timeline.HistoryFile, len(s.History))
	for i, file := range s.History {
		files[i] = timeline.HistoryFile(file)
	}
	return timeline.Manifest(s.Manifest, files)
}

// Archivable stops before the oldest log that is still in a partition folder. Hudi 1.0.2 would
// replay an archived log over a newer base file, and so return stale rows, once it is three days old.
// The timeline's bound is itself a write and its clean is later still, so the newest of both stay active.
func (Format) Archivable(head, settled *state.State) []*state.Action {
	limit := settled.Bounds.Timeline
	for file := range settled.Files() {
		if file.Log && !file.InAttic {
			limit = min(limit, file.Instant)
		}
	}
	return slices.DeleteFunc(head.ActionsByInstant(), func(a *state.Action) bool { return a.Instant >= limit })
}

// Archive implements [publish.Retention]. No reader sees the file before the manifest lists it.
func (Format) Archive(s *state.State, actions []*state.Action) (*publish.ArchivePlan, error) {
	var archived []timeline.Archived
	plan := &publish.ArchivePlan{}
	for _, action := range actions {
		files := TimelineFiles(s, action)
		archived = append(archived, timeline.Archived{TimelineFile: files[len(files)-1]})
		for _, file := range files {
			plan.Instants = append(plan.Instants, storage.Object{Key: file.Key()})
		}
	}
	body, err := timeline.EncodeHistory(archived)
	plan.Entry = &state.Archive{First: actions[0].Instant, Last: actions[len(actions)-1].Instant, Size: int64(len(body)), Checksum: frame.Checksum(0, body)}
	plan.File, plan.Body = timeline.HistoryFile(*plan.Entry).Key(), body
	return plan, err
}

// Archived names timeline files. Hudi takes all before the first active instant for committed, which is why they go in order.
func (Format) Archived(head *state.State, key string) bool {
	file, ok := timeline.ParseTimelineFile(key)
	return ok && file.Requested <= head.Archived()
}

// Obsolete names the cdc files of instants that are archived or redacted, and replaced history files and manifests.
func (Format) Obsolete(settled *state.State, key string) bool {
	if instant, ok := parseCDCKey(key); ok {
		return instant <= max(settled.Archived(), min(settled.Redacted, settled.Bounds.Timeline))
	}
	if file, ok := timeline.ParseHistoryFile(key); ok {
		listed := func(kept state.Archive) bool { return timeline.HistoryFile(kept).Key() == key }
		return file.Last <= settled.Archived() && !slices.ContainsFunc(settled.History, listed)
	}
	number, ok := timeline.ParseManifest(key)
	return ok && number < settled.Manifest
}
