package columnar

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A Chunk is a column of a file that has one row group, in the form that a query engine scans fastest:
// one page, no compression, and a decimal as an integer where it fits. Negative infinity is the
// negation of infinity, as DuckDB has it.
type Chunk struct {
	// Pieces are its bytes, to be written one after the other.
	Pieces [][]byte
	// meta counts offsets from the start of the chunk.
	meta format.ColumnMetaData
}

// Size is the length of the chunk's bytes.
func (c *Chunk) Size() int64 { return c.meta.TotalCompressedSize }

// Placed is a chunk whose bytes lie in a file. The zero value is a column that the file lacks.
type Placed struct{ meta *format.ColumnMetaData }

// Lacking reports whether the file lacks the column.
func (p Placed) Lacking() bool { return p.meta == nil }

// At says where the chunk is written.
func (c *Chunk) At(offset int64) Placed {
	meta := c.meta
	if meta.DataPageOffset > 0 {
		meta.DictionaryPageOffset = offset
	}
	meta.DataPageOffset += offset
	return Placed{&meta}
}

// Nulls returns a chunk of so many.
func Nulls(t schema.Type, rows int) *Chunk {
	m := &merger{leaf: leafType(t), list: t.Kind == schema.List}
	m.repetitions.addRun(0, rows)
	m.definitions.addRun(levelNull, rows)
	return m.chunk()
}

// Booleans returns a chunk of so many bits, each byte's lowest first.
func Booleans(bits []byte, rows int) *Chunk {
	m := &merger{leaf: schema.Type{Kind: schema.Bool}, plain: true, values: bits, present: rows}
	m.definitions.addRun(levelPresent, rows)
	return m.chunk()
}

func (m *merger) chunk() *Chunk {
	var levels []byte
	if m.list {
		levels = m.repetitions.appendTo(levels)
	}
	levels = m.definitions.appendTo(levels)
	count := m.definitions.count
	c := &Chunk{meta: format.ColumnMetaData{
		Type: chunkType(m.leaf), Encoding: plainEncodings, NumValues: int64(count), Statistics: format.Statistics{NullCount: int64(count - m.present)},
	}}
	if len(m.indexes) == 0 {
		c.addPage(format.DataPage, count, format.Plain, levels, c.convert(m.leaf, m.values, m.present))
		return c
	}
	var entries []byte
	for _, entry := range m.entries {
		entries = append(entries, entry...)
	}
	c.addPage(format.DictionaryPage, len(m.entries), format.Plain, nil, c.convert(m.leaf, entries, len(m.entries)))
	c.meta.Encoding, c.meta.DataPageOffset, c.meta.Statistics.DistinctCount = dictionaryEncodings, c.Size(), int64(len(m.entries))
	c.addPage(format.DataPage, count, format.RLEDictionary, levels, m.appendIndexes(nil))
	return c
}

func (c *Chunk) addPage(kind format.PageType, count int, encoding format.Encoding, levels, values []byte) {
	// These follow the page's size, where a base file has a checksum between them.
	const dataHeaderField, dictionaryHeaderField, endStruct = 0x2c, 0x4c, 0
	size := int32(len(levels) + len(values))
	header := appendInt32Fields(nil, int32(kind), size, size)
	if kind == format.DataPage {
		header = appendInt32Fields(append(header, dataHeaderField), int32(count), int32(encoding), int32(format.RLE), int32(format.RLE))
	} else {
		header = appendInt32Fields(append(header, dictionaryHeaderField), int32(count), int32(encoding))
	}
	header = append(header, endStruct, endStruct)
	c.Pieces = append(c.Pieces, append(header, levels...), values)
	c.meta.TotalCompressedSize += int64(len(header)) + int64(size)
	c.meta.TotalUncompressedSize = c.meta.TotalCompressedSize
}

// chunkType is the physical type of a chunk's values.
func chunkType(t schema.Type) format.Type {
	const int32Digits, int64Digits = 9, 18
	switch {
	case t.Kind == schema.Decimal && t.Precision <= int32Digits:
		return format.Int32
	case t.Kind == schema.Decimal && t.Precision <= int64Digits:
		return format.Int64
	}
	return physicalTypes[t.Kind]
}

// convert brings PLAIN values to the chunk's form, in place if it can, and notes their bounds.
func (c *Chunk) convert(t schema.Type, values []byte, count int) []byte {
	var b bounds
	b.reset()
	switch c.meta.Type {
	case format.Int32:
		values, t = b.convertIntegers(t, values, 4), schema.Type{Kind: schema.Int32}
	case format.Int64:
		values, t = b.convertIntegers(t, values, 8), schema.Type{Kind: schema.Int64}
	case format.Boolean:
		for i := range count {
			b.addInt(int64(values[i/8] >> (i % 8) & 1))
		}
	default:
		b.addPlain(t, values)
	}
	c.meta.Statistics.MinValue, c.meta.Statistics.MaxValue = b.encode(t)
	return values
}

func (b *bounds) convertIntegers(t schema.Type, values []byte, width int) []byte {
	le, from := binary.LittleEndian, plainWidth(t)
	count, out := len(values)/from, values
	if t.Kind == schema.Decimal {
		values, out = slices.Grow(values, 8), make([]byte, count*width) // leadingWord reads eight bytes.
	}
	for i := range count {
		var n int64
		switch {
		case t.Kind == schema.Decimal:
			n = int64(leadingWord(values[i*from:][:from])) >> (64 - 8*uint(from))
		case width == 4:
			n = int64(int32(le.Uint32(values[4*i:])))
		default:
			n = int64(le.Uint64(values[8*i:]))
		}
		if n == math.MinInt32 && t.Kind == schema.Date || n == math.MinInt64 && t.Kind == schema.Timestamp {
			n++
		}
		b.addInt(n)
		if width == 4 {
			le.PutUint32(out[4*i:], uint32(n))
		} else {
			le.PutUint64(out[8*i:], uint64(n))
		}
	}
	return out
}

// ChunksHead opens a file of chunks. A column that the file lacks is said to lie in its zeros, so that reading it is an error.
const ChunksHead = Magic + "\x00\x00\x00\x00"

// ChunksFooter ends such a file. It has a chunk for each field.
func ChunksFooter(fields []Field, chunks []Placed, rows int64) ([]byte, error) {
	group := format.RowGroup{NumRows: rows}
	footer := format.FileMetaData{
		Version: 1, CreatedBy: createdBy, NumRows: rows,
		Schema: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(fields)))}},
	}
	for i, field := range fields {
		physical := chunkType(leafType(field.Type))
		footer.Schema = appendElements(footer.Schema, field)
		if leaf := &footer.Schema[len(footer.Schema)-1]; physical != format.FixedLenByteArray {
			leaf.Type, leaf.TypeLength = thrift.New(physical), format.SchemaElement{}.TypeLength
		}
		footer.ColumnOrders = append(footer.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
		meta := format.ColumnMetaData{
			Type: physical, Encoding: plainEncodings, NumValues: rows,
			DataPageOffset: int64(len(Magic)), TotalCompressedSize: int64(len(ChunksHead) - len(Magic)),
		}
		if !chunks[i].Lacking() {
			meta = *chunks[i].meta
		}
		meta.PathInSchema = field.path()
		group.Columns, group.TotalByteSize = append(group.Columns, format.ColumnChunk{MetaData: meta}), group.TotalByteSize+meta.TotalCompressedSize
	}
	footer.RowGroups = []format.RowGroup{group}
	return appendFooter(nil, &footer)
}

// AppendBound adds to a row the value that a footer gives as a bound of a scalar column.
func AppendBound(row schema.Row, t schema.Type, bound []byte) schema.Row {
	if physicalTypes[t.Kind] == format.ByteArray {
		return row.AppendBytes(bound)
	}
	c := Cursor{leaf: t, width: plainWidth(t), values: bound}
	return c.appendPlain(row)
}
