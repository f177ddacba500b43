package plan

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A window's bounds are the row's own time, moved by an interval. So they take its type, a date's become timestamps,
// and they are null for a time that is null or infinite, for which epoch_us and year give null.

// Over returns a query for a relation's rows, each with the window_start and window_end of every window that it is in.
func (w *Window) Over(relation string) string {
	t := "(" + w.Time + ")"
	if w.Function == "session" {
		return w.sessions(relation, t)
	}
	position, interval := "epoch_us"+t, "to_microseconds"
	if w.monthly {
		position, interval = fmt.Sprintf("(12 * (year%s - 1970) + month%[1]s - 1)", t), "to_months"
		t = "date_trunc('month', " + t + ")"
	}
	// back is how long ago the row's latest window began. The remainder of a time before 1970 is negative at first.
	back := fmt.Sprintf("(%s %% %d + %[2]d) %% %[2]d", position, w.slide)
	if w.slide == w.size {
		return fmt.Sprintf("SELECT *, %s - %s(%s) AS window_start, %[1]s + %[2]s(%[4]d - %[3]s) AS window_end FROM %[5]s",
			t, interval, back, w.size, relation)
	}
	starts := fmt.Sprintf("SELECT *, %s - %s(unnest(coalesce(range(%s, %d, %d), [NULL]))) AS window_start FROM %s",
		t, interval, back, w.size, w.slide, relation)
	return fmt.Sprintf("SELECT *, window_start + %s(%d) AS window_end FROM (%s)", interval, w.size, starts)
}

// sessions marks the rows that open and close a session, and gives each row the nearest marks.
// A frame by RANGE holds all rows of one time, so it does not matter which of them got a mark.
func (w *Window) sessions(relation, t string) string {
	at := "epoch_us" + t
	order := "ORDER BY " + at
	if len(w.By) > 0 {
		order = "PARTITION BY " + strings.Join(w.By, ", ") + " " + order
	}
	marked := fmt.Sprintf(`SELECT *,
		CASE WHEN lag(%[1]s) OVER (%[2]s) >= %[1]s - %[3]d THEN NULL ELSE %[1]s END AS "#opens",
		CASE WHEN lead(%[1]s) OVER (%[2]s) <= %[1]s + %[3]d THEN NULL ELSE %[1]s + %[3]d END AS "#closes"
		FROM %[4]s`, at, order, w.size, relation)
	return fmt.Sprintf(`SELECT * EXCLUDE ("#opens", "#closes"),
		%[1]s + to_microseconds(max("#opens") OVER (%[3]s RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) - %[2]s) AS window_start,
		%[1]s + to_microseconds(min("#closes") OVER (%[3]s RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) - %[2]s) AS window_end
		FROM (%[4]s) AS %[5]s`, t, at, order, marked, syntax.Quote(w.alias))
}

// ExpandWindows turns each call of tumble, hop or session in a syntax tree into a subquery over its source.
func ExpandWindows(ctx context.Context, db Database, tree []byte) ([]byte, error) {
	root, err := decode(tree)
	if err != nil {
		return nil, err
	}
	root.All(func(n node) bool {
		if isWindow(n) {
			var w *Window
			if w, err = ReadWindow(ctx, db, n); err == nil {
				err = w.graft(ctx, db)
			}
		}
		return err == nil
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(root)
}

// graft makes the call's node a subquery, with the source's node in it.
func (w *Window) graft(ctx context.Context, db Database) error {
	tree, err := db.Parse(ctx, w.Over("source"))
	if err != nil {
		return err
	}
	root, err := decode(tree)
	if err != nil {
		return err
	}
	var innermost node
	root.All(func(n node) bool {
		delete(n, "query_location") // These offsets are not in the user's query.
		delete(n, "query_location_length")
		if n.Child("from_table").Text("type") == "BASE_TABLE" {
			innermost = n
		}
		return true
	})
	innermost["from_table"] = w.source
	delete(w.call, "function")
	delete(w.call, "with_ordinality")
	w.call["type"], w.call["alias"], w.call["subquery"] = "SUBQUERY", w.alias, root.List("statements")[0]
	return nil
}

// window notes a call, and the tables in its source.
func (p *Plan) window(call node, sc scope) error {
	w, err := newWindow(call)
	if err != nil {
		return err
	}
	w.ctes = sc.ctes
	err = p.walk(w.source, scope{ctes: sc.ctes})
	p.windows = append(p.windows, w)
	return err
}

// TakeWindows returns the calls that Analyze or Include has found since it was last called, each after those that it reads.
func (p *Plan) TakeWindows() []*Window {
	windows := p.windows
	p.windows = nil
	return windows
}

// windowed returns the table whose rows a call of tumble or hop repeats, and otherwise the relation itself.
// A condition on its columns holds for the table too. A session also depends on rows that the condition removes.
func (p *Plan) windowed(relation node) node {
	i := slices.IndexFunc(p.windows, func(w *Window) bool { return containsNode([]node{w.call}, relation) })
	if i < 0 || p.windows[i].Function == "session" || relation["sample"] != nil || len(relation.List("column_name_alias")) > 0 {
		return relation
	}
	return p.windows[i].source
}

// Expand returns the SQL that takes the call's place in the query. The refs in its source must be mounted.
func (w *Window) Expand(ctx context.Context, db Database) (string, error) {
	if err := w.evaluate(ctx, db); err != nil {
		return "", err
	}
	if err := w.checkColumns(ctx, db); err != nil {
		return "", err
	}
	if err := w.graft(ctx, db); err != nil {
		return "", err
	}
	p := newPrinter(ctx, db)
	sql := " " + p.relation(node{"type": "SUBQUERY", "subquery": w.call["subquery"]}) + " "
	if !w.aliased {
		sql += "AS " + syntax.Quote(w.alias) + " "
	}
	return sql, p.err
}

// checkColumns refuses what DuckDB would accept wrongly, or explain in terms of the expansion.
// A probe that cannot be bound proves nothing, since the source may take columns from the query around it.
func (w *Window) checkColumns(ctx context.Context, db Database) error {
	p := newPrinter(ctx, db)
	typeOf := func(expression string) (string, error) {
		query := p.within(w.ctes, "SELECT "+expression+" FROM "+p.relation(w.source))
		if p.err != nil {
			return "", p.err
		}
		types, err := db.Types(ctx, query)
		if len(types) > 0 || errors.Is(err, lakefmt.ErrInvalid) {
			return strings.Join(types, ", "), nil
		}
		return "", err
	}
	switch name, err := typeOf(w.Time); {
	case err != nil:
		return err
	case name != "" && name != "DATE" && (!strings.HasPrefix(name, "TIMESTAMP") || strings.ContainsAny(name, "[,")):
		return refuse(w.call, "%s needs a timestamp or a date, and %s is %s: convert it, as with ::TIMESTAMP or to_timestamp", w.Function, w.Time, name)
	}
	taken, err := typeOf("COLUMNS('(?i)^window_(start|end)$')")
	if taken != "" {
		return refuse(w.call, "%s adds window_start and window_end, and its table has such a column already: "+
			"give it a subquery that renames or omits them, as in (SELECT window_start AS hour, total FROM hourly)", w.Function)
	}
	return err
}
