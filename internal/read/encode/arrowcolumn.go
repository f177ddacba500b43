package encode

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// arrowColumn holds the buffers of one array. The library's builders would allocate and clear new ones for every batch.
type arrowColumn struct {
	typ schema.Type
	// width is the size of a value, or zero for a boolean and for a type with offsets.
	width int
	count int
	// nulls lists the positions that have no value.
	nulls  []int
	values []byte
	// offsets says where each text starts in values, or each list in items. It is nil for other types.
	offsets []int32
	items   *arrowColumn
}

var arrowWidths = map[schema.Kind]int{
	schema.Int32: 4, schema.Date: 4, schema.Float32: 4,
	schema.Int64: 8, schema.Time: 8, schema.Timestamp: 8, schema.Float64: 8,
	schema.Decimal: 16,
}

func newArrowColumn(t schema.Type) arrowColumn {
	c := arrowColumn{typ: t, width: arrowWidths[t.Kind]}
	if c.width == 0 && t.Kind != schema.Bool {
		c.offsets = []int32{0}
	}
	if t.Kind == schema.List {
		c.items = new(newArrowColumn(*t.Elem))
	}
	return c
}

func (c *arrowColumn) add(v schema.Value) {
	switch kind := c.typ.Kind; {
	case v == nil:
		c.addNull()
	case kind == schema.Int64, kind == schema.Timestamp, kind == schema.Time:
		c.values = binary.LittleEndian.AppendUint64(c.values, uint64(v.Int()))
	case kind == schema.String, kind == schema.Bytes, kind == schema.Object:
		c.values = paging.Append(c.values, v.Bytes())
		c.offsets = append(c.offsets, int32(len(c.values)))
	case kind == schema.Int32, kind == schema.Date:
		c.values = binary.LittleEndian.AppendUint32(c.values, uint32(v.Int()))
	case kind == schema.Bool:
		c.addBit(v.Bool())
	case kind == schema.Decimal:
		c.addDecimal(v)
	case kind == schema.List:
		c.addList(v)
	default: // Avro and Arrow agree on floats.
		c.values = append(c.values, v...)
	}
	c.count++
}

func (c *arrowColumn) addNull() {
	c.nulls = append(c.nulls, c.count)
	switch {
	case c.offsets != nil:
		c.offsets = append(c.offsets, c.offsets[c.count])
	case c.typ.Kind == schema.Bool:
		c.addBit(false)
	default:
		c.values = append(c.values, make([]byte, c.width)...)
	}
}

func (c *arrowColumn) addBit(set bool) {
	if c.count%8 == 0 {
		c.values = append(c.values, 0)
	}
	if set {
		c.values[c.count/8] |= 1 << (c.count % 8)
	}
}

// addDecimal turns a big-endian integer of up to 16 bytes into a little-endian one of 16.
func (c *arrowColumn) addDecimal(v schema.Value) {
	sign := uint64(int8(v[0]) >> 7)
	high, low := sign, sign
	for _, b := range v {
		high, low = high<<8|low>>56, low<<8|uint64(b)
	}
	c.values = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(c.values, low), high)
}

func (c *arrowColumn) addList(v schema.Value) {
	for item := range v.Items(c.typ.Elem) {
		c.items.add(item)
	}
	c.offsets = append(c.offsets, int32(c.items.count))
}

// data returns the array, which shares the column's buffers until reset.
func (c *arrowColumn) data(t arrow.DataType) arrow.ArrayData {
	buffers := []*memory.Buffer{c.validity()}
	if c.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.offsets)))
	}
	if list, ok := t.(*arrow.ListType); ok {
		return array.NewData(t, c.count, buffers, []arrow.ArrayData{c.items.data(list.Elem())}, len(c.nulls), 0)
	}
	return array.NewData(t, c.count, append(buffers, memory.NewBufferBytes(c.values)), nil, len(c.nulls), 0)
}

func (c *arrowColumn) validity() *memory.Buffer {
	if len(c.nulls) == 0 {
		return nil
	}
	bits := make([]byte, (c.count+7)/8)
	memory.Set(bits, 0xff)
	for _, at := range c.nulls {
		bits[at/8] &^= 1 << (at % 8)
	}
	return memory.NewBufferBytes(bits)
}

// reset lets go of a buffer that one large value has grown, or every column could keep one.
func (c *arrowColumn) reset() {
	if cap(c.values) > 2*largestBatch {
		c.values = nil
	}
	c.count, c.nulls, c.values = 0, c.nulls[:0], c.values[:0]
	if c.offsets != nil {
		c.offsets = c.offsets[:1]
	}
	if c.items != nil {
		c.items.reset()
	}
}
