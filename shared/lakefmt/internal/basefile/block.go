package basefile

import (
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// blockReader walks the keys of a block. It decodes the other columns only for the rows that are asked for.
type blockReader struct {
	index *Index
	// wanted has an element for each column with a type, like data.
	wanted       []bool
	keys, seqnos columnReader
	data         []columnReader
	stamper      groupfile.Stamper
	record       groupfile.Record

	// bytes is the content of group, and block the number of the open block in it.
	group *rowGroup
	bytes []byte
	block int
	// passed counts the keys that were read, and decoded the rows that the other cursors are past.
	passed, decoded int
}

// columnReader keeps a column's dictionary from one block of a row group to the next.
type columnReader struct {
	columnar.Cursor
	dictionary columnar.Dictionary
	// loaded is the row group that the dictionary came from.
	loaded *rowGroup
}

var blockReaders = sync.Pool{New: func() any { return new(blockReader) }}

func newBlockReader(x *Index, columns []bool) *blockReader {
	s := x.schema
	r, _ := blockReaders.Get().(*blockReader)
	r.index, r.wanted = x, r.wanted[:0]
	for i := range s.Columns {
		if s.Columns[i].Type.Kind != schema.Unknown {
			r.wanted = append(r.wanted, columns == nil || i < len(columns) && columns[i])
		}
	}
	r.data = slices.Grow(r.data[:0], len(r.wanted))[:len(r.wanted)]
	return r
}

func (r *blockReader) release() {
	r.index, r.group, r.bytes, r.keys.loaded, r.seqnos.loaded = nil, nil, nil, nil, nil
	r.record.Row = spare.Reuse(r.record.Row)
	for i := range r.data {
		r.data[i].loaded = nil
		r.data[i].Close()
	}
	blockReaders.Put(r)
}

func (r *blockReader) open(group *rowGroup, bytes []byte, block int) {
	r.group, r.bytes, r.block, r.passed, r.decoded = group, bytes, block, 0, 0
	r.openPage(&r.keys, schema.Type{Kind: schema.String}, 1)
}

// openPage opens the block's ith page.
func (r *blockReader) openPage(c *columnReader, t schema.Type, i int) {
	page, d := r.slice(r.group.blocks[r.block].pages[i]), r.group.dictionaries[i]
	if r.block >= d.blocks {
		c.Open(t, r.index.codec, page, nil)
		return
	}
	if c.loaded != r.group {
		c.dictionary.Load(&c.Cursor, t, r.index.codec, r.slice(d.page))
		c.loaded = r.group
	}
	c.Open(t, r.index.codec, page, &c.dictionary)
}

func (r *blockReader) slice(s columnar.Span) []byte { return r.bytes[s.Offset:][:s.Size] }

// next moves to the next key, and reports false at the end of the block.
func (r *blockReader) next() bool {
	if r.passed == r.group.blocks[r.block].rows {
		return false
	}
	r.record.Key = r.keys.Text()
	r.passed++
	return true
}

// read decodes the row of the current key.
func (r *blockReader) read() (*groupfile.Record, error) {
	if r.decoded == 0 {
		r.openColumns()
	}
	if skip := r.passed - 1 - r.decoded; skip > 0 {
		r.skip(skip)
	}
	r.decoded = r.passed
	var ok bool
	r.record.Instant, r.record.Seq, ok = r.stamper.Parse(r.seqnos.Text())
	ok = ok && !r.keys.Damaged() && !r.seqnos.Damaged()
	r.record.Row = spare.Reuse(r.record.Row)
	row := r.record.Row
	for i, wanted := range r.wanted {
		if wanted {
			row = r.data[i].Append(row)
			ok = ok && !r.data[i].Damaged()
		} else {
			row = row.AppendNull(schema.String)
		}
	}
	r.record.Row = row
	if r.passed == r.group.blocks[r.block].rows {
		for i := range r.data {
			r.data[i].Close()
		}
	}
	if !ok {
		return nil, errDamaged
	}
	return &r.record, nil
}

func (r *blockReader) openColumns() {
	r.openPage(&r.seqnos, schema.Type{Kind: schema.String}, 0)
	i := 0
	for c := range r.index.schema.Columns {
		if t := r.index.schema.Columns[c].Type; t.Kind != schema.Unknown {
			if r.wanted[i] {
				r.openPage(&r.data[i], t, metaPages+i)
			}
			i++
		}
	}
}

func (r *blockReader) skip(rows int) {
	r.seqnos.Skip(rows)
	for i, wanted := range r.wanted {
		if wanted {
			r.data[i].Skip(rows)
		}
	}
}
