package columnar

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Cursor reads one page that an [Encoder] wrote, a row at a time. Whatever the bytes, it stays
// within them; what it returns is worth something only while Damaged is false.
// The zero value is ready for Open.
type Cursor struct {
	leaf  schema.Type
	list  bool
	width int

	repetitions, definitions runReader
	// values lies in plain. at counts the bytes of it that were read, or the bits for a Bool.
	plain, values []byte
	at            int
	items         schema.Row
	damaged       bool
}

// No Snappy element expands further, so a page that claims to is damaged.
const maxExpansion = 32

// maxItems bounds a list, as a run of null items takes next to no bytes.
const maxItems = 1 << 26

// Open moves to the first row of a page of type t.
func (c *Cursor) Open(t schema.Type, page []byte) {
	*c = Cursor{leaf: leafType(t), list: t.Kind == schema.List, plain: c.plain[:0], items: c.items}
	c.width = plainWidth(c.leaf)
	if size, err := s2.DecodedLen(page); err == nil && size <= maxExpansion*len(page) {
		c.plain, _ = s2.Decode(c.plain, page) // A failure leaves no levels, which shows below.
	}
	if c.values = c.plain; c.list {
		c.repetitions.runs = c.takeBytes()
	}
	c.definitions.runs = c.takeBytes()
	c.values, c.at = c.values[c.at:], 0
}

// Damaged reports whether a read since Open ran into bytes that no Encoder writes.
func (c *Cursor) Damaged() bool { return c.damaged }

var zeros [16]byte

// take returns the next n bytes, where n is the width of a value.
func (c *Cursor) take(n int) []byte {
	if n > len(c.values)-c.at {
		c.damaged = true
		return zeros[:n]
	}
	c.at += n
	return c.values[c.at-n : c.at]
}

func (c *Cursor) takeBytes() []byte {
	n := uint(binary.LittleEndian.Uint32(c.take(4)))
	if n > uint(len(c.values)-c.at) {
		c.damaged = true
		return nil
	}
	c.at += int(n)
	return c.values[c.at-int(n) : c.at : c.at]
}

// Text reads the next row's String, which must not be null. It is valid until the next Open.
func (c *Cursor) Text() []byte {
	if c.definitions.next() != levelPresent {
		c.damaged = true
	}
	return c.takeBytes()
}

// Append adds the next row's value to row.
func (c *Cursor) Append(row schema.Row) schema.Row {
	if c.list {
		return c.appendList(row)
	}
	return c.appendLeaf(row, levelPresent)
}

func (c *Cursor) appendList(row schema.Row) schema.Row {
	if c.repetitions.next() != 0 {
		c.damaged = true
	}
	switch c.definitions.peek() {
	case levelNull:
		c.definitions.next()
		return row.AppendNull(schema.List)
	case levelPresent:
		c.definitions.next()
		return row.AppendList(0, nil)
	}
	count := 1
	for c.items = c.appendLeaf(c.items[:0], levelItem); c.repetitions.peek() == 1 && !c.damaged; count++ {
		c.repetitions.next()
		c.items = c.appendLeaf(c.items, levelItem)
		c.damaged = c.damaged || count == maxItems
	}
	return row.AppendList(count, c.items)
}

// appendLeaf reads a scalar, which is null at the level below present.
func (c *Cursor) appendLeaf(row schema.Row, present byte) schema.Row {
	if level := c.definitions.next(); level != present {
		c.damaged = c.damaged || level != present-1
		return row.AppendNull(c.leaf.Kind)
	}
	switch c.leaf.Kind {
	case schema.Bool:
		if c.at/8 >= len(c.values) {
			c.damaged = true
			return row
		}
		bit := c.values[c.at/8] >> (c.at % 8) & 1
		c.at++
		return row.AppendBool(bit == 1)
	case schema.Int32, schema.Date:
		return row.AppendInt(int64(int32(binary.LittleEndian.Uint32(c.take(4)))))
	case schema.Int64, schema.Time, schema.Timestamp:
		return row.AppendInt(int64(binary.LittleEndian.Uint64(c.take(8))))
	case schema.String, schema.Bytes, schema.Object:
		return row.AppendBytes(c.takeBytes())
	default:
		return row.AppendValue(c.leaf.Kind, c.take(c.width))
	}
}

// Skip passes over rows, a run of levels at a time.
func (c *Cursor) Skip(rows int) {
	for rows > 0 && !c.damaged {
		if c.list {
			c.items, rows = c.appendList(c.items[:0]), rows-1
			continue
		}
		level := c.definitions.peek()
		n := int(min(uint64(rows), c.definitions.left))
		c.definitions.left, rows = c.definitions.left-uint64(n), rows-n
		switch {
		case level != levelPresent:
			c.damaged = level != levelNull
		case c.leaf.Kind == schema.Bool:
			c.at += n
		case c.width > 0:
			c.at += n * c.width // The next take notices if that was too far.
		default:
			for range n {
				c.takeBytes()
			}
		}
	}
}
