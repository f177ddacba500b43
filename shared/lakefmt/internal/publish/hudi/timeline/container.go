package timeline

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"
)

// container is the header of an Avro object container file, up to its sync marker.
// Avro lets a writer choose that marker, so ours is the checksum that Hudi has no field for:
// syncPrefix, then the XXH64 of the header and the block.
type container []byte

const (
	syncPrefix = "cdclake."
	syncSize   = 16
)

func newContainer(schema string) container {
	return container(datum("Obj\x01").long(2).text("avro.schema").text(schema).text("avro.codec").text("null").long(0))
}

func syncMarker(header, block []byte) []byte {
	hash := xxhash.New()
	_, _ = hash.Write(header)
	_, _ = hash.Write(block)
	return hash.Sum([]byte(syncPrefix))
}

// seal returns a file that holds one record.
func (c container) seal(d datum) []byte {
	file := make(datum, len(c)+syncSize, len(c)+len(d)+binary.MaxVarintLen64+1+2*syncSize)
	file = file.long(1).bytes(d)
	marker := syncMarker(c, file[len(c)+syncSize:])
	copy(file[copy(file, c):], marker)
	return append(file, marker...)
}

// open undoes seal.
func (c container) open(file []byte) reader {
	r := reader{rest: file, bad: CheckTimelineFile(file) != nil}
	r.expect(c)
	r.expect(file[max(len(file)-syncSize, 0):])
	r.check(r.long() == 1)
	body := r.bytes()
	return reader{rest: body, bad: r.bad}
}

// CheckTimelineFile tests the checksum of a commit, a compaction plan or a clean.
func CheckTimelineFile(file []byte) error {
	end := max(len(file)-syncSize, 0)
	header, block, found := bytes.Cut(file[:end], file[end:])
	if !found || !bytes.Equal(syncMarker(header, block), file[end:]) {
		return errors.New("its checksum does not match")
	}
	return nil
}
