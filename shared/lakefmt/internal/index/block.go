package index

import (
	"encoding/binary"
	"errors"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// blockBuilder lays out a block: its items, the offset of each, and their count.
// The first item's state is stored against zero, and the others against the first.
type blockBuilder struct {
	items, offsets []byte
	base           numbers
}

func (b *blockBuilder) add(item *Item) {
	first := len(b.items) == 0
	b.offsets = binary.LittleEndian.AppendUint16(b.offsets, uint16(len(b.items)))
	b.items = appendState(frame.AppendBytes(b.items, item.Key), &item.State, &b.base)
	if first {
		b.base = item.numbers()
	}
}

// flush appends the block to dst as a frame, and starts the next.
func (b *blockBuilder) flush(dst []byte) []byte {
	b.items = binary.LittleEndian.AppendUint16(append(b.items, b.offsets...), uint16(len(b.offsets)/2))
	dst = frame.Append(dst, frame.Plain, b.items)
	*b = blockBuilder{items: b.items[:0], offsets: b.offsets[:0]}
	return dst
}

// block reads what blockBuilder wrote.
type block struct {
	items, offsets []byte
	base           numbers
	// now is the instant that a stored Now stands for.
	now lakefmt.Instant
}

func openBlock(framed []byte, now lakefmt.Instant) (block, error) {
	payload, err := frame.Open(framed)
	if err != nil {
		return block{}, err
	}
	end := len(payload) - 2
	if end < 0 {
		return block{}, errors.New("an index block is empty")
	}
	start := end - 2*int(binary.LittleEndian.Uint16(payload[end:]))
	if start <= 0 {
		return block{}, errors.New("an index block has no items")
	}
	b := block{items: payload[:start], offsets: payload[start:end], now: now}
	var first State
	fields := frame.NewFields(b.items)
	fields.Bytes()
	readState(&fields, numbers{}, &first)
	b.base = first.numbers()
	return b, fields.Err()
}

func (b *block) len() int { return len(b.offsets) / 2 }

func (b *block) fields(i int) frame.Fields {
	return frame.NewFields(b.items[min(int(binary.LittleEndian.Uint16(b.offsets[2*i:])), len(b.items)):])
}

// read returns the key of item i, and fills its state.
func (b *block) read(i int, s *State) (key []byte, err error) {
	fields := b.fields(i)
	key = fields.Bytes()
	if i == 0 {
		readState(&fields, numbers{}, s)
	} else {
		readState(&fields, b.base, s)
	}
	if s.Touched == Now {
		s.Touched = b.now
	}
	if s.Changed == Now {
		s.Changed = b.now
	}
	return key, fields.Err()
}

func (b *block) find(key []byte) (i int, found bool) {
	return sort.Find(b.len(), func(i int) int {
		fields := b.fields(i)
		return Compare(key, fields.Bytes())
	})
}
