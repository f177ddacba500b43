//go:build sql

package dataflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/internal/sql/tree"
)

// from compiles a FROM clause. ctes has the entries of WITH that it sees, the innermost last.
func (c *compiler) from(f *tree.From, ctes []tree.CTE) (*relation, scope) {
	var (
		r     = &relation{}
		names scope
		alias = f.Alias
	)
	switch {
	case c.err != nil:
	case f.Type == "JOIN":
		return c.join(f, ctes)
	case f.Type == "SUBQUERY":
		r, alias = c.query(f.Subquery.Query, ctes, false, &names), cmp.Or(alias, "unnamed_subquery")
	case f.Type == "BASE_TABLE":
		r, alias = c.table(f, ctes, &names), cmp.Or(alias, f.Table)
	case f.Call.Function() == plan.History && f.Ordinality != "WITH_ORDINALITY":
		r, alias = c.history(f.Call.Arguments()[0], &names), cmp.Or(alias, plan.History)
	default:
		c.unsupported("it reads rows that come from no table, such as VALUES or range")
	}
	return r, names.renamed(alias, f.Columns)
}

func (c *compiler) table(f *tree.From, ctes []tree.CTE, names *scope) *relation {
	for i, cte := range slices.Backward(ctes) {
		if f.Schema == "" && syntax.SameName(cte.Name, f.Table) {
			r := c.query(cte.Value.Query, ctes[:i:i], false, names)
			*names = names.renamed("", cte.Value.Columns)
			return r
		}
	}
	input, query, columns, err := c.names.Table(c.ctx, f.Table)
	if input != nil || err != nil {
		return c.scan(input, err, names)
	}
	r := c.query(c.parse(query), nil, false, names)
	*names = names.renamed("", columns)
	return r
}

func (c *compiler) history(table tree.Expr, names *scope) *relation {
	if table.Child("literal").Text("kind") != "STRING" {
		c.unsupported("the table of %s is not written out", plan.History)
		return &relation{}
	}
	input, err := c.names.History(c.ctx, table.Child("literal").Text("text"))
	return c.scan(input, err, names)
}

func (c *compiler) scan(input *Input, err error, names *scope) *relation {
	r := c.add(&relation{input: input})
	if err != nil {
		c.fail(err)
		return r
	}
	// A column that the table gains renames no other, so it changes no plan that does not read it.
	prefix := c.newName()
	for i, column := range input.Columns {
		name := fmt.Sprint(prefix, ".", i)
		c.types[name] = column.Type
		r.columns, *names = append(r.columns, name), append(*names, visible{name: column.Name, expr: tree.Column(name)})
	}
	return r
}

func (c *compiler) join(f *tree.From, ctes []tree.CTE) (*relation, scope) {
	left, leftNames := c.from(f.Left, ctes)
	if f.Match == "CROSS" && f.Right.Call.Function() == "unnest" && f.Right.Ordinality != "WITH_ORDINALITY" && len(f.Right.Call.Arguments()) == 1 {
		return c.unnest(left, leftNames, f.Right)
	}
	right, rightNames := c.from(f.Right, ctes)
	if !slices.Contains([]string{"REGULAR", "CROSS", "NATURAL"}, f.Match) ||
		!slices.Contains([]string{"INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"}, f.Join) || f.Alias != "" {
		c.unsupported("it has a join of the kind %s", strings.ToLower(f.Match+" "+f.Join))
	}
	r := c.add(&relation{columns: slices.Concat(left.columns, right.columns), from: []*relation{left, right}, join: &join{kind: f.Join}})
	if f.Join == "RIGHT" {
		r.from, r.join.kind = []*relation{right, left}, "LEFT"
	}
	using := slices.Clone(f.Using)
	if f.Match == "NATURAL" && slices.ContainsFunc(slices.Concat(leftNames, rightNames), func(v visible) bool { return v.name == "" }) {
		c.unsupported("it has a NATURAL JOIN over an expression with no alias")
	}
	for _, v := range leftNames {
		if f.Match == "NATURAL" && !v.qualified && rightNames.find("", v.name) != nil {
			using = append(using, v.name)
		}
	}
	conditions := resolver{compiler: c, from: slices.Concat(leftNames, rightNames)}.resolve(f.On).Conjuncts()
	for _, name := range using {
		a, b := leftNames.find("", name), rightNames.find("", name)
		if a == nil || b == nil {
			c.unsupported("%s is no plain column of both sides of its join", name)
			break
		}
		conditions = append(conditions, tree.Equal(a, b))
		leftNames, rightNames = merge(leftNames, rightNames, name, map[string]tree.Expr{"RIGHT": b, "FULL": tree.Coalesce(a, b)}[f.Join])
	}
	for _, condition := range conditions {
		c.constrain(r, condition)
	}
	if f.Join == "SEMI" || f.Join == "ANTI" {
		r.columns, rightNames = left.columns, nil
	}
	return r, slices.Concat(leftNames, rightNames)
}

// merge makes one column of the two that USING names, in the place of the left. It has the left's value if as is nil.
func merge(left, right scope, name string, as tree.Expr) (_, _ scope) {
	named := func(v visible) bool { return !v.qualified && syntax.SameName(v.name, name) }
	l, r := slices.IndexFunc(left, named), slices.IndexFunc(right, named)
	both := visible{name: left[l].name, expr: left[l].expr, merged: true}
	if as != nil {
		both.expr = as
	}
	left[l].qualified, right[r].qualified = true, true
	return slices.Insert(left, l, both), right
}

// unnest compiles a join of each row with the items of its own list.
func (c *compiler) unnest(left *relation, names scope, f *tree.From) (*relation, scope) {
	items := c.define(c.print(resolver{compiler: c, from: names}.resolve(f.Call)))
	column := scope{{name: "unnest", expr: tree.Column(items.name)}}.renamed(cmp.Or(f.Alias, "unnest"), f.Columns)
	return c.project(left, []item{items}), slices.Concat(names, column)
}
