package resolve

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/big"
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// verdict says whether an event applies. It is reached per key: a log position
// goes backwards between interleaved transactions, so no high-water mark would do.
type verdict uint8

const (
	fresh verdict = iota
	// restored and rewound apply, and start the key's positions anew: by the event's time, or by the operation's will.
	restored
	rewound
	replayed
	// truncated is older than a truncate.
	truncated
)

func (r *resolver) judge(e *event) verdict {
	p, s := &e.Position, e.slot
	switch first := s.lastChange == 0; {
	case first && r.overwrites() && p.Log != 0 && p.Log < max(s.Log, s.Snapshot, r.watermark.Log):
		return rewound
	case first && (r.overwrites() || r.op == lakefmt.OpDelete), e.request != nil && e.request.Exact:
		return fresh
	case p.Log == 0:
		return judgeUnplaced(e)
	}
	v := r.judgePosition(e)
	if v == fresh && p.Log < r.watermark.Log {
		if r.longAfter(p.Time, r.watermark.Time) {
			return restored
		}
		return truncated
	}
	return v
}

func (r *resolver) judgePosition(e *event) verdict {
	p, s := &e.Position, e.slot
	last := max(s.Log, s.Snapshot)
	switch {
	case seenOffset(e) && r.longAfter(s.Time, p.Time):
		// It is from before a restore, so its higher position means nothing.
		return replayed
	case p.Log < last && r.longAfter(p.Time, s.Time) && (p.Snapshot || p.Commit <= s.Commit && p.Log < s.Log):
		return restored
	case p.Snapshot && p.Log > last:
		return fresh
	case p.Snapshot:
		return replayed
	case p.Log > s.Log || p.Commit > s.Commit:
		return fresh
	case p.Log == s.Log && e.kind == lakefmt.Put && s.Flags&index.Buried != 0 && s.Flags&index.Revived != 0 && !seenOffset(e):
		// The tombstone may have been a resend of an earlier one. If it was not, it is resent next.
		return fresh
	case p.Log == s.Log && p.Digest != 0 && !seenOffset(e) && !isResent(e):
		return fresh
	}
	return replayed
}

// longAfter reports whether a database time is so much later than another that no replay explains a lower position.
func (r *resolver) longAfter(time, last int64) bool {
	return last != 0 && time > last+r.config.RestoreGap.Milliseconds()
}

func seenOffset(e *event) bool {
	return e.stream != 0 && e.stream == e.slot.Stream && e.Place.Offset <= e.slot.Offset
}

const digestSize = 8

// isResent reports whether a change that shares its key's last position begins or continues
// a resend of those applied there. A row that goes back and forth repeats a digest too,
// so the batch's next events of the key have to match as well.
func isResent(e *event) bool {
	s := e.slot
	count := len(s.Digests) / digestSize
	// Unless the request may be a retry, part of the run is no resend if it could be what the row did next.
	plausible := count > 0 && (s.extended || e.stream != 0) && e.Position.Follows(digestAt(s, count-1))
	for start := range count {
		at, next := start, e
		for ; at < count && next != nil && next.Position.Log == s.Log && next.Position.Digest == digestAt(s, at); next = next.next {
			at++
		}
		cutShort := at > start && next == nil && !s.extended && (start == 0 || start == s.Resent)
		underWay := s.Resent != 0 && start == s.Resent
		if (at == count || cutShort) && (!plausible || underWay || at-start == count) {
			if resent := (start + 1) % count; resent != s.Resent {
				s.Resent, s.Touched = resent, index.Now
			}
			return true
		}
	}
	return false
}

func digestAt(s *slot, i int) uint64 { return binary.LittleEndian.Uint64(s.Digests[i*digestSize:]) }

// judgeUnplaced orders an event with no position by its offset, or else by precombine.
func judgeUnplaced(e *event) verdict {
	s := e.slot
	sameStream := e.stream != 0 && e.stream == s.Stream
	switch {
	case seenOffset(e):
		return replayed
	case sameStream:
		return fresh
	case e.SetAside != 0 && (s.previous > e.SetAside || s.previous == e.SetAside && s.Offset > int64(e.Place.Record)):
		return replayed
	case len(e.order) == 0 || len(s.Extra) == 0 || e.kind != lakefmt.Put && e.stream != 0:
		// The value in a source's delete may be filler.
		return fresh
	}
	if order := compareOrder(e.order, s.Extra); order < 0 || order == 0 && s.group != nil && bytes.Equal(e.row, s.row) && e.kind == lakefmt.Put {
		return replayed
	}
	return fresh
}

// A precombine value starts with one of these.
const (
	orderNumber = 'n'
	orderText   = 't'
)

func compareOrder(a, b []byte) int {
	if a[0] != b[0] {
		return 1 // The column changed its type, so the old value says nothing.
	}
	if a[0] == orderText {
		return bytes.Compare(a, b)
	}
	m, errM := strconv.ParseInt(string(a[1:]), 10, 64)
	n, errN := strconv.ParseInt(string(b[1:]), 10, 64)
	if errM == nil && errN == nil {
		return cmp.Compare(m, n)
	}
	x, okX := new(big.Rat).SetString(string(a[1:]))
	y, okY := new(big.Rat).SetString(string(b[1:]))
	if !okX || !okY {
		return 1 // NaN and the infinities have no order here.
	}
	return x.Cmp(y)
}

// noteReplay remembers that a live key's delete was resent, so that the tombstone after it deletes nothing.
// A replay that changes the key's state leaves its offset, so that a retry does not change it again.
func noteReplay(e *event) {
	s := e.slot
	if e.Position.Log == 0 || seenOffset(e) {
		return
	}
	if s.group != nil && (e.kind == lakefmt.Delete) != (s.Flags&index.AfterDelete != 0) {
		s.Flags, s.Touched = s.Flags^index.AfterDelete, index.Now
	}
	if s.Touched == index.Now {
		noteOffset(e)
	}
}

func noteOffset(e *event) {
	switch s := e.slot; {
	case e.stream != 0:
		s.Stream, s.Offset = e.stream, e.Place.Offset
	case s.Stream == 0 && e.Position.Log == 0:
		// This orders the event against a dead letter of the same request.
		s.Offset = int64(e.Place.Record)
	}
}

// flagsAfter returns a key's flags once an event is applied.
func flagsAfter(e *event, old index.Flags) index.Flags {
	flags := old & (index.Large | index.Revived)
	if e.Position.Snapshot {
		flags |= index.Snapshotted
	}
	switch {
	case e.kind == lakefmt.Tombstone:
		flags |= index.Buried
	case e.kind == lakefmt.Put && old&index.Buried != 0:
		flags |= index.Revived
	}
	return flags
}

// record remembers an applied event, for judging the key's next ones.
func (r *resolver) record(e *event, v verdict) {
	p, s := &e.Position, e.slot
	if v != fresh {
		s.Commit, s.Log, s.Snapshot, s.Time, r.watermark = 0, 0, 0, 0, state.Watermark{}
	}
	if v == restored {
		r.notify(lakefmt.Notice{Code: "source-restored", Message: "the source's log positions fell back, as after a restore, and its changes " +
			"are applied from there: rows that the restore removed remain until a snapshot is loaded with op=insert_overwrite_table"})
	}
	switch {
	case p.Log == 0:
	case p.Snapshot:
		if s.Snapshot != 0 && !r.overwrites() {
			r.notify(lakefmt.Notice{Code: "snapshot-repeated", Message: "the source sent a snapshot again, which does not report " +
				"rows deleted meanwhile: if changes were missed, load a snapshot with op=insert_overwrite_table"})
		}
		s.Snapshot = p.Log
	default:
		if p.Log > s.Log {
			s.Digests = nil
		}
		if p.Digest != 0 {
			s.Digests, s.Resent, s.extended = binary.LittleEndian.AppendUint64(s.Digests, p.Digest), 0, true
		}
		s.Commit, s.Log = max(s.Commit, p.Commit), max(s.Log, p.Log)
	}
	s.Flags = flagsAfter(e, s.Flags)
	if e.order != nil && (e.kind == lakefmt.Put || p.Log == 0 && e.stream == 0) {
		s.Extra = e.order
	}
	noteOffset(e)
	s.Time, s.Touched = max(s.Time, p.Time), index.Now
	tally := &r.draft.Ingest.Tally
	tally.SourceTime, tally.Log = max(tally.SourceTime, p.Time), max(tally.Log, p.Log)
}
