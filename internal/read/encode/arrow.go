package encode

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	// largestBatch is about the size of a record batch. It should fit in a core's own cache.
	largestBatch = 512 << 10
	// bytesPerValue is about what a value takes in a batch, beyond its bytes in a row.
	bytesPerValue = 5
	// sizesPerBatch is what a batch holds: its rows, and its columns, whose buffers grow in steps.
	sizesPerBatch = 3
	// maxBatches bounds those that are being filled or encoded at once.
	maxBatches = 3
)

// arrowWriter gathers rows into record batches. Each is turned into columns and written by a goroutine of its own, in order.
type arrowWriter struct {
	stream    *ipc.Writer
	schema    *arrow.Schema
	source    *schema.Schema
	positions []int
	// batches are used in turn, and the first is being filled. It is written once its size reaches limit.
	batches []*arrowBatch
	limit   int
	// written waits for the latest batch, and gives the first error up to it.
	written func() error
}

// arrowBatch keeps its buffers from one use to the next.
type arrowBatch struct {
	// rows holds copies, each up to its place in ends.
	rows    []byte
	ends    []int
	columns []arrowColumn
	values  []schema.Value
	written func() error
}

func writeArrow(ctx context.Context, out io.Writer, content render.Export, positions []int) error {
	share := account.From(ctx)
	w := &arrowWriter{source: content.Schema, positions: positions, limit: int(min(share.Window()/8, largestBatch)), written: nothingPending}
	each := sizesPerBatch * int64(w.limit)
	if err := share.Hold(ctx, each); err != nil {
		return err
	}
	w.addBatch()
	for len(w.batches) < maxBatches && share.TryHold(each) {
		w.addBatch()
	}
	defer share.Drop(each * int64(len(w.batches)))

	fields := make([]arrow.Field, len(positions))
	for i, at := range positions {
		fields[i] = arrowField(w.source.Columns[at].Name, w.source.Columns[at].Type)
	}
	w.schema = arrow.NewSchema(fields, nil)
	w.stream = ipc.NewWriter(out, ipc.WithSchema(w.schema))
	err := content.Read(ctx, w.add)
	if err == nil && len(w.batches[0].ends) > 0 {
		w.start()
	}
	if err = cmp.Or(err, w.written()); err != nil {
		return err
	}
	return w.stream.Close()
}

func nothingPending() error { return nil }

func (w *arrowWriter) addBatch() {
	b := &arrowBatch{written: nothingPending}
	for _, at := range w.positions {
		b.columns = append(b.columns, newArrowColumn(w.source.Columns[at].Type))
	}
	w.batches = append(w.batches, b)
}

func (w *arrowWriter) add(row schema.Row) error {
	b := w.batches[0]
	b.rows = paging.Append(b.rows, row)
	b.ends = append(b.ends, len(b.rows))
	if len(b.rows)+len(b.ends)*len(w.positions)*bytesPerValue < w.limit {
		return nil
	}
	w.start()
	if len(row) > w.limit {
		return w.written() // Only one row that outgrows its batch is held at a time.
	}
	return w.batches[0].written()
}

// start hands the first batch to its goroutine, and moves it to the end of the line.
func (w *arrowWriter) start() {
	b, earlier, done := w.batches[0], w.written, make(chan error, 1)
	b.written = sync.OnceValue(func() error { return <-done })
	w.batches, w.written = append(w.batches[1:], b), b.written
	go func() {
		err := w.fill(b)
		if err = cmp.Or(earlier(), err); err == nil {
			err = w.stream.Write(w.record(b))
		}
		b.reset()
		done <- err
	}()
}

func (w *arrowWriter) fill(b *arrowBatch) (err error) {
	start := 0
	for _, end := range b.ends {
		if b.values, err = w.source.Split(b.rows[start:end], b.values); err != nil {
			return fmt.Errorf("%w: %w", lakefmt.ErrCorrupt, err)
		}
		for i, at := range w.positions {
			b.columns[i].add(b.values[at])
		}
		start = end
	}
	return nil
}

func (w *arrowWriter) record(b *arrowBatch) arrow.RecordBatch {
	arrays := make([]arrow.Array, len(b.columns))
	for i := range b.columns {
		arrays[i] = array.MakeFromData(b.columns[i].data(w.schema.Field(i).Type))
	}
	return array.NewRecordBatch(w.schema, arrays, int64(len(b.ends)))
}

func (b *arrowBatch) reset() {
	if cap(b.rows) > 2*largestBatch {
		b.rows, b.values = nil, nil
	}
	b.rows, b.ends = b.rows[:0], b.ends[:0]
	for i := range b.columns {
		b.columns[i].reset()
	}
}

var arrowTypes = map[schema.Kind]arrow.DataType{
	schema.Unknown: arrow.BinaryTypes.String,
	schema.Bool:    arrow.FixedWidthTypes.Boolean,
	schema.Int32:   arrow.PrimitiveTypes.Int32,
	schema.Int64:   arrow.PrimitiveTypes.Int64,
	schema.Float32: arrow.PrimitiveTypes.Float32,
	schema.Float64: arrow.PrimitiveTypes.Float64,
	schema.String:  arrow.BinaryTypes.String,
	schema.Bytes:   arrow.BinaryTypes.Binary,
	schema.Object:  arrow.BinaryTypes.String,
	schema.Date:    arrow.FixedWidthTypes.Date32,
	// Arrow's time of day ends before 24:00, but MySQL's may be negative or last for days.
	schema.Time:      arrow.FixedWidthTypes.Duration_us,
	schema.Timestamp: &arrow.TimestampType{Unit: arrow.Microsecond},
}

func arrowField(name string, t schema.Type) arrow.Field {
	field := arrow.Field{Name: name, Type: arrowTypes[t.Kind], Nullable: true}
	switch {
	case t.Kind == schema.Decimal:
		field.Type = &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case t.Kind == schema.List:
		field.Type = arrow.ListOfField(arrowField("item", *t.Elem))
	case t.Kind == schema.Object:
		field.Metadata = arrow.NewMetadata([]string{ipc.ExtensionTypeKeyName, ipc.ExtensionMetadataKeyName}, []string{"arrow.json", ""})
	case t.Zoned:
		field.Type = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	}
	return field
}
