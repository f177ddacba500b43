package replay

import (
	"cmp"
	"encoding/binary"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// RecordReplay remembers what a dropped event says about those that may follow it.
func (j *Judge) RecordReplay(e *Event) {
	if !e.SeenOffset() {
		if e.outranked {
			j.noteOutranked(e)
		}
		noteForTombstones(e)
	}
	e.NoteSeen()
}

// noteForTombstones remembers what a dropped event says about its key's next tombstone.
// If that changes the key, it records the offset too, so that a retry of the request does not change it again.
func noteForTombstones(e *Event) {
	p, k := &e.Position, e.Key
	// The tombstone after a resent delete must delete nothing.
	if p.Log != 0 && k.Live && (e.Action == lakefmt.Delete) != k.is(index.AfterDelete) {
		k.Flags, k.Touched = k.Flags^index.AfterDelete, index.Now
	}
	switch elsewhere := e.Stream != 0 && k.Stream != 0 && e.Stream != k.Stream; {
	case !elsewhere:
		if p.Log != 0 && k.Touched == index.Now {
			noteOffset(e)
		}
	case !k.Live:
	case p.Log != 0 && p.Log == k.Log && !e.isOtherTable() && e.Place.Time >= k.Sent:
		// The key's last change was sent again to another partition, where its next will be.
		noteOffset(e)
		k.Touched = index.Now
	case k.Left != e.Stream:
		k.Left, k.Touched = e.Stream, index.Now
	}
}

func noteOffset(e *Event) {
	switch k := e.Key; {
	case e.Stream != 0:
		if e.Stream != k.Stream {
			k.Left, k.Life = k.Stream, 0
		} else if e.topicOrder() > 0 {
			k.Flags, k.Life = k.Flags|index.Remade, 0
		}
		k.Stream, k.Offset, k.Sent, k.Life = e.Stream, e.Place.Offset, max(k.Sent, e.Place.Time), cmp.Or(e.Life, k.Life)
	case k.Stream == 0 && e.Position.Log == 0:
		// This orders the event against a dead letter of the same request.
		k.Offset = int64(e.Place.Record)
	}
}

// flagsAfter returns a key's flags once an event is applied.
func flagsAfter(e *Event, old index.Flags) index.Flags {
	flags := old &^ (index.AfterDelete | index.Snapshotted | index.Buried | index.Edited)
	if e.Stream == 0 && e.Key.Stream != 0 {
		flags |= index.Edited
	}
	if e.Position.Snapshot {
		flags |= index.Snapshotted
	}
	switch {
	case e.Action == lakefmt.Tombstone:
		flags |= index.Buried
	case e.Action == lakefmt.Put && !e.Key.Live && e.Key.Changed != 0:
		flags |= index.Revived
	}
	return flags
}

func (k *KeyState) forgetPositions() {
	k.Commit, k.Log, k.Snapshot, k.Digests, k.Resent = 0, 0, 0, nil, 0
	k.Flags &^= index.Numbered
}

// Record remembers an applied event, for judging the key's next ones.
func (j *Judge) Record(e *Event, v Verdict) {
	p, k := &e.Position, e.Key
	if e.Stream != 0 && e.Stream == k.Stream && e.topicOrder() > 0 {
		j.advise(e, topicRemade)
	}
	if !e.isOtherTable() && e.isOtherServer() {
		j.advise(e, sourceChanged)
	}
	e.NoteSeen()
	j.follow(e)
	noteOffset(e)
	if v != New || j.sourceOf(e).breaksBetween(k.latest(), p.Time) {
		k.forgetPositions()
	}
	if v == Overwritten {
		k.Time, k.Read, j.Watermark, j.sourceOf(e).Watermark = 0, 0, state.Watermark{}, state.Watermark{}
	}
	switch {
	case p.Log == 0:
	case p.Snapshot:
		if k.Snapshot != 0 && p.Partial && !j.Overwrites {
			j.Notify(lakefmt.Notice{Code: "snapshot-repeated", Message: "the source sent an incremental snapshot, which does not report " +
				"rows deleted meanwhile: if changes were missed, have it send a whole one, and then run cdclake finish-snapshot"})
		}
		k.Snapshot = p.Log
	default:
		recordChange(e)
	}
	k.Flags = flagsAfter(e, k.Flags)
	if e.Precombine != nil && (e.Action == lakefmt.Put || p.Log == 0 && e.Stream == 0) {
		k.Extra = e.Precombine
	}
	if p.Snapshot {
		k.Read = max(k.Read, p.Time)
	} else {
		k.Time = max(k.Time, p.Time)
	}
	k.Touched = index.Now
	tally := &j.Tally
	tally.SourceTime, tally.Log = max(tally.SourceTime, p.Time), max(tally.Log, p.Log)
}

// recordChange raises a key's positions to those of a streamed event.
func recordChange(e *Event) {
	p, k := &e.Position, e.Key
	if p.Transaction != 0 {
		if !e.sharesPosition() {
			k.Digests = nil
		}
		k.Commit, k.Log, k.Flags = p.Transaction, p.Log, k.Flags|index.Numbered
	} else {
		if p.Log > k.Log {
			k.Digests = nil
		}
		k.Commit, k.Log, k.Flags = max(k.Commit, p.Commit), max(k.Log, p.Log), k.Flags&^index.Numbered
	}
	k.Resent = 0
	if p.Digest != 0 {
		k.Digests, k.extended = binary.LittleEndian.AppendUint64(k.Digests, p.Digest), true
	}
}
