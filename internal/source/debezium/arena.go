package debezium

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Arena holds the bytes of many events in a few allocations. The zero value is ready for use.
type Arena struct {
	// Loan, if set, supplies the large blocks. The events' bytes are then valid until it is returned.
	Loan *spare.Loan
	// Size counts all the memory that builders hold, so that the caller can bound it.
	Size  int64
	block []byte
}

const smallestBlock, largestBlock = 4 << 10, 256 << 10

// store returns a copy of b that lies in the arena.
func (a *Arena) store(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	if len(b) > cap(a.block)-len(a.block) {
		a.grow(max(min(2*cap(a.block), largestBlock), smallestBlock, len(b)))
	}
	a.block = append(a.block, b...)
	return slices.Clip(a.block[len(a.block)-len(b):])
}

func (a *Arena) grow(size int) {
	a.Size += int64(size)
	if size == largestBlock {
		a.block = spare.Bytes.Make(a.Loan, size)[:0]
	} else {
		a.block = make([]byte, 0, size)
	}
}
