package groupfile

import (
	"encoding/binary"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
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

func appendUint32s(d datum, numbers ...int) datum {
	for _, n := range numbers {
		d = binary.BigEndian.AppendUint32(d, uint32(n))
	}
	return d
}

// frameBlock returns what goes before and after a block's records, which take size bytes.
// lead is the number that precedes them: their count, or a delete list's length.
func frameBlock(kind int, instant lakefmt.Instant, schema string, lead int, size int64) (head, tail datum) {
	const contentLead, footer = 8, 4
	head = appendUint32s(append(make(datum, 0, blockOverhead+len(schema)), blockMagic...).nulls(8), blockVersion, kind, 2)
	head = instant.Append(appendUint32s(head, instantHeader, instantLength))
	head = append(appendUint32s(head, schemaHeader, len(schema)), schema...)
	head = appendUint32s(binary.BigEndian.AppendUint64(head, uint64(contentLead+size)), contentVersion, lead)
	whole := uint64(len(head)) + uint64(size) + footer
	binary.BigEndian.PutUint64(head[len(blockMagic):], whole-uint64(len(blockMagic)))
	return head, binary.BigEndian.AppendUint64(appendUint32s(nil, 0), whole)
}

// recordWriter gathers small parts before they go to a buffer, and passes large ones on uncopied.
type recordWriter struct {
	out     *stream.Buffer
	pending datum
	// sum is the CRC-32C of what was flushed since it was last reset.
	sum uint32
}

const gatherBytes = 64 << 10

// add appends a record that is given in parts.
func (w *recordWriter) add(parts ...[]byte) {
	for _, part := range parts {
		if len(w.pending)+len(part) > gatherBytes {
			w.flush()
		}
		if len(part) < gatherBytes {
			w.pending = append(w.pending, part...)
			continue
		}
		w.sum = frame.Checksum(w.sum, part)
		w.out.Add(part)
	}
}

// addSized is add for a record that follows its length.
func (w *recordWriter) addSized(parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	w.pending = appendUint32s(w.pending, size)
	w.add(parts...)
}

func (w *recordWriter) flush() {
	w.sum = frame.Checksum(w.sum, w.pending)
	w.out.Add(w.pending)
	w.pending = w.pending[:0]
}

func (w *recordWriter) size() int64 { return w.out.Size() + int64(len(w.pending)) }

// block reads one block of an instant, and returns its schema and what follows the content's version.
func (r *reader) block(instant lakefmt.Instant) (kind int64, schema []byte, content reader) {
	r.expect([]byte(blockMagic))
	size := r.bigEndian(8)
	b := reader{rest: r.take(size)}
	b.check(b.bigEndian(4) == blockVersion)
	kind = b.bigEndian(4)
	b.expect(instant.Append(appendUint32s(make(datum, 0, 32), 2, instantHeader, instantLength)))
	b.check(b.bigEndian(4) == schemaHeader)
	schema = b.take(b.bigEndian(4))
	content.rest = b.take(b.bigEndian(8))
	b.check(b.bigEndian(4) == 0 && b.bigEndian(8) == size+int64(len(blockMagic)))
	content.check(b.done() && content.bigEndian(4) == contentVersion)
	return kind, schema, content
}
