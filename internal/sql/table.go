//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// newTableConfig takes the table's type from the tables file, since that is the one setting which cannot be applied later.
func newTableConfig(a *app.App, name string) lakefmt.Config {
	config := lakefmt.DefaultConfig()
	config.Type = a.Tables.Config(name, nil).Type
	return config
}

func (s *session) createTable(ctx context.Context, statement *syntax.Statement) (*Answer, error) {
	name := statement.Name.Text
	config, shape := newTableConfig(s.app, name), &lakefmt.Shape{}
	err := s.scratch(ctx, func() (err error) {
		text := statement.Edited("")
		if err := s.db.Exec(ctx, text.String()); err != nil {
			return locate(statement, text, err)
		}
		if config.Key, err = s.declaredKey(ctx); err != nil {
			return err
		}
		shape.Columns, err = s.declaredColumns(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	if config.Partition, err = resolvePartition(statement.Partition, &shape.Schema); err != nil {
		return nil, err
	}
	switch holder, err := newSnapshot(s.app).holder(ctx, name); {
	case err != nil:
		return nil, err
	case holder != "":
		return taken(statement, "table", holder)
	}
	table, err := s.app.Lake.Table(name)
	if err == nil {
		_, err = table.Write(ctx, &lakefmt.Batch{Declare: shape, Config: &config, IfUnchangedSince: new(lakefmt.Beginning)})
	}
	if errors.Is(err, lakefmt.ErrStale) {
		return taken(statement, "table", "table")
	}
	return confirmation("created table %s", name), err
}

func (s *session) declaredKey(ctx context.Context) (key []string, err error) {
	constraints, err := s.db.Values(ctx,
		"SELECT constraint_type, unnest(constraint_column_names || if(constraint_column_names = [], [''], [])) FROM duckdb_constraints()")
	for _, c := range constraints {
		if c[0] == "PRIMARY KEY" {
			key = append(key, fmt.Sprint(c[1]))
		} else if c[0] != "NOT NULL" {
			return nil, invalid("a lake table keeps only PRIMARY KEY and NOT NULL: remove the %s constraint", c[0])
		}
	}
	if err == nil && key == nil {
		err = invalid("a lake table needs a key: add PRIMARY KEY to a column, or PRIMARY KEY (a, b) after the columns")
	}
	return key, err
}

func (s *session) declaredColumns(ctx context.Context, table string) (columns []schema.Column, err error) {
	rows, err := s.db.Values(ctx, "SELECT name, type, \"notnull\", dflt_value FROM pragma_table_info("+syntax.Literal(syntax.Quote(table))+")")
	for _, row := range rows {
		t, ok := duck.LakeType(fmt.Sprint(row[1]))
		if !ok {
			return nil, invalid("column %s: a lake table holds no %s: use BIGINT or DECIMAL for numbers, JSON for nested values, or VARCHAR", row[0], row[1])
		}
		if row[3] != nil {
			return nil, invalid("column %s: a lake table keeps no default or generated value: remove it", row[0])
		}
		columns = append(columns, schema.Column{Name: fmt.Sprint(row[0]), Type: t, Required: row[2] == true})
	}
	return columns, err
}

// resolvePartition checks the columns that partitions are made from, and gives their names the table's case.
func resolvePartition(fields []lakefmt.PartitionField, s *schema.Schema) ([]lakefmt.PartitionField, error) {
	find := func(name string) int {
		return slices.IndexFunc(s.Columns, func(c schema.Column) bool { return syntax.SameName(c.Name, name) })
	}
	fields = slices.Clone(fields)
	for i := range fields {
		field := &fields[i]
		name, derived := &field.Name, field.Transform != ""
		if derived {
			name = &field.Source
		}
		at := find(*name)
		switch {
		case at < 0:
			return nil, invalid("partition %s: the table has no column %s", field, *name)
		case derived && find(field.Name) >= 0:
			return nil, invalid("partition %s: the table adds the column %s itself, so leave it out of the list", field, field.Name)
		case derived && s.Columns[at].Type.Kind != schema.Date && s.Columns[at].Type.Kind != schema.Timestamp:
			return nil, invalid("partition %s: %s must be a DATE or a TIMESTAMP", field, *name)
		}
		*name = s.Columns[at].Name
	}
	return fields, nil
}

func (s *session) showTables(ctx context.Context, _ *syntax.Statement) (*Answer, error) {
	names, err := shownTables(ctx, s.app.Lake)
	r := newReport("name VARCHAR")
	for _, name := range names {
		r.add(name)
	}
	return r.Answer, err
}
