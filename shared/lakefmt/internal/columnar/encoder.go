// Package columnar turns encoded rows into Parquet pages and back, with no value in between.
//
// It writes the dialect that every reader takes: version 1 data pages of PLAIN values or of
// dictionary indexes, compressed with Snappy or Zstandard, and bounds and a null count for each
// chunk. The caller cuts pages for all columns at once, so one page of each holds the same rows,
// and needs only its column's dictionary to be read. The footer is parquet-go's.
package columnar

import (
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Magic opens and ends a Parquet file.
const Magic = "PAR1"

// Field describes a column. Every column is nullable.
type Field struct {
	Name string
	// Type Unknown gives a string column of nulls.
	Type schema.Type
	// Constant, if set, is the string in every row. Such a column takes no values.
	Constant *string
	// ID and, for a list, ElementID are Parquet's field ids. Zero gives none.
	ID, ElementID int32
}

// Span locates some bytes.
type Span struct{ Offset, Size uint32 }

// Encoder builds the row groups and the footer of one file.
type Encoder struct {
	columns []Column
	// Rows and bytes of the open page, then of the open row group's closed pages.
	pageRows, pageBytes   int
	groupRows, groupBytes int
	// written counts the bytes of the closed row groups.
	written int64
	groups  []format.RowGroup
	builder pageBuilder
	pending Rows
}

var encoders = sync.Pool{New: func() any { return new(Encoder) }}

// NewEncoder starts a Zstandard file.
func NewEncoder(fields []Field) *Encoder { return Zstd.NewEncoder(fields) }

// NewEncoder starts a file, with the buffers of an earlier one if there are any.
func (c Codec) NewEncoder(fields []Field) *Encoder {
	e, _ := encoders.Get().(*Encoder)
	columns := e.columns[:cap(e.columns)]
	columns = append(columns, make([]Column, max(0, len(fields)-len(columns)))...)
	*e = Encoder{columns: columns[:len(fields)], builder: e.builder, pending: e.pending}
	e.builder.codec = c
	_ = e.pending.Finish() // It may hold the rows of a file that was given up.
	for i, field := range fields {
		e.columns[i].start(field)
	}
	return e
}

// Release ends the encoder's use.
func (e *Encoder) Release() { encoders.Put(e) }

// Column returns the column of the ith field.
func (e *Encoder) Column(i int) *Column { return &e.columns[i] }

// Pending returns a place for the open page's rows. The columns must take them before it ends.
func (e *Encoder) Pending() *Rows { return &e.pending }

// EndRow follows one value for each column, or a pending row. size is about what they took together.
func (e *Encoder) EndRow(size int) {
	e.pageRows++
	e.pageBytes += size
}

// PageRows counts the rows since the last EndPage.
func (e *Encoder) PageRows() int { return e.pageRows }

// PageBytes sums the sizes given to EndRow since the last EndPage.
func (e *Encoder) PageBytes() int { return e.pageBytes }

// GroupBytes sums the sizes given to EndRow since the last AppendRowGroup.
func (e *Encoder) GroupBytes() int { return e.groupBytes + e.pageBytes }

// EndPage closes the open page of every column, if it has rows.
func (e *Encoder) EndPage() {
	if e.pageRows == 0 {
		return
	}
	for i := range e.columns {
		if c := &e.columns[i]; c.field.Constant == nil {
			c.endPage(&e.builder)
		}
	}
	e.groupRows, e.groupBytes = e.groupRows+e.pageRows, e.GroupBytes()
	e.pageRows, e.pageBytes = 0, 0
}

// AppendRowGroup closes the open row group, if it has rows, and appends its bytes to dst.
// If visit is set, it hears where each column's pages lie in those bytes, for a [Cursor] to open.
func (e *Encoder) AppendRowGroup(dst []byte, visit func(column int, pages []Span)) []byte {
	e.EndPage()
	if e.groupRows == 0 {
		return dst
	}
	start := len(dst)
	group := format.RowGroup{NumRows: int64(e.groupRows), FileOffset: e.written, Columns: make([]format.ColumnChunk, len(e.columns))}
	for i := range e.columns {
		c := &e.columns[i]
		if c.field.Constant != nil {
			c.fill(&e.builder, e.groupRows)
		}
		chunkAt := len(dst) - start
		dst = c.appendDictionaryPage(dst, &e.builder)
		if c.dictionary.pages > 0 {
			c.dictionaryPage.Offset -= uint32(start)
		}
		for p := range c.pages {
			c.pages[p].Offset += uint32(len(dst) - start)
		}
		if visit != nil {
			visit(i, c.pages)
		}
		group.Columns[i].MetaData = c.describe(e.builder.codec, e.written+int64(chunkAt), e.written+int64(len(dst)-start))
		group.TotalByteSize += c.plainSize
		dst = paging.Append(dst, c.bytes)
		c.start(c.field)
	}
	group.TotalCompressedSize = int64(len(dst) - start)
	e.groups, e.written = append(e.groups, group), e.written+group.TotalCompressedSize
	e.groupRows, e.groupBytes = 0, 0
	return dst
}

// RowGroups describes the closed row groups, for another encoder to adopt.
func (e *Encoder) RowGroups() []format.RowGroup { return e.groups }

// Adopt counts all row groups of another encoder with the same fields as if they had been appended here.
func (e *Encoder) Adopt(groups []format.RowGroup) {
	offset := e.written
	for _, group := range groups {
		shift(&group, offset)
		e.groups, e.written = append(e.groups, group), e.written+group.TotalCompressedSize
	}
}

func shift(group *format.RowGroup, offset int64) {
	group.FileOffset += offset
	for i := range group.Columns {
		meta := &group.Columns[i].MetaData
		if slices.Contains(meta.Encoding, format.RLEDictionary) {
			meta.DictionaryPageOffset += offset
		}
		meta.DataPageOffset += offset
	}
}
