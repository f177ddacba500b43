package columnar

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// pageBuilder holds the buffers in which a page is put together and compressed.
type pageBuilder struct {
	codec                      Codec
	indexes, plain, compressed []byte
}

// Below these sizes, compression saves next to nothing on a dictionary or its indexes, and on any page.
const (
	smallDictionaryPage = 512
	smallPage           = 64
)

func (c *Column) endPage(p *pageBuilder) {
	p.plain = p.plain[:0]
	if c.field.Type.Kind == schema.List {
		p.plain = c.repetitions.appendTo(p.plain)
	}
	p.plain = c.definitions.appendTo(p.plain)
	encoding, indexed := format.RLEDictionary, false
	if c.leaf.Kind != schema.Bool {
		p.indexes, indexed = c.dictionary.encode(p.indexes, c.values, c.present, plainWidth(c.leaf))
	}
	if indexed {
		p.plain = c.dictionary.appendIndexes(p.plain, p.indexes)
	} else {
		encoding, p.plain = format.Plain, paging.Append(p.plain, c.values)
		c.bounds.addPlain(c.leaf, c.values)
	}
	count := c.definitions.count
	c.clearPage()
	var page Span
	c.bytes, page = c.appendPage(c.bytes, p, format.DataPage, count, encoding)
	c.pages = append(c.pages, page)
	c.count += int64(count)
}

// fill writes a constant column as a dictionary of one string, and one run of its index.
func (c *Column) fill(p *pageBuilder, rows int) {
	d := &c.dictionary
	d.values, d.entries, d.pages = appendPlainBytes(d.values, []byte(*c.field.Constant)), append(d.entries, entry{}), 1

	const indexWidth = 1
	c.definitions.addRun(levelPresent, rows)
	p.plain = appendRun(append(c.definitions.appendTo(p.plain[:0]), indexWidth), 0, rows)
	c.bytes, _ = c.appendPage(c.bytes, p, format.DataPage, rows, format.RLEDictionary)
	c.count = int64(rows)
}

// appendDictionaryPage appends nothing if no page uses the dictionary.
func (c *Column) appendDictionaryPage(dst []byte, p *pageBuilder) []byte {
	if c.dictionary.pages > 0 {
		c.bounds.addPlain(c.leaf, c.dictionary.values)
		p.plain = append(p.plain[:0], c.dictionary.values...)
		dst, c.dictionaryPage = c.appendPage(dst, p, format.DictionaryPage, len(c.dictionary.entries), format.Plain)
	}
	return dst
}

// appendPage compresses p.plain, and returns where that lies in dst, less its header.
func (c *chunk) appendPage(dst []byte, p *pageBuilder, kind format.PageType, values int, encoding format.Encoding) ([]byte, Span) {
	dictionary := kind == format.DictionaryPage || encoding == format.RLEDictionary
	if len(p.plain) < smallPage || dictionary && len(p.plain) < smallDictionaryPage {
		p.compressed = p.codec.store(p.compressed, p.plain)
	} else {
		p.compressed = p.codec.compress(p.compressed, p.plain)
	}

	// The header is a format.PageHeader in Thrift's compact protocol. There is one for
	// every few thousand bytes, too many for an encoder that reflects.
	const dataHeaderField, dictionaryHeaderField, endStruct = 0x1c, 0x3c, 0
	start := len(dst)
	dst = appendInt32Fields(dst, int32(kind), int32(len(p.plain)), int32(len(p.compressed)), int32(crc32.ChecksumIEEE(p.compressed)))
	if kind == format.DataPage {
		dst = appendInt32Fields(append(dst, dataHeaderField), int32(values), int32(encoding), int32(format.RLE), int32(format.RLE))
	} else {
		dst = appendInt32Fields(append(dst, dictionaryHeaderField), int32(values), int32(encoding))
	}
	dst = append(dst, endStruct, endStruct)
	c.plainSize += int64(len(dst) - start + len(p.plain))
	compressed := p.compressed
	p.plain, p.compressed = spare.Reuse(p.plain), spare.Reuse(compressed)
	return paging.Append(dst, compressed), Span{Offset: uint32(len(dst)), Size: uint32(len(compressed))}
}

// CheckPage reports whether a page has the checksum that its header gives.
func CheckPage(header, page []byte) bool {
	const checksumField = 4
	var field int64
	for range checksumField {
		if len(header) == 0 || header[0] != nextInt32Field {
			return false
		}
		var size int
		if field, size = binary.Varint(header[1:]); size <= 0 {
			return false
		}
		header = header[1+size:]
	}
	return field == int64(int32(crc32.ChecksumIEEE(page)))
}

const nextInt32Field = 0x15

// appendInt32Fields writes Thrift fields whose ids follow one another.
func appendInt32Fields(dst []byte, numbers ...int32) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(append(dst, nextInt32Field), int64(n))
	}
	return dst
}
