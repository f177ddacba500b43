package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A numeric that no DECIMAL can hold is stored as its digits, and SQL sees a VARCHAR. DuckDB refuses arithmetic on that,
// but would order it as text, with 99 above 300. So this file follows such columns through a query, and refuses such uses.

// visible is a column that an expression can name. numeric is the stored column that it passes on unchanged, if any.
type visible struct{ relation, name, numeric string }

var (
	// passing are the functions that return one of their arguments.
	passing = strings.Fields("coalesce ifnull nullif if first last any_value arbitrary mode lag lead first_value last_value nth_value")
	// ordering are those that compare their arguments, and orderingBy those that return the first by the order of the second.
	ordering   = strings.Fields("min max greatest least median quantile quantile_disc")
	orderingBy = strings.Fields("arg_min arg_max argmin argmax min_by max_by arg_min_null arg_max_null")
)

// CheckNumerics fails with an [Error] if the query would compare such a column wrongly. Every ref must have its Schema.
func (p *Plan) CheckNumerics() error {
	if !slices.ContainsFunc(p.Refs, func(r *Ref) bool { return slices.ContainsFunc(r.Schema.Columns, isNumericText) }) {
		return nil
	}
	c := numericCheck{Plan: p, ctes: map[*cte][]visible{}}
	p.answer = c.query(p.root.Children("statements")[0].Child("node"), nil)
	return c.err
}

// Semantic returns that of the stored numeric which a column of the answer passes on, or "". It must follow CheckNumerics.
func (p *Plan) Semantic(column string) string {
	numeric := resolve([]string{column}, p.answer)
	for _, r := range p.Refs {
		if i := r.Schema.Index(numeric); i >= 0 && isNumericText(r.Schema.Columns[i]) {
			return r.Schema.Columns[i].Semantic
		}
	}
	return ""
}

func isNumericText(c schema.Column) bool {
	return c.Type.Kind == schema.String && strings.HasSuffix(c.Semantic, "Decimal")
}

type numericCheck struct {
	*Plan
	ctes map[*cte][]visible
	err  error
}

// misread records that n would give a wrong result, if its value is a numeric column.
func (c *numericCheck) misread(n node, numeric string) {
	if numeric != "" && c.err == nil {
		c.err = refuse(n, "column %s is a numeric of unlimited precision, which SQL holds as text and would compare wrongly: "+
			"cast it first, as in %[1]s::DECIMAL(38,10) or %[1]s::DOUBLE; or declare it a decimal in the tables file, and run cdclake apply --rewrite", numeric)
	}
}

// query checks a query and returns its columns. outer holds those that it may take from the query around it.
func (c *numericCheck) query(n node, outer []visible) (columns []visible) {
	from := outer
	if n.Text("type") == "SELECT_NODE" {
		own := c.relation(n.Child("from_table"), outer)
		from = slices.Concat(own, outer)
		for _, item := range n.Children("select_list") {
			columns = append(columns, c.selected(item, own, slices.Concat(own, columns, outer))...)
		}
		for _, clause := range n.Below("cte_map", "from_table", "select_list", "modifiers") {
			c.expression(clause, slices.Concat(own, columns, outer))
		}
	} else {
		for _, branch := range n.Below("cte_map", "modifiers") {
			columns = united(columns, c.query(branch, outer))
		}
	}
	for _, modifier := range n.Children("modifiers") {
		for _, order := range modifier.Children("orders") {
			c.orderBy(order.Child("expression"), columns, from)
		}
	}
	return columns
}

func united(first, second []visible) []visible {
	if first == nil {
		return second
	}
	for i := range min(len(first), len(second)) {
		first[i].numeric = cmp.Or(first[i].numeric, second[i].numeric)
	}
	return first
}

// orderBy checks one item of a query's ORDER BY, which may also be a position or ALL.
func (c *numericCheck) orderBy(e node, columns, from []visible) {
	switch e.Class() {
	case "STAR":
		for _, column := range columns {
			c.misread(e, column.numeric)
		}
	case "CONSTANT":
		if i, ok := e.Integer(); ok && i >= 1 && i <= len(columns) {
			c.misread(e, columns[i-1].numeric)
		}
	case "COLUMN_REF":
		c.misread(e, c.expression(e, slices.Concat(columns, from)))
	default:
		c.misread(e, c.expression(e, slices.Concat(from, columns)))
	}
}

// selected returns the columns of one item in a select list. own holds those of its FROM clause.
func (c *numericCheck) selected(item node, own, scope []visible) (columns []visible) {
	if item.Class() != "STAR" {
		path := append([]string{""}, item.Path()...)
		return []visible{{name: cmp.Or(item.Text("alias"), path[len(path)-1]), numeric: c.expression(item, scope)}}
	}
	for _, column := range own {
		isIt := func(name string) bool { return syntax.SameName(name, column.name) }
		if relation := item.Text("relation_name"); relation != "" && !syntax.SameName(relation, column.relation) ||
			slices.ContainsFunc(item.Texts("exclude_list"), isIt) {
			continue
		}
		for _, replacement := range item.Children("replace_list") {
			if isIt(replacement.Text("key")) {
				column.numeric = c.expression(replacement.Child("value"), scope)
			}
		}
		columns = append(columns, visible{name: column.name, numeric: column.numeric})
	}
	return columns
}

// relation checks a FROM clause and returns its columns.
func (c *numericCheck) relation(n node, outer []visible) (columns []visible) {
	name := n.Text("table_name")
	switch n.Text("type") {
	case "JOIN":
		left := c.relation(n.Child("left"), outer)
		columns = slices.Concat(left, c.relation(n.Child("right"), slices.Concat(left, outer)))
		c.expression(n.Child("condition"), slices.Concat(columns, outer))
		return columns
	case "SUBQUERY":
		columns = c.query(n.Child("subquery").Child("node"), outer)
	case "SHOW_REF":
		for _, column := range c.query(n.Child("query"), outer) {
			if n.Text("show_type") == "SUMMARY" {
				c.misread(n, column.numeric)
			}
		}
	case "PIVOT":
		columns = c.pivot(n, outer)
	case "BASE_TABLE":
		columns = c.table(c.named[n.Offset()])
	}
	for i, alias := range n.Texts("column_name_alias") {
		if i < len(columns) {
			columns[i].name = alias
		}
	}
	for i := range columns {
		columns[i].relation = cmp.Or(n.Text("alias"), name)
	}
	return columns
}

// pivot checks a PIVOT or an UNPIVOT, and returns the columns that it passes on or fills with their values.
func (c *numericCheck) pivot(n node, outer []visible) []visible {
	source := c.relation(n.Child("source"), outer)
	parts := node{"aggregates": n["aggregates"], "pivots": n["pivots"]}
	c.expression(parts, slices.Concat(source, outer))
	var columns []visible
	var consumed string
	for _, column := range source {
		isIt := func(name string) bool { return syntax.SameName(name, column.name) }
		if parts.All(func(e node) bool { return !slices.ContainsFunc(e.Path(), isIt) }) {
			columns = append(columns, column)
		} else {
			consumed = cmp.Or(consumed, column.numeric)
		}
	}
	for _, name := range n.Texts("unpivot_names") {
		columns = append(columns, visible{name: name, numeric: consumed})
	}
	return columns
}

func (c *numericCheck) table(named any) (columns []visible) {
	switch named := named.(type) {
	case *Ref:
		for _, column := range named.Schema.Columns {
			columns = append(columns, visible{name: column.Name})
			if isNumericText(column) {
				columns[len(columns)-1].numeric = column.Name
			}
		}
	case *cte:
		if _, checked := c.ctes[named]; !checked && named.entry != nil {
			definition := named.entry.Child("value")
			c.ctes[named] = c.relation(node{
				"type": "SUBQUERY", "subquery": map[string]any{"node": definition["query_node"]}, "column_name_alias": definition["aliases"],
			}, nil)
		}
		columns = slices.Clone(c.ctes[named])
	}
	return columns
}

// expression checks one, and returns the stored column if its value is that column's text.
func (c *numericCheck) expression(e node, scope []visible) (numeric string) {
	switch e.Class() {
	case "COLUMN_REF":
		return resolve(e.Path(), scope)
	case "SUBQUERY":
		c.expression(e.Child("child"), scope)
		if columns := c.query(e.Child("subquery").Child("node"), scope); len(columns) > 0 && e.Text("subquery_type") == "SCALAR" {
			return columns[0].numeric
		}
		return ""
	}
	for _, order := range e.Children("orders") {
		c.misread(order.Child("expression"), c.expression(order.Child("expression"), scope))
	}
	var arguments []string
	for _, argument := range e.Children("arguments") {
		arguments = append(arguments, c.expression(argument.Child("expression"), scope))
	}
	for _, part := range e.Below("orders", "arguments") {
		numeric = cmp.Or(numeric, c.expression(part, scope))
	}
	switch function, kind := strings.ToLower(e.Text("function_name")), e.Text("type"); {
	case strings.Contains(kind, "THAN") || strings.Contains(kind, "BETWEEN"):
		c.misread(e, numeric)
	case strings.HasPrefix(kind, "COMPARE_") && slices.ContainsFunc(e.Below(), isNumber) && !c.isKey(numeric):
		c.misread(e, numeric) // DuckDB would round the text to the number's type, so that 99.4 equals 99.
	case slices.Contains(ordering, function):
		c.misread(e, cmp.Or(arguments...))
	case slices.Contains(orderingBy, function) && len(arguments) > 1:
		c.misread(e, arguments[1])
		return arguments[0]
	case slices.Contains(passing, function):
		return cmp.Or(arguments...)
	case kind == "OPERATOR_COALESCE" || kind == "CASE_EXPR" || e["then_expr"] != nil:
		return numeric
	}
	return ""
}

// isKey reports a key column. Its values are taken to be whole, so that a row can be found by its number.
func (c *numericCheck) isKey(column string) bool {
	return slices.ContainsFunc(c.Refs, func(r *Ref) bool { return r.Table != nil && slices.Contains(r.Table.Config.Key, column) })
}

func resolve(path []string, scope []visible) string {
	for _, column := range scope {
		if syntax.SameName(column.name, path[len(path)-1]) && (len(path) == 1 || syntax.SameName(column.relation, path[len(path)-2])) {
			return column.numeric
		}
	}
	return ""
}

func isNumber(n node) bool {
	_, err := strconv.ParseFloat(n.Child("literal").Text("text"), 64)
	return err == nil && n.Child("literal").Text("kind") != "STRING"
}
