package mirror

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Query is what one statement reads of a table.
type Query struct {
	Folder *Folder
	// Table is the table's name in its lake.
	Table string
	Now   time.Time
	// Reader gives rows in the current schema, whose Fields these are.
	Reader datafile.Reader
	Fields []columnar.Field
	// Columns has rising positions.
	Columns []int
	// Withheld has those of the columns that are null in every copy.
	Withheld []int
}

// Slice is the copy of a file slice, on its way. All its files are pinned until Release.
type Slice struct {
	*Query
	slice state.Slice
	// through is the last commit of the slice that its base file lacks, or zero.
	through lakefmt.Instant
	// Sections is nil if the slice is copied as rows alone. One that the caller sets to Skip is left out.
	Sections []*Section
	// rows has the files of the newer rows, or of all. It is nil until they are all there.
	rows []*File
	// keys has the sorted keys of the newer rows and deletes, once they are read.
	keys [][]byte
}

// Section is the copy of one of a base file.
type Section struct {
	*basefile.Section
	Skip bool
	file *File
}

// smallBase is the size up to which a base file is cheaper to read whole, with one request, than by columns.
const smallBase = 128 << 10

// Open finds what the folder has of a slice. It reads no more than the base file's head and footer.
func (q *Query) Open(ctx context.Context, slice state.Slice) (*Slice, error) {
	s, st := &Slice{Query: q, slice: slice, through: slice.Open.Instant}, q.Reader.State
	if n := len(slice.Logs); n > 0 {
		s.through = max(s.through, slice.Logs[n-1].Instant)
	}
	if slice.Base.Bytes > smallBase && st.SameTypes(st.SchemaIndex(slice.Base.Instant), q.Reader.Schema) {
		sections, err := q.Reader.Sections(ctx, s.base())
		if err != nil {
			return nil, err
		}
		for i, section := range sections {
			s.Sections = append(s.Sections, &Section{Section: section, file: q.pin(s.name(baseSection, i))})
		}
	}
	s.pinRows()
	return s, nil
}

func (s *Slice) base() state.File {
	return s.Reader.State.BaseFile(s.slice.Group, s.slice.Base.Instant)
}

func (s *Slice) name(c content, number int) name {
	st := s.Reader.State
	return name{s.Table, st.Table.ID, s.slice.Group.ID, s.slice.Base.Instant, st.Schemas[s.Reader.Schema].Instant, c, number, fmt.Sprint(s.Withheld), s.base().StandIn}
}

// Has reports whether the folder has all that the query needs of a section.
func (s *Slice) Has(section *Section) bool {
	return section.file != nil && section.file.through == s.through && s.lacking(section) == nil
}

func (s *Slice) lacking(section *Section) (columns []int) {
	for _, i := range s.Columns {
		if section.file == nil || section.file.columns[i].Lacking() {
			columns = append(columns, i)
		}
	}
	return columns
}

// Bounds returns a section's, in the current schema.
func (s *Slice) Bounds(section *Section) (b lakefmt.Bounds, err error) {
	converter := s.Reader.State.Converter(s.Reader.State.SchemaIndex(s.slice.Base.Instant), s.Reader.Schema)
	if b.Lower, err = converter.Convert(section.Lower); err == nil {
		b.Upper, err = converter.Convert(section.Upper)
	}
	return b, err
}

// Weight is about the memory that Fill needs: a section or a file of rows, compressed and not, and the newer keys.
func (s *Slice) Weight() (weight int64) {
	newer := s.slice.LogBytes() + s.slice.Open.Bytes
	switch {
	case s.rows == nil && s.Sections == nil:
		weight = min(s.slice.Bytes(), basefile.SectionBytes)
	case s.rows == nil:
		weight = min(newer, basefile.SectionBytes)
	}
	for _, section := range s.Sections {
		if !section.Skip && !s.Has(section) {
			weight = max(weight, section.Bytes, 1)
		}
	}
	if weight == 0 && s.rows != nil {
		return 0
	}
	return 1 + 2*weight + min(newer, s.slice.Base.Bytes)/2
}

// Fill copies what the folder lacks. It fails with [ErrNoRoom] if that does not fit.
func (s *Slice) Fill(ctx context.Context) error {
	defer func() { s.keys = nil }()
	if s.rows == nil {
		if err := s.copyRows(ctx); err != nil {
			return err
		}
	}
	for i, section := range s.Sections {
		if section.Skip || s.Has(section) {
			continue
		}
		if err := s.copySection(ctx, section, i); err != nil {
			return datafile.Blame(s.base(), err)
		}
	}
	return nil
}

// Files returns those that have rows, once the slice is filled.
func (s *Slice) Files() (files []*File) {
	for _, section := range s.Sections {
		if !section.Skip {
			files = append(files, section.file)
		}
	}
	return slices.DeleteFunc(append(files, s.rows...), func(f *File) bool { return f.Rows == f.Masked })
}

// Release unpins the slice's files. A second call does nothing.
func (s *Slice) Release() {
	for _, section := range s.Sections {
		s.Folder.Release(section.file)
	}
	s.Folder.Release(s.rows...)
	s.Sections, s.rows = nil, nil
}

func (s *Slice) copySection(ctx context.Context, section *Section, number int) error {
	keys, err := s.newerKeys(ctx)
	if err != nil {
		return err
	}
	keys = section.Within(keys)
	added, stored := make([]*columnar.Chunk, len(s.Fields)-1), []int(nil)
	// The record keys stay compressed, in memory, since the mask is made anew after each commit to the group.
	cacheName := "keys of " + s.base().Key()
	keyPages, _ := s.Reader.Blobs.Cached(cacheName, int64(number)).([]columnar.Pages)
	if len(keys) > 0 && keyPages == nil {
		stored = append(stored, basefile.RecordKey)
	}
	for _, i := range s.lacking(section) {
		if section.Stores(i) {
			stored = append(stored, i)
		} else {
			added[i] = columnar.Nulls(s.Fields[i].Type, section.Rows)
		}
	}
	pages, err := s.Reader.Pages(ctx, s.base(), section.Section, stored)
	for at := 0; err == nil && at < len(stored); at++ {
		if i := stored[at]; i == basefile.RecordKey {
			keyPages = pages[at]
			s.Reader.Blobs.Keep(cacheName, int64(number), keyPages, detach(keyPages))
		} else {
			added[i], err = merge(s.Fields[i].Type, pages[at])
		}
	}
	m := newMask(section.Rows)
	if err == nil && len(keys) > 0 {
		err = section.Find(keyPages, keys, m.hide)
	}
	if err != nil {
		return err
	}
	f := &File{Rows: int64(section.Rows), name: s.name(baseSection, number), through: s.through}
	if err := s.write(f, section.file, added, m); err != nil {
		return err
	}
	s.Folder.Release(section.file)
	section.file = f
	return nil
}

func merge(t schema.Type, pages []columnar.Pages) (*columnar.Chunk, error) {
	chunk, ok := columnar.Merge(t, pages)
	if !ok {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "a page does not hold what its column's type says")
	}
	return chunk, nil
}

// detach copies pages out of the larger ranges that they came in, and returns their size.
func detach(chunks []columnar.Pages) (size int64) {
	const perPage = 32
	for i := range chunks {
		c := &chunks[i]
		c.Dictionary = bytes.Clone(c.Dictionary)
		for p, page := range c.Data {
			c.Data[p], size = bytes.Clone(page), size+int64(perPage+len(page))
		}
	}
	return size
}
