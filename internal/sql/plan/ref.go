package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A Ref is one mention of a table or a scan in a query, or one call of table_changes or table_history.
type Ref struct {
	Name   string
	Offset int
	// Qualifiers counts the names before its own: a catalog's and a schema's.
	Qualifiers int
	// Feed marks such a call, and Information a table of information_schema.
	Feed, Information bool
	// Table is set by the caller, if the ref stands for a table's rows.
	Table *Table
	// Schema is set by the caller, to the columns that the query sees.
	Schema *schema.Schema
	// Probed marks one that such a probe has read: see Plan.Serial.
	Probed bool

	node       node
	arguments  []node
	ctes       *cte
	conditions []condition
	settled    bool
}

// Table is a table that can be read in part.
type Table struct {
	Config *lakefmt.Config
	Schema *schema.Schema
	Rows   int64
	// Partitions lists the folders as RowQuery takes them.
	Partitions func(asOf lakefmt.Instant) ([]string, error)
	// Written marks the target of a write. Its rows are held in memory, so narrowing it is worth any probe.
	Written bool

	// Query is what Narrow narrows.
	Query lakefmt.RowQuery
	// Matching, for a written table, is a query for the rows that can pass its conditions, or empty.
	Matching string
}

// Argument is an argument of table_changes, or the instant of an AT clause.
type Argument struct{ Name, SQL string }

// Arguments returns the ref's arguments in the order of the text.
func (r *Ref) Arguments(ctx context.Context, db Database) ([]Argument, error) {
	p, arguments := newPrinter(ctx, db), make([]Argument, len(r.arguments))
	for i, a := range r.arguments {
		arguments[i] = Argument{Name: a.Text("name"), SQL: p.expressions(a.Child("expression"))}
	}
	return arguments, p.err
}

// Mounted records that the ref is now a DuckDB view of the same name in that schema, where probes can read it.
func (r *Ref) Mounted(schemaName string) {
	for _, member := range []string{"at_clause", "function", "with_ordinality"} {
		delete(r.node, member)
	}
	r.node["type"], r.node["schema_name"], r.node["table_name"] = "BASE_TABLE", schemaName, r.Name
	r.node["catalog_name"] = ""
	r.node["qualified_name"] = node{"path": []string{schemaName, r.Name}}
}

func (r *Ref) alias() string { return cmp.Or(r.node.Text("alias"), r.Name) }

// column returns the table's column that an expression is, or nil.
func (r *Ref) column(expression node) *schema.Column {
	path := expression.Path()
	if len(path) == 2 && syntax.SameName(path[0], r.alias()) {
		path = path[1:]
	}
	if expression.Class() != "COLUMN_REF" || len(path) != 1 {
		return nil
	}
	columns := r.Table.Schema.Columns
	if i := slices.IndexFunc(columns, func(c schema.Column) bool { return syntax.SameName(c.Name, path[0]) }); i >= 0 {
		return &columns[i]
	}
	return nil
}

func (r *Ref) is(expression node, column string) bool {
	c := r.column(expression)
	return c != nil && c.Name == column
}

// condition is something that a row of the ref must satisfy to have any effect.
type condition struct {
	expression node
	// using marks a column of a USING clause, which must equal the same column of a peer.
	using bool
	// peers are the relations whose rows the expression sees as they are, never extended by nulls.
	// outer are those of the query around it.
	peers, outer []node
}

// sides returns the sides of a join that it never extends with nulls, and those whose rows its condition can remove.
func sides(join node) (whole, filtered []node) {
	if kind := join.Text("ref_type"); join.Text("type") != "JOIN" || kind != "REGULAR" && kind != "CROSS" {
		return nil, nil
	}
	left, right := join.Child("left"), join.Child("right")
	switch join.Text("join_type") {
	case "INNER":
		return []node{left, right}, []node{left, right}
	case "SEMI":
		return []node{left}, []node{left, right}
	case "LEFT", "ANTI":
		return []node{left}, []node{right}
	case "RIGHT":
		return []node{right}, []node{left}
	}
	return nil, nil
}

// preserved lists a relation and the parts of it that no outer join extends by nulls, the parts first.
func preserved(relation node) (parts []node) {
	if relation["sample"] != nil || relation.Text("type") == "EMPTY" {
		return nil
	}
	whole, _ := sides(relation)
	for _, side := range whole {
		parts = append(parts, preserved(side)...)
	}
	return append(parts, relation)
}

// constrain hands the conditions of a SELECT to the refs in its FROM clause.
func (p *Plan) constrain(query node, outer []node) {
	from := query.Child("from_table")
	if from.Text("type") != "BASE_TABLE" {
		outer = nil
	}
	from = p.windowed(from)
	// A sample is taken before WHERE.
	if parts := preserved(from); query["sample"] == nil {
		for _, expression := range query.Child("where_clause").Conjuncts() {
			p.attach(parts, condition{expression: expression, peers: parts, outer: outer})
		}
	}
	p.constrainJoin(from)
}

func (p *Plan) constrainJoin(join node) {
	if join.Text("type") != "JOIN" {
		return
	}
	peers := slices.Concat(preserved(join.Child("left")), preserved(join.Child("right")))
	_, filtered := sides(join)
	for _, side := range filtered {
		parts := preserved(side)
		for _, expression := range join.Child("condition").Conjuncts() {
			p.attach(parts, condition{expression: expression, peers: peers})
		}
		for _, name := range join.List("using_columns") {
			column := node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": []any{name}}
			p.attach(parts, condition{expression: column, using: true, peers: peers})
		}
	}
	p.constrainJoin(join.Child("left"))
	p.constrainJoin(join.Child("right"))
}

func (p *Plan) attach(relations []node, c condition) {
	for _, n := range relations {
		// Renamed columns are not the table's any more.
		if ref, ok := p.named[n.Offset()].(*Ref); ok && n.Text("type") == "BASE_TABLE" && len(n.List("column_name_alias")) == 0 {
			ref.conditions = append(ref.conditions, c)
		}
	}
}
