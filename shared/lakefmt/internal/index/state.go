// Package index maps each record key to its file group and to what is needed to judge its replays.
//
// The index is a list of immutable sorted runs, of which the newest that holds a key counts.
// Every commit adds a small run, and merges keep their number low. A run is cut by key
// range into shards, and a shard into blocks that are read one by one, behind a filter.
package index

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// Now stands for the instant of the commit that adds a run, which is not known when the run is built.
const Now lakefmt.Instant = -1

// Flags are the yes-or-no parts of a State.
type Flags uint64

// The flags.
const (
	// AfterDelete means that the key's last event was a delete, though perhaps a replayed one.
	AfterDelete Flags = 1 << iota
	// Snapshotted means that the row was last written by a snapshot.
	Snapshotted
	// Large means that the row is big enough for the source to leave values out of its next event.
	Large
	// Buried means that a tombstone deleted the row. Revived means that the key once got a row again after it had lost one.
	Buried
	Revived
	// Numbered means that Commit is a transaction's number, and Digests covers all of that transaction.
	Numbered
	// Copied means that the row was inserted while it may still have been in the Prior source table.
	Copied
	// Shadowed means that the Prior table has the row too, as far as its events have come, and that ours is the later.
	Shadowed
	// Forgot means that the key has been in a log which is neither its own nor its Prior.
	Forgot
	// Remade means that the key was seen in two topics of one name.
	Remade
	// Edited means that the row was last written by something other than the record at Offset.
	Edited
	// Moved means that the item is a move: see Move.
	Moved
	// Erased means that the key has had no row since an erasure.
	Erased
)

// State is what the index knows of a key. The zero State is a key never seen.
type State struct {
	Flags Flags
	// Group holds the row, or held it before clustering or a drop. Zero means deleted.
	Group uint64
	// Touched is the commit that wrote this state, and Changed the last that changed the row.
	Touched, Changed lakefmt.Instant
	// Commit and Log are the highest of each seen in streamed events; Snapshot is the last snapshot row's Log.
	Commit, Log, Snapshot uint64
	// Time is the latest database time of a change, and Read that of a snapshot row.
	Time, Read int64
	// Origin is whose positions those are. Prior is another that has had the key, last at PriorPosition and PriorTime.
	Origin, Prior Origin
	PriorPosition uint64
	PriorTime     int64
	// Stream is a hash of the topic partition in which the key was last seen, at Offset.
	Stream uint64
	Offset int64
	// Left is the Stream before that. Sent is the latest time of a record, and Life a hash of the topic's ID.
	Left uint64
	Sent int64
	Life uint32
	// Seen is a Bloom filter of the positions, or else the offsets, of all the key's events. Format 1 has none.
	Seen uint32
	// Digests holds eight bytes for each change at Log. Resent counts those that a resend has matched.
	Digests []byte
	Resent  int
	// Extra is the row's precombine value, or the content of a reserved key.
	Extra []byte
}

// Origin holds hashes of the names of a source table and of a server. Zero is unknown.
type Origin struct{ Table, Server uint32 }

// Differs reports whether two origins are known not to be the same.
func (o Origin) Differs(other Origin) bool {
	return o.Table != other.Table && o.Table != 0 && other.Table != 0 || o.Server != other.Server && o.Server != 0 && other.Server != 0
}

// Item is a key with its state.
type Item struct {
	Key []byte
	// Hash is Hash(Key).
	Hash uint64
	State
}

// Hash is the hash that filters use.
func Hash(key []byte) uint64 { return xxhash.Sum64(key) }

// Compare orders keys by length first. Integer keys then lie in numeric order,
// so that recent ones share blocks and new ones fall outside every older run.
func Compare(a, b []byte) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return bytes.Compare(a, b)
}

// numbers holds a State's integers, each at its bit of the mask. Two bits stand for bytes, and their numbers are zero.
type numbers [24]uint64

const hasDigests, hasExtra = 1 << 11, 1 << 12

func (s *State) numbers() numbers {
	return numbers{
		s.Group, uint64(s.Touched), uint64(s.Changed), s.Commit, s.Log, uint64(s.Time), uint64(s.Offset),
		uint64(s.Flags), s.Snapshot, s.Stream, uint64(s.Resent), 0, 0,
		uint64(s.Sent), uint64(s.Read), uint64(s.Origin.Table), uint64(s.Origin.Server), uint64(s.Life),
		s.Left, uint64(s.Prior.Table), uint64(s.Prior.Server), s.PriorPosition, uint64(s.PriorTime), uint64(s.Seen),
	}
}

// appendState writes a mask of the fields that differ from base, then each difference.
// Neighbouring keys are mostly written together, so most fields take no bytes.
func appendState(dst []byte, s *State, base *numbers) []byte {
	own, mask := s.numbers(), uint64(0)
	for i := range own {
		if own[i] != base[i] {
			mask |= 1 << i
		}
	}
	differing := mask
	if len(s.Digests) > 0 {
		mask |= hasDigests
	}
	if len(s.Extra) > 0 {
		mask |= hasExtra
	}
	dst = binary.AppendUvarint(dst, mask)
	for ; differing != 0; differing &= differing - 1 {
		i := bits.TrailingZeros64(differing)
		dst = binary.AppendVarint(dst, int64(own[i]-base[i]))
	}
	if mask&hasDigests != 0 {
		dst = frame.AppendBytes(dst, s.Digests)
	}
	if mask&hasExtra != 0 {
		dst = frame.AppendBytes(dst, s.Extra)
	}
	return dst
}

func readState(f *frame.Fields, n numbers, s *State) {
	mask := f.Uint()
	for differing := mask & (1<<len(n) - 1) &^ (hasDigests | hasExtra); differing != 0; differing &= differing - 1 {
		n[bits.TrailingZeros64(differing)] += uint64(f.Int())
	}
	*s = State{
		Group: n[0], Touched: lakefmt.Instant(n[1]), Changed: lakefmt.Instant(n[2]), Commit: n[3], Log: n[4],
		Time: int64(n[5]), Offset: int64(n[6]), Flags: Flags(n[7]), Snapshot: n[8], Stream: n[9], Resent: int(n[10]),
		Sent: int64(n[13]), Read: int64(n[14]), Origin: Origin{uint32(n[15]), uint32(n[16])}, Life: uint32(n[17]),
		Left: n[18], Prior: Origin{uint32(n[19]), uint32(n[20])}, PriorPosition: n[21], PriorTime: int64(n[22]), Seen: uint32(n[23]),
	}
	if mask&hasDigests != 0 {
		s.Digests = f.Bytes()
	}
	if mask&hasExtra != 0 {
		s.Extra = f.Bytes()
	}
}
