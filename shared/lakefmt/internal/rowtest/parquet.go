package rowtest

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// ReadParquet reads a file with parquet-go, and encodes its rows by s, which has a column for each of the file's.
func ReadParquet(tb testing.TB, data []byte, s *schema.Schema) (*parquet.File, []schema.Row) {
	tb.Helper()
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		tb.Fatal(err)
	}
	var rows []schema.Row
	for reader, batch := parquet.NewReader(file), make([]parquet.Row, 1); !errors.Is(err, io.EOF); {
		var n int
		if n, err = reader.ReadRows(batch); err != nil && !errors.Is(err, io.EOF) {
			tb.Fatal(err)
		}
		if n == 1 {
			var row schema.Row
			batch[0].Range(func(column int, values []parquet.Value) bool {
				row = appendColumn(row, s.Columns[column].Type, values)
				return true
			})
			rows = append(rows, row)
		}
	}
	return file, rows
}

func appendColumn(row schema.Row, t schema.Type, values []parquet.Value) schema.Row {
	v := values[0]
	switch {
	case t.Kind == schema.List && v.DefinitionLevel() == 1:
		return row.AppendList(0, nil)
	case t.Kind == schema.List && v.DefinitionLevel() > 1:
		var items schema.Row
		for i := range values {
			items = appendColumn(items, *t.Elem, values[i:])
		}
		return row.AppendList(len(values), items)
	case v.IsNull():
		return row.AppendNull(t.Kind)
	}
	switch v.Kind() {
	case parquet.Boolean:
		return row.AppendBool(v.Boolean())
	case parquet.Int32:
		return row.AppendInt(int64(v.Int32()))
	case parquet.Int64:
		return row.AppendInt(v.Int64())
	case parquet.Float:
		return row.AppendFloat32(v.Float())
	case parquet.Double:
		return row.AppendFloat64(v.Double())
	case parquet.FixedLenByteArray:
		return row.AppendValue(t.Kind, v.ByteArray())
	default:
		return row.AppendBytes(v.ByteArray())
	}
}
