package groupfile

import (
	"bytes"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// A log's format has no field for a checksum, and readers refuse headers that they do not know. They
// ignore an Avro schema's doc, so that of the first block holds the CRC-32C of the rest of the file.
const (
	checksumLead = `{"doc":"crc32c `
	noChecksum   = "00000000"
	// schemaOffset is where the schema of a file's first block starts.
	schemaOffset   = len(blockMagic) + 8 + 3*4 + 2*4 + instantLength + 2*4
	checksumOffset = schemaOffset + len(checksumLead)
	checksumEnd    = checksumOffset + len(noChecksum)
)

// withDoc returns a record's schema with room for the checksum, and with a directory if that is not empty.
func withDoc(schema string, directory []byte) string {
	return checksumLead + noChecksum + string(directory) + docEnd + schema[1:]
}

const docEnd = `",`

// cutDoc undoes withDoc. rest lacks the schema's opening brace.
func cutDoc(schema []byte) (directory, rest []byte, ok bool) {
	if !bytes.HasPrefix(schema, []byte(checksumLead)) || len(schema) < len(checksumLead+noChecksum) {
		return nil, nil, false
	}
	return bytes.Cut(schema[len(checksumLead+noChecksum):], []byte(docEnd))
}

// seal fills in the checksum in the head of a finished log.
func seal(head []byte, log *stream.Buffer) error {
	sum, err := log.Checksum(frame.Checksum(0, head[:checksumOffset]), int64(checksumEnd))
	copy(head[checksumOffset:], fmt.Sprintf("%08x", sum))
	return err
}

func checksumOf(log []byte) []byte {
	return fmt.Appendf(nil, "%08x", frame.Checksum(frame.Checksum(0, log[:checksumOffset]), log[checksumEnd:]))
}

// HasChecksum reports whether a log holds its own checksum. For one of format 1, the journal does.
func HasChecksum(log []byte) bool {
	return len(log) >= checksumEnd && string(log[schemaOffset:checksumOffset]) == checksumLead
}

func checksumFails(log []byte) bool {
	return HasChecksum(log) && !bytes.Equal(log[checksumOffset:checksumEnd], checksumOf(log))
}
