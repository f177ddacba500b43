package resolve

import (
	"bytes"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// After keys.Reserved, one of these says what an index key remembers: an Idempotency-Key, a dead letter, or a delete by its position.
const (
	reservedRequest = 'i'
	reservedLetter  = 'd'
	reservedDelete  = 'r'
	// A table with no key also remembers each change, each partition's last run, and the rows that were taken before they came.
	reservedChange = 'c'
	reservedRun    = 'p'
	reservedDebt   = 'o'
)

// keyState is a key as the commit has left it so far.
type keyState struct {
	replay.KeyState
	// group holds the row, or is nil if there is none. origin is the row's group before this commit.
	group     *placement.Group
	origin    uint64
	lastEvent *event
	needsRow  bool
	// blocked holds the key's events that wait. Under a delete's position, it holds the first event of each key that waits for that delete.
	blocked []*event
	// seal is set if the key has been erased, and erasedNow if this commit does that.
	seal      *keyState
	erasedNow bool
}

func (s *keyState) moveTo(g *placement.Group) { s.group, s.Live = g, g != nil }

// keySet holds every key that the draft has read. It is a hash table of its own, since the hashes are known and its memory is pooled.
type keySet struct {
	loan *spare.Loan
	all  []*keyState
	// table finds a key by linear probing. An entry is the high half of its hash, then its number in all, from 1.
	table  []uint64
	unused []keyState
	// sorted holds the items of the first len(sorted) of all, which have been looked up.
	sorted []*index.Item
	// anyStored means that some key had a row.
	anyStored bool
}

var (
	keyPool   spare.Pool[keyState]
	tablePool spare.Pool[uint64]
)

func newKeySet(loan *spare.Loan, expected int) keySet {
	t := keySet{loan: loan, all: make([]*keyState, 0, expected)}
	t.resize(expected + 1)
	return t
}

// resize leaves the table at most half full with so many keys.
func (t *keySet) resize(keys int) {
	t.table = tablePool.Make(t.loan, 2<<bits.Len(uint(keys)))
	for i, s := range t.all {
		*t.find(s.Key, s.Hash) = s.Hash&^math.MaxUint32 | uint64(i+1)
	}
}

// find returns a key's entry, or the empty one where it belongs.
func (t *keySet) find(key []byte, hash uint64) *uint64 {
	for i := hash; ; i++ {
		entry := &t.table[i&uint64(len(t.table)-1)]
		if *entry == 0 || *entry>>32 == hash>>32 && bytes.Equal(t.all[uint32(*entry)-1].Key, key) {
			return entry
		}
	}
}

// get returns a key's state, which is empty until it is loaded. The key must stay valid.
func (t *keySet) get(key []byte, hash uint64) *keyState {
	if 2*len(t.all) >= len(t.table) {
		t.resize(len(t.all))
	}
	entry := t.find(key, hash)
	if *entry != 0 {
		return t.all[uint32(*entry)-1]
	}
	if len(t.unused) == 0 {
		t.unused = keyPool.Make(t.loan, min(len(t.all)+8, 1024))
	}
	s := &t.unused[0]
	s.Key, s.Hash = key, hash
	t.unused, t.all = t.unused[1:], append(t.all, s)
	*entry = hash&^math.MaxUint32 | uint64(len(t.all))
	return s
}

func (t *keySet) reserved(kind byte, name []byte) *keyState {
	key := append([]byte{keys.Reserved, kind}, name...)
	return t.get(key, index.Hash(key))
}

// sortNew merges the keys that were added since the last call into t.sorted, and returns their items.
func (t *keySet) sortNew() []*index.Item {
	added := make([]*index.Item, 0, len(t.all)-len(t.sorted))
	for _, s := range t.all[len(t.sorted):] {
		added = append(added, &s.Item)
	}
	index.Sort(added)
	if len(t.sorted) == 0 {
		t.sorted = slices.Clone(added)
		return added
	}
	merged, old := make([]*index.Item, 0, len(t.all)), t.sorted
	for _, item := range added {
		before, _ := slices.BinarySearchFunc(old, item, index.ByKey)
		merged, old = append(append(merged, old[:before]...), item), old[before:]
	}
	merged = append(merged, old...)
	t.sorted = merged
	return added
}

// loadKeys looks up the keys that were added since its last call, except those that the commit has overwritten already.
func (r *resolver) loadKeys(ctx context.Context) error {
	added := r.keys.all[len(r.keys.sorted):]
	if len(added) == 0 {
		return nil
	}
	items := slices.DeleteFunc(r.keys.sortNew(), func(item *index.Item) bool { return item.Touched == index.Now })
	found, err := index.Lookup(ctx, r.table.Blobs, r.state.Runs, items)
	for i := 0; found && i < len(added); i++ {
		s := added[i]
		s.Previous = s.Changed
		s.moveTo(r.placer.Holder(s.Group, s.Key))
		if s.group != nil {
			s.Group, s.origin, r.keys.anyStored = s.group.ID, s.group.ID, true
		}
	}
	if err != nil {
		return err
	}
	return r.loadSeals(ctx, added)
}
