//go:build sql

package duck

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/worker"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Describe returns the columns of a table or query, which it does not run. Their names are for users, and may not be DuckDB's.
func (db *DB) Describe(ctx context.Context, relation string) (columns []Column, err error) {
	rows, err := db.Values(ctx, "DESCRIBE "+relation)
	for _, row := range rows {
		columns = append(columns, Column{Name: fmt.Sprint(row[0]), Type: fmt.Sprint(row[1])})
	}
	for i, c := range columns {
		// A subquery without an alias is named by its text.
		name := mountedAfterFrom.ReplaceAllString(c.Name, "$1")
		if name != c.Name && !slices.ContainsFunc(columns, func(other Column) bool { return other.Name == name }) {
			columns[i].Name = name
		}
	}
	return columns, err
}

// Types returns the names of the types of a query's columns. It does not run the query.
func (db *DB) Types(ctx context.Context, query string) ([]string, error) {
	columns, err := db.Describe(ctx, query)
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
	columns, err := db.Describe(ctx, table)
	if err != nil {
		return nil, err
	}
	s, expressions := &schema.Schema{}, make([]string, len(columns))
	for i, c := range columns {
		var t schema.Type
		t, expressions[i] = c.carried(fmt.Sprint("#", i+1))
		s.Columns = append(s.Columns, schema.Column{Name: c.Name, Type: t})
	}
	return &Answer{columns, s, db.Rows(ctx, "SELECT "+strings.Join(expressions, ", ")+" FROM "+table, s)}, nil
}

var mountedAfterFrom = regexp.MustCompile(`((?:FROM|JOIN|,) \(*)` + mountSchema + `\d+\.`)

// Rows runs a query and casts its columns, by position, to those of a schema. A value that cannot be cast is null.
func (db *DB) Rows(ctx context.Context, query string, s *schema.Schema) source.Rows {
	expressions := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		m := mappingOf(c.Type)
		expressions[i] = convert(m.out, fmt.Sprintf("TRY_CAST(#%d AS %s)", i+1, m.name))
	}
	return func(yield func(schema.Row, error) bool) {
		request := &worker.Request{SQL: "SELECT " + strings.Join(expressions, ", ") + " FROM (" + query + ")", Schema: s}
		wanted := true
		err := db.call(ctx, request, func(m *worker.Message) {
			for _, row := range m.Rows {
				wanted = wanted && yield(row, nil)
			}
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}
