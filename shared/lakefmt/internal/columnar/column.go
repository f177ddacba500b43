package columnar

import (
	"encoding/binary"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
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
	// present counts the values, which leave out nulls.
	present int

	chunk
	dictionary dictionaryWriter
	bounds     bounds
}

// chunk is a column's closed data pages in the open row group.
type chunk struct {
	bytes                   []byte
	pages                   []Span
	plainSize, count, nulls int64
	// dictionaryPage is set when the row group closes, if any page uses it.
	dictionaryPage Span
}

func leafType(t schema.Type) schema.Type {
	if t.Kind == schema.List {
		return *t.Elem
	}
	return t
}

func (c *Column) start(field Field) {
	c.field, c.leaf = field, leafType(field.Type)
	c.chunk = chunk{bytes: spare.Reuse(c.bytes), pages: c.pages[:0]}
	c.dictionary.reset()
	c.bounds.reset()
	c.clearPage()
}

func (c *Column) clearPage() {
	c.repetitions, c.definitions = runWriter{runs: c.repetitions.runs[:0]}, runWriter{runs: c.definitions.runs[:0]}
	c.values, c.present = spare.Reuse(c.values), 0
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
	c.present++
}

func (c *Column) addList(v schema.Value) {
	level, repetition := byte(levelNull), byte(0)
	if v != nil {
		level = levelPresent
		for item := range v.Items(&c.leaf) {
			c.repetitions.add(repetition)
			repetition = 1
			if item == nil {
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
		c.addBit(c.present, v[0])
	case schema.Int32, schema.Date:
		n := int32(v.Int())
		c.values = binary.LittleEndian.AppendUint32(c.values, uint32(n))
		c.bounds.addInt(int64(n))
	case schema.Int64, schema.Time, schema.Timestamp:
		n := v.Int()
		c.values = binary.LittleEndian.AppendUint64(c.values, uint64(n))
		c.bounds.addInt(n)
	case schema.String, schema.Bytes, schema.Object:
		c.values = appendPlainBytes(c.values, v.Bytes())
	default: // Avro and Parquet agree on floats and decimals.
		c.values = append(c.values, v...)
	}
	c.present++
}

// addBit adds the page's ith boolean.
func (c *Column) addBit(i int, value byte) {
	bit, shift := min(value, 1), uint(i)%8
	if shift == 0 {
		c.values = append(c.values, 0)
	}
	c.values[len(c.values)-1] |= bit << shift
	c.bounds.addInt(int64(bit))
}

// DictionaryPage may be called while [Encoder.AppendRowGroup] visits the column. It returns
// where its dictionary lies in the row group, and how many pages, from the first, use it.
func (c *Column) DictionaryPage() (_ Span, pages int) { return c.dictionaryPage, c.dictionary.pages }

func appendPlainBytes(dst, b []byte) []byte {
	return paging.Append(binary.LittleEndian.AppendUint32(dst, uint32(len(b))), b)
}
