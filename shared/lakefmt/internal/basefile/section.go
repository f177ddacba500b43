package basefile

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A Section is some row groups of a file, which are read column by column. It is safe for concurrent use.
type Section struct {
	Rows int
	// Bytes is the size of the table's columns before compression.
	Bytes int64
	// Lower and Upper are rows that enclose each column's values. A column with no bounds is null in both.
	Lower, Upper schema.Row

	index  *Index
	groups []rowGroup
	// end is the first key after the section, or nil.
	end []byte
	// starts has, for each row group, where the chunk of each of a block's pages starts in it.
	starts [][]uint32
}

// A section ends once it has so many bytes or row groups.
const (
	SectionBytes  = 8 << 20
	sectionGroups = 16
)

// Sections reads the file's footer. Errors of read pass through.
func (x *Index) Sections(ctx context.Context, read ReadAt) (sections []*Section, _ error) {
	footer, err := read(ctx, x.footerAt, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	meta, err := x.decodeFooter(footer)
	if err != nil {
		return nil, err
	}
	s, first := &Section{index: x}, 0
	for g := range x.groups {
		s.add(&x.groups[g], &meta.RowGroups[g])
		last := g+1 == len(x.groups)
		if !last && s.Bytes < SectionBytes && g+1-first < sectionGroups {
			continue
		}
		if !last {
			s.end = x.groups[g+1].blocks[0].firstKey
		}
		s.groups = x.groups[first : g+1]
		s.bound(meta.RowGroups[first : g+1])
		sections, s, first = append(sections, s), &Section{index: x}, g+1
	}
	return sections, nil
}

func (s *Section) add(group *rowGroup, meta *format.RowGroup) {
	var starts []uint32
	for i := range meta.Columns {
		chunk := &meta.Columns[i].MetaData
		if i >= firstDataColumn {
			s.Bytes += chunk.TotalUncompressedSize
		} else if i != seqnoColumn && i != keyColumn {
			continue
		}
		start := chunk.DataPageOffset
		if group.dictionaries[len(starts)].blocks > 0 {
			start = chunk.DictionaryPageOffset
		}
		starts = append(starts, uint32(start-group.offset))
	}
	s.Rows, s.starts = s.Rows+int(meta.NumRows), append(s.starts, starts)
}

func (s *Section) bound(groups []format.RowGroup) {
	chunk := firstDataColumn
	for _, column := range s.index.schema.Columns {
		var summary ColumnSummary
		if column.Type.Kind != schema.Unknown {
			summary, chunk = summarizeColumn(groups, chunk), chunk+1
		}
		if summary.Bounded && column.Type.Kind != schema.List {
			s.Lower, s.Upper = columnar.AppendBound(s.Lower, column.Type, summary.Lower), columnar.AppendBound(s.Upper, column.Type, summary.Upper)
		} else {
			s.Lower, s.Upper = s.Lower.AppendNull(column.Type.Kind), s.Upper.AppendNull(column.Type.Kind)
		}
	}
}

// Footprint is about the memory that the section holds, with its share of the index.
func (s *Section) Footprint() int64 {
	return int64(2*len(s.Lower)) + s.index.Footprint()*int64(len(s.groups))/int64(len(s.index.groups))
}

// RecordKey stands among the positions of columns for that of the record key.
const RecordKey = -1

// Stores reports whether the file has values for the column at a position of the table's schema.
func (s *Section) Stores(column int) bool {
	columns := s.index.schema.Columns
	return column < len(columns) && columns[column].Type.Kind != schema.Unknown
}

// page returns which of a block's pages holds a column.
func (s *Section) page(column int) int {
	if column == RecordKey {
		return metaPages - 1
	}
	return pagesPerBlock(&schema.Schema{Columns: s.index.schema.Columns[:column]})
}

const (
	// maxGap is the most unwanted bytes that are fetched to spare a request.
	maxGap = 16 << 10
	// sectionRequests is how many a section has in flight.
	sectionRequests = 8
)

// Fetch returns the pages of some columns that the file stores, whose positions rise. It checks each against
// its checksum, and so need not fetch the rest of its row group. Errors of read pass through.
func (s *Section) Fetch(ctx context.Context, read ReadAt, columns []int) ([][]columnar.Pages, error) {
	type chunk struct{ group, column, page int }
	type request struct {
		storage.Range
		chunks []chunk
	}
	var requests []*request
	fetched, pages := make([][]columnar.Pages, len(columns)), make([]int, len(columns))
	for i, column := range columns {
		fetched[i], pages[i] = make([]columnar.Pages, len(s.groups)), s.page(column)
	}
	for g, group := range s.groups {
		for i, page := range pages {
			lastPage := group.blocks[len(group.blocks)-1].pages[page]
			start, end := group.offset+int64(s.starts[g][page]), group.offset+int64(lastPage.Offset)+int64(lastPage.Size)
			if n := len(requests); n == 0 || start-requests[n-1].Offset-requests[n-1].Length > maxGap {
				requests = append(requests, &request{Range: storage.Range{Offset: start}})
			}
			r := requests[len(requests)-1]
			r.Length, r.chunks = end-r.Offset, append(r.chunks, chunk{g, i, page})
		}
	}
	return fetched, stream.Parallel(ctx, len(requests), sectionRequests, func(ctx context.Context, i int) error {
		r := requests[i]
		data, err := read(ctx, r.Offset, r.Length)
		if err == nil && int64(len(data)) != r.Length {
			return errDamaged
		}
		for _, c := range r.chunks {
			if err == nil {
				fetched[c.column][c.group], err = s.cut(c.group, c.page, data[s.groups[c.group].offset+int64(s.starts[c.group][c.page])-r.Offset:])
			}
		}
		return err
	})
}

// cut finds a chunk's pages in data, which starts with it.
func (s *Section) cut(g, page int, data []byte) (columnar.Pages, error) {
	group, start, at, sound := &s.groups[g], s.starts[g][page], uint32(0), true
	take := func(span columnar.Span) []byte {
		header, body := data[at:span.Offset-start], data[span.Offset-start:][:span.Size]
		at, sound = span.Offset-start+span.Size, sound && columnar.CheckPage(header, body)
		return body
	}
	pages := columnar.Pages{Codec: s.index.codec, Indexed: group.dictionaries[page].blocks}
	if pages.Indexed > 0 {
		pages.Dictionary = take(group.dictionaries[page].page)
	}
	for _, b := range group.blocks {
		pages.Data = append(pages.Data, take(b.pages[page]))
	}
	if !sound {
		return pages, errDamaged
	}
	return pages, nil
}

// Within returns those of some sorted keys that the section may hold.
func (s *Section) Within(keys [][]byte) [][]byte {
	return between(keys, s.groups[0].blocks[0].firstKey, s.end)
}

func between(keys [][]byte, first, end []byte) [][]byte {
	if end != nil {
		n, _ := slices.BinarySearchFunc(keys, end, bytes.Compare)
		keys = keys[:n]
	}
	n, _ := slices.BinarySearchFunc(keys, first, bytes.Compare)
	return keys[n:]
}

// Find calls found with the number of each row that has one of some sorted keys. It takes the pages of [RecordKey].
func (s *Section) Find(pages []columnar.Pages, keys [][]byte, found func(row int)) error {
	var column columnReader
	text, row := schema.Type{Kind: schema.String}, 0
	for g, group := range s.groups {
		if pages[g].Indexed > 0 {
			column.dictionary.Load(&column.Cursor, text, pages[g].Codec, pages[g].Dictionary)
		}
		for b, block := range group.blocks {
			wanted := between(keys, block.firstKey, s.keyAfter(g, b))
			if len(wanted) > 0 && b < pages[g].Indexed {
				column.Open(text, pages[g].Codec, pages[g].Data[b], &column.dictionary)
			} else if len(wanted) > 0 {
				column.Open(text, pages[g].Codec, pages[g].Data[b], nil)
			}
			for i := 0; i < block.rows && len(wanted) > 0; i++ {
				key := column.Text()
				for len(wanted) > 0 && bytes.Compare(wanted[0], key) < 0 {
					wanted = wanted[1:]
				}
				if len(wanted) > 0 && bytes.Equal(wanted[0], key) {
					found(row + i)
				}
			}
			if column.Damaged() {
				return errDamaged
			}
			row += block.rows
		}
	}
	return nil
}

// keyAfter returns the first key after a block, or nil.
func (s *Section) keyAfter(g, b int) []byte {
	switch {
	case b+1 < len(s.groups[g].blocks):
		return s.groups[g].blocks[b+1].firstKey
	case g+1 < len(s.groups):
		return s.groups[g+1].blocks[0].firstKey
	}
	return s.end
}
