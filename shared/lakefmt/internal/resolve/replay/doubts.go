package replay

import (
	"cmp"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// A resend repeats events that their keys have had. So each key keeps a small Bloom filter of its events' places, and
// a dropped event that is not in it was never sent before. The filter of a busy key fills up, and then raises no doubt.

// seenBits keeps the filter within three bytes of the index. A key with one event mistakes one place in 100 for its own.
const seenBits = 20

// seenMask returns an event's two bits of the filter.
func (e *Event) seenMask() uint32 {
	const golden = 0x9e3779b97f4a7c15
	hash := (e.ordinal() + uint64(e.Origin.Table^e.Origin.Server)<<32) * golden
	hash = (hash ^ hash>>32) * golden
	return 1<<(hash>>48*seenBits>>16) | 1<<(hash>>32&0xffff*seenBits>>16)
}

// seen returns a key's filter. That of a key from format 1 is full.
func (k *KeyState) seen() uint32 {
	if k.Seen == 0 && cmp.Or(k.Log, k.Snapshot, k.Stream) != 0 {
		return 1<<seenBits - 1
	}
	return k.Seen
}

func (e *Event) isUnseen() bool { return e.seenMask()&^e.Key.seen() != 0 }

// NoteSeen adds an event to its key's filter, whatever has become of it.
func (e *Event) NoteSeen() {
	if k := e.Key; (e.Position.Log != 0 || e.Stream != 0) && e.isUnseen() {
		k.Seen, k.Touched = k.Seen|e.seenMask(), index.Now
	}
}

// checkUnseen doubts a dropped event that is no resend, though it comes after the record that it lost to, in the same partition.
func (j *Judge) checkUnseen(e *Event, stream uint64, offset int64) {
	if e.SetAside == 0 && e.Stream != 0 && e.Stream == stream && e.Place.Offset > offset && e.isUnseen() {
		j.doubt(e, neverSent)
	}
}

// checkLowerPosition doubts a dropped change that lies far below all that its source has sent, or, with no times to go by, far below its key.
func (j *Judge) checkLowerPosition(e *Event) {
	p, k := &e.Position, e.Key
	if e.SetAside != 0 || e.Stream != k.Stream || e.SeenOffset() || p.Transaction != 0 && p.Transaction == k.Commit {
		return
	}
	unknown := !j.Untracked && p.Transaction == 0 && farBelow(p.Log, j.sourceOf(e).Floor)
	if unknown || p.Time == 0 && p.Digest == 0 && halved(p.Log, k.Log) {
		j.doubt(e, belowFloor)
		return
	}
	j.checkUnseen(e, k.Stream, k.Offset)
}

// checkSeenOffset doubts a record that is dropped for its offset alone, if it cannot be the one that had that offset.
func (j *Judge) checkSeenOffset(e *Event) {
	// A record may be overtaken by so many others, or for so long.
	const overtaking, delay = 100, 10 * time.Minute
	k, offset := e.Key, e.Place.Offset
	if e.SetAside != 0 || e.Life != 0 && k.Life != 0 {
		return
	}
	if e.Place.Time != 0 && k.Sent != 0 {
		if e.Place.Time > k.Sent {
			j.doubt(e, offsetsRestarted)
		}
		return
	}
	otherRow := offset == k.Offset && e.Action == lakefmt.Put && len(e.Unavailable) == 0 && k.Row != nil && !k.is(index.Edited) && !e.equalsRow()
	belowAll := !j.Untracked && uint64(offset)+overtaking < j.sourceOf(e).OffsetFloor
	overtaken := e.Unordered && (k.Touched == index.Now || j.Now.Time().Sub(k.Touched.Time()) < delay)
	if otherRow || belowAll || e.isUnseen() && !overtaken {
		j.doubt(e, offsetsRestarted)
	}
}
