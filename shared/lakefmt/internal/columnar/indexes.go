package columnar

import (
	"encoding/binary"
	"math/bits"
)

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
