package replay

import (
	"cmp"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// A snapshot does not report the rows that were deleted before it. Once it has ended, they are
// those of its source table that it did not have, and that no change has written since.

// MayRepeat reports whether the table may have rows of a snapshot row's source from before the snapshot.
func (j *Judge) MayRepeat(e *Event) bool {
	s, p := j.sourceOf(e), &e.Position
	if s.Snapshot.Log == p.Log {
		return s.Snapshot.Repeated
	}
	return s.Floor != 0 && (s.Floor < p.Log || older(s.Head.Time, p.Time) || len(s.Breaks) > 0) || j.Untracked
}

// followSnapshot keeps track of a source's snapshot, given the verdict on each of its events.
func (j *Judge) followSnapshot(e *Event, v Verdict) {
	p, s := &e.Position, j.sourceOf(e)
	snapshot, applies := &s.Snapshot, v != Replayed && v != Truncated
	isRow := p.Snapshot && !p.Partial && p.Log != 0
	if isRow && applies && (p.Log != snapshot.Log && !older(p.Time, snapshot.Time) || j.Overwrites) {
		j.beginSnapshot(e, s)
	}
	if !snapshot.Repeated {
		return
	}
	old := snapshot.Partition(e.Stream)
	next := old
	switch {
	case isRow && p.Log == snapshot.Log:
		snapshot.Ended, next.Through = snapshot.Ended || p.Last, old.Through || p.Last
		snapshot.Refused = snapshot.Refused || !applies && e.Key.Live && j.Lacks(s.ID, &e.Key.State)
		next.Start = cmp.Or(old.Start, e.Place.Offset+1)
	case !p.Snapshot && e.SetAside == 0 && p.Log != 0 && s.compare(snapshotPoint(snapshot), e.point()) < 0 && !older(p.Time, snapshot.Time):
		next.Through = true
	}
	if next != old && e.Stream != 0 {
		snapshot.SetPartition(next)
	}
	if applies {
		j.Meet(e)
	}
}

func (j *Judge) beginSnapshot(e *Event, s *source) {
	p := &e.Position
	next := state.SourceSnapshot{Log: p.Log, Time: p.Time, Server: e.Origin.Server}
	if !j.Overwrites && j.MayRepeat(e) && j.Rows() > 0 {
		next.Repeated, next.Unmet, next.AdHoc = true, j.Rows(), p.AdHoc
		if p.Origin != nil {
			next.Name = p.Origin.Table
		}
	}
	s.Snapshot, s.Missing = next, 0
}

// Meet takes a row off its snapshot's Unmet, if the event that is about to write it is its first since the snapshot began.
func (j *Judge) Meet(e *Event) {
	if s := j.sourceOf(e); s.Snapshot.Repeated && e.Key.Live && j.Lacks(s.ID, &e.Key.State) {
		s.Snapshot.Unmet--
	}
}

func snapshotPoint(s *state.SourceSnapshot) point {
	return point{server: s.Server, log: s.Log, time: s.Time}
}

// Predates reports whether a row is of a snapshot's source table, and was last written at an earlier position.
func (j *Judge) Predates(k *index.State, snapshot *Event) bool {
	return k.Snapshot != snapshot.Position.Log && max(k.Log, k.Snapshot) != 0 && !j.Survives(k, snapshot)
}

// MayPredate is Predates before the snapshot's rows have been judged, when it is not yet known whether they begin a new log.
func (j *Judge) MayPredate(k *index.State, snapshot *Event) bool {
	p := &snapshot.Position
	return j.Predates(k, snapshot) || k.Log != 0 && k.Snapshot != p.Log && covers(snapshot, k) && wellAfter(p.Time, k.Time)
}

// IsGone reports a row that its source's snapshot, which has ended, did not have.
func (j *Judge) IsGone(id uint32, k *index.State) bool {
	s := j.Snapshot(id)
	return s.Ended && !s.AdHoc && j.Lacks(id, k)
}

// Lacks reports whether a source's repeated snapshot has not had a row, and no change since has either.
func (j *Judge) Lacks(id uint32, k *index.State) bool {
	s := j.source(id)
	snapshot := &s.Snapshot
	marker := Event{Event: &s.marker, Origin: index.Origin{Table: id, Server: snapshot.Server}}
	s.marker.Position = lakefmt.Position{Log: snapshot.Log, Time: snapshot.Time}
	if len(snapshot.Partitions) > 0 {
		marker.Stream = snapshot.Partitions[0].Stream
	}
	switch start := snapshot.Partition(k.Stream).Start; {
	case !snapshot.Repeated || !j.Predates(k, &marker):
		return false
	case k.Touched != index.Now && (snapshot.Began == 0 || k.Touched < snapshot.Began):
		return true
	// A transaction that was open during the snapshot comes after it, though its positions are lower.
	case start != 0:
		return k.Offset < start-1
	}
	return k.Time != 0 && k.Read < snapshot.Time && k.Time < snapshot.Time-time.Minute.Milliseconds() || k.Time == 0 && older(k.Read, snapshot.Time)
}

// Snapshot returns what is known of a source table's last snapshot.
func (j *Judge) Snapshot(id uint32) *state.SourceSnapshot { return &j.source(id).Snapshot }

// FinishSnapshot records that the rows which a source's snapshot did not have are gone.
func (j *Judge) FinishSnapshot(id uint32) {
	s := j.Snapshot(id)
	*s = state.SourceSnapshot{Log: s.Log, Time: s.Time, Server: s.Server}
}
