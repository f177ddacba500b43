package columnar

import (
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	// A lookup of one row decodes whole dictionaries, so they stay small.
	maxEntries         = 256
	maxDictionaryBytes = 8 << 10
	// minDictionaryValues is the fewest values in a chunk's first page that repay a dictionary page.
	minDictionaryValues = 16

	slotBits   = 10
	shortValue = 16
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
	// head and tail hold all bytes of a short value, so that it needs no other comparison. A longer one has its hash in head.
	head, tail uint64
	start, end uint16
}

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
	indexes = indexes[:0]
	entries, size := len(d.entries), len(d.values)
	limit := min(entries+count/2, maxEntries)
	for len(values) > 0 {
		n := width
		if width == 0 {
			n = 4 + int(binary.LittleEndian.Uint32(values))
		}
		index := d.find(values[:n], limit)
		if index < 0 {
			d.entries, d.values, d.closed = d.entries[:entries], d.values[:size], true
			return indexes, false
		}
		// Many pages repeat one value, which a single comparison shows.
		if len(indexes) == 0 && string(values[n:]) == string(values[:len(values)-n]) {
			indexes = append(indexes, byte(index))
			for len(indexes) < count {
				indexes = append(indexes, indexes[:min(len(indexes), count-len(indexes))]...)
			}
			break
		}
		indexes, values = append(indexes, byte(index)), values[n:]
	}
	d.pages++
	return indexes, true
}

// find returns a value's index, and adds the value if it is new. It returns -1 if that would pass a limit.
func (d *dictionaryWriter) find(value []byte, limit int) int {
	var head, tail uint64
	n := len(value)
	switch {
	case n > shortValue:
		head = xxhash.Sum64(value)
	case n >= 8:
		head, tail = binary.LittleEndian.Uint64(value), binary.LittleEndian.Uint64(value[n-8:])
	case n >= 4:
		head, tail = uint64(binary.LittleEndian.Uint32(value)), uint64(binary.LittleEndian.Uint32(value[n-4:]))
	default:
		head = uint64(value[0]) | uint64(value[n/2])<<8 | uint64(value[n-1])<<16
	}
	const goldenRatio = 0x9e3779b97f4a7c15
	slot := (head*goldenRatio + tail) * goldenRatio >> (64 - slotBits)
	for ; d.slots[slot] != 0; slot = (slot + 1) % (1 << slotBits) {
		index := int(d.slots[slot]) - 1
		if e := &d.entries[index]; e.head == head && e.tail == tail && int(e.end-e.start) == len(value) &&
			(len(value) <= shortValue || string(d.values[e.start:e.end]) == string(value)) {
			return index
		}
	}
	start := len(d.values)
	if len(d.entries) == limit || start+len(value) > maxDictionaryBytes {
		return -1
	}
	d.values = append(d.values, value...)
	d.entries = append(d.entries, entry{head, tail, uint16(start), uint16(len(d.values))})
	d.slots[slot] = uint16(len(d.entries))
	return len(d.entries) - 1
}

// appendIndexes writes their width in bits, and then one run if all are equal, or else one bit-packed stretch.
func (d *dictionaryWriter) appendIndexes(dst, indexes []byte) []byte {
	width := max(bits.Len(uint(len(d.entries)-1)), 1)
	dst = append(dst, byte(width))
	if len(indexes) == 0 {
		return dst
	}
	if string(indexes[1:]) == string(indexes[:len(indexes)-1]) {
		return appendRun(dst, indexes[0], len(indexes))
	}
	dst = binary.AppendUvarint(dst, uint64((len(indexes)+7)/8)<<1|1)
	w := uint(width) % 16
	for len(indexes) > 0 {
		var eight [8]byte
		if len(indexes) >= 8 {
			eight, indexes = [8]byte(indexes), indexes[8:]
		} else {
			indexes = indexes[copy(eight[:], indexes):]
		}
		// Each step closes the gap between neighbours: bytes, then pairs, then fours.
		u := binary.LittleEndian.Uint64(eight[:])
		u = u&0x00ff00ff00ff00ff | u&0xff00ff00ff00ff00>>8<<w
		u = u&0x0000ffff0000ffff | u&0xffff0000ffff0000>>16<<(2*w)
		u = u&0x00000000ffffffff | u>>32<<(4*w)
		dst = binary.LittleEndian.AppendUint64(dst, u)[:len(dst)+width]
	}
	return dst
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

// indexReader undoes appendIndexes. Any index can be read without those before it.
type indexReader struct {
	// Either packed holds the indexes, or width is zero and all of them equal repeated.
	packed          []byte
	width, repeated int
	count           uint64
}

func newIndexReader(b []byte) indexReader {
	if len(b) < 2 || b[0] < 1 || b[0] > 8 {
		return indexReader{}
	}
	header, n := binary.Uvarint(b[1:])
	switch {
	case n <= 0 || 1+n == len(b):
		return indexReader{}
	case header&1 == 0:
		return indexReader{repeated: int(b[1+n]), count: header >> 1}
	}
	packed, width := b[1+n:], int(b[0])
	return indexReader{packed: packed, width: width, count: uint64(8 * len(packed) / width)}
}

// at returns the ith index, or maxEntries if there is none.
func (r *indexReader) at(i int) int {
	if uint64(i) >= r.count {
		return maxEntries
	}
	if r.width == 0 {
		return r.repeated
	}
	first, last := uint(i*r.width), uint((i+1)*r.width-1)
	pair := uint(r.packed[first/8]) | uint(r.packed[last/8])<<8
	return int(pair >> (first % 8) & (1<<(r.width&15) - 1))
}
