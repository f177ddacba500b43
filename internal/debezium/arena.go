package debezium

import "slices"

// Arena holds the bytes of many events in a few allocations. The zero value is ready for use.
type Arena struct {
	// Size counts all that builders hold on to, so that the caller can bound it.
	Size  int64
	block []byte
}

func (a *Arena) keep(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	if len(b) > cap(a.block)-len(a.block) {
		const smallest, largest = 4 << 10, 256 << 10
		a.block = make([]byte, 0, max(min(2*cap(a.block), largest), smallest, len(b)))
		a.Size += int64(cap(a.block))
	}
	a.block = append(a.block, b...)
	return slices.Clip(a.block[len(a.block)-len(b):])
}
