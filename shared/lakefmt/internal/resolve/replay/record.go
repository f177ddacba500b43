package replay

import (
	"encoding/binary"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// RecordReplay remembers that a live key's delete was resent, so that the tombstone after it deletes nothing.
// If that changes the key, it records the offset too, so that a retry of the request does not change it again.
func RecordReplay(e *Event) {
	k := e.Key
	if e.Position.Log == 0 || e.SeenOffset() {
		return
	}
	if k.Live && (e.Action == lakefmt.Delete) != (k.Flags&index.AfterDelete != 0) {
		k.Flags, k.Touched = k.Flags^index.AfterDelete, index.Now
	}
	if k.Touched == index.Now {
		noteOffset(e)
	}
}

func noteOffset(e *Event) {
	switch k := e.Key; {
	case e.Stream != 0:
		k.Stream, k.Offset = e.Stream, e.Place.Offset
	case k.Stream == 0 && e.Position.Log == 0:
		// This orders the event against a dead letter of the same request.
		k.Offset = int64(e.Place.Record)
	}
}

// flagsAfter returns a key's flags once an event is applied.
func flagsAfter(e *Event, old index.Flags) index.Flags {
	flags := old & (index.Large | index.Revived)
	if e.Position.Snapshot {
		flags |= index.Snapshotted
	}
	switch {
	case e.Action == lakefmt.Tombstone:
		flags |= index.Buried
	case e.Action == lakefmt.Put && old&index.Buried != 0:
		flags |= index.Revived
	}
	return flags
}

// Record remembers an applied event, for judging the key's next ones.
func (j *Judge) Record(e *Event, v Verdict) {
	p, k := &e.Position, e.Key
	if v != New {
		k.Commit, k.Log, k.Snapshot, k.Time, j.Watermark = 0, 0, 0, 0, state.Watermark{}
	}
	if v == Restored {
		j.Notify(lakefmt.Notice{Code: "source-restored", Message: "the source's log positions fell back, as after a restore, and its changes " +
			"are applied from there: rows that the restore removed remain until a snapshot is loaded with op=insert_overwrite_table"})
	}
	switch {
	case p.Log == 0:
	case p.Snapshot:
		if k.Snapshot != 0 && !j.Overwrites {
			j.Notify(lakefmt.Notice{Code: "snapshot-repeated", Message: "the source sent a snapshot again, which does not report " +
				"rows deleted meanwhile: if changes were missed, load a snapshot with op=insert_overwrite_table"})
		}
		k.Snapshot = p.Log
	default:
		if p.Log > k.Log {
			k.Digests = nil
		}
		if p.Digest != 0 {
			k.Digests, k.Resent, k.extended = binary.LittleEndian.AppendUint64(k.Digests, p.Digest), 0, true
		}
		k.Commit, k.Log = max(k.Commit, p.Commit), max(k.Log, p.Log)
	}
	k.Flags = flagsAfter(e, k.Flags)
	if e.Precombine != nil && (e.Action == lakefmt.Put || p.Log == 0 && e.Stream == 0) {
		k.Extra = e.Precombine
	}
	noteOffset(e)
	k.Time, k.Touched = max(k.Time, p.Time), index.Now
	tally := &j.Tally
	tally.SourceTime, tally.Log = max(tally.SourceTime, p.Time), max(tally.Log, p.Log)
}
