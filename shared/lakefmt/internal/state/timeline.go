package state

import (
	"cmp"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// The actions, as the timeline's API names them. A compaction is requested as ActionPlan, and
// completes as ActionCompaction. ActionArchive is only ever a publication, and never on the timeline.
const (
	ActionWrite      = "deltacommit"
	ActionReplace    = "replacecommit"
	ActionPlan       = "compaction"
	ActionCompaction = "commit"
	ActionClean      = "clean"
	ActionArchive    = "archive"
)

// The states of an instant. A commit is Committed until it is published.
const (
	Requested = "requested"
	Committed = "committed"
	Completed = "completed"
)

// Action is an instant on the active timeline. Its Version is that of the entry which decided its publication.
type Action struct {
	lakefmt.TimelineEntry
	// First is the first write of a range of several. Counts then sums them all.
	First lakefmt.Instant `json:"first,omitempty"`
	// CDC means that its changes are published one by one.
	CDC bool `json:"cdc,omitempty"`
}

// complete decides a publication, and puts its instant on the timeline.
func (s *State) complete(p *Publication, files int) *Action {
	s.decide(p)
	action := &Action{TimelineEntry: lakefmt.TimelineEntry{
		Instant: p.Instant, Completed: p.Completed, Action: p.Action, State: Completed,
		Version: s.Version, Operation: p.Operation, Files: files,
	}}
	s.Timeline = append(s.Timeline, action)
	return action
}

// Finished returns the actions that are known to be published.
func (s *State) Finished() []*Action {
	n := len(s.Timeline)
	for n > 0 && len(s.Pending) > 0 && s.Timeline[n-1].Version >= s.Pending[0].Version {
		n--
	}
	return s.Timeline[:n]
}

// ActionsByInstant returns the timeline in the order of requested times.
func (s *State) ActionsByInstant() []*Action {
	return slices.SortedFunc(slices.Values(s.Timeline), func(a, b *Action) int { return cmp.Compare(a.Instant, b.Instant) })
}

// Archive moves the oldest instants, from First through Last, from the active timeline to a file of its history.
type Archive struct {
	First    lakefmt.Instant `json:"first"`
	Last     lakefmt.Instant `json:"last"`
	Size     int64           `json:"size"`
	Checksum uint32          `json:"checksum"`
}

// maxHistory is how many history files are kept. No snapshot needs any: one is enough
// to make a reader refuse a query for changes that starts in the archive.
const maxHistory = 32

func (a *Archive) apply(s *State) {
	s.Timeline = without(s.Timeline, func(action *Action) bool { return action.Instant <= a.Last })
	s.History = append(slices.Clone(s.History[max(len(s.History)+1-maxHistory, 0):]), *a)
	s.Manifest++
	s.decide(&Publication{Action: ActionArchive, Instant: s.Instant})
}

// Archived is the newest instant that has left the active timeline.
func (s *State) Archived() lakefmt.Instant {
	if len(s.History) == 0 {
		return lakefmt.Beginning
	}
	return s.History[len(s.History)-1].Last
}
