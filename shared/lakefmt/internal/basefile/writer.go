// Package basefile writes and reads Hudi's base files: Parquet, sorted by record key.
// A file carries its own checksums, so damage to any byte that a read uses is an
// ErrCorrupt, never a wrong row.
//
// Parquet finds everything by offsets in the footer, which leaves room for an [Index]
// right after the opening magic. One request for the head of a file then tells which row
// group holds a key, and one more fetches it. Within a row group the pages of all columns
// break at the same rows, into blocks, and a lookup decodes only the block that it needs.
package basefile

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A lookup fetches a row group and decodes a block. Both sizes count encoded rows.
const (
	blockBytes    = 24 << 10
	rowGroupBytes = 512 << 10
)

// The places of the meta columns that vary, and of the table's first column.
const (
	commitTimeColumn = 0
	seqnoColumn      = 1
	keyColumn        = 2
	firstDataColumn  = 5
)

// Writer builds one file in memory, holding at most one row group unencoded.
type Writer struct {
	layout  *groupfile.Layout
	encoder *columnar.Encoder
	stamper groupfile.Stamper
	index   Index
	// group is the open row group, and body holds those that are closed.
	group rowGroup
	body  *[]byte
	// joined holds the bodies of other writers, which follow it.
	joined []*[]byte
	// flaw is set once a row has proved malformed.
	flaw error
	// described is the footer's account of body, once the writer is closed.
	described []format.RowGroup
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

// NewWriter starts a file. name is what its _hoodie_file_name column holds.
func NewWriter(layout *groupfile.Layout, partition, name string) *Writer {
	text := schema.Type{Kind: schema.String}
	fields := append(make([]columnar.Field, 0, firstDataColumn+len(layout.Schema.Columns)),
		columnar.Field{Name: groupfile.CommitTimeField, Type: text},
		columnar.Field{Name: groupfile.SeqnoField, Type: text},
		columnar.Field{Name: groupfile.KeyField, Type: text},
		columnar.Field{Name: groupfile.PartitionField, Type: text, Constant: &partition},
		columnar.Field{Name: groupfile.FileNameField, Type: text, Constant: &name})
	for _, c := range layout.Schema.Columns {
		if c.Type.Kind != schema.Unknown {
			fields = append(fields, columnar.Field{Name: c.Field, Type: groupfile.StoredType(c.Type)})
		}
	}
	body, _ := bodies.Get().(*[]byte)
	*body = (*body)[:0]
	return &Writer{layout: layout, encoder: columnar.NewEncoder(fields), index: Index{schema: layout.Schema}, body: body}
}

// Add copies a row of the layout's schema. Keys must rise in byte order.
// A malformed row fails a later call, at the latest Finish.
func (w *Writer) Add(record *groupfile.Record) error {
	if err := w.checkOrder(record.Key); err != nil {
		return err
	}
	if w.encoder.PageRows() == 0 {
		w.group.blocks = append(w.group.blocks, block{firstKey: append([]byte{}, record.Key...)})
		w.index.lastKey = make([]byte, 0, len(record.Key))
	}
	w.index.lastKey = append(w.index.lastKey[:0], record.Key...)
	w.group.blocks[len(w.group.blocks)-1].rows++

	commitTime, seqno := w.stamper.Format(record.Instant, record.Seq)
	w.encoder.Column(commitTimeColumn).AddText(commitTime)
	w.encoder.Column(seqnoColumn).AddText(seqno)
	w.encoder.Column(keyColumn).AddText(record.Key)
	w.encoder.Pending().Add(record.Row)
	if w.encoder.EndRow(len(record.Key) + len(record.Row)); w.encoder.PageBytes() < blockBytes {
		return nil
	}
	if err := w.endBlock(); err != nil {
		return err
	}
	if w.encoder.GroupBytes() >= rowGroupBytes {
		w.endRowGroup()
	}
	return nil
}

func (w *Writer) endBlock() error {
	rows, column := w.encoder.Pending(), firstDataColumn
	for i := range w.layout.Schema.Columns {
		if t := &w.layout.Schema.Columns[i].Type; t.Kind != schema.Unknown {
			w.encoder.Column(column).Take(rows, t)
			column++
		}
	}
	w.encoder.EndPage()
	if err := rows.Finish(); err != nil {
		w.flaw = fmt.Errorf("base file: a key up to %q: %w", w.index.lastKey, err)
	}
	return w.flaw
}

func (w *Writer) checkOrder(key []byte) error {
	if w.index.lastKey != nil && bytes.Compare(key, w.index.lastKey) <= 0 {
		return fmt.Errorf("base file: key %q does not follow %q", key, w.index.lastKey)
	}
	return nil
}

func (w *Writer) endRowGroup() {
	group, width := w.group, pagesPerBlock(w.layout.Schema)
	if len(group.blocks) == 0 {
		return
	}
	spans := make([]columnar.Span, width*len(group.blocks))
	for i := range group.blocks {
		group.blocks[i].pages = spans[i*width : i*width : (i+1)*width]
	}
	start := len(*w.body)
	*w.body = w.encoder.AppendRowGroup(*w.body, func(column int, pages []columnar.Span) {
		if column != commitTimeColumn { // The seqno repeats it.
			for i, page := range pages {
				group.blocks[i].pages = append(group.blocks[i].pages, page)
			}
		}
	})
	group.size, group.sum = int64(len(*w.body)-start), checksum((*w.body)[start:])
	w.index.groups, w.group = append(w.index.groups, group), rowGroup{}
}

// close leaves the writer good only for another to join.
func (w *Writer) close() error {
	defer w.encoder.Release()
	err := w.endBlock()
	w.endRowGroup()
	w.described = w.encoder.RowGroups()
	return err
}

// join adds the row groups of a closed writer. No row may be added after it.
func (w *Writer) join(later *Writer) {
	w.joined = append(w.joined, later.body)
	w.encoder.Adopt(later.described)
	w.index.groups, w.index.lastKey = append(w.index.groups, later.index.groups...), later.index.lastKey
}

// Finish returns the file, which may have no rows. It ends the writer's use.
func (w *Writer) Finish() ([]byte, error) {
	defer w.encoder.Release()
	if err := w.endBlock(); err != nil {
		return nil, err
	}
	w.endRowGroup()
	properties := []format.KeyValue{
		{Key: "parquet.avro.schema", Value: w.layout.AvroSchema()},
		{Key: "writer.model.name", Value: "avro"},
	}
	if len(w.index.groups) > 0 {
		properties = append(properties,
			format.KeyValue{Key: "hoodie_min_record_key", Value: string(w.index.groups[0].blocks[0].firstKey)},
			format.KeyValue{Key: "hoodie_max_record_key", Value: string(w.index.lastKey)})
	}
	head := w.index.encode()
	footer, err := w.encoder.AppendFooter(nil, int64(len(head)), "record", properties...)
	if err != nil {
		return nil, err
	}
	seal(head, footer)
	parts := [][]byte{head}
	for _, body := range append([]*[]byte{w.body}, w.joined...) {
		defer bodies.Put(body)
		parts = append(parts, *body)
	}
	return bytes.Join(append(parts, footer), nil), nil
}
