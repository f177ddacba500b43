package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// source is a source table as the commit has left it so far.
type source struct {
	state.Source
	// told holds the notices that the commit has raised about it.
	told [notices]bool
	// marker stands for the snapshot in Lacks, which would otherwise allocate an event for each row.
	marker lakefmt.Event
}

func (j *Judge) sourceOf(e *Event) *source { return j.source(e.Origin.Table) }

func (j *Judge) source(id uint32) *source {
	if j.last != nil && j.last.ID == id {
		return j.last
	}
	if j.sources == nil {
		j.sources = map[uint32]*source{}
	}
	if j.sources[id] == nil {
		j.sources[id] = &source{Source: state.Source{ID: id}}
		if at, found := state.FindSource(j.Stored, id); found {
			j.sources[id].Source = j.Stored[at]
			j.sources[id].Snapshot.Unmet = 0 // An entry holds only what it adds.
		}
	}
	j.last = j.sources[id]
	return j.last
}

// Sources returns what the commit knows of the source tables that it had events of.
func (j *Judge) Sources() (sources []state.Source) {
	for _, s := range j.sources {
		if s.ID != 0 || s.Floor != 0 || s.OffsetFloor != 0 || s.Head != (state.Head{}) {
			sources = append(sources, s.Source)
		}
	}
	slices.SortFunc(sources, func(a, b state.Source) int { return cmp.Compare(a.ID, b.ID) })
	return sources
}

// Observe moves the head of an event's source table, if the event is its latest, and looks for a change of log.
func (j *Judge) Observe(e *Event) {
	p, s := &e.Position, j.sourceOf(e)
	old := s.Head
	head := state.Head{Time: p.Time, Server: cmp.Or(e.Origin.Server, old.Server), Commit: cmp.Or(p.Transaction, p.Commit), Log: p.Log, Stream: e.Stream}
	if p.Time == 0 || e.SetAside != 0 || !head.After(&old) {
		return
	}
	s.Head = head
	fell := p.Log != 0 && p.Log < old.Log
	switch {
	case differ(head.Server, old.Server), fell && p.Transaction > old.Commit:
		j.advise(e, sourceChanged)
	case fell && s.beginsLog(e, &old):
		j.advise(e, sourceRestored)
	default:
		return
	}
	if fell {
		j.countFall(e, old.Time)
	}
}

// beginsLog reports whether a new head, whose position is below the old one's, is of another log.
func (s *source) beginsLog(e *Event, old *state.Head) bool {
	p, head := &e.Position, &s.Head
	later, commitsKnown := wellAfter(p.Time, old.Time), head.Commit != 0 && old.Commit != 0
	switch {
	case p.Time == old.Time:
		return false
	case e.Action == lakefmt.Truncate:
		// It waits for all that write to its table, so in one log nothing older lies above it.
		return later || farBelow(p.Log, old.Log)
	case later && p.Snapshot && !p.Partial && !p.AdHoc && p.Log != s.Snapshot.Log:
		// A snapshot begins at the end of its log.
		return true
	case later && commitsKnown && !p.Snapshot && head.Commit < old.Commit && head.Stream == old.Stream:
		// One partition gets its commits in order.
		return true
	case commitsKnown && p.Transaction == 0 && !farBelow(head.Commit, old.Commit):
		// A change lies far below its neighbours if its transaction was open for long. Its commit does not.
		return false
	}
	return farBelow(p.Log, old.Log)
}

// countFall records that the head's position has fallen after a time, and warns if that keeps happening.
func (j *Judge) countFall(e *Event, after int64) {
	s := j.sourceOf(e)
	if !s.breaksBetween(after-time.Hour.Milliseconds(), e.Position.Time+1) {
		s.Falls = 0
	}
	s.Falls++
	s.addBreak(after)
	if s.Interleaved() {
		j.doubt(e, interleaved)
	}
}

// farBelow reports a fall of positions that the transactions of one log do not make by interleaving.
func farBelow(position, other uint64) bool {
	const far = 1 << 30
	return position < other && other-position > far || halved(position, other)
}

// halved reports a position that is less than half of another, in a log that is past its first megabyte.
func halved(position, other uint64) bool { return position < other/2 && other-position > 1<<20 }

// restart records that an event's log has started again, after the given time of the old one.
func (j *Judge) restart(e *Event, after int64) {
	j.sourceOf(e).addBreak(after)
	j.advise(e, sourceRestored)
}

const maxBreaks = 8

func (s *source) addBreak(time int64) {
	if at, found := slices.BinarySearch(s.Breaks, time); !found {
		breaks := slices.Insert(slices.Clone(s.Breaks), at, time)
		s.Breaks = breaks[max(len(breaks)-maxBreaks, 0):]
	}
}

// breaksBetween reports whether the positions fell between two database times.
func (s *source) breaksBetween(earlier, later int64) bool {
	return slices.ContainsFunc(s.Breaks, func(last int64) bool { return earlier <= last && last < later })
}

func (j *Judge) lowerFloors(e *Event) {
	s := j.sourceOf(e)
	s.Floor = state.Lowest(s.Floor, e.Position.Log)
	if e.Stream != 0 && e.Position.Log == 0 {
		s.OffsetFloor = state.Lowest(s.OffsetFloor, uint64(e.Place.Offset)+1)
	}
}
