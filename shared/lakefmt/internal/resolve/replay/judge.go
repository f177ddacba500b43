// Package replay tells new events from those that were applied before. It does no I/O.
//
// It judges each key by itself: a log position goes backwards between interleaved transactions, so no
// high-water mark would do. A position holds only in its own log, and the rules rest on two facts:
//
//   - A resend repeats old database times. So a lower position with a later time is of a new log (position.go, source.go).
//   - Logs have only their clocks in common. So a key that goes from one to another is ordered by time (across.go).
//
// An event that is dropped though it does not look like a resend raises a warning (doubts.go).
package replay

import (
	"bytes"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Verdict says whether an event applies.
type Verdict uint8

// The verdicts.
const (
	// New applies.
	New Verdict = iota
	// Restored applies though its position is lower, since its time shows that the log has started again.
	Restored
	// Overwritten applies though its position is lower, since the operation replaces rows.
	Overwritten
	// Replayed was applied before, or is out of date.
	Replayed
	// Truncated is older than a truncate.
	Truncated
)

// KeyState is what is known of a record key, from the index and the commit's earlier events.
// Its Touched is index.Now once it has to be stored.
type KeyState struct {
	index.Item
	// Live means that the key has a row. Row is that row, if it was read.
	Live bool
	Row  schema.Row
	// Previous is the last commit before this one that changed the row.
	Previous lakefmt.Instant
	// LastChange numbers the row's last change in this commit, from 1.
	LastChange int
	// extended means that this commit added to Digests.
	extended bool
}

func (k *KeyState) is(flag index.Flags) bool { return k.Flags&flag != 0 }

// latest is the key's latest database time, of a change or a snapshot row.
func (k *KeyState) latest() int64 { return max(k.Time, k.Read) }

// Event is a source event with what judging it takes.
type Event struct {
	*lakefmt.Event
	// Action is the event's Kind under the batch's operation.
	Action lakefmt.EventKind
	// Unordered means that its sender may let records overtake each other, as one does that sends them singly.
	Unordered bool
	// outranked marks an event that is no resend, and was dropped in favour of another source table's.
	outranked bool
	// Life, Origin and Stream are set by [Names.Fill].
	Life   uint32
	Origin index.Origin
	Stream uint64
	Key    *KeyState
	// Next is the commit's next event of the same key.
	Next *Event
	// NewRow is in the table's schema, and Precombine is from [AppendPrecombine].
	NewRow     schema.Row
	Precombine []byte
}

// Judge judges the events of one commit, in order.
type Judge struct {
	// Overwrites and Deletes describe the operation. Under either, a key's first event applies whatever its position.
	Overwrites, Deletes bool
	Keyless             bool
	RestoreGap          time.Duration
	Now                 lakefmt.Instant
	// Notify hears of what the operator should know.
	Notify func(lakefmt.Notice)
	// Rows counts the table's rows, with the commit's changes so far.
	Rows func() int64
	// Stored and Untracked are the state's sources, and whether they leave some rows out.
	Stored    []state.Source
	Untracked bool

	// Watermark is the position of the last truncate that named no source table.
	Watermark state.Watermark
	// Tally holds the highest time and position that were applied.
	Tally state.Tally

	// sources holds those that the commit has met, and last the latest of them.
	sources map[uint32]*source
	last    *source
}

// Verdict judges an event. unconditional is for a batch that was computed from the table's own rows.
func (j *Judge) Verdict(e *Event, unconditional bool) Verdict {
	p, k := &e.Position, e.Key
	if p.First && p.Log == 0 && !j.Overwrites && wellAfter(p.Time, j.sourceOf(e).Head.Time) {
		j.raise(e, unplacedSnapshot, j.Keyless)
	}
	j.Observe(e)
	v := New
	switch first := k.LastChange == 0; {
	case first && j.Overwrites && p.Log != 0 && p.Log < max(k.Log, k.Snapshot, j.markOver(e).Log):
		v = Overwritten
	case first && (j.Overwrites || j.Deletes), unconditional:
	default:
		v = j.judgeByKey(e)
		if v != Replayed && j.isTruncated(e) {
			v = Truncated
		}
	}
	j.followSnapshot(e, v)
	j.lowerFloors(e)
	return v
}

func (j *Judge) judgeByKey(e *Event) Verdict {
	switch {
	case e.predatesErasure():
		return Replayed
	case e.isOtherTable() || e.isOtherServer():
		return j.judgeAcross(e)
	case e.Position.Log == 0:
		return j.judgeWithoutPosition(e)
	}
	return j.judgePosition(e)
}

// predatesErasure reports a row that the source had before its key was erased, and that the table may never have applied.
// Where the key has positions, they judge an insert, since the source's clock may be behind ours.
func (e *Event) predatesErasure() bool {
	k := e.Key
	placed := k.Log != 0 || k.Snapshot != 0 || k.Stream != 0
	return k.is(index.Erased) && e.Action == lakefmt.Put && (!e.Fresh || !placed) && older(e.Position.Time, int64(k.Changed))
}

// skew is, in milliseconds, how far the times of one log may be out of order: a clock is stepped, or a statement
// that is stamped at its start waits for a lock. A change of server or of topic takes longer.
const skew = 5000

// wellAfter reports whether two times are known, and disorder does not explain why the first is later.
func wellAfter(time, last int64) bool { return last != 0 && time > last+skew }

// longAfter reports whether a database time is so much later than another that no replay explains a lower position.
func (j *Judge) longAfter(time, last int64) bool {
	return last != 0 && time > last+j.RestoreGap.Milliseconds()
}

// older reports whether two times are known, and the first is earlier.
func older(time, other int64) bool { return time != 0 && time < other }

// judgeWithoutPosition orders an event with no position by its offset, or else by precombine, or else by time.
func (j *Judge) judgeWithoutPosition(e *Event) Verdict {
	k := e.Key
	switch {
	case e.SeenOffset():
		j.checkSeenOffset(e)
		return Replayed
	case e.Stream != 0 && e.Stream == k.Stream:
		return New
	case e.SetAside != 0 && (k.Previous > e.SetAside || k.Previous == e.SetAside && k.Offset > int64(e.Place.Record)):
		return Replayed
	case len(e.Precombine) == 0 || len(k.Extra) == 0 || e.Action != lakefmt.Put && e.Stream != 0:
		// The value in a source's delete may be filler.
		if e.isLateFromOtherPartition() {
			return Replayed
		}
		return New
	}
	if order := comparePrecombine(e.Precombine, k.Extra); order < 0 ||
		order == 0 && (k.is(index.Erased) || k.Live && bytes.Equal(e.NewRow, k.Row)) && e.Action == lakefmt.Put {
		return Replayed
	}
	return New
}
