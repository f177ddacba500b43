package replay

import (
	"encoding/binary"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// judgePosition judges an event that names the same log as its key, or where either names none.
func (j *Judge) judgePosition(e *Event) Verdict {
	p, k := &e.Position, e.Key
	switch {
	case j.isOfEarlierLog(e):
		return Replayed
	case p.Snapshot:
		return j.judgeSnapshotRow(e)
	case k.is(index.Buried) && k.is(index.Revived) && e.Action == lakefmt.Put && e.sharesPosition() && !e.SeenOffset():
		// The tombstone that deleted this row has no position, and may itself have been a resend. So the row
		// is written again. If that tombstone was new after all, the source resends it next and deletes the row.
		return New
	case p.Transaction != 0 && k.is(index.Numbered):
		if p.Transaction > k.Commit || p.Transaction == k.Commit && continuesTransaction(e) {
			return New
		}
	case p.Transaction != 0 && k.Log != 0 && p.Log != k.Log && (older(p.Time, k.Time) || p.Time == k.Time && hasDigest(e)):
		// The key has only a file and a position, and this may be a replica's.
		return Replayed
	case p.Log > k.Log || p.Commit > k.Commit:
		return New
	case p.Log == k.Log && p.Digest != 0 && !e.SeenOffset() && !isResent(e):
		return New
	}
	return j.judgeLowerPosition(e)
}

// isOfEarlierLog reports an event that is older than its key's last, whatever its position says.
func (j *Judge) isOfEarlierLog(e *Event) bool {
	p, k := &e.Position, e.Key
	if k.Log == 0 && k.Snapshot == 0 {
		// The key has had no position, as in a table that was written before its connector's were read.
		return e.SeenOffset() || !k.is(index.Snapshotted) && older(p.Time, k.Time)
	}
	return older(p.Time, k.latest()) && j.sourceOf(e).breaksBetween(p.Time, k.latest()) ||
		older(p.Time, k.Time) && (!k.is(index.Snapshotted) || j.longAfter(k.Time, p.Time)) && e.SeenOffset()
}

// judgeLowerPosition judges a change whose position is not above its key's.
func (j *Judge) judgeLowerPosition(e *Event) Verdict {
	p, k := &e.Position, e.Key
	switch fell := p.Log < k.Log || p.Transaction != 0 && p.Transaction < k.Commit; {
	case k.Time == 0 || p.Time <= k.Time:
		j.checkLowerPosition(e)
	case j.sourceOf(e).breaksBetween(k.Time, p.Time):
		return Restored
	case !fell:
	case j.longAfter(p.Time, k.Time), wellAfter(p.Time, k.Time) && e.SetAside == 0:
		j.restart(e, k.Time)
		return Restored
	case e.SetAside == 0 && !e.SeenOffset():
		j.doubt(e, lowerButLater)
	}
	return Replayed
}

// judgeSnapshotRow needs more than a later time to take a lower position for a new log: a row's time is that of
// its reading, and one that is read amid the stream has the position at which the stream happened to stand.
func (j *Judge) judgeSnapshotRow(e *Event) Verdict {
	p, k := &e.Position, e.Key
	last, latest := max(k.Log, k.Snapshot), k.latest()
	switch amidStream := p.Commit != 0 && p.Commit >= k.Commit; {
	case p.Log > last:
		return New
	case p.Log == last || p.Log == k.Snapshot:
	case latest == 0 || p.Time <= latest:
		if !amidStream && !p.Partial {
			j.checkUnseen(e, k.Stream, k.Offset)
		}
	case j.sourceOf(e).breaksBetween(latest, p.Time):
		return Restored
	case j.longAfter(p.Time, latest), !amidStream && wellAfter(p.Time, latest) && (p.Log < k.Snapshot || farBelow(p.Log, last)):
		j.restart(e, latest)
		return Restored
	case amidStream || !wellAfter(p.Time, latest) || e.equalsRow():
	case p.Time > latest+time.Minute.Milliseconds() && e.SetAside == 0:
		j.restart(e, latest)
		return Restored
	default:
		j.doubt(e, lowerButLater)
	}
	return Replayed
}

// continuesTransaction reports whether a change of its key's last transaction is new. The server's replicas have
// that transaction at other positions, so a higher one proves nothing alone, and the change's content decides.
func continuesTransaction(e *Event) bool {
	// A transaction lies in one file, and its records are sent in one go.
	const fileSize, pause = 1 << 32, 1000
	p, k := &e.Position, e.Key
	fits := e.followsKey() || p.Digest>>48 == 0
	switch {
	case e.SeenOffset():
		return false
	case p.Log < k.Log:
		return fits && !hasDigest(e)
	case p.Log > k.Log && p.Log-k.Log < fileSize && fits && k.Resent == 0 && (k.Sent == 0 || e.Place.Time <= k.Sent+pause):
		return true
	case k.Resent != 0 && sameDigest(p.Digest, digestAt(k, k.Resent)):
		k.noteResent(k.Resent)
		return false
	}
	return !isResent(e)
}

const digestSize = 8

func digestAt(k *KeyState, i int) uint64 { return binary.LittleEndian.Uint64(k.Digests[i*digestSize:]) }

// sameDigest leaves out the hash of the row before, which is zero where the source does not send that row.
func sameDigest(a, b uint64) bool { return a<<16 == b<<16 }

func hasDigest(e *Event) bool {
	for i := range len(e.Key.Digests) / digestSize {
		if sameDigest(e.Position.Digest, digestAt(e.Key, i)) {
			return true
		}
	}
	return false
}

// followsKey reports whether a change starts from the row that its key's last change left.
func (e *Event) followsKey() bool {
	count := len(e.Key.Digests) / digestSize
	return count > 0 && e.Position.Follows(digestAt(e.Key, count-1))
}

// sharesPosition reports whether a change is among those that its key keeps the digests of.
func (e *Event) sharesPosition() bool {
	if p, k := &e.Position, e.Key; p.Transaction != 0 && k.is(index.Numbered) {
		return p.Transaction == k.Commit
	}
	return e.Position.Log == e.Key.Log
}

// isResent reports whether a change that shares its key's last position begins or continues a resend
// of the changes that were applied there. A row that goes back and forth between two values repeats
// a digest too, so the commit's next events of the key have to match as well.
func isResent(e *Event) bool {
	k := e.Key
	count := len(k.Digests) / digestSize
	// A change that starts from the row as it stands could be new, so then only a resend of all counts.
	// That does not hold for a request without offsets that begins here, which may be a retry.
	couldBeNew := (k.extended || e.Stream != 0) && e.followsKey()
	for start := range count {
		at, next := start, e
		for ; at < count && next != nil && next.sharesPosition() && sameDigest(next.Position.Digest, digestAt(k, at)); next = next.Next {
			at++
		}
		cutShort := at > start && next == nil && !k.extended && (start == 0 || start == k.Resent)
		underWay := k.Resent != 0 && start == k.Resent
		if (at == count || cutShort) && (!couldBeNew || underWay || at-start == count) {
			k.noteResent(start)
			return true
		}
	}
	return false
}

// noteResent remembers that a resend has reached digest i.
func (k *KeyState) noteResent(i int) {
	if next := (i + 1) % (len(k.Digests) / digestSize); next != k.Resent {
		k.Resent, k.Touched = next, index.Now
	}
}
