package index

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// ByKey is Compare for items.
func ByKey(a, b *Item) int { return Compare(a.Key, b.Key) }

// Sort orders items by Compare. It sorts the starts of their keys side by side, since following pointers would miss the cache.
func Sort(items []*Item) {
	if slices.IsSortedFunc(items, ByKey) {
		return
	}
	type entry struct {
		length, start uint64
		item          *Item
	}
	entries := make([]entry, len(items))
	for i, item := range items {
		var start [8]byte
		copy(start[:], item.Key)
		entries[i] = entry{uint64(len(item.Key)), binary.BigEndian.Uint64(start[:]), item}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.length != b.length:
			return cmp.Compare(a.length, b.length)
		case a.start != b.start:
			return cmp.Compare(a.start, b.start)
		}
		return Compare(a.item.Key, b.item.Key)
	})
	for i := range entries {
		items[i] = entries[i].item
	}
}
