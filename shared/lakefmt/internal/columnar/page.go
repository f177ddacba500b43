package columnar

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// packer holds the buffers in which a page is put together and compressed.
type packer struct{ plain, packed []byte }

func (c *Column) endPage(p *packer) {
	p.plain = p.plain[:0]
	if c.field.Type.Kind == schema.List {
		p.plain = c.repetitions.appendTo(p.plain)
	}
	p.plain = append(c.definitions.appendTo(p.plain), c.values...)
	c.pages = append(c.pages, c.appendPage(p, format.DataPage, c.definitions.count, format.Plain))
	c.count += int64(c.definitions.count)
	c.clearPage()
}

// fill writes a constant column as a dictionary of one string, and one run of its index.
func (c *Column) fill(p *packer, rows int) {
	p.plain = appendPlainBytes(p.plain[:0], []byte(*c.field.Constant))
	c.appendPage(p, format.DictionaryPage, 1, format.Plain)
	c.dictionarySize, c.count = len(c.bytes), int64(rows)

	const indexWidth = 1
	c.definitions.level, c.definitions.length = levelPresent, rows
	p.plain = appendRun(append(c.definitions.appendTo(p.plain[:0]), indexWidth), 0, rows)
	c.appendPage(p, format.DataPage, rows, format.RLEDictionary)
}

// appendPage compresses p.plain, and returns where that lies, less its header.
func (c *chunk) appendPage(p *packer, kind format.PageType, values int, encoding format.Encoding) Span {
	p.packed = s2.EncodeSnappy(p.packed[:cap(p.packed)], p.plain)

	// The header is a format.PageHeader in Thrift's compact protocol. There is one for
	// every few thousand bytes, too many for an encoder that reflects.
	const dataHeaderField, dictionaryHeaderField, endStruct = 0x1c, 0x3c, 0
	start := len(c.bytes)
	c.bytes = appendInt32Fields(c.bytes, int32(kind), int32(len(p.plain)), int32(len(p.packed)), int32(crc32.ChecksumIEEE(p.packed)))
	if kind == format.DataPage {
		c.bytes = appendInt32Fields(append(c.bytes, dataHeaderField), int32(values), int32(encoding), int32(format.RLE), int32(format.RLE))
	} else {
		c.bytes = appendInt32Fields(append(c.bytes, dictionaryHeaderField), int32(values), int32(encoding))
	}
	c.bytes = append(c.bytes, endStruct, endStruct)

	span := Span{Offset: uint32(len(c.bytes)), Size: uint32(len(p.packed))}
	c.plainSize += int64(len(c.bytes) - start + len(p.plain))
	c.bytes = append(c.bytes, p.packed...)
	return span
}

// appendInt32Fields writes Thrift fields whose ids follow one another.
func appendInt32Fields(dst []byte, numbers ...int32) []byte {
	const nextInt32Field = 0x15
	for _, n := range numbers {
		dst = binary.AppendVarint(append(dst, nextInt32Field), int64(n))
	}
	return dst
}
