package upkeep

import (
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// horizon is how far the journal has stood for a grace period. Every replica that is inside its lease has seen that far.
type horizon struct {
	// version is the newest such entry, and base the checkpoint to replay it from.
	version, base lakefmt.Version
	// floor is the newest such checkpoint.
	floor lakefmt.Version
}

// findHorizon reads the horizon off a listing. It is zero if the listing does not hold all that a replay needs.
func findHorizon(objects []storage.Object, head lakefmt.Version, settledAt time.Time) (h horizon) {
	entries := map[lakefmt.Version]bool{}
	for _, object := range objects {
		if v, ok := journal.ParseEntryKey(object.Key); ok {
			if entries[v] = true; v <= head && object.Modified.Before(settledAt) {
				h.version = max(h.version, v)
			}
		}
	}
	for _, object := range objects {
		if v, ok := journal.ParseCheckpointKey(object.Key); ok && v <= h.version {
			if h.base = max(h.base, v); object.Modified.Before(settledAt) {
				h.floor = max(h.floor, v)
			}
		}
	}
	for v := h.base + 1; v <= h.version; v++ {
		if !entries[v] {
			return horizon{}
		}
	}
	return h
}

// garbage is a plan to delete.
type garbage struct {
	// instants are archived timeline files, oldest first. files and journal may go in any order.
	instants, files, journal []storage.Object
	// fence, if set, would let a later run delete the uploads that no entry has claimed.
	fence  lakefmt.Version
	strays int
	// archivable is the prefix of the timeline that can be archived once files are gone.
	archivable []*state.Action
}

// sweeper sorts objects by two states: the head, and the settled one at the horizon.
type sweeper struct {
	horizon
	head, settled *state.State
	// needed is what settled needs. An object that it does not, and that is no newer than it, is never needed again.
	needed map[string]bool
}

// planSweep names only objects whose keys are of our making and, for data files, bear the table's ID.
// An upload that is older than abandonedAt and still unclaimed is taken to have lost its writer.
func planSweep(objects []storage.Object, h horizon, head, settled *state.State, abandonedAt time.Time) (g garbage) {
	w := sweeper{h, head, settled, settled.Needs()}
	for file := range settled.Files() {
		w.needed[state.Attic+file.Key()] = true
	}
	if plan := settled.Plan; plan != nil {
		for _, planned := range plan.Groups {
			key := settled.BaseFile(settled.Group(planned.Group), plan.Instant).Key()
			w.needed[key], w.needed[state.Attic+key] = true, true
		}
	}
	claimed := head.Needs()
	for _, object := range objects {
		basis, isUpload := blob.ParseUpload(object.Key)
		switch {
		case w.needed[object.Key]:
		case w.isArchived(object.Key):
			g.instants = append(g.instants, object)
		case w.isTrimmed(object.Key):
			g.journal = append(g.journal, object)
		case w.isObsolete(object.Key), isUpload && basis < settled.Fence,
			strings.HasPrefix(object.Key, clockFolder) && len(object.Key) == len(clockKey(0)) && object.Modified.Before(abandonedAt):
			g.files = append(g.files, object)
		case isUpload && head.Fence <= basis && basis <= head.Version && !claimed[object.Key] && object.Modified.Before(abandonedAt):
			g.fence, g.strays = max(g.fence, basis+1), g.strays+1
		}
	}
	g.archivable = w.archivable()
	return g
}

func (w *sweeper) isArchived(key string) bool {
	file, ok := timeline.ParseTimelineFile(key)
	return ok && file.Requested <= w.head.Archived()
}

func (w *sweeper) isTrimmed(key string) bool {
	if v, ok := journal.ParseEntryKey(key); ok {
		return v < w.floor
	}
	v, ok := journal.ParseCheckpointKey(key)
	return ok && v < w.floor
}

func (w *sweeper) isObsolete(key string) bool {
	s := w.settled
	if file, ok := groupfile.ParseDataFile(strings.TrimPrefix(key, state.Attic)); ok {
		return s.Table.Owns(file) && file.Instant <= s.Instant
	}
	if instant, ok := state.ParseCDCKey(key); ok {
		return instant <= s.Archived()
	}
	if file, ok := timeline.ParseHistoryFile(key); ok {
		return file.Last <= s.Archived() && !slices.ContainsFunc(s.History, func(kept timeline.HistoryFile) bool { return kept.Key() == key })
	}
	number, ok := timeline.ParseManifest(key)
	return ok && number < s.Manifest
}

// archivable stops before the oldest log that is still in a partition folder. Hudi 1.0.2 would
// replay an archived log over a newer base file, and so return stale rows, once it is three days old.
// Hudi's bound is itself a write and its clean is later still, so the newest of both stay active.
func (w *sweeper) archivable() []*state.Action {
	limit := w.settled.Bounds.Hudi
	for file := range w.settled.Files() {
		if file.Log && !file.InAttic {
			limit = min(limit, file.Instant)
		}
	}
	return slices.DeleteFunc(w.head.ActionsByInstant(), func(a *state.Action) bool { return a.Instant >= limit })
}
