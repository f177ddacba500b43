package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// windowUsage has the table functions that put rows into windows of time.
var windowUsage = map[string]string{
	"tumble":  "tumble(table, column, size), as in tumble(orders, placed_at, INTERVAL 1 HOUR)",
	"hop":     "hop(table, column, slide, size), as in hop(orders, placed_at, INTERVAL 10 MINUTE, INTERVAL 1 HOUR)",
	"session": "session(table, column, gap), as in session(clicks, clicked_at, INTERVAL 30 MINUTE, by := user_id)",
}

// maxOverlap is the most windows that one row may be in.
const maxOverlap = 100_000

// A Window is one call of tumble, hop or session.
type Window struct {
	Function string
	// Offset is where the call starts in the query.
	Offset int
	// Time and By are expressions over the rows. Only a session has By.
	Time string
	By   []string

	// call is the node in FROM, and source the relation that its first argument names.
	call, source node
	time         node
	by, lengths  []node
	// alias is the name of both the source and the result. aliased means that the query gave it.
	alias   string
	aliased bool
	// slide and size are in months or else in microseconds. A session's size is its gap.
	slide, size int64
	monthly     bool
	ctes        *cte
}

func functionName(call node) string {
	return strings.ToLower(call.Child("function").Text("function_name"))
}

func isWindow(n node) bool {
	return n.Text("type") == "TABLE_FUNCTION" && windowUsage[functionName(n)] != ""
}

// ReadWindow takes the node of a call in DuckDB's tree. It fails with an [Error] if the arguments are wrong.
func ReadWindow(ctx context.Context, db Database, call map[string]any) (*Window, error) {
	w, err := newWindow(call)
	if err != nil {
		return nil, err
	}
	return w, w.evaluate(ctx, db)
}

// newWindow sorts a call's arguments, and evaluates none.
func newWindow(call node) (*Window, error) {
	w := &Window{Function: functionName(call), Offset: call.Offset(), call: call, alias: call.Text("alias")}
	var positional []node
	for _, argument := range call.Child("function").Children("arguments") {
		switch name, e := argument.Text("name"), argument.Child("expression"); {
		case len(positional) > 0 && !e.All(func(n node) bool { return n.Class() != "SUBQUERY" }):
			return nil, refuse(call, "only the first argument of %s may be a subquery: compute the value there", w.Function)
		case name == "":
			positional = append(positional, e)
		case w.Function == "session" && syntax.SameName(name, "by") && w.by == nil && len(positional) > 0:
			w.by = members(e)
		default:
			return nil, w.usage()
		}
	}
	count := 3
	if w.Function == "hop" {
		count++
	}
	if len(positional) != count || call.Text("with_ordinality") == "WITH_ORDINALITY" {
		return nil, w.usage()
	}
	w.source, w.time, w.lengths = asRelation(positional[0]), positional[1], positional[2:]
	if w.source == nil {
		return nil, w.usage()
	}
	for _, e := range append([]node{w.time}, w.by...) {
		if e.Class() == "CONSTANT" {
			return nil, refuse(e, "%s needs a column here, and this is a constant: write its name without single quotes", w.Function)
		}
	}
	if w.aliased = w.alias != ""; !w.aliased {
		if w.alias = w.source.Text("table_name"); w.alias == "" {
			w.alias = w.Function
		}
	}
	w.source["alias"] = w.alias
	return w, nil
}

func (w *Window) usage() error { return refuse(w.call, "write %s", windowUsage[w.Function]) }

// members returns those of (a, b) or [a, b], or else the expression itself.
func members(e node) []node {
	if !slices.Contains([]string{"row", "list_value"}, e.Text("function_name")) {
		return []node{e}
	}
	return e.Arguments()
}

// asRelation returns what an argument would be after FROM, or nil. DuckDB has parsed it as an expression.
func asRelation(e node) node {
	relation, path := node{"query_location": e["query_location"]}, e.Path()
	if literal := e.Child("literal"); literal.Text("kind") == "STRING" {
		path = []string{literal.Text("text")}
	}
	switch {
	case len(path) >= 1 && len(path) <= 3:
		relation["type"], relation["qualified_name"] = "BASE_TABLE", node{"path": path}
		for i, member := range []string{"table_name", "schema_name", "catalog_name"}[:len(path)] {
			relation[member] = path[len(path)-1-i]
		}
	case e.Text("subquery_type") == "SCALAR":
		relation["type"], relation["subquery"] = "SUBQUERY", e["subquery"]
	case e.Class() == "FUNCTION":
		relation["type"], relation["function"] = "TABLE_FUNCTION", e
	default:
		return nil
	}
	return relation
}

// evaluate prints the expressions, and works out the lengths.
func (w *Window) evaluate(ctx context.Context, db Database) error {
	p := newPrinter(ctx, db)
	w.Time = p.expressions(w.time)
	for _, e := range w.by {
		w.By = append(w.By, p.expressions(e))
	}
	for i, e := range w.lengths {
		text := p.expressions(e)
		if p.err != nil {
			return p.err
		}
		length, monthly, err := w.measure(ctx, db, e, text)
		switch {
		case err != nil:
			return err
		case i == 0:
			w.slide, w.monthly = length, monthly
		case monthly != w.monthly:
			return refuse(w.call, "months differ in length, so give both the slide and the size of hop in months, or neither")
		}
		w.size = length
	}
	switch {
	case w.monthly && w.Function == "session":
		return refuse(w.call, "months differ in length, so give the gap of session in days or less")
	case w.slide > w.size:
		return refuse(w.call, "the slide of hop is longer than its size, which would leave rows out: write hop(table, column, slide, size)")
	case w.size/w.slide > maxOverlap:
		return refuse(w.call, "hop would put each row in over %d windows: lengthen the slide, or shorten the size", maxOverlap)
	}
	return nil
}

// measure returns the length of a constant interval, in months or else in microseconds.
func (w *Window) measure(ctx context.Context, db Database, e node, text string) (length int64, monthly bool, _ error) {
	const longest = 1000 * 366 * 24 * 3600 // seconds
	if e.Child("literal").Text("kind") == "STRING" {
		text += "::INTERVAL"
	}
	rows, err := db.Values(ctx, fmt.Sprintf(`SELECT months, epoch_us(v - to_months(months)) FROM (
		SELECT v, (12 * year(v) + month(v))::BIGINT AS months FROM (VALUES (%s)) AS argument(v)
		WHERE typeof(v) = 'INTERVAL' AND abs(epoch(v)) <= %d)`, text, longest))
	if err != nil && !errors.Is(err, lakefmt.ErrInvalid) {
		return 0, false, err
	}
	var months, micros int64
	if len(rows) == 1 {
		months, _ = rows[0][0].(int64)
		micros, _ = rows[0][1].(int64)
	}
	switch {
	case months != 0 && micros != 0:
		return 0, false, refuse(w.call, "months differ in length, so give %s whole months, or an interval with none", w.Function)
	case months <= 0 && micros <= 0:
		return 0, false, refuse(w.call, "%s needs a constant interval above zero and up to 1,000 years: write %s", w.Function, windowUsage[w.Function])
	}
	return months + micros, months > 0, nil
}
