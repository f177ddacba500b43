package basefile

import (
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// blockReader walks the keys of a block. It decodes the other columns only for the rows that are asked for.
type blockReader struct {
	schema *schema.Schema
	// wanted has an element for each column with a type, like data.
	wanted       []bool
	keys, seqnos columnar.Cursor
	data         []columnar.Cursor
	stamper      groupfile.Stamper
	record       groupfile.Record

	group []byte
	block *block
	// passed counts the keys that were read, and decoded the rows that the other cursors are past.
	passed, decoded int
}

var blockReaders = sync.Pool{New: func() any { return new(blockReader) }}

func newBlockReader(s *schema.Schema, columns []bool) *blockReader {
	r, _ := blockReaders.Get().(*blockReader)
	r.schema, r.wanted = s, r.wanted[:0]
	for i := range s.Columns {
		if s.Columns[i].Type.Kind != schema.Unknown {
			r.wanted = append(r.wanted, columns == nil || i < len(columns) && columns[i])
		}
	}
	r.data = slices.Grow(r.data[:0], len(r.wanted))[:len(r.wanted)]
	return r
}

func (r *blockReader) release() {
	r.group, r.block = nil, nil
	blockReaders.Put(r)
}

func (r *blockReader) open(group []byte, b *block) {
	r.group, r.block, r.passed, r.decoded = group, b, 0, 0
	r.keys.Open(schema.Type{Kind: schema.String}, r.page(1))
}

func (r *blockReader) page(i int) []byte {
	return r.group[r.block.pages[i].Offset:][:r.block.pages[i].Size]
}

// next moves to the next key, and reports false at the end of the block.
func (r *blockReader) next() bool {
	if r.passed == r.block.rows {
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
	row := r.record.Row[:0]
	for i, wanted := range r.wanted {
		if wanted {
			row = r.data[i].Append(row)
			ok = ok && !r.data[i].Damaged()
		} else {
			row = row.AppendNull(schema.String)
		}
	}
	if r.record.Row = row; !ok {
		return nil, errDamaged
	}
	return &r.record, nil
}

func (r *blockReader) openColumns() {
	r.seqnos.Open(schema.Type{Kind: schema.String}, r.page(0))
	i := 0
	for c := range r.schema.Columns {
		if t := r.schema.Columns[c].Type; t.Kind != schema.Unknown {
			if r.wanted[i] {
				r.data[i].Open(t, r.page(metaPages+i))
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
