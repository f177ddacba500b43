package groupfile

import (
	"encoding/binary"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A log file is a run of blocks: magic, size, version, type, header, content, footer, and the size again.
const (
	blockMagic     = "#HUDI#"
	blockVersion   = 1
	contentVersion = 3

	deleteBlock = 1
	dataBlock   = 3
	cdcBlock    = 6

	instantHeader = 0
	schemaHeader  = 2

	// blockOverhead bounds the bytes of a block that are neither schema nor records.
	blockOverhead = 128
)

// block appends one block to a file.
type block struct {
	file           datum
	start, content int
}

func appendUint32s(d datum, numbers ...int) datum {
	for _, n := range numbers {
		d = binary.BigEndian.AppendUint32(d, uint32(n))
	}
	return d
}

func openBlock(file datum, kind int, instant lakefmt.Instant, schema string) block {
	start := len(file)
	file = appendUint32s(append(file, blockMagic...).nulls(8), blockVersion, kind, 2)
	file = instant.Append(appendUint32s(file, instantHeader, instantLength))
	file = append(appendUint32s(file, schemaHeader, len(schema)), schema...).nulls(8)
	return block{file: appendUint32s(file, contentVersion, 0), start: start, content: len(file)}
}

// sizeRecord fills in the length of the record that was appended after four spare bytes at start.
func (b *block) sizeRecord(start int) {
	binary.BigEndian.PutUint32(b.file[start:], uint32(len(b.file)-start-4))
}

// close takes the number that leads the content: a count of records, or a delete list's length.
func (b *block) close(lead int) datum {
	binary.BigEndian.PutUint32(b.file[b.content+4:], uint32(lead))
	binary.BigEndian.PutUint64(b.file[b.content-8:], uint64(len(b.file)-b.content))
	file := appendUint32s(b.file, 0)
	file = binary.BigEndian.AppendUint64(file, uint64(len(file)-b.start))
	binary.BigEndian.PutUint64(file[b.start+len(blockMagic):], uint64(len(file)-b.start-len(blockMagic)-8))
	return file
}

// block reads one block of an instant, and returns what follows the content's version.
func (r *reader) block(instant lakefmt.Instant) (kind int64, content reader) {
	r.expect([]byte(blockMagic))
	size := r.bigEndian(8)
	b := reader{rest: r.take(size)}
	b.check(b.bigEndian(4) == blockVersion)
	kind = b.bigEndian(4)
	b.expect(instant.Append(appendUint32s(make(datum, 0, 32), 2, instantHeader, instantLength)))
	b.check(b.bigEndian(4) == schemaHeader)
	b.take(b.bigEndian(4))
	content.rest = b.take(b.bigEndian(8))
	b.check(b.bigEndian(4) == 0 && b.bigEndian(8) == size+int64(len(blockMagic)))
	content.check(b.done() && content.bigEndian(4) == contentVersion)
	return kind, content
}
