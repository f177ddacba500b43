package columnar

import (
	"encoding/binary"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Definition levels. A scalar is null or present; a list goes on to hold items.
const (
	levelNull = iota
	levelPresent
	levelNullItem
	levelItem
)

// Column takes the values of one field.
type Column struct {
	field Field
	// leaf is the field's type, or that of its items.
	leaf schema.Type

	// The open page.
	repetitions, definitions runWriter
	values                   []byte
	bits                     int

	chunk
}

// chunk is a column's closed pages in the open row group.
type chunk struct {
	bytes                   []byte
	pages                   []Span
	dictionarySize          int
	plainSize, count, nulls int64
	// least and greatest bound the integers, so that other engines can skip the row group.
	least, greatest int64
}

func leafType(t schema.Type) schema.Type {
	if t.Kind == schema.List {
		return *t.Elem
	}
	return t
}

func (c *Column) start(field Field) {
	c.field, c.leaf = field, leafType(field.Type)
	c.chunk = chunk{bytes: c.bytes[:0], pages: c.pages[:0], least: math.MaxInt64, greatest: math.MinInt64}
	c.clearPage()
}

func (c *Column) clearPage() {
	c.repetitions, c.definitions = runWriter{runs: c.repetitions.runs[:0]}, runWriter{runs: c.definitions.runs[:0]}
	c.values, c.bits = c.values[:0], 0
}

// Add takes the next row's value.
func (c *Column) Add(v schema.Value) {
	switch {
	case c.field.Type.Kind == schema.List:
		c.addList(v)
	case v == nil:
		c.definitions.add(levelNull)
		c.nulls++
	default:
		c.definitions.add(levelPresent)
		c.addLeaf(v)
	}
}

// AddText is Add for a String that is not in a row.
func (c *Column) AddText(text []byte) {
	c.definitions.add(levelPresent)
	c.values = appendPlainBytes(c.values, text)
}

func (c *Column) addList(v schema.Value) {
	level, repetition := byte(levelNull), byte(0)
	if v != nil {
		level = levelPresent
		for item := range v.Items(&c.leaf) {
			c.repetitions.add(repetition)
			if repetition = 1; item == nil {
				c.definitions.add(levelNullItem)
				c.nulls++
			} else {
				c.definitions.add(levelItem)
				c.addLeaf(item)
			}
		}
	}
	if repetition == 0 {
		c.repetitions.add(0)
		c.definitions.add(level)
		c.nulls++
	}
}

func (c *Column) addLeaf(v schema.Value) {
	switch c.leaf.Kind {
	case schema.Bool:
		if c.bits%8 == 0 {
			c.values = append(c.values, 0)
		}
		if v.Bool() {
			c.values[c.bits/8] |= 1 << (c.bits % 8)
		}
		c.bits++
	case schema.Int32, schema.Date:
		c.values = binary.LittleEndian.AppendUint32(c.values, uint32(c.bound(v.Int())))
	case schema.Int64, schema.Time, schema.Timestamp:
		c.values = binary.LittleEndian.AppendUint64(c.values, uint64(c.bound(v.Int())))
	case schema.String, schema.Bytes, schema.Object:
		c.values = appendPlainBytes(c.values, v.Bytes())
	default: // Avro and Parquet agree on floats and decimals.
		c.values = append(c.values, v...)
	}
}

func (c *chunk) bound(n int64) int64 {
	c.least, c.greatest = min(c.least, n), max(c.greatest, n)
	return n
}

func appendPlainBytes(dst, b []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(b))), b...)
}
