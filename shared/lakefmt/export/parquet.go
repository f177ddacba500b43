// Package export writes a table's rows in file formats that other tools open.
package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Both sizes count encoded rows. A writer holds one row group, compressed.
const (
	pageBytes     = 1 << 20
	rowGroupBytes = 16 << 20
)

var errClosed = errors.New("the Parquet writer is closed")

// ParquetWriter streams one Parquet file of plain rows, under their columns' own names.
// A time of day becomes a count of microseconds, and a column with no type yet a string.
type ParquetWriter struct {
	// RowGroupBytes is how much of the rows a row group takes. It may be changed before the first Write.
	RowGroupBytes int

	out     io.Writer
	schema  *schema.Schema
	columns []int
	encoder *columnar.Encoder
	values  []schema.Value
	pending []byte
	err     error
}

// NewParquetWriter starts a file with the columns of s at the given positions, or with all if nil.
// It writes nothing before the first row group is full. A file is whole only after Close.
func NewParquetWriter(out io.Writer, s *schema.Schema, columns []int) (*ParquetWriter, error) {
	if err := s.Validate(); err != nil {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "%v", err)
	}
	if columns == nil {
		for i := range s.Columns {
			columns = append(columns, i)
		}
	}
	if len(columns) == 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "a Parquet file needs at least one column")
	}
	fields, taken := make([]columnar.Field, len(columns)), make([]bool, len(s.Columns))
	for i, at := range columns {
		if at < 0 || at >= len(s.Columns) {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "there is no column at position %d: the schema has %d", at, len(s.Columns))
		}
		if taken[at] {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "a Parquet file cannot hold column %q twice", s.Columns[at].Name)
		}
		fields[i], taken[at] = columnar.Field{Name: s.Columns[at].Name, Type: s.Columns[at].Type}, true
	}
	return &ParquetWriter{
		RowGroupBytes: rowGroupBytes, out: out, schema: s, columns: columns, encoder: columnar.NewEncoder(fields), pending: []byte(columnar.Magic),
	}, nil
}

// Write copies a row of the writer's schema. After an error, every call returns it.
func (w *ParquetWriter) Write(row schema.Row) error {
	if w.err != nil {
		return w.err
	}
	if w.values, w.err = w.schema.Split(row, w.values); w.err != nil {
		return w.err
	}
	size := 0
	for i, at := range w.columns {
		w.encoder.Column(i).Add(w.values[at])
		size += 1 + len(w.values[at])
	}
	w.encoder.EndRow(size)
	if w.encoder.GroupBytes() >= w.RowGroupBytes {
		w.send(w.encoder.AppendRowGroup(w.pending, nil))
	} else if w.encoder.PageBytes() >= pageBytes {
		w.encoder.EndPage()
	}
	return w.err
}

// Close writes the last rows and the footer. It does not close the destination.
func (w *ParquetWriter) Close() error {
	if w.err != nil {
		return w.err
	}
	defer func() {
		w.encoder.Release()
		w.err = errClosed
	}()
	tail, err := w.encoder.AppendFooter(w.encoder.AppendRowGroup(w.pending, nil), int64(len(columnar.Magic)), "schema", w.types())
	if err != nil {
		return err
	}
	w.send(tail)
	return w.err
}

// TypesKey names the entry in a file's footer that gives each column's type, as a JSON object. Parquet's own do not show a time of day.
const TypesKey = "cdclake.types"

func (w *ParquetWriter) types() format.KeyValue {
	types := map[string]schema.Type{}
	for _, at := range w.columns {
		types[w.schema.Columns[at].Name] = w.schema.Columns[at].Type
	}
	text, _ := json.Marshal(types) // The types are valid.
	return format.KeyValue{Key: TypesKey, Value: string(text)}
}

func (w *ParquetWriter) send(b []byte) {
	if _, err := w.out.Write(b); err != nil {
		w.err = fmt.Errorf("write Parquet: %w", err)
	}
	w.pending = b[:0]
}
