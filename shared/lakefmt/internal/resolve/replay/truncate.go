package replay

import (
	"cmp"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// point is where a row, an event or a truncate stands in its source.
type point struct {
	server           uint32
	transaction, log uint64
	time             int64
}

func (e *Event) point() point {
	return point{e.Origin.Server, e.Position.Transaction, e.Position.Log, e.Position.Time}
}

func markPoint(mark *state.Watermark) point {
	return point{mark.Server, mark.Transaction, mark.Log, mark.Time}
}

// rowPoint is where a key's row was last written.
func rowPoint(k *index.State) point {
	switch {
	case k.Flags&index.Snapshotted != 0:
		return point{log: k.Snapshot, time: cmp.Or(k.Read, k.Time)}
	case k.Flags&index.Numbered != 0:
		return point{k.Origin.Server, k.Commit, k.Log, k.Time}
	}
	return point{server: k.Origin.Server, log: k.Log, time: k.Time}
}

// comparePositions orders two points of one log.
func comparePositions(a, b point) int {
	if a.transaction != 0 && b.transaction != 0 {
		return cmp.Compare(a.transaction, b.transaction)
	}
	return cmp.Compare(a.log, b.log)
}

// compare orders two points, of which the first arrived first. Those of different logs are ordered by time, and then by arrival.
func (s *source) compare(first, second point) int {
	timed := first.time != 0 && second.time != 0
	switch otherServer := differ(first.server, second.server); {
	case timed && (otherServer || s.breaksBetween(min(first.time, second.time), max(first.time, second.time))):
		return cmp.Or(cmp.Compare(first.time, second.time), -1)
	case otherServer:
		return -1
	}
	return comparePositions(first, second)
}

// markOver returns the watermark that an event is held to: its source table's, or else one that names no table and may be of the same.
func (j *Judge) markOver(e *Event) *state.Watermark {
	own, unnamed := &j.sourceOf(e).Watermark, &j.Watermark
	if e.Origin.Table == 0 || *own == (state.Watermark{}) && !topicsDiffer(e.Stream, unnamed.Stream) && !older(unnamed.Time, e.Position.Time) {
		return unnamed
	}
	return own
}

// isTruncated reports an event that is older than the last truncate.
func (j *Judge) isTruncated(e *Event) bool {
	p, mark := &e.Position, j.markOver(e)
	switch {
	case p.Log == 0 || mark.Log == 0:
		// Only time tells that another partition has delivered it late.
		return !p.Snapshot && older(p.Time, mark.Time) && e.Stream != mark.Stream && sameTopic(e.Stream, mark.Stream)
	case j.sourceOf(e).compare(markPoint(mark), e.point()) <= 0:
		return false
	case j.longAfter(p.Time, mark.Time), wellAfter(p.Time, mark.Time) && !p.Snapshot && e.Stream == mark.Stream:
		j.restart(e, mark.Time)
		return false
	case wellAfter(p.Time, mark.Time) && !p.Snapshot:
		j.doubt(e, lowerButLater)
	case !p.Partial:
		j.checkUnseen(e, mark.Stream, mark.Offset)
	}
	return true
}

// IsNewTruncate reports whether a truncate is no replay. The commit's earlier rows do not change the answer.
func (j *Judge) IsNewTruncate(e *Event) bool {
	p, mark := &e.Position, j.markOver(e)
	later := wellAfter(p.Time, mark.Time)
	if p.Log == 0 || mark.Log == 0 {
		remade := differ(e.Life, mark.Life) && !older(e.Place.Time, mark.Sent) || e.Life == 0 && (later || wellAfter(e.Place.Time, mark.Sent))
		seen := e.Stream != 0 && e.Stream == mark.Stream && e.Place.Offset <= mark.Offset && !remade
		return !seen || mark.Unfinished && e.Place.Offset == mark.Offset
	}
	order := comparePositions(e.point(), markPoint(mark))
	switch {
	case differ(e.Origin.Server, mark.Server):
		return !older(p.Time, mark.Time)
	case order == 0:
		return mark.Unfinished
	case order < 0:
		return later
	}
	return !older(p.Time, mark.Time) || !j.sourceOf(e).breaksBetween(p.Time, mark.Time)
}

// covers reports whether a row is of a truncate's source table. Where only one of them names its table, their topics stand in.
func covers(truncate *Event, k *index.State) bool {
	if a, b := truncate.Origin.Table, k.Origin.Table; (a == 0) == (b == 0) {
		return a == b
	}
	return !topicsDiffer(truncate.Stream, k.Stream)
}

// Survives reports whether a truncate leaves a row: it is of another source table, or was written since. Observe the truncate first.
func (j *Judge) Survives(k *index.State, truncate *Event) bool {
	row, p := rowPoint(k), &truncate.Position
	switch {
	case !covers(truncate, k):
		return true
	case p.Log == 0:
		return older(p.Time, row.time) && k.Stream != truncate.Stream && sameTopic(k.Stream, truncate.Stream)
	case row.log == 0:
		return older(p.Time, row.time)
	}
	// A row that is clearly older is of an earlier log, whatever its position. A snapshot's
	// time says less about a change, since its rows are read long after it began.
	ofEarlierLog := j.longAfter(p.Time, row.time)
	if truncate.Action == lakefmt.Truncate || k.Flags&index.Snapshotted != 0 {
		ofEarlierLog = wellAfter(p.Time, row.time)
	}
	return !ofEarlierLog && j.sourceOf(truncate).compare(row, truncate.point()) >= 0
}

// SparesNone reports whether a truncate is sure to remove every row, given the highest position that the table has applied.
func (j *Judge) SparesNone(truncate *Event, highest uint64) bool {
	p, s := &truncate.Position, j.sourceOf(truncate)
	coversAll := !j.hasOtherSources(s) && (s.ID == 0 || !j.Untracked) || s.ID == 0 && truncate.Stream == 0
	return coversAll && !older(p.Time, s.Head.Time) && (p.Log == 0 || highest < p.Log)
}

func (j *Judge) hasOtherSources(s *source) bool {
	return slices.ContainsFunc(j.Stored, func(other state.Source) bool { return other.ID != s.ID })
}

// Truncate leaves a watermark that refuses older events, and the truncate's own replay unless it is unfinished.
func (j *Judge) Truncate(e *Event, unfinished bool) {
	p, s, mark := &e.Position, j.sourceOf(e), &j.Watermark
	if s.ID != 0 {
		mark = &s.Watermark
	}
	if !unfinished && s.compare(snapshotPoint(&s.Snapshot), e.point()) < 0 {
		j.FinishSnapshot(s.ID)
	}
	s.Missing = 0
	if p.Log != 0 || mark.Log == 0 {
		mark.Log, mark.Time, mark.Server, mark.Transaction = p.Log, p.Time, e.Origin.Server, p.Transaction
	}
	mark.Stream, mark.Offset, mark.Sent, mark.Life, mark.Unfinished = e.Stream, e.Place.Offset, e.Place.Time, e.Life, unfinished
	if s.ID != 0 && (j.hasOtherSources(s) || len(j.sources) > 1) {
		j.advise(e, truncateOfOne)
	}
}
