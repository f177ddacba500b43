package state

import (
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A restore of several commits is two pins: the moment that it returns to, and the last commit before it began.
const restoreToPin, restoreBasisPin = "restore", "restore-basis"

// Restoring is a restore. It undoes the changes after To, of the keys that have none after Basis.
type Restoring struct{ To, Basis lakefmt.Instant }

// Restoring returns the one that is unfinished, if any is.
func (s *State) Restoring() (r Restoring, ok bool) {
	r.To, ok = s.Pins[restoreToPin]
	r.Basis = s.Pins[restoreBasisPin]
	return r, ok
}

// Begin returns the entry that comes before its first commit.
func (r Restoring) Begin() *Ingest {
	return &Ingest{Pins: Holds{restoreToPin: &r.To, restoreBasisPin: &r.Basis}}
}

// End returns the entry that comes after its last.
func (Restoring) End() *Ingest { return &Ingest{Pins: Holds{restoreToPin: nil, restoreBasisPin: nil}} }

// RestoreNotices warns for as long as only some rows are restored.
func (s *State) RestoreNotices() []lakefmt.Notice {
	r, ok := s.Restoring()
	if !ok {
		return nil
	}
	return []lakefmt.Notice{{Code: "restoring", Instant: s.Instant, Urgent: true, Message: fmt.Sprintf(
		"a restore to %s has returned only some of the rows so far. If its process has ended, the compactor finishes it, or run: cdclake compact", r.To)}}
}
