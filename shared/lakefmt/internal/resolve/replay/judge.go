// Package replay tells new events from those that were applied before. It judges each key by itself: a log
// position goes backwards between interleaved transactions, so no high-water mark would do. It does no I/O.
package replay

import (
	"bytes"
	"encoding/binary"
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
	// Restored applies though its position is lower, since its time shows that the source was restored from a backup.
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

// Event is a source event with what judging it takes.
type Event struct {
	*lakefmt.Event
	// Action is the event's Kind under the batch's operation.
	Action lakefmt.EventKind
	Key    *KeyState
	// Next is the commit's next event of the same key.
	Next *Event
	// NewRow is in the table's schema, and Precombine is from [AppendPrecombine].
	NewRow     schema.Row
	Precombine []byte
	// Stream is from [Streams.Of].
	Stream uint64
}

// Judge judges the events of one commit, in order.
type Judge struct {
	// Overwrites and Deletes describe the operation. Under either, a key's first event applies whatever its position.
	Overwrites, Deletes bool
	RestoreGap          time.Duration
	// Notify hears of what the operator should know.
	Notify func(lakefmt.Notice)

	// Watermark is the position of the last truncate. Tally holds the highest time and position that were applied.
	Watermark state.Watermark
	Tally     state.Tally
}

// Verdict judges an event. unconditional is for a batch that was computed from the table's own rows.
func (j *Judge) Verdict(e *Event, unconditional bool) Verdict {
	p, k := &e.Position, e.Key
	switch first := k.LastChange == 0; {
	case first && j.Overwrites && p.Log != 0 && p.Log < max(k.Log, k.Snapshot, j.Watermark.Log):
		return Overwritten
	case first && (j.Overwrites || j.Deletes), unconditional:
		return New
	case p.Log == 0:
		return judgeWithoutPosition(e)
	}
	v := j.judgePosition(e)
	if v == New && p.Log < j.Watermark.Log {
		if j.longAfter(p.Time, j.Watermark.Time) {
			return Restored
		}
		return Truncated
	}
	return v
}

func (j *Judge) judgePosition(e *Event) Verdict {
	p, k := &e.Position, e.Key
	last := max(k.Log, k.Snapshot)
	switch {
	case e.SeenOffset() && j.longAfter(k.Time, p.Time):
		// This is a record from before a restore, sent again. Its position is higher only because positions started over.
		return Replayed
	case p.Log < last && j.longAfter(p.Time, k.Time) && (p.Snapshot || p.Commit <= k.Commit && p.Log < k.Log):
		return Restored
	case p.Snapshot && p.Log > last:
		return New
	case p.Snapshot:
		return Replayed
	case p.Log > k.Log || p.Commit > k.Commit:
		return New
	case p.Log == k.Log && e.Action == lakefmt.Put && k.Flags&index.Buried != 0 && k.Flags&index.Revived != 0 && !e.SeenOffset():
		// The tombstone that deleted this row has no position, and may itself have been a resend. So the row
		// is written again. If that tombstone was new after all, the source resends it next and deletes the row.
		return New
	case p.Log == k.Log && p.Digest != 0 && !e.SeenOffset() && !isResent(e):
		return New
	}
	return Replayed
}

// longAfter reports whether a database time is so much later than another that no replay explains a lower position.
func (j *Judge) longAfter(time, last int64) bool {
	return last != 0 && time > last+j.RestoreGap.Milliseconds()
}

// SeenOffset reports whether the key has had this record, or a later one of the same topic partition.
func (e *Event) SeenOffset() bool {
	return e.Stream != 0 && e.Stream == e.Key.Stream && e.Place.Offset <= e.Key.Offset
}

const digestSize = 8

// isResent reports whether a change that shares its key's last position begins or continues a resend
// of the changes that were applied there. A row that goes back and forth between two values repeats
// a digest too, so the commit's next events of the key have to match as well.
func isResent(e *Event) bool {
	k := e.Key
	count := len(k.Digests) / digestSize
	// A change that starts from the row as it stands could be new, so then only a resend of all counts.
	// That does not hold for a request without offsets that begins here, which may be a retry.
	couldBeNew := count > 0 && (k.extended || e.Stream != 0) && e.Position.Follows(digestAt(k, count-1))
	for start := range count {
		at, next := start, e
		for ; at < count && next != nil && next.Position.Log == k.Log && next.Position.Digest == digestAt(k, at); next = next.Next {
			at++
		}
		cutShort := at > start && next == nil && !k.extended && (start == 0 || start == k.Resent)
		underWay := k.Resent != 0 && start == k.Resent
		if (at == count || cutShort) && (!couldBeNew || underWay || at-start == count) {
			if resent := (start + 1) % count; resent != k.Resent {
				k.Resent, k.Touched = resent, index.Now
			}
			return true
		}
	}
	return false
}

func digestAt(k *KeyState, i int) uint64 { return binary.LittleEndian.Uint64(k.Digests[i*digestSize:]) }

// judgeWithoutPosition orders an event with no position by its offset, or else by precombine.
func judgeWithoutPosition(e *Event) Verdict {
	k := e.Key
	sameStream := e.Stream != 0 && e.Stream == k.Stream
	switch {
	case e.SeenOffset():
		return Replayed
	case sameStream:
		return New
	case e.SetAside != 0 && (k.Previous > e.SetAside || k.Previous == e.SetAside && k.Offset > int64(e.Place.Record)):
		return Replayed
	case len(e.Precombine) == 0 || len(k.Extra) == 0 || e.Action != lakefmt.Put && e.Stream != 0:
		// The value in a source's delete may be filler.
		return New
	}
	if order := comparePrecombine(e.Precombine, k.Extra); order < 0 || order == 0 && k.Live && bytes.Equal(e.NewRow, k.Row) && e.Action == lakefmt.Put {
		return Replayed
	}
	return New
}
