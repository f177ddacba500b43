package columnar

import (
	"encoding/binary"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Cursor reads one page that an [Encoder] wrote, a row at a time. Whatever the bytes, it stays
// within them; what it returns is worth something only while Damaged is false.
// The zero value is ready for Open.
type Cursor struct {
	leaf  schema.Type
	list  bool
	width int

	repetitions, definitions runReader
	// values lies in plain. at counts the bytes of it that were read, or the values if they are bits or indexes.
	plain, values []byte
	at            int
	items         schema.Row
	damaged       bool
	// dictionary is set if the values are indexes into it.
	dictionary *Dictionary
	indexes    indexReader
}

// maxItems bounds a list, as a run of null items takes next to no bytes.
const maxItems = 1 << 26

// Open moves to the first row of a page of type t. The dictionary is nil if the page is PLAIN.
func (c *Cursor) Open(t schema.Type, codec Codec, page []byte, dictionary *Dictionary) {
	c.reset(t, codec, page) // A damaged page has no levels, which shows below.
	if c.list {
		c.repetitions.runs = c.takeBytes()
	}
	c.definitions.runs = c.takeBytes()
	c.values, c.at = c.values[c.at:], 0
	if dictionary != nil {
		c.dictionary, c.indexes = dictionary, newIndexReader(c.values)
	}
}

func (c *Cursor) reset(t schema.Type, codec Codec, page []byte) {
	plain := codec.decompress(c.plain, page)
	*c = Cursor{leaf: leafType(t), list: t.Kind == schema.List, plain: plain, values: plain, items: c.items}
	c.width = plainWidth(c.leaf)
}

// Close lets go of a large page.
func (c *Cursor) Close() {
	// The levels and indexes point into the page too.
	*c = Cursor{plain: spare.Reuse(c.plain), items: spare.Reuse(c.items), damaged: c.damaged}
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

// takeEntry returns the next value from the dictionary, as a row holds it.
func (c *Cursor) takeEntry() schema.Row {
	d, index := c.dictionary, c.indexes.at(c.at)
	c.at++
	if index+1 >= len(d.starts) {
		c.damaged = true
		return zeros[:1]
	}
	return d.values[d.starts[index]:d.starts[index+1]]
}

// Text reads the next row's String, which must not be null. It is valid until the next Open.
func (c *Cursor) Text() []byte {
	if c.definitions.next() != levelPresent {
		c.damaged = true
	}
	if c.dictionary != nil {
		return schema.Value(c.takeEntry()[1:]).Bytes()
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
	if c.dictionary != nil {
		return append(row, c.takeEntry()...)
	}
	return c.appendPlain(row)
}

func (c *Cursor) appendPlain(row schema.Row) schema.Row {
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
		case c.leaf.Kind == schema.Bool || c.dictionary != nil:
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
