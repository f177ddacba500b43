//go:build sql

package sql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// DuckDB runs a write as it was written, on a copy in workSchema of the rows that it can touch.
// The changes to commit are the difference between that copy and an untouched one, beforeTable.
const (
	workSchema  = "work"
	beforeTable = "main.rows_before"
)

// stored returns the target's columns less those that the table derives.
func (x *evaluation) stored() *schema.Schema {
	s := x.target.view.Schema().Clone()
	s.Columns = slices.DeleteFunc(s.Columns, func(c schema.Column) bool { return c.Derived })
	return s
}

func (x *evaluation) key() *schema.Schema {
	return plan.KeySchema(x.target.view.Schema(), x.target.view.Config().Key)
}

func (x *evaluation) keyless() bool { return x.target.view.Config().Keyless }

func (x *evaluation) workTable() string { return workSchema + "." + syntax.Quote(x.target.ref.Name) }

func columnList(s *schema.Schema) string { return strings.Join(quotedNames(s), ", ") }

func quotedNames(s *schema.Schema) []string {
	names := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		names[i] = syntax.Quote(c.Name)
	}
	return names
}

func (x *evaluation) loadTarget(ctx context.Context) error {
	rows := cmp.Or(x.target.ref.Table.Matching, "FROM "+x.target.schemaName+"."+syntax.Quote(x.target.ref.Name))
	if err := x.mountFiles(ctx, rows); err != nil {
		return err
	}
	return x.db.Exec(ctx, "CREATE SCHEMA "+workSchema,
		fmt.Sprintf("CREATE TABLE %s (%s)", beforeTable, x.columnDefinitions(x.stored())),
		fmt.Sprintf("INSERT INTO %s SELECT %s FROM (%s)", beforeTable, columnList(x.stored()), rows))
}

var derivations = map[lakefmt.Transform]string{
	lakefmt.Year: "year(%s)", lakefmt.Month: "strftime(%s, '%%Y-%%m')", lakefmt.Day: "%s::DATE", lakefmt.Hour: "strftime(%s, '%%Y-%%m-%%d-%%H')",
}

// columnDefinitions makes a derived column a generated one, which a statement can read and cannot set.
func (x *evaluation) columnDefinitions(s *schema.Schema) string {
	definitions := make([]string, len(s.Columns))
	for i, c := range s.Columns {
		definitions[i] = syntax.Quote(c.Name) + " " + x.db.TypeName(c.Type)
	}
	for _, field := range x.target.view.Config().Partition {
		if i := s.Index(field.Name); i >= 0 && field.Transform != "" {
			definitions[i] += " GENERATED ALWAYS AS (" + fmt.Sprintf(derivations[field.Transform], syntax.Quote(field.Source)) + ")"
		}
	}
	return strings.Join(definitions, ", ")
}

// resetCopy makes the table that the statement changes.
func (x *evaluation) resetCopy(ctx context.Context) error {
	columns := x.columnDefinitions(x.target.view.Schema())
	if !x.keyless() {
		columns += ", PRIMARY KEY (" + columnList(x.key()) + ")"
	}
	return x.db.Exec(ctx,
		fmt.Sprintf("CREATE OR REPLACE TABLE %s (%s)", x.workTable(), columns),
		fmt.Sprintf("INSERT INTO %s FROM %s", x.workTable(), beforeTable))
}

// bind has DuckDB check the statement's names and types, and runs nothing.
func (x *evaluation) bind(ctx context.Context) error {
	if x.target != nil {
		if err := x.resetCopy(ctx); err != nil {
			return err
		}
	}
	return x.exec(ctx, "EXPLAIN ")
}

// apply runs the statement. It may write a key that is in the lake but was not copied. Then apply copies that
// row too and runs it again, so that DuckDB itself raises the conflict or follows ON CONFLICT.
func (x *evaluation) apply(ctx context.Context) error {
	for {
		if err := x.resetCopy(ctx); err != nil {
			return err
		}
		if err := x.run(ctx, ""); err != nil {
			return err
		}
		if found, err := x.loadClashes(ctx); err != nil || !found {
			return err
		}
	}
}

func (x *evaluation) loadClashes(ctx context.Context) (found bool, err error) {
	t, key := x.target.ref.Table, x.key()
	if whole := t.Query.Keys == nil && t.Query.Partitions == nil && t.Matching == ""; whole || t.Rows == 0 || x.keyless() {
		return false, nil
	}
	newKeys := fmt.Sprintf("SELECT %s FROM %s ANTI JOIN %s USING (%[1]s)", columnList(key), x.workTable(), beforeTable)
	keys, _, err := plan.Keys(x.db.Rows(ctx, newKeys, key), key)
	keys = slices.DeleteFunc(keys, func(k []string) bool {
		_, asked := slices.BinarySearchFunc(t.Query.Keys, k, slices.Compare)
		return asked
	})
	if err != nil || len(keys) == 0 {
		return false, err
	}
	schemaName, err := x.db.Mount(ctx, "clashes", source.Table(x.target.view, &lakefmt.RowQuery{AsOf: lakefmt.Latest, Keys: keys}))
	if err != nil {
		return false, err
	}
	count, err := x.db.Values(ctx, fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s.clashes", beforeTable, columnList(x.stored()), schemaName))
	return err == nil && count[0][0] != int64(0), err
}

// events returns what the statement changed, in the order of the keys. With no key, an update is an insert and a delete.
func (x *evaluation) events(ctx context.Context) ([]lakefmt.Event, error) {
	shape := &lakefmt.Shape{Schema: *x.stored()}
	columns, key := columnList(&shape.Schema), columnList(x.key())
	differences := [...]string{
		lakefmt.Put:    fmt.Sprintf("SELECT %s FROM %s EXCEPT FROM %s ORDER BY %s", columns, x.workTable(), beforeTable, key),
		lakefmt.Delete: fmt.Sprintf("FROM %s ANTI JOIN %s USING (%s) ORDER BY %[3]s", beforeTable, x.workTable(), key),
	}
	if x.keyless() {
		const except = "SELECT %s FROM %s EXCEPT ALL SELECT %[1]s FROM %[3]s ORDER BY ALL"
		differences[lakefmt.Put] = fmt.Sprintf(except, columns, x.workTable(), beforeTable)
		differences[lakefmt.Delete] = fmt.Sprintf(except, columns, beforeTable, x.workTable())
	}
	events := &eventList{limit: x.memory}
	for kind, rows := range differences {
		if err := events.add(ctx, lakefmt.EventKind(kind), shape, x.db.Rows(ctx, rows, &shape.Schema)); err != nil {
			return nil, err
		}
	}
	return events.all, cmp.Or(x.checkRequired(shape, events.all), x.checkHashedKeys(ctx, shape, events.all))
}

// checkRequired enforces NOT NULL, except in a table that mirrors a source: its older rows may lack a column.
func (x *evaluation) checkRequired(shape *lakefmt.Shape, events []lakefmt.Event) (err error) {
	if x.target.view.Config().Source != "" {
		return nil
	}
	var values []schema.Value
	for _, event := range events {
		if values, err = shape.Split(event.Row, values); err != nil {
			return err
		}
		for i, c := range shape.Columns {
			if c.Required && values[i] == nil && event.Kind == lakefmt.Put {
				return invalid("column %s of %s is NOT NULL: give it a value", c.Name, x.target.table)
			}
		}
	}
	return nil
}
