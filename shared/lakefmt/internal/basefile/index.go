package basefile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A file's head is the magic, three little-endian words, and the index in varints.
const (
	magic = columnar.Magic + "CDL\x01"

	headSizeAt  = len(magic)
	headSumAt   = headSizeAt + 4 // covers all of the head that follows it
	footerSumAt = headSumAt + 4
	indexAt     = footerSumAt + 4

	// headGuess holds the head of most files.
	headGuess = 32 << 10
)

func checksum(b []byte) uint32 { return frame.Checksum(0, b) }

var errDamaged = lakefmt.Errorf(lakefmt.ErrCorrupt, "base file is damaged")

// Index locates a file's blocks by key. It is safe for concurrent use.
type Index struct {
	schema  *schema.Schema
	groups  []rowGroup
	lastKey []byte

	headSize, footerAt int64
	footerSum          uint32
}

type rowGroup struct {
	offset, size int64
	sum          uint32
	blocks       []block
}

type block struct {
	firstKey []byte
	rows     int
	// pages lie in the row group: the seqno's, the key's, then one for each column with a type.
	pages []columnar.Span
}

const metaPages = 2

func pagesPerBlock(s *schema.Schema) int {
	n := metaPages
	for i := range s.Columns {
		if s.Columns[i].Type.Kind != schema.Unknown {
			n++
		}
	}
	return n
}

// fingerprint stands for the types of a schema's stored columns, so that no other reads the pages.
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
	put := func(numbers ...int64) {
		for _, n := range numbers {
			head = binary.AppendUvarint(head, uint64(n))
		}
	}
	put(int64(fingerprint(x.schema)), int64(len(x.lastKey)))
	head = append(head, x.lastKey...)
	for _, group := range x.groups {
		put(group.size, int64(group.sum), int64(len(group.blocks)))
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
	binary.LittleEndian.PutUint32(head[headSumAt:], checksum(head[footerSumAt:]))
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
		checksum(start[footerSumAt:size]) != binary.LittleEndian.Uint32(start[headSumAt:]) {
		return nil, errDamaged
	}
	x := &Index{schema: s, headSize: size, footerAt: size, footerSum: binary.LittleEndian.Uint32(start[footerSumAt:])}
	r := headReader{rest: start[indexAt:size]}
	if r.number(math.MaxUint32) != int64(fingerprint(s)) {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "base file has other columns than the table recorded for it")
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
	rest []byte
	bad  bool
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
	spans := make([]columnar.Span, width*len(group.blocks))
	for i := range spans {
		if i%width == 0 {
			group.blocks[i/width] = block{rows: int(r.number(blockBytes)), firstKey: r.key(), pages: spans[i : i+width]}
		}
		offset := r.number(group.size)
		spans[i] = columnar.Span{Offset: uint32(offset), Size: uint32(r.number(group.size - offset))}
	}
	return group
}

// ReadIndex reads the head of a file that s wrote. Errors of the store pass through.
func ReadIndex(ctx context.Context, store storage.Store, key string, s *schema.Schema) (*Index, error) {
	start, err := store.GetRange(ctx, key, 0, headGuess)
	size := headSize(start)
	if err == nil && size > headGuess {
		start, err = store.GetRange(ctx, key, 0, size)
	}
	if err != nil {
		return nil, err
	}
	x, err := decodeIndex(bytes.Clone(start[:min(size, int64(len(start)))]), s)
	return x, nameDamage(key, err)
}

// nameDamage adds the file's key to our own errors. The store's have it already.
func nameDamage(key string, err error) error {
	if errors.Is(err, lakefmt.ErrCorrupt) {
		return fmt.Errorf("%s: %w", key, err)
	}
	return err
}

// Footprint is about the memory that the index holds, in bytes.
func (x *Index) Footprint() int64 {
	const structSize, spanSize = 64, 8
	size := 2*structSize + x.headSize
	for _, group := range x.groups {
		size += int64(structSize + len(group.blocks)*(structSize+spanSize*len(group.blocks[0].pages)))
	}
	return size
}

// locate returns the only block that could hold a key. The row group is -1 if the key precedes all.
func (x *Index) locate(key []byte) (group, block int) {
	group = sort.Search(len(x.groups), func(i int) bool { return bytes.Compare(x.groups[i].blocks[0].firstKey, key) > 0 }) - 1
	if group < 0 {
		return group, 0
	}
	blocks := x.groups[group].blocks
	return group, sort.Search(len(blocks), func(i int) bool { return bytes.Compare(blocks[i].firstKey, key) > 0 }) - 1
}

// check fails unless data is the row group.
func (g *rowGroup) check(data []byte) error {
	if int64(len(data)) != g.size || checksum(data) != g.sum {
		return errDamaged
	}
	return nil
}
