//go:build sql

package duck

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// describe returns the columns of a table or query, which it does not run.
func (db *DB) describe(ctx context.Context, relation string) (columns []Column, err error) {
	err = db.query(ctx, "DESCRIBE "+relation, func(values []driver.Value) error {
		columns = append(columns, Column{Name: fmt.Sprint(values[0]), Type: fmt.Sprint(values[1])})
		return nil
	})
	return columns, err
}

// Types returns the names of the types of a query's columns. It does not run the query.
func (db *DB) Types(ctx context.Context, query string) ([]string, error) {
	columns, err := db.describe(ctx, query)
	types := make([]string, len(columns))
	for i, c := range columns {
		types[i] = c.Type
	}
	return types, err
}

// Answer is rows of any types.
type Answer struct {
	// Columns has DuckDB's types, and Schema the lake's, in which the rows are encoded.
	Columns []Column
	Schema  *schema.Schema
	Rows    source.Rows
}

// Answer reads a table, each column in the lake type that shows it best.
func (db *DB) Answer(ctx context.Context, table string) (*Answer, error) {
	columns, err := db.describe(ctx, table)
	if err != nil {
		return nil, err
	}
	s, expressions := &schema.Schema{}, make([]string, len(columns))
	for i, c := range columns {
		var t schema.Type
		t, expressions[i] = c.carried()
		// A subquery without an alias is named by its text.
		name := mountedAfterFrom.ReplaceAllString(c.Name, "$1")
		if !slices.ContainsFunc(columns, func(other Column) bool { return other.Name == name }) {
			columns[i].Name = name
		}
		s.Columns = append(s.Columns, schema.Column{Name: columns[i].Name, Type: t})
	}
	return &Answer{columns, s, db.Rows(ctx, "SELECT "+strings.Join(expressions, ", ")+" FROM "+table, s)}, nil
}

var mountedAfterFrom = regexp.MustCompile(`((?:FROM|JOIN|,) \(*)` + mountSchema + `\d+\.`)

// errStopped ends a query early, and well.
var errStopped = errors.New("the reader stopped")

// Rows runs a query and casts its columns, by position, to those of a schema. A value that cannot be cast is null.
func (db *DB) Rows(ctx context.Context, query string, s *schema.Schema) source.Rows {
	expressions := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		m := mappingOf(c.Type)
		expressions[i] = convert(m.out, fmt.Sprintf("TRY_CAST(#%d AS %s)", i+1, m.name))
	}
	return func(yield func(schema.Row, error) bool) {
		var row schema.Row
		err := db.query(ctx, "SELECT "+strings.Join(expressions, ", ")+" FROM ("+query+")", func(values []driver.Value) (err error) {
			row = row[:0]
			for i, v := range values {
				if row, err = appendValue(row, &s.Columns[i].Type, v); err != nil {
					return lakefmt.Errorf(lakefmt.ErrInvalid, "column %s: %w", s.Columns[i].Name, err)
				}
			}
			if !yield(row, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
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
