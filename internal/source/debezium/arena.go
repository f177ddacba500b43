package debezium

import (
	"slices"
	"sync"
)

// Arena holds the bytes of many events in a few allocations. The zero value is ready for use.
type Arena struct {
	// Size counts all that builders hold on to, so that the caller can bound it.
	Size   int64
	block  []byte
	pooled []*[largestBlock]byte
}

const smallestBlock, largestBlock = 4 << 10, 256 << 10

var blocks = sync.Pool{New: func() any { return new([largestBlock]byte) }}

func (a *Arena) keep(b []byte) []byte {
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
	if size != largestBlock {
		a.block = make([]byte, 0, size)
		return
	}
	block, _ := blocks.Get().(*[largestBlock]byte)
	a.block, a.pooled = block[:0], append(a.pooled, block)
}

// Release ends the use of the events' bytes, which later arenas will overwrite.
func (a *Arena) Release() {
	for _, block := range a.pooled {
		blocks.Put(block)
	}
	*a = Arena{}
}
