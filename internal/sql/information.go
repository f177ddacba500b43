//go:build sql

package sql

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The lake has neither catalogs nor schemas, but the standard's tables need a name for each.
const soleCatalog, soleSchema = "lake", "main"

type informationTable struct {
	// columns follow table_catalog, table_schema and table_name.
	columns []string
	fill    func(x *evaluation, ctx context.Context, add addRow) error
}

type addRow func(table string, values ...any)

func informationTables() map[string]informationTable {
	return map[string]informationTable{
		"tables": {[]string{"table_type VARCHAR"}, (*evaluation).listTables},
		"views":  {[]string{"view_definition VARCHAR"}, (*evaluation).listViews},
		"columns": {
			[]string{"column_name VARCHAR", "ordinal_position INTEGER", "column_default VARCHAR", "is_nullable VARCHAR", "data_type VARCHAR"},
			(*evaluation).listColumns,
		},
		"table_constraints": {[]string{"constraint_name VARCHAR", "constraint_type VARCHAR"}, (*evaluation).listKeys},
		"key_column_usage":  {[]string{"constraint_name VARCHAR", "column_name VARCHAR", "ordinal_position INTEGER"}, (*evaluation).listKeyColumns},
	}
}

func (x *evaluation) openInformation(ctx context.Context, in *input, at []argument) (src source.Source, err error) {
	table, ok := informationTables()[strings.ToLower(in.ref.Name)]
	if !ok || len(at) > 0 {
		return src, invalid("information_schema has %s, and only as they are now", strings.Join(slices.Sorted(maps.Keys(informationTables())), ", "))
	}
	if access.From(ctx).NeedsWhole() {
		return src, access.Forbidden("this statement would later run with all rights, so a named token cannot have it read information_schema: leave that out")
	}
	r := newReport(append([]string{"table_catalog VARCHAR", "table_schema VARCHAR", "table_name VARCHAR"}, table.columns...)...)
	if err = x.loadCatalog(ctx); err == nil && !x.empty {
		err = table.fill(x, ctx, func(name string, values ...any) { r.add(append([]any{soleCatalog, soleSchema, name}, values...)...) })
	}
	return source.Of(r.Schema, r.rows), err
}

func (x *evaluation) listTables(ctx context.Context, add addRow) error {
	names, err := shownTables(ctx, x.app.Lake)
	for _, name := range names {
		if x.catalog.MaterializedView(name) != nil {
			add(name, "MATERIALIZED VIEW")
		} else {
			add(name, "BASE TABLE")
		}
	}
	views, viewsErr := x.offeredViews(ctx)
	for _, view := range views {
		add(view.Name, "VIEW")
	}
	for _, scan := range x.catalog.Scans {
		add(scan.Name, "SCAN")
	}
	return cmp.Or(err, viewsErr)
}

func (x *evaluation) listViews(ctx context.Context, add addRow) error {
	views, err := x.offeredViews(ctx)
	for _, view := range views {
		add(view.Name, view.SQL)
	}
	return err
}

// eachTable views all tables side by side, and then visits them in order.
func (x *evaluation) eachTable(ctx context.Context, visit func(name string, view *lake.View)) error {
	const atOnce = 16
	names, err := shownTables(ctx, x.app.Lake)
	if err != nil {
		return err
	}
	views := make([]*lake.View, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, name := range names {
		group.Go(func() (err error) {
			if views[i], err = x.app.Lake.View(ctx, name); errors.Is(err, lakefmt.ErrNoTable) || errors.Is(err, lakefmt.ErrForbidden) {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	for i, view := range views {
		if view != nil {
			visit(names[i], view)
		}
	}
	return err
}

func (x *evaluation) listKeys(ctx context.Context, add addRow) error {
	return x.eachTable(ctx, func(name string, view *lake.View) {
		if !view.Config().Keyless {
			add(name, name+"_pkey", "PRIMARY KEY")
		}
	})
}

func (x *evaluation) listKeyColumns(ctx context.Context, add addRow) error {
	return x.eachTable(ctx, func(name string, view *lake.View) {
		for i, column := range view.Config().Key {
			add(name, name+"_pkey", column, int64(i+1))
		}
	})
}

func (x *evaluation) listColumns(ctx context.Context, add addRow) error {
	err := x.eachTable(ctx, func(name string, view *lake.View) {
		config := view.Config()
		for i, c := range view.Schema().Columns {
			add(name, c.Name, int64(i+1), "", nullable(config, &c), strings.Replace(x.db.TypeName(c.Type), "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE", 1))
		}
	})
	var names []string
	for _, view := range x.catalog.Views {
		names = append(names, view.Name)
	}
	for _, scan := range x.catalog.Scans {
		names = append(names, scan.Name)
	}
	for i := 0; err == nil && i < len(names); i++ {
		var columns []duck.Column
		columns, err = x.columnsOf(ctx, names[i])
		for n, c := range columns {
			add(names[i], c.Name, int64(n+1), "", "YES", c.Type)
		}
	}
	return err
}

// nullable is YES for any but a key column of a table that mirrors a source: its older rows may lack a column.
func nullable(config *lakefmt.Config, c *schema.Column) string {
	if slices.Contains(config.Key, c.Name) || c.Required && config.Source == "" {
		return "NO"
	}
	return "YES"
}

// columnsOf returns those of a view or a scan, or none if it no longer fits its tables or their history.
func (x *evaluation) columnsOf(ctx context.Context, name string) (columns []duck.Column, _ error) {
	statements, err := syntax.Parse("FROM " + syntax.Quote(name))
	if err != nil {
		return nil, err
	}
	snap := &snapshot{replica: x.replica, views: maps.Clone(x.views), catalog: x.catalog, empty: true}
	inner := &evaluation{session: x.session, snapshot: snap, script: script{statement: statements[0]}}
	if err = inner.mountAll(ctx); err == nil {
		columns, err = x.db.Describe(ctx, inner.statement.Edited("", inner.edits...).String())
	}
	_, cleaned := errors.AsType[*lakefmt.CleanedError](err)
	if cleaned || unfit(err) || errors.Is(err, lakefmt.ErrConflict) {
		return nil, nil
	}
	return columns, err
}
