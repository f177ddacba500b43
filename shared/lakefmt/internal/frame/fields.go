package frame

import (
	"encoding/binary"
	"errors"
	"math/bits"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// AppendBytes adds b after its length, as Fields.Bytes reads it.
func AppendBytes(dst, b []byte) []byte {
	return paging.Append(binary.AppendUvarint(dst, uint64(len(b))), b)
}

// BytesSize is how much AppendBytes adds.
func BytesSize(b []byte) int { return (bits.Len(uint(len(b))|1)+6)/7 + len(b) }

// Fields reads the varints and byte strings of a payload. After a failure it gives zeros, and Err tells.
type Fields struct {
	rest   []byte
	failed bool
}

// NewFields starts at the front of b.
func NewFields(b []byte) Fields { return Fields{rest: b} }

// Uint reads an unsigned varint.
func (f *Fields) Uint() uint64 {
	if len(f.rest) > 0 && f.rest[0] < 0x80 {
		n := f.rest[0]
		f.rest = f.rest[1:]
		return uint64(n)
	}
	n, width := binary.Uvarint(f.rest)
	if width <= 0 {
		*f = Fields{failed: true}
		return 0
	}
	f.rest = f.rest[width:]
	return n
}

// Int reads a zigzag varint.
func (f *Fields) Int() int64 {
	n := f.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Bytes reads a byte string without copying it. An empty one is nil.
func (f *Fields) Bytes() []byte {
	n := f.Uint()
	if n > uint64(len(f.rest)) {
		*f = Fields{failed: true}
		return nil
	}
	if n == 0 {
		return nil
	}
	b := f.rest[:n:n]
	f.rest = f.rest[n:]
	return b
}

// Rest reads all that is left, which is nil if that is nothing.
func (f *Fields) Rest() (b []byte) {
	if len(f.rest) > 0 {
		b, f.rest = f.rest, nil
	}
	return b
}

// More reports whether bytes are left.
func (f *Fields) More() bool { return len(f.rest) > 0 }

// Err reports whether a read ran past the end.
func (f *Fields) Err() error {
	if f.failed {
		return errors.New("a field runs past its end")
	}
	return nil
}
