package upkeep

import (
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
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
func findHorizon(objects []storage.Object, through lakefmt.Version, settledAt time.Time) (h horizon) {
	entries := map[lakefmt.Version]bool{}
	for _, object := range objects {
		if v, ok := journal.ParseEntryKey(object.Key); ok {
			entries[v] = true
			if v <= through && object.Modified.Before(settledAt) {
				h.version = max(h.version, v)
			}
		}
	}
	for _, object := range objects {
		if v, ok := journal.ParseCheckpointKey(object.Key); ok && v <= h.version {
			h.base = max(h.base, v)
			if object.Modified.Before(settledAt) {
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
	// floor is the horizon's.
	floor lakefmt.Version
	// instants are archived timeline files, oldest first. checkpoints must all be gone before entries. The rest may go in any order.
	instants, files, checkpoints, entries []storage.Object
	// fence, if set, would let a later run delete the uploads that no entry has claimed.
	fence  lakefmt.Version
	strays int
	// archivable is the prefix of the timeline that can be archived once files are gone.
	archivable []*state.Action
	// spotless means that there is nothing to do, and that every object is too old for waiting to change that.
	spotless bool
	// versions are Iceberg's and Delta's, and go in order. viewFailure says why those of a format could not be found.
	versions    []storage.Object
	viewFailure error
}

func (g *garbage) objects() int {
	return len(g.instants) + len(g.versions) + len(g.files) + len(g.checkpoints) + len(g.entries)
}

// sweeper sorts objects by two states: the head, and the settled one at the horizon.
type sweeper struct {
	horizon
	head, settled *state.State
	format        publish.Retention
	// needed is what settled needs. An object that it does not, and that is no newer than it, is never needed again.
	needed map[string]bool
}

// planSweep names only objects whose keys are of our making and, for data files, bear the table's ID.
// An upload that is older than abandonedAt and still unclaimed is taken to have lost its writer.
func planSweep(objects []storage.Object, h horizon, head, settled *state.State, format publish.Retention, abandonedAt time.Time) (g garbage) {
	w := sweeper{h, head, settled, format, settled.Needs()}
	for file := range settled.Files() {
		w.needed[state.Attic+file.Key()] = true
	}
	if plan := settled.Plan; plan != nil {
		for _, planned := range plan.Groups {
			key := settled.BaseFile(settled.Group(planned.Group), plan.Instant).Key()
			w.needed[key], w.needed[state.Attic+key] = true, true
		}
	}
	claimed, shown := head.Needs(), head
	// Until an archive is published, other engines find its instants nowhere but in the timeline.
	if slices.ContainsFunc(head.Pending, func(p *state.Publication) bool { return p.Action == state.ActionArchive }) {
		shown = settled
	}
	for _, object := range objects {
		basis, isUpload := blob.ParseUpload(object.Key)
		switch {
		case w.needed[object.Key]:
		case format.Archived(shown, object.Key):
			g.instants = append(g.instants, object)
		case w.belowFloor(journal.ParseCheckpointKey(object.Key)):
			g.checkpoints = append(g.checkpoints, object)
		case w.belowFloor(journal.ParseEntryKey(object.Key)):
			g.entries = append(g.entries, object)
		case w.isObsolete(object.Key), isUpload && basis < settled.Fence,
			strings.HasPrefix(object.Key, clockFolder) && len(object.Key) == len(clockKey(0)) && object.Modified.Before(abandonedAt):
			g.files = append(g.files, object)
		case isUpload && head.Fence <= basis && basis <= head.Version && !claimed[object.Key] && object.Modified.Before(abandonedAt):
			g.fence, g.strays = max(g.fence, basis+1), g.strays+1
		}
	}
	g.floor, g.archivable = h.floor, format.Archivable(head, settled)
	return g
}

func (w *sweeper) belowFloor(v lakefmt.Version, ok bool) bool { return ok && v < w.floor }

func (w *sweeper) isObsolete(key string) bool {
	if file, ok := groupfile.ParseDataFile(strings.TrimPrefix(key, state.Attic)); ok {
		return w.settled.Table.Owns(file) && file.Instant <= w.settledThrough()
	}
	return w.format.Obsolete(w.settled, key)
}

// settledThrough is the last instant whose data files the settled state knows. The open range will get one of its own.
func (w *sweeper) settledThrough() lakefmt.Instant {
	if open := w.settled.Open; !open.Empty() {
		return open.First - 1
	}
	return w.settled.Instant
}
