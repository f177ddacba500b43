//go:build sql

package worker

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// carriers gives the type in which each kind crosses the driver. Times go as numbers and JSON as text,
// because the driver's own conversions lose infinities and digits.
var carriers = map[schema.Kind]duckdb.Type{
	schema.Bool: duckdb.TYPE_BOOLEAN, schema.Int32: duckdb.TYPE_INTEGER, schema.Int64: duckdb.TYPE_BIGINT,
	schema.Float32: duckdb.TYPE_FLOAT, schema.Float64: duckdb.TYPE_DOUBLE, schema.Bytes: duckdb.TYPE_BLOB,
	schema.String: duckdb.TYPE_VARCHAR, schema.Object: duckdb.TYPE_VARCHAR, schema.Unknown: duckdb.TYPE_VARCHAR,
	schema.Date: duckdb.TYPE_BIGINT, schema.Time: duckdb.TYPE_BIGINT, schema.Timestamp: duckdb.TYPE_BIGINT,
}

func carrier(t schema.Type) (duckdb.TypeInfo, error) {
	switch t.Kind {
	case schema.Decimal:
		return duckdb.NewDecimalInfo(uint8(t.Precision), uint8(t.Scale))
	case schema.List:
		elem, err := carrier(*t.Elem)
		if err != nil {
			return nil, err
		}
		return duckdb.NewListInfo(elem)
	default:
		return duckdb.NewTypeInfo(carriers[t.Kind])
	}
}

// setValue writes one value into DuckDB's row, with no allocation for the common kinds.
func setValue(row duckdb.Row, column int, t *schema.Type, v schema.Value) error {
	switch {
	case v == nil:
		return row.SetRowValue(column, nil)
	case t.Kind == schema.Int32 || t.Kind == schema.Int64 || t.Kind == schema.Timestamp:
		return duckdb.SetRowValue(row, column, v.Int())
	case t.Kind == schema.String:
		return duckdb.SetRowValue(row, column, v.Bytes())
	}
	return row.SetRowValue(column, carry(t, v))
}

func carry(t *schema.Type, v schema.Value) any {
	if v == nil {
		return nil
	}
	switch t.Kind {
	case schema.Bool:
		return v.Bool()
	case schema.Float32:
		return v.Float32()
	case schema.Float64:
		return v.Float64()
	case schema.Decimal:
		return duckdb.Decimal{Width: uint8(t.Precision), Scale: uint8(t.Scale), Value: schema.Unscaled(v)}
	case schema.String, schema.Bytes, schema.Object:
		return v.Bytes()
	case schema.List:
		items := []any{}
		for item := range v.Items(t.Elem) {
			items = append(items, carry(t.Elem, item))
		}
		return items
	default:
		return v.Int()
	}
}

func appendValue(row schema.Row, t *schema.Type, value any) (_ schema.Row, err error) {
	switch v := value.(type) {
	case nil:
		return row.AppendNull(t.Kind), nil
	case bool:
		return row.AppendBool(v), nil
	case int32:
		return row.AppendInt(int64(v)), nil
	case int64:
		return row.AppendInt(v), nil
	case float32:
		return row.AppendFloat32(v), nil
	case float64:
		return row.AppendFloat64(v), nil
	case duckdb.Decimal:
		return row.AppendBigDecimal(*t, v.Value)
	case []byte:
		return row.AppendBytes(v), nil
	case string:
		return row.AppendString(v), checkText(t, v)
	case []any:
		var items schema.Row
		for _, item := range v {
			if items, err = appendValue(items, t.Elem, item); err != nil {
				return row, err
			}
		}
		return row.AppendList(len(v), items), nil
	}
	return row, fmt.Errorf("a %T is no %s", value, t)
}

func checkText(t *schema.Type, text string) error {
	switch {
	case t.Kind == schema.Unknown:
		return errors.New("it has only ever been null, so it has no type yet: ingest a value, or declare it under columns in the tables file")
	case t.Kind == schema.Object && !json.Valid([]byte(text)):
		// DuckDB's JSON allows NaN and trailing commas.
		return fmt.Errorf("%.60s is not strict JSON: cast it to VARCHAR", text)
	}
	return nil
}
