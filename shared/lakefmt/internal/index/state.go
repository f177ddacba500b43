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
	// Buried means that a tombstone deleted the row. Revived means that the key was once written again after a tombstone.
	Buried
	Revived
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
	// Time is the latest database time.
	Time int64
	// Stream is a hash of the topic partition in which the key was last seen, at Offset.
	Stream uint64
	Offset int64
	// Digests holds eight bytes for each change at Log. Resent counts those that a resend has matched.
	Digests []byte
	Resent  int
	// Extra is the row's precombine value, or the content of a reserved key.
	Extra []byte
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

// numbers holds a State's integers in stored order.
type numbers [11]uint64

const (
	hasDigests = 1 << (len(numbers{}) + iota)
	hasExtra
)

func (s *State) numbers() numbers {
	return numbers{
		s.Group, uint64(s.Touched), uint64(s.Changed), s.Commit, s.Log, uint64(s.Time), uint64(s.Offset),
		uint64(s.Flags), s.Snapshot, s.Stream, uint64(s.Resent),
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
	for differing := mask & (hasDigests - 1); differing != 0; differing &= differing - 1 {
		n[bits.TrailingZeros64(differing)] += uint64(f.Int())
	}
	*s = State{
		Group: n[0], Touched: lakefmt.Instant(n[1]), Changed: lakefmt.Instant(n[2]), Commit: n[3], Log: n[4],
		Time: int64(n[5]), Offset: int64(n[6]), Flags: Flags(n[7]), Snapshot: n[8], Stream: n[9], Resent: int(n[10]),
	}
	if mask&hasDigests != 0 {
		s.Digests = f.Bytes()
	}
	if mask&hasExtra != 0 {
		s.Extra = f.Bytes()
	}
}
