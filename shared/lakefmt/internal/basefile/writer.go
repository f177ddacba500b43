// Package basefile writes and reads Hudi's base files: Parquet, sorted by record key.
// A file carries its own checksums, so damage to any byte that a read uses is an
// ErrCorrupt, never a wrong row.
//
// Parquet finds everything by offsets in the footer, which leaves space for an [Index]
// right after the opening magic. One request for the head of a file then tells which row
// group holds a key, and one more fetches it. Within a row group the pages of all columns
// break at the same rows, into blocks, and a lookup decodes only the block that it needs.
package basefile

import (
	"bytes"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Writer writes one file to a buffer. It holds one row group, and the index.
type Writer struct {
	profile profile
	layout  *groupfile.Layout
	encoder *columnar.Encoder
	stamper groupfile.Stamper
	index   Index
	// group is the open row group. Those that are closed go to out, or with none stay in encoded.
	group   rowGroup
	out     *stream.Buffer
	encoded []byte
	// malformed is set once a row has proved malformed.
	malformed error
	// rowGroups holds the footer's entries, once the writer is closed.
	rowGroups []format.RowGroup
	footer    []byte
}

// NewWriter starts a densely compressed file in an empty buffer. name is what its _hoodie_file_name column holds.
func NewWriter(out *stream.Buffer, layout *groupfile.Layout, partition, name string) *Writer {
	return newWriter(out, dense, layout, partition, name)
}

func newWriter(out *stream.Buffer, p profile, layout *groupfile.Layout, partition, name string) *Writer {
	return &Writer{
		profile: p, layout: layout, encoder: p.codec.NewEncoder(fields(layout.Schema, partition, name)),
		index: Index{schema: layout.Schema, codec: p.codec}, out: out,
	}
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
	w.encoder.EndRow(len(record.Key) + len(record.Row))
	if !w.profile.blockIsFull(w.encoder.PageRows(), w.encoder.PageBytes()) {
		return nil
	}
	if err := w.endBlock(); err != nil {
		return err
	}
	if w.encoder.GroupBytes() >= w.profile.rowGroupBytes {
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
	if err := rows.Finish(); err != nil {
		w.malformed = fmt.Errorf("base file: a key up to %q: %w", w.index.lastKey, err)
	}
	w.encoder.EndPage()
	return w.malformed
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
	start := len(w.encoded)
	w.encoded = w.encoder.AppendRowGroup(w.encoded, func(column int, pages []columnar.Span) {
		if column == commitTimeColumn || len(pages) == 0 { // The seqno repeats the first, and constants have no pages to list.
			return
		}
		span, users := w.encoder.Column(column).DictionaryPage()
		group.dictionaries = append(group.dictionaries, dictionary{page: span, blocks: users})
		for i, page := range pages {
			group.blocks[i].pages = append(group.blocks[i].pages, page)
		}
	})
	group.size, group.sum = int64(len(w.encoded)-start), checksum(w.encoded[start:])
	w.index.groups, w.group = append(w.index.groups, group), rowGroup{}
	if w.out != nil {
		w.out.Add(w.encoded)
		w.encoded = spare.Reuse(w.encoded)
	}
}

// close ends the last row group. All that may follow is for another writer to join this one.
func (w *Writer) close() error {
	defer w.encoder.Release()
	err := w.endBlock()
	w.endRowGroup()
	w.rowGroups = w.encoder.RowGroups()
	return err
}

// join adds the row groups of a closed writer. No row may be added after it.
func (w *Writer) join(later *Writer) {
	w.out.Add(later.encoded)
	w.encoder.Adopt(later.rowGroups)
	w.index.groups, w.index.lastKey = append(w.index.groups, later.index.groups...), later.index.lastKey
}

// Finish finishes the buffer, whose file may have no rows. It ends the writer's use.
func (w *Writer) Finish() error {
	defer w.encoder.Release()
	if err := w.endBlock(); err != nil {
		return err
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
		return err
	}
	seal(head, footer)
	w.footer = footer
	w.out.Adopt(footer)
	return w.out.Finish(head)
}
