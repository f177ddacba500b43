//go:build sql

package sql

import (
	"context"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/internal/sql/tree"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var (
	// clocks are the functions that read the time. Some of them may be written with no brackets.
	clocks = strings.Fields(`ago current_date current_localtime current_localtimestamp current_time current_timestamp get_current_time
		get_current_timestamp localtime localtimestamp now pg_conf_load_time pg_postmaster_start_time today transaction_timestamp txid_current`)
	bareClocks = strings.Fields("current_date current_time current_timestamp localtime localtimestamp")
)

// checkDeterministic refuses a query whose answer can change while its tables stay as they are.
func (x *evaluation) checkDeterministic(ctx context.Context) error {
	for _, in := range x.inputs {
		switch {
		case in.ref.Information:
			return invalid("a materialized view cannot read information_schema, which has no changes to follow: use CREATE VIEW")
		case in.scan != nil:
			return invalid("%s is a scan, and a materialized view reads tables: name %s", in.scan.Name, in.table)
		case in.ref.Feed && in.ref.Name == plan.Changes:
			return invalid("%s loses rows as the feed is cleaned, so a materialized view cannot read it: use table_history, or a stream", plan.Changes)
		case catalog.ViewOfState(in.table) != "":
			return invalid("%s is an intermediate table, which may be replaced at any time: read %s", in.table, catalog.ViewOfState(in.table))
		}
	}
	if err := x.checkQuery(ctx, x.statement, true); err != nil {
		return err
	}
	for _, name := range x.viewsRead {
		statements, err := syntax.Parse(x.catalog.View(name).SQL)
		if err == nil {
			err = x.checkQuery(ctx, statements[0], false)
		}
		if err != nil {
			return inView(name, err)
		}
	}
	return nil
}

func (x *evaluation) checkQuery(ctx context.Context, statement *syntax.Statement, own bool) error {
	text := statement.Reads()
	root, err := x.syntaxTree(ctx, statement)
	if err != nil {
		return err
	}
	found := root.Find(func(e tree.Expr) bool { return x.unsteady(e) != "" })
	if found == nil {
		return nil
	}
	err = invalid("%s, so a materialized view could not follow it: leave it to the query that reads the view", x.unsteady(found[0]))
	if offset, ok := found[0]["query_location"].(float64); ok && own && int(offset) < len(text.String()) {
		return statement.At(text.Origin(int(offset)), err)
	}
	return err
}

// unsteady says why a part of a query may give another answer each time, or returns "".
func (x *evaluation) unsteady(e tree.Expr) string {
	function, path := e.Function(), e.Path()
	switch {
	case slices.Contains(clocks, function), function == "age" && arguments(e) == 1:
		return function + "() changes with the time"
	case len(path) == 1 && slices.Contains(bareClocks, strings.ToLower(path[0])) && !x.hasColumn(path[0]):
		return path[0] + " changes with the time"
	case slices.Contains(plan.Volatile, function) && function != "error":
		return function + "() changes from call to call"
	case e["sample"] != nil:
		return "a sample changes from run to run"
	case e["at_clause"] != nil:
		return "AT reads a moment that the cleaner will remove"
	case e.Text("type") == "SHOW_REF":
		return "DESCRIBE and SUMMARIZE are not queries of rows"
	}
	return ""
}

func (x *evaluation) hasColumn(name string) bool {
	return slices.ContainsFunc(x.inputs, func(in *input) bool {
		return slices.ContainsFunc(in.ref.Schema.Columns, func(c schema.Column) bool { return syntax.SameName(c.Name, name) })
	})
}

// arguments counts those of a call, with the one that may stand before a dot.
func arguments(call tree.Expr) int {
	if before := call.Text("schema"); before != "" && !syntax.SameName(before, "main") {
		return len(call.Arguments()) + 1
	}
	return len(call.Arguments())
}
