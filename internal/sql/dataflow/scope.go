//go:build sql

package dataflow

import (
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/internal/sql/tree"
)

// visible is a name that a query can use, with the resolved expression that it stands for.
type visible struct {
	table, name string
	expr        tree.Expr
	// qualified means that only table.name and table.* give it, and merged that only name and * do. USING makes both.
	qualified, merged bool
}

type scope []visible

func (s scope) find(table, name string) tree.Expr {
	for _, v := range s {
		if v.inStar(table) && syntax.SameName(v.name, name) {
			return v.expr
		}
	}
	return nil
}

func (v *visible) inStar(table string) bool {
	if table == "" {
		return !v.qualified
	}
	return !v.merged && syntax.SameName(v.table, table)
}

// names takes the scope of a query's answer, in which each expression is a column.
func (s scope) names() (columns []string) {
	for _, v := range s {
		columns = append(columns, v.expr.Path()[0])
	}
	return columns
}

// renamed returns the scope under a table's alias, with new names for the first columns.
func (s scope) renamed(table string, columns []string) scope {
	s = slices.Clone(s)
	for i := range s {
		s[i].table = table
		if i < len(columns) {
			s[i].name = columns[i]
		}
	}
	return s
}

// resolver replaces the names in one SELECT's expressions. As in DuckDB, a column outranks an alias of the select list.
type resolver struct {
	*compiler
	from, aliases scope
	parameters    []string
}

func (r resolver) resolve(e tree.Expr) tree.Expr { return e.Rewrite(r.replace) }

// namedByArguments are the functions that make fields of their arguments' names.
var namedByArguments = []string{"struct_pack", "struct_insert", "struct_update", "union_value", "alias"}

func (r resolver) replace(e tree.Expr) tree.Expr {
	switch class := e.Class(); class {
	case "COLUMN_REF":
		return r.column(e)
	case "LAMBDA":
		if e.Text("syntax_type") == "LAMBDA_KEYWORD" {
			for _, parameter := range e.Child("lhs").Find(func(part tree.Expr) bool { return part.Path() != nil }) {
				r.parameters = append(slices.Clip(r.parameters), parameter.Path()[0])
			}
			return e.RewriteBelow(r.replace)
		}
	case "SUBQUERY":
		r.unsupported("it has a subquery in an expression: write a join in its place")
		return e
	case "STAR", "POSITIONAL_REFERENCE":
		r.unsupported("it has * or a column's number within an expression")
	case "COLLATE":
		r.unsupported("it has a collation")
	case "FUNCTION":
		unnamed := func(argument tree.Expr) bool { return argument.Text("name") == "" }
		if slices.Contains(namedByArguments, e.Function()) && slices.ContainsFunc(e.Children("arguments"), unnamed) {
			r.unsupported("%s has an argument with no name", e.Function())
		}
	}
	return nil
}

func (r resolver) column(e tree.Expr) tree.Expr {
	path := e.Path()
	if slices.ContainsFunc(r.parameters, func(name string) bool { return syntax.SameName(name, path[0]) }) {
		return nil
	}
	found, fields := r.from.find("", path[0]), path[1:]
	if len(path) > 1 && r.from.find(path[0], path[1]) != nil {
		found, fields = r.from.find(path[0], path[1]), path[2:]
	}
	isTable := slices.ContainsFunc(r.from, func(v visible) bool { return syntax.SameName(v.table, path[0]) })
	if found == nil && !isTable {
		found = r.aliases.find("", path[0])
	}
	if found == nil {
		r.unsupported("%s is no plain column of a table in the same FROM", strings.Join(path, "."))
		return e
	}
	for _, field := range fields {
		found = found.As("").Field(field)
	}
	return found.As(e.Text("alias"))
}

// selected returns the select list, with its stars expanded and its names resolved.
func (r *resolver) selected(items []tree.Expr) (list scope) {
	for _, e := range items {
		if e.Class() == "STAR" {
			list = append(list, r.star(e)...)
			continue
		}
		v := visible{name: e.Text("alias"), expr: r.resolve(e.As(""))}
		if path := e.Path(); v.name != "" {
			// Of two equal aliases, the later counts.
			r.aliases = append(scope{v}, r.aliases...)
		} else if path != nil {
			v.name = path[len(path)-1]
		}
		list = append(list, v)
	}
	return list
}

func (r *resolver) star(e tree.Expr) (list scope) {
	if e["columns"] == true || e["expr"] != nil {
		r.unsupported("it has COLUMNS")
	}
	if slices.ContainsFunc(r.from, func(v visible) bool { return v.merged }) && len(e.Children("qualified_exclude_list")) > 0 {
		r.unsupported("it excludes one side's column from a join with USING")
	}
	for _, v := range r.from {
		same := func(name string) bool { return syntax.SameName(name, v.name) }
		names := func(n tree.Expr) bool {
			return same(n.Text("column")) && (n.Text("table") == "" || syntax.SameName(n.Text("table"), v.table))
		}
		if !v.inStar(e.Text("relation_name")) || slices.ContainsFunc(e.Texts("exclude_list"), same) ||
			slices.ContainsFunc(e.Children("qualified_exclude_list"), names) {
			continue
		}
		shown := visible{name: v.name, expr: v.expr}
		for _, replacement := range e.Children("replace_list") {
			if same(replacement.Text("key")) {
				shown.expr = r.resolve(replacement.Child("value").As(""))
			}
		}
		for _, renaming := range e.Children("rename_list") {
			if names(renaming.Child("key")) {
				shown.name = renaming.Text("value")
			}
		}
		list = append(list, shown)
	}
	if list == nil {
		r.unsupported("it expands a struct with *")
	}
	return list
}
