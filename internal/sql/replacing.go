//go:build sql

package sql

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/internal/sql/tree"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// warnOfReplacing returns a notice if a stream sums up its changes and stores the result in place of what was there.
// It returns none for one that reads its own table, and so may add to that.
func (x *evaluation) warnOfReplacing(ctx context.Context, def *catalog.Stream) ([]lakefmt.Notice, error) {
	if !x.statement.Replaces() || slices.ContainsFunc(x.inputs, func(in *input) bool { return in != x.target && in.table == def.Target }) {
		return nil, nil
	}
	root, err := x.syntaxTree(ctx, x.statement)
	if err != nil || !groupsRowsOf(root, def.Feed.Name, x.catalog) {
		return nil, err
	}
	return []lakefmt.Notice{{Code: "stream-replaces-totals", Subject: def.Name, Message: "stream " + def.Name + " groups changes and replaces rows, " +
		"so each row will hold the totals of one step's changes, and not of the whole table. " +
		"Drop it, and write CREATE MATERIALIZED VIEW name AS SELECT … FROM " + def.Feed.Table + " GROUP BY …"}}, nil
}

func (x *evaluation) syntaxTree(ctx context.Context, statement *syntax.Statement) (root tree.Expr, _ error) {
	_, encoded, err := x.parse(ctx, statement)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &root)
	return root, err
}

// groupsRowsOf reports whether some SELECT takes totals over a scan, or over a view or an entry of WITH that reads it.
func groupsRowsOf(root tree.Expr, scan string, c *catalog.Catalog) bool {
	names := []string{scan}
	isNamed := func(name string) bool {
		return slices.ContainsFunc(names, func(known string) bool { return syntax.SameName(known, name) })
	}
	// A scan in a condition only picks the groups that are then read whole.
	readsScan := func(part tree.Expr) bool {
		return slices.ContainsFunc(part.Find(func(e tree.Expr) bool { return e.Class() != "" || e.Text("type") == "BASE_TABLE" }),
			func(e tree.Expr) bool { return isNamed(e.Text("table_name")) })
	}
	for _, view := range c.Views {
		if slices.ContainsFunc(view.Reads, isNamed) {
			names = append(names, view.Name)
		}
	}
	isTotal := func(e tree.Expr) bool {
		return slices.Contains([]string{"sum", "count", "count_star", "count_if", "avg", "min", "max"}, e.Function())
	}
	return root.Has(func(e tree.Expr) bool {
		for _, entry := range e.Child("cte_map").Children("map") {
			if readsScan(entry) {
				names = append(names, entry.Text("key"))
			}
		}
		return slices.ContainsFunc(e.Children("select_list"), func(item tree.Expr) bool { return item.Has(isTotal) }) && readsScan(e.Child("from_table"))
	})
}
