package encode

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	// largestBatch is about the size of a record batch. It should fit in a core's own cache.
	largestBatch = 1 << 20
	// bytesPerValue is about what a value takes in a batch, beyond its bytes in a row.
	bytesPerValue = 6
)

// arrowWriter gathers rows into record batches, and reuses its buffers from one to the next.
type arrowWriter struct {
	stream    *ipc.Writer
	schema    *arrow.Schema
	source    *schema.Schema
	positions []int
	columns   []arrowColumn
	values    []schema.Value
	// The open batch has rows, and about size bytes. It is written once that reaches limit.
	rows, size, limit int
}

func writeArrow(ctx context.Context, out io.Writer, content render.Export, positions []int) error {
	share := account.From(ctx)
	w := &arrowWriter{source: content.Schema, positions: positions, limit: int(min(share.Window()/4, largestBatch))}
	// Buffers grow in steps, so they may take twice what they hold.
	if err := share.Hold(ctx, 2*int64(w.limit)); err != nil {
		return err
	}
	defer share.Drop(2 * int64(w.limit))
	fields := make([]arrow.Field, len(positions))
	for i, at := range positions {
		column := &content.Schema.Columns[at]
		fields[i] = arrowField(column.Name, column.Type)
		w.columns = append(w.columns, newArrowColumn(column.Type))
	}
	w.schema = arrow.NewSchema(fields, nil)
	w.stream = ipc.NewWriter(out, ipc.WithSchema(w.schema))
	if err := content.Read(ctx, w.add); err != nil {
		return err
	}
	if err := w.flush(); err != nil {
		return err
	}
	return w.stream.Close()
}

func (w *arrowWriter) add(row schema.Row) (err error) {
	if w.values, err = w.source.Split(row, w.values); err != nil {
		return fmt.Errorf("%w: %w", lakefmt.ErrCorrupt, err)
	}
	for i, at := range w.positions {
		w.columns[i].add(w.values[at])
		w.size += len(w.values[at]) + bytesPerValue
	}
	w.rows++
	if w.size < w.limit {
		return nil
	}
	return w.flush()
}

func (w *arrowWriter) flush() error {
	if w.rows == 0 {
		return nil
	}
	arrays := make([]arrow.Array, len(w.columns))
	for i := range w.columns {
		arrays[i] = array.MakeFromData(w.columns[i].data(w.schema.Field(i).Type))
	}
	err := w.stream.Write(array.NewRecordBatch(w.schema, arrays, int64(w.rows)))
	for i := range w.columns {
		w.columns[i].reset()
	}
	w.rows, w.size = 0, 0
	return err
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
