package tabular

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/export"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// parquetFile is read a page of each column at a time.
type parquetFile struct {
	file    *parquet.File
	root    *node
	columns []Column
	memory  int64
}

func (f *Files) openParquet(content *io.SectionReader) (_ File, err error) {
	defer recoverDamage(&err)
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged(err)
	}
	p := &parquetFile{file: file}
	if p.root, err = buildTree(file); err != nil {
		return nil, err
	}
	var exported map[string]*schema.Type
	if text, ok := file.Lookup(export.TypesKey); ok {
		_ = json.Unmarshal([]byte(text), &exported) // Without it, the columns have Parquet's own types.
	}
	named := map[string]bool{}
	for _, field := range p.root.fields {
		if named[field.name] || field.name == "" {
			return nil, invalid("the file has a column named %.80q twice, or one with no name: give each a name of its own", field.name)
		}
		named[field.name] = true
		p.columns = append(p.columns, Column{field.name, f.Table.codecFor(field.name, field.codec(exported[field.name]))})
	}
	for _, group := range file.Metadata().RowGroups {
		need, err := pageMemory(content, &group)
		if err != nil {
			return nil, damaged(err)
		}
		p.memory = max(p.memory, need)
	}
	if p.memory > f.MaxMemory {
		return nil, lakefmt.Errorf(lakefmt.ErrTooLarge, "the file's pages take %s of memory at once, and it may have %s: write it with smaller row groups, or raise LAKE_MEMORY",
			humanize.IBytes(uint64(p.memory)), humanize.IBytes(uint64(f.MaxMemory)))
	}
	return p, nil
}

// codecFor lets a declaration override a file's own type. The table decides what to do with one that differs from its own.
func (t *Table) codecFor(name string, own codec.Codec) codec.Codec {
	wanted, declared := t.Declared[name]
	if stored := t.Stored[name]; !declared && stored.Type.Kind == schema.Object && own.Type.Kind == schema.String {
		wanted, declared = stored, true
	}
	switch have, want := own.Item().Kind, wanted.Item().Kind; {
	case !declared:
		return own
	case have == want:
		wanted.Encoding = own.Encoding
	case have == schema.String && (want == schema.Object || want == schema.Decimal):
		wanted.Encoding = codec.Text
	}
	return wanted
}

// pageMemory sums each column's dictionary and largest page, compressed and not. Some writers make one page of a whole column.
func pageMemory(content *io.SectionReader, group *format.RowGroup) (total int64, _ error) {
	buffered := bufio.NewReaderSize(nil, 512)
	for i := range group.Columns {
		chunk := &group.Columns[i].MetaData
		start := chunk.DataPageOffset
		if chunk.DictionaryPageOffset > 0 && (chunk.DictionaryPageOffset < start || start == 0) {
			start = chunk.DictionaryPageOffset
		}
		var largest int64
		for at := start; at < start+chunk.TotalCompressedSize && chunk.NumValues > 0; {
			section := io.NewSectionReader(content, at, content.Size()-at)
			buffered.Reset(section)
			var header format.PageHeader
			if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(&header); err != nil {
				return 0, err
			}
			if header.CompressedPageSize < 0 || header.UncompressedPageSize < 0 {
				return 0, errors.New("a page has a negative size")
			}
			size := int64(header.CompressedPageSize) + int64(header.UncompressedPageSize)
			if header.Type == format.DictionaryPage {
				total += size
			} else {
				largest = max(largest, size)
			}
			read, _ := section.Seek(0, io.SeekCurrent) // It cannot fail.
			at += read - int64(buffered.Buffered()) + int64(header.CompressedPageSize)
		}
		total += largest
	}
	return total, nil
}

func damaged(cause any) error {
	return invalid("the file cannot be read as Parquet (%v): check that it is whole and not encrypted, or write it again", cause)
}

// recoverDamage turns a panic into an error, since the library trusts some of what a file says about itself.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}

func (p *parquetFile) Columns() (columns []Column, inferred bool) { return p.columns, false }

func (p *parquetFile) Place(row int) string { return fmt.Sprintf("row %d", row) }

func (p *parquetFile) Memory() int64 { return p.memory }

func (p *parquetFile) Rows(ctx context.Context, emit func([]byte, int) error) error {
	a := &assembler{leaves: make([][]parquet.Value, p.root.endLeaf)}
	position := 0
	for _, group := range p.file.RowGroups() {
		first := position
		err := eachParquetRow(ctx, group, func(row parquet.Row) error {
			position++
			text, err := a.assemble(p.root, row)
			if err != nil {
				return fmt.Errorf("%s: %w", p.Place(position), err)
			}
			return emit(text, position)
		})
		if err != nil {
			return err
		}
		if read := int64(position - first); read != group.NumRows() {
			return damaged(fmt.Sprintf("a row group has %d of its %d rows", read, group.NumRows()))
		}
	}
	return nil
}

func eachParquetRow(ctx context.Context, group parquet.RowGroup, visit func(parquet.Row) error) error {
	if group.NumRows() == 0 {
		return nil
	}
	rows := group.Rows()
	defer rows.Close()
	// Each row that is held may keep a page of its own alive, so they are few.
	batch := make([]parquet.Row, 16)
	for ctx.Err() == nil {
		n, err := readRows(rows, batch)
		for _, row := range batch[:n] {
			if err := visit(row); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func readRows(rows parquet.Rows, batch []parquet.Row) (n int, err error) {
	defer recoverDamage(&err)
	if n, err = rows.ReadRows(batch); err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a page that was cut short.
		return 0, damaged(err)
	}
	return n, err
}
