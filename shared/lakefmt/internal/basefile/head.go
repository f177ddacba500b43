package basefile

import (
	"encoding/binary"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A file's head is the magic, a version byte, three little-endian words, and the index in varints.
const (
	magic = columnar.Magic + "CDL"
	// Version 1 has neither a codec, as it is always Snappy, nor dictionaries.
	version = 2

	versionAt   = len(magic)
	headSizeAt  = versionAt + 1
	headSumAt   = headSizeAt + 4 // covers all of the head that follows it
	footerSumAt = headSumAt + 4
	indexAt     = footerSumAt + 4

	// headGuess holds the head of most files.
	headGuess = 32 << 10
)

// fingerprint is a checksum of the stored columns' types. It stops a file from being read by the wrong schema.
func fingerprint(s *schema.Schema) uint32 {
	types := make([]byte, 0, 256)
	for i := range s.Columns {
		for t := &s.Columns[i].Type; t != nil && t.Kind != schema.Unknown; t = t.Elem {
			types = append(types, byte(t.Kind), byte(t.Precision), byte(t.Scale))
		}
	}
	return checksum(types)
}

// encode returns the file's head, for seal to finish.
func (x *Index) encode() []byte {
	head := append([]byte(magic), make([]byte, indexAt-len(magic))...)
	head[versionAt] = version
	put := func(numbers ...int64) {
		for _, n := range numbers {
			head = binary.AppendUvarint(head, uint64(n))
		}
	}
	put(int64(fingerprint(x.schema)), int64(x.codec), int64(len(x.lastKey)))
	head = append(head, x.lastKey...)
	for _, group := range x.groups {
		put(group.size, int64(group.sum), int64(len(group.blocks)))
		for _, d := range group.dictionaries {
			put(int64(d.blocks), int64(d.page.Offset), int64(d.page.Size))
		}
		for _, b := range group.blocks {
			put(int64(b.rows), int64(len(b.firstKey)))
			head = append(head, b.firstKey...)
			for _, page := range b.pages {
				put(int64(page.Offset), int64(page.Size))
			}
		}
	}
	return head
}

func seal(head, footer []byte) {
	binary.LittleEndian.PutUint32(head[headSizeAt:], uint32(len(head)))
	binary.LittleEndian.PutUint32(head[footerSumAt:], checksum(footer))
	binary.LittleEndian.PutUint32(head[headSumAt:], headChecksum(head))
}

// headChecksum mixes in the version, so that a damaged one is not believed. That changes nothing for version 1.
func headChecksum(head []byte) uint32 {
	return checksum(head[footerSumAt:]) ^ uint32(head[versionAt]-1)
}

// headSize is the size that the start of a file claims for its head, or zero.
func headSize(start []byte) int64 {
	if len(start) < indexAt || string(start[:len(magic)]) != magic {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(start[headSizeAt:]))
}

// decodeIndex reads the head from the start of a file. The index points into it.
func decodeIndex(start []byte, s *schema.Schema) (*Index, error) {
	size := headSize(start)
	if size < int64(indexAt) || size > int64(len(start)) ||
		headChecksum(start[:size]) != binary.LittleEndian.Uint32(start[headSumAt:]) {
		return nil, errDamaged
	}
	x := &Index{schema: s, headSize: size, footerAt: size, footerSum: binary.LittleEndian.Uint32(start[footerSumAt:])}
	r := headReader{version: start[versionAt], rest: start[indexAt:size]}
	if r.version < 1 || r.version > version {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "base file has version %d and this release reads up to %d, so upgrade cdclake", r.version, version)
	}
	if r.number(math.MaxUint32) != int64(fingerprint(s)) {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "base file has other columns than the table recorded for it")
	}
	if r.version > 1 {
		x.codec = columnar.Codec(r.number(int64(columnar.Zstd)))
	}
	x.lastKey = r.key()
	for width := pagesPerBlock(s); len(r.rest) > 0; {
		group := r.rowGroup(width)
		group.offset, x.footerAt = x.footerAt, x.footerAt+group.size
		x.groups = append(x.groups, group)
	}
	if r.bad {
		return nil, errDamaged
	}
	return x, nil
}

// headReader takes values off a head. After the first fault it gives zeros.
type headReader struct {
	version byte
	rest    []byte
	bad     bool
}

func (r *headReader) number(limit int64) int64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 || limit < 0 || n > uint64(limit) {
		r.rest, r.bad = nil, true
		return 0
	}
	r.rest = r.rest[size:]
	return int64(n)
}

func (r *headReader) key() []byte {
	size := r.number(math.MaxUint32)
	if size > int64(len(r.rest)) {
		r.rest, r.bad = nil, true
		return nil
	}
	key := r.rest[:size:size]
	r.rest = r.rest[size:]
	return key
}

func (r *headReader) rowGroup(width int) rowGroup {
	group := rowGroup{size: r.number(math.MaxUint32), sum: uint32(r.number(math.MaxUint32))}
	group.blocks = make([]block, r.number(int64(len(r.rest)/width)))
	r.bad = r.bad || len(group.blocks) == 0
	group.dictionaries = make([]dictionary, width)
	for i := 0; i < width && r.version > 1; i++ {
		group.dictionaries[i] = dictionary{blocks: int(r.number(int64(len(group.blocks)))), page: r.span(group.size)}
	}
	spans := make([]columnar.Span, width*len(group.blocks))
	for i := range spans {
		if i%width == 0 {
			group.blocks[i/width] = block{rows: int(r.number(maxBlockRows)), firstKey: r.key(), pages: spans[i : i+width]}
		}
		spans[i] = r.span(group.size)
	}
	return group
}

func (r *headReader) span(groupSize int64) columnar.Span {
	offset := r.number(groupSize)
	return columnar.Span{Offset: uint32(offset), Size: uint32(r.number(groupSize - offset))}
}
