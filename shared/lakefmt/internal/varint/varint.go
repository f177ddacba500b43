// Package varint reads a row's integers eight bytes at a time.
package varint

// More has, for eight bytes of a varint, the bit that says that another follows.
const More = 0x8080808080808080

// FromWord decodes the zigzag varint in a little-endian word, whose bytes past its end are zero.
func FromWord(u uint64) int64 {
	// The groups of seven bits join in pairs.
	u = u&0x007f007f007f007f | u&0x7f007f007f007f00>>1
	u = u&0x00003fff00003fff | u&0x3fff00003fff0000>>2
	u = u&0x000000000fffffff | u&0x0fffffff00000000>>4
	return int64(u>>1) ^ -int64(u&1)
}
