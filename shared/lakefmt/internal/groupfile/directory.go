package groupfile

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
)

// A large log is sorted by key, and the doc of its schema lists its chunks after the checksum.
// So a reader can take a few rows from it, or all of them bit by bit, and still check each byte that it uses.

// Directory holds the chunks of a log's rows and those of its deletes, each by key.
type Directory struct{ Rows, Deletes Chunks }

// Chunks lie in a row in their file.
type Chunks []Chunk

// Chunk is whole records, from the key First on.
type Chunk struct {
	First          []byte
	Offset, Length int64
	sum            uint32
	deletes        bool
}

// Between returns the chunks that may hold keys above after, up to through. A nil through is the end.
func (all Chunks) Between(after, through []byte) Chunks {
	upTo := func(key []byte) int {
		return sort.Search(len(all), func(i int) bool { return bytes.Compare(all[i].First, key) > 0 })
	}
	if through != nil {
		all = all[:upTo(through)]
	}
	return all[max(upTo(after)-1, 0):]
}

// Length is the bytes from the first chunk to the end of the last.
func (all Chunks) Length() int64 {
	last := all[len(all)-1]
	return last.Offset + last.Length - all[0].Offset
}

// Holding returns the only chunk that may hold a key, or none.
func (all Chunks) Holding(key []byte) Chunks { return all.Between(key, key) }

// Footprint is about the memory that the directory holds, in bytes. It may be nil.
func (d *Directory) Footprint() (size int64) {
	const perChunk = 64
	if d == nil {
		return 0
	}
	for _, c := range slices.Concat(d.Rows, d.Deletes) {
		size += int64(perChunk + len(c.First))
	}
	return size
}

// encodeDirectory takes offsets that count from the first block's records.
func encodeDirectory(rows, deletes Chunks) []byte {
	if len(rows)+len(deletes) == 0 {
		return nil
	}
	var b []byte
	for _, chunks := range []Chunks{rows, deletes} {
		b = binary.AppendUvarint(b, uint64(len(chunks)))
		for _, c := range chunks {
			b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(c.Offset)), uint64(c.Length))
			b = frame.AppendBytes(binary.AppendUvarint(b, uint64(c.sum)), c.First)
		}
	}
	return base64.RawStdEncoding.AppendEncode([]byte(" "), binary.LittleEndian.AppendUint32(b, frame.Checksum(0, b)))
}

// HeadSize is how many bytes ReadDirectory needs of the log that begins with start.
func HeadSize(start []byte) int64 {
	if len(start) < schemaOffset {
		return 0
	}
	const contentSize, contentLead = 8, 8
	return int64(schemaOffset+contentSize+contentLead) + int64(binary.BigEndian.Uint32(start[schemaOffset-4:]))
}

// ReadDirectory returns nil for a log that has none, and so must be read whole.
func ReadDirectory(file DataFile, head []byte) (*Directory, error) {
	records := HeadSize(head)
	if records == 0 || records > int64(len(head)) {
		return nil, damaged(file)
	}
	text, _, _ := cutDoc(head[schemaOffset:records])
	if len(text) == 0 {
		return nil, nil
	}
	b, err := base64.RawStdEncoding.AppendDecode(nil, text[1:])
	end := len(b) - 4
	if err != nil || end < 0 || frame.Checksum(0, b[:end]) != binary.LittleEndian.Uint32(b[end:]) {
		return nil, damaged(file)
	}
	var d Directory
	f := frame.NewFields(b[:end])
	for _, chunks := range []*Chunks{&d.Rows, &d.Deletes} {
		for n := f.Uint(); n > 0 && f.More(); n-- {
			c := Chunk{Offset: records + int64(f.Uint()), Length: int64(f.Uint()), sum: uint32(f.Uint()), First: f.Bytes(), deletes: chunks == &d.Deletes}
			*chunks = append(*chunks, c)
		}
	}
	return &d, f.Err()
}

// Decode appends the records of chunks, whose bytes data holds. They point into it.
func (all Chunks) Decode(into []Record, file DataFile, data []byte) ([]Record, error) {
	rest, tail := reader{rest: data}, deleteTail(file)
	for _, c := range all {
		chunk := reader{rest: rest.take(c.Length)}
		chunk.check(frame.Checksum(0, chunk.rest) == c.sum)
		for c.deletes && len(chunk.rest) > 0 {
			into = chunk.delete(into, tail)
		}
		into = chunk.rows(into, file)
		if !chunk.done() {
			return nil, damaged(file)
		}
	}
	return into, nil
}
