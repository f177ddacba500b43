// Package plan finds the tables that a query names, and the rows of each that it can touch.
//
// It evaluates nothing itself. From the query's syntax tree it builds probes, small queries
// that give the keys or partitions to read. A probe may give too many and never too few,
// and a table that no rule covers is read whole.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Database runs the probes. An error of kind lakefmt.ErrInvalid from Types leaves it usable.
type Database interface {
	Parse(ctx context.Context, query string) ([]byte, error)
	Values(ctx context.Context, query string) ([][]any, error)
	Print(ctx context.Context, tree []byte) (string, error)
	Types(ctx context.Context, query string) ([]string, error)
	Rows(ctx context.Context, query string, s *schema.Schema) source.Rows
	TypeName(t schema.Type) string
}

// Error is a part of a query that is refused.
type Error struct {
	Message string
	// Offset is where it starts in the query, or -1.
	Offset int
}

func (e *Error) Error() string { return e.Message }

func refuse(n node, format string, args ...any) error {
	return &Error{Message: fmt.Sprintf(format, args...), Offset: n.Offset()}
}

// Plan is what one query reads.
type Plan struct {
	// Refs is in the order of the text, and then come those of views.
	Refs []*Ref
	// Serial means that a probe has run a subquery, whose rows may depend on how ties are broken.
	// The statement sees the same ones only on one thread, and if it scans each Probed ref as the probe did.
	Serial bool
	// named holds the *Ref or *cte that each table name stands for, by its offset.
	named map[int]any
	root  node
	// windows have not been taken yet.
	windows []*Window
	// views counts those that are included.
	views int
	// collates means that the query or a view in it names a collation.
	collates bool
	// answer has the query's columns, if it reads a numeric that is held as text.
	answer []visible
}

// cte is one entry of a WITH clause, and outer links to those in its scope. Within its own recursion, entry is nil.
type cte struct {
	name  string
	entry node
	outer *cte
}

// scope is what a part of a query can see.
type scope struct {
	ctes *cte
	// outer holds the relations of the query around a correlated subquery.
	outer []node
}

// generators are the table functions that read nothing but their arguments.
var generators = []string{"generate_series", "json_each", "json_tree", "range", "repeat", "unnest"}

// Changes is the table function that gives a table's feed.
const Changes = "table_changes"

// Analyze reads a syntax tree. It fails with an [Error] if the query reaches beyond the lake.
func Analyze(tree []byte) (*Plan, error) {
	root, err := decode(tree)
	if err != nil {
		return nil, err
	}
	if len(root.List("statements")) != 1 {
		return nil, refuse(root, "expected one statement")
	}
	p := &Plan{named: map[int]any{}, root: root}
	err = p.walk(root, scope{})
	slices.SortFunc(p.Refs, func(a, b *Ref) int { return cmp.Compare(a.Offset, b.Offset) })
	return p, err
}

func (p *Plan) walk(n node, sc scope) error {
	switch kind := n.Text("type"); {
	case n["cte_map"] != nil:
		return p.query(n, sc)
	case kind == "BASE_TABLE":
		return p.table(n, sc)
	case n.Class() == "COLLATE":
		p.collates = true
	case kind == "SHOW_REF" && n["query"] == nil:
		return refuse(n, "use SHOW TABLES, SHOW VIEWS, SHOW SCANS or SHOW STREAMS")
	case isWindow(n):
		return p.window(n, sc)
	case kind == "TABLE_FUNCTION":
		name := functionName(n)
		if name == Changes || name == History {
			return p.add(&Ref{Name: name, Feed: true, node: n, arguments: n.Child("function").Children("arguments")}, sc)
		}
		if !slices.Contains(generators, name) {
			return refuse(n, "%s is not available, since SQL reaches lake tables and nothing else: the table functions are %s, %s, tumble, hop, session, %s",
				name, Changes, History, strings.Join(generators, ", "))
		}
	}
	return p.walkAll(n.Below(), sc)
}

func (p *Plan) walkAll(nodes []node, sc scope) error {
	for _, n := range nodes {
		if err := p.walk(n, sc); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) query(n node, sc scope) error {
	for _, entry := range n.Child("cte_map").Children("map") {
		if err := p.walk(entry, scope{ctes: sc.ctes}); err != nil {
			return err
		}
		sc = scope{ctes: &cte{name: entry.Text("key"), entry: entry, outer: sc.ctes}}
	}
	switch n.Text("type") {
	case "SELECT_NODE":
		from := n.Child("from_table")
		if err := p.walk(from, scope{ctes: sc.ctes}); err != nil {
			return err
		}
		p.constrain(n, sc.outer)
		return p.walkAll(n.Below("cte_map", "from_table"), scope{ctes: sc.ctes, outer: preserved(from)})
	case "RECURSIVE_CTE_NODE":
		// The first branch of a recursive query cannot refer to the query itself.
		if err := p.walk(n.Child("left"), scope{ctes: sc.ctes}); err != nil {
			return err
		}
		return p.walkAll(n.Below("cte_map", "left"), scope{ctes: &cte{name: n.Text("cte_name"), outer: sc.ctes}})
	case "SET_OPERATION_NODE":
		return p.walkAll(n.Below("cte_map"), sc)
	}
	return refuse(n, "WITH takes only queries: make the write a statement of its own")
}

func (p *Plan) table(n node, sc scope) error {
	name, schemaName := n.Text("table_name"), n.Text("schema_name")
	for c := sc.ctes; c != nil; c = c.outer {
		if syntax.SameName(c.name, name) && (schemaName == "" || schemaName == "recurring") {
			p.named[n.Offset()] = c
			return nil
		}
	}
	ref := &Ref{Name: name, Information: syntax.SameName(schemaName, "information_schema"), node: n}
	// information_schema lists every table under lake.main, and tools write the names that they find there.
	switch catalogName := n.Text("catalog_name"); {
	case schemaName == "":
	case !ref.Information && !syntax.SameName(schemaName, "main"), catalogName != "" && !syntax.SameName(catalogName, "lake"):
		return refuse(n, "the lake has no schema but lake.main: write a table's name alone, and see SHOW TABLES")
	case catalogName == "":
		ref.Qualifiers = 1
	default:
		ref.Qualifiers = 2
	}
	if at := n.Child("at_clause"); at != nil {
		ref.arguments = []node{{"expression": at["expr"]}}
	}
	return p.add(ref, sc)
}

func (p *Plan) add(ref *Ref, sc scope) error {
	ref.Offset, ref.ctes = ref.node.Offset(), sc.ctes
	if ref.Offset < 0 {
		return refuse(ref.node, "write FROM before the table %s", ref.Name)
	}
	for _, argument := range ref.arguments {
		if !argument.All(func(n node) bool { return n.Class() != "SUBQUERY" }) {
			return refuse(ref.node, "a table's name and its instants cannot come from a subquery: write them out")
		}
	}
	p.Refs, p.named[ref.Offset] = append(p.Refs, ref), ref
	return nil
}
