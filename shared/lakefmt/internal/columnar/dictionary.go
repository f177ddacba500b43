package columnar

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	// A lookup of one row decodes whole dictionaries, so they stay small.
	maxEntries         = 256
	maxDictionaryBytes = 8 << 10
	// minDictionaryValues is the fewest values in a chunk's first page that repay a dictionary page.
	minDictionaryValues = 16

	slotBits = 10
	keyBytes = 16
)

// dictionaryWriter numbers the distinct values of a chunk. Once it refuses a page, the rest of the chunk is PLAIN.
type dictionaryWriter struct {
	// values holds the entries, PLAIN.
	values  []byte
	entries []entry
	// slots is a hash table of the entries' numbers, counted from 1. It is made on first use.
	slots *[1 << slotBits]uint16
	// pages counts the pages that were accepted.
	pages  int
	closed bool
}

type entry struct {
	key        entryKey
	start, end uint16
}

// entryKey is all of a value of up to keyBytes, padded with zeros. For a longer one it is the first eight bytes and a hash.
type entryKey struct{ low, high uint64 }

// keyMasks keeps the first n bytes of a key.
var keyMasks = func() (masks [keyBytes + 1]entryKey) {
	for n := range masks {
		masks[n] = entryKey{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

func (d *dictionaryWriter) reset() {
	*d = dictionaryWriter{values: d.values[:0], entries: d.entries[:0], slots: d.slots}
}

// encode overwrites indexes with the index of each of count PLAIN values, whose width is zero if they have lengths.
// It refuses a page that overfills the dictionary or has more new values than repeats.
func (d *dictionaryWriter) encode(indexes, values []byte, count, width int) (_ []byte, ok bool) {
	d.closed = d.closed || d.pages == 0 && count < minDictionaryValues
	if d.closed {
		return indexes, false
	}
	if d.slots == nil {
		d.slots = new([1 << slotBits]uint16)
	} else if d.pages == 0 {
		clear(d.slots[:])
	}
	entries, size := len(d.entries), len(d.values)
	indexes = slices.Grow(indexes[:0], count)[:count]
	// Many pages repeat one value, which a single comparison shows.
	distinct := indexes
	if count > 0 {
		if n := valueSize(values, width); string(values[n:]) == string(values[:len(values)-n]) {
			distinct = indexes[:1]
		}
	}
	if !d.find(distinct, slices.Grow(values, keyBytes), width, min(entries+count/2, maxEntries)) {
		d.entries, d.values, d.closed = d.entries[:entries], d.values[:size], true
		return indexes, false
	}
	for done := len(distinct); done < count; done *= 2 {
		copy(indexes[done:], indexes[:done])
	}
	d.pages++
	return indexes, true
}

func valueSize(values []byte, width int) int {
	if width > 0 {
		return width
	}
	return 4 + int(binary.LittleEndian.Uint32(values))
}

// find fills indexes for the first values, and adds those that are new. It fails if that would pass a limit.
// It reads keyBytes at a time, so values must have that much spare capacity.
func (d *dictionaryWriter) find(indexes, values []byte, width, limit int) bool {
	for i := range indexes {
		n := valueSize(values, width)
		front := (*[keyBytes]byte)(values[:keyBytes])
		key := entryKey{binary.LittleEndian.Uint64(front[:]), binary.LittleEndian.Uint64(front[8:])}
		if n <= keyBytes {
			mask := &keyMasks[n]
			key.low, key.high = key.low&mask.low, key.high&mask.high
		} else {
			key.high = xxhash.Sum64(values[:n])
		}
		const goldenRatio = 0x9e3779b97f4a7c15
		slot := (key.low*goldenRatio + key.high) * goldenRatio >> (64 - slotBits)
		for ; d.slots[slot] != 0; slot = (slot + 1) % (1 << slotBits) {
			e := &d.entries[d.slots[slot]-1]
			if e.key == key && (n <= keyBytes || string(d.values[e.start:e.end]) == string(values[:n])) {
				break
			}
		}
		if d.slots[slot] == 0 && !d.add(slot, key, values[:n], limit) {
			return false
		}
		indexes[i], values = byte(d.slots[slot]-1), values[n:]
	}
	return true
}

func (d *dictionaryWriter) add(slot uint64, key entryKey, value []byte, limit int) bool {
	start := len(d.values)
	if len(d.entries) == limit || start+len(value) > maxDictionaryBytes {
		return false
	}
	d.values = append(d.values, value...)
	d.entries = append(d.entries, entry{key, uint16(start), uint16(len(d.values))})
	d.slots[slot] = uint16(len(d.entries))
	return true
}

// Dictionary is a decoded dictionary page. The zero value is ready for Load.
type Dictionary struct {
	// values holds the entries as a row would, and starts has where each begins, and where the last ends.
	values schema.Row
	starts []int
}

// Load decodes the dictionary page of a column of type t, and uses c to do so.
// It leaves out what is damaged, which a cursor notices when it needs such an entry.
func (d *Dictionary) Load(c *Cursor, t schema.Type, codec Codec, page []byte) {
	c.reset(t, codec, page)
	d.values, d.starts = d.values[:0], append(d.starts[:0], 0)
	for c.at < len(c.values) && len(d.starts) <= maxEntries {
		d.values = c.appendPlain(d.values)
		if c.damaged {
			return
		}
		d.starts = append(d.starts, len(d.values))
	}
}
