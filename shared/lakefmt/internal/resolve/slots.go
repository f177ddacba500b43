package resolve

import (
	"bytes"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Index keys that start with reservedMark, which UTF-8 never has, remember things other than rows.
const (
	reservedMark    = 0xff
	reservedRequest = 'i'
	reservedLetter  = 'd'
	reservedDonor   = 'r'
)

// slot is a key as the batch has left it so far. Its Touched is index.Now once it has to be stored.
type slot struct {
	index.Item
	// group holds the row, or is nil if there is none. row is nil also if it was not needed.
	group *group
	row   schema.Row
	// origin and previous are the row's group and last change before this commit.
	origin   uint64
	previous lakefmt.Instant
	// lastChange counts from 1.
	lastChange int
	lastEvent  *event
	needsRow   bool
	// extended means that this batch added to Digests.
	extended bool
	// blocked holds events that wait. In a donor's slot, it holds the first of each key that waits for it.
	blocked []*event
}

// slots is the overlay on the index. Its keys are all that the draft has read.
type slots struct {
	loan *spare.Loan
	all  []*slot
	// table finds a key by linear probing. An entry is the high half of its hash, then its place in all, from 1.
	table  []uint64
	unused []slot
	// sorted holds the items of the first len(sorted) of all, which have been looked up.
	sorted []*index.Item
	// anyStored means that some key had a row.
	anyStored bool
}

var (
	slotPool  spare.Pool[slot]
	tablePool spare.Pool[uint64]
)

func newSlots(loan *spare.Loan, expected int) slots {
	t := slots{loan: loan, all: make([]*slot, 0, expected)}
	t.resize(expected + 1)
	return t
}

// resize leaves the table at most half full with so many keys.
func (t *slots) resize(keys int) {
	t.table = tablePool.Make(t.loan, 2<<bits.Len(uint(keys)))
	for i, s := range t.all {
		*t.find(s.Key, s.Hash) = s.Hash&^math.MaxUint32 | uint64(i+1)
	}
}

// find returns a key's entry, or the empty one where it belongs.
func (t *slots) find(key []byte, hash uint64) *uint64 {
	for i := hash; ; i++ {
		entry := &t.table[i&uint64(len(t.table)-1)]
		if *entry == 0 || *entry>>32 == hash>>32 && bytes.Equal(t.all[uint32(*entry)-1].Key, key) {
			return entry
		}
	}
}

// get returns a key's slot. The key must stay valid.
func (t *slots) get(key []byte, hash uint64) *slot {
	if 2*len(t.all) >= len(t.table) {
		t.resize(len(t.all))
	}
	entry := t.find(key, hash)
	if *entry != 0 {
		return t.all[uint32(*entry)-1]
	}
	if len(t.unused) == 0 {
		t.unused = slotPool.Make(t.loan, min(len(t.all)+8, 1024))
	}
	s := &t.unused[0]
	s.Key, s.Hash = key, hash
	t.unused, t.all = t.unused[1:], append(t.all, s)
	*entry = hash&^math.MaxUint32 | uint64(len(t.all))
	return s
}

func (t *slots) reserved(kind byte, name []byte) *slot {
	key := append([]byte{reservedMark, kind}, name...)
	return t.get(key, index.Hash(key))
}

// sortNew merges the slots that were added since the last call into t.sorted, and returns their items.
func (t *slots) sortNew() []*index.Item {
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

// loadKeys looks up the slots that are new. Those written blind keep what they have.
func (r *resolver) loadKeys(ctx context.Context) error {
	added := r.slots.all[len(r.slots.sorted):]
	if len(added) == 0 {
		return nil
	}
	items := slices.DeleteFunc(r.slots.sortNew(), func(item *index.Item) bool { return item.Touched == index.Now })
	found, err := index.Lookup(ctx, r.table.Blobs, r.state.Runs, items)
	for i := 0; found && i < len(added); i++ {
		s := added[i]
		if s.previous, s.group = s.Changed, r.placer.holder(s.Group); s.group != nil {
			s.Group, s.origin, r.slots.anyStored = s.group.id, s.group.id, true
		}
	}
	return err
}
