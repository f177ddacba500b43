//go:build sql

package duck

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/internal/sql/worker"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const mountSchema = "lake"

// Mount makes a source a view of that name in a new schema, which it returns.
// Its rows are read only as a statement scans them.
func (db *DB) Mount(ctx context.Context, name string, s source.Source) (string, error) {
	schemaName := fmt.Sprint(mountSchema, len(db.sources))
	return schemaName, db.Exec(ctx, "CREATE SCHEMA "+schemaName, fmt.Sprintf("CREATE VIEW %s.%s AS %s", schemaName, syntax.Quote(name), db.Scan(s)))
}

// MountQuery is Mount for a query over what is mounted. It renames as many columns as there are names.
func (db *DB) MountQuery(ctx context.Context, name string, columns []string, query string) (string, error) {
	schemaName, view := fmt.Sprint(mountSchema, len(db.sources)), syntax.Quote(name)
	db.sources = append(db.sources, source.Of(&schema.Schema{}, nil)) // It only takes up the number.
	if len(columns) > 0 {
		quoted := make([]string, len(columns))
		for i, column := range columns {
			quoted[i] = syntax.Quote(column)
		}
		view += " (" + strings.Join(quoted, ", ") + ")"
	}
	err := db.Exec(ctx, "CREATE SCHEMA "+schemaName, fmt.Sprintf("CREATE VIEW %s.%s AS %s", schemaName, view, query))
	if e, ok := errors.AsType[*Error](err); ok {
		e.Offset = -1
	}
	return schemaName, err
}

// Scan adds a source, and returns the query that scans it.
func (db *DB) Scan(s source.Source) string {
	number := len(db.sources)
	db.sources = append(db.sources, s)
	columns := make([]string, len(s.Schema.Columns))
	for i, c := range s.Schema.Columns {
		columns[i] = convert(mappingOf(c.Type).in, "lake_rows."+worker.ColumnName(number, i)) + " AS " + syntax.Quote(c.Name)
	}
	return fmt.Sprintf("SELECT %s FROM lake_rows(%d)", strings.Join(columns, ", "), number)
}

func (db *DB) relation(number int) worker.Relation {
	if number < 0 || number >= len(db.sources) {
		return worker.Relation{}
	}
	return worker.Relation{Schema: db.sources[number].Schema, Size: db.sources[number].Size()}
}

// scan reads a source one batch ahead of the worker, so that the two work at once.
type scan struct {
	next func() (schema.Row, error, bool)
	stop func()
	// rows and arena hold the batch, and err is why there is none.
	rows  []schema.Row
	arena []byte
	err   error
}

func startScan(ctx context.Context, s source.Source, columns []string) *scan {
	next, stop := iter.Pull2(s.Scan(ctx, append([]string{}, columns...)))
	started := &scan{next: next, stop: stop}
	started.fill()
	return started
}

func (s *scan) fill() {
	for s.rows, s.arena = s.rows[:0], s.arena[:0]; s.err == nil && len(s.arena)+len(s.rows) < worker.BatchBytes; {
		row, err, ok := s.next()
		if !ok {
			return
		}
		s.arena = paging.Append(s.arena, row)
		s.rows = append(s.rows, s.arena[len(s.arena)-len(row):])
		s.err = err
		if err != nil {
			s.rows = nil
		}
	}
}
