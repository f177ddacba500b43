package timeline

import (
	"bytes"
	"errors"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/hamba/avro/v2"
)

// container is an Avro object container file of one block. Package ocf cannot write it, as that
// puts the header's entries in a random order and needs the sync marker before the block.
// Avro lets a writer choose the marker, so ours is the checksum that Hudi has no field for:
// syncPrefix, then the XXH64 of the header and the block.
type container struct {
	Magic   [4]byte         `avro:"magic"`
	Meta    []entry[string] `avro:"meta"`
	Sync    [syncSize]byte  `avro:"sync"`
	Records int64           `avro:"records"`
	Block   []byte          `avro:"block"`
	End     [syncSize]byte  `avro:"end"`
}

const (
	syncPrefix = "cdclake."
	syncSize   = 16
)

var containerSchema = sync.OnceValue(func() avro.Schema { return parseSchema(schemaText("container")) })

// fileType is one kind of timeline file.
type fileType struct {
	text   string
	schema func() avro.Schema
}

func newFileType(name string) fileType {
	text := schemaText(name)
	return fileType{text, sync.OnceValue(func() avro.Schema { return parseSchema(text) })}
}

// encode returns a file that holds one record.
func (t fileType) encode(record any) []byte {
	c := container{
		Magic: [4]byte{'O', 'b', 'j', 1}, Meta: []entry[string]{{"avro.schema", t.text}, {"avro.codec", "null"}},
		Records: 1, Block: must(codec.Marshal(t.schema(), record)),
	}
	file := must(codec.Marshal(containerSchema(), &c))
	// The header is text and ends with one zero, so the first long run of zeros is that and the blank marker.
	blockAt := bytes.Index(file, make([]byte, 1+syncSize)) + 1 + syncSize
	syncAt, endAt := blockAt-syncSize, len(file)-syncSize
	marker := syncMarker(file[:syncAt], file[blockAt:endAt])
	copy(file[syncAt:], marker)
	copy(file[endAt:], marker)
	return file
}

// decode reads the record of a file that has one of the given types.
func decode(file []byte, record any, types ...fileType) error {
	if err := CheckTimelineFile(file); err != nil {
		return err
	}
	var c container
	if err := codec.Unmarshal(containerSchema(), file, &c); err != nil {
		return err
	}
	for _, t := range types {
		if c.Records == 1 && len(c.Meta) > 0 && c.Meta[0].Value == t.text {
			return codec.Unmarshal(t.schema(), c.Block, record)
		}
	}
	return errors.New("it holds another kind of record")
}

func syncMarker(header, block []byte) []byte {
	hash := xxhash.New()
	_, _ = hash.Write(header)
	_, _ = hash.Write(block)
	return hash.Sum([]byte(syncPrefix))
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
