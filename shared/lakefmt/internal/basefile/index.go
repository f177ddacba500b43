package basefile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func checksum(b []byte) uint32 { return frame.Checksum(0, b) }

var errDamaged = lakefmt.Errorf(lakefmt.ErrCorrupt, "base file is damaged")

// Index locates a file's blocks by key. It is safe for concurrent use.
type Index struct {
	schema  *schema.Schema
	codec   columnar.Codec
	groups  []rowGroup
	lastKey []byte

	headSize, footerAt int64
	footerSum          uint32
}

type rowGroup struct {
	offset, size int64
	sum          uint32
	blocks       []block
	// dictionaries has an element for each of a block's pages.
	dictionaries []dictionary
}

// dictionary locates a column's dictionary page, which its first blocks use. There is none if that is no block.
type dictionary struct {
	page   columnar.Span
	blocks int
}

type block struct {
	firstKey []byte
	rows     int
	// pages lie in the row group: the seqno's, the key's, then one for each column with a type.
	pages []columnar.Span
}

const (
	metaPages = 2
	// maxBlockRows is more than any block holds, as a row counts for at least a byte.
	maxBlockRows = 1 << 20
)

func pagesPerBlock(s *schema.Schema) int {
	n := metaPages
	for i := range s.Columns {
		if s.Columns[i].Type.Kind != schema.Unknown {
			n++
		}
	}
	return n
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
		size += int64(structSize + 2*spanSize*len(group.dictionaries) + len(group.blocks)*(structSize+spanSize*len(group.blocks[0].pages)))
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
