//go:build sql

package dataflow

import (
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/tree"
)

// query compiles a query, and sets answer to its columns.
func (c *compiler) query(q *tree.Query, ctes []tree.CTE, outermost bool, answer *scope) *relation {
	if c.err != nil {
		return &relation{}
	}
	distinct := c.checkModifiers(q, outermost)
	ctes = slices.Concat(ctes, q.With.Entries)
	var r *relation
	switch {
	case q.Type == "SELECT_NODE":
		r = c.selection(q, ctes, answer)
	case q.Operation == "UNION":
		r, distinct = c.unionAll(q, ctes, answer), !q.All
	default:
		c.unsupported("it has %s", strings.ReplaceAll(q.Operation, "_", " "))
	}
	if c.err != nil {
		return &relation{}
	}
	if distinct {
		return c.distinct(r, sortedSet(answer.names()))
	}
	return r
}

func (c *compiler) checkModifiers(q *tree.Query, outermost bool) (distinct bool) {
	for _, m := range q.Modifiers {
		switch {
		case strings.HasPrefix(m.Type, "LIMIT"):
			c.unsupported("it has a LIMIT")
		case len(m.On) > 0:
			c.unsupported("it has DISTINCT ON: write QUALIFY row_number() OVER (PARTITION BY …) = 1 in its place")
		}
		distinct = distinct || m.Type == "DISTINCT_MODIFIER"
	}
	// A table has no order. But an aggregate may depend on that of a subquery, and ORDER BY alone may make a query group or unnest.
	for _, m := range q.Modifiers {
		for _, order := range m.Orders {
			if !outermost || order.Has(isUnnest) || order.Has(isAggregate) && len(q.Groups) == 0 && !slices.ContainsFunc(q.Items, hasAggregate) {
				c.unsupported("it has an ORDER BY that may decide its rows")
			}
		}
	}
	return distinct
}

func (c *compiler) distinct(from *relation, columns []string) *relation {
	a := &aggregate{}
	for _, column := range columns {
		a.groups = append(a.groups, item{column, ref(column)})
	}
	return c.add(&relation{columns: columns, from: []*relation{from}, aggregate: a})
}

func (c *compiler) unionAll(q *tree.Query, ctes []tree.CTE, answer *scope) *relation {
	var (
		branches []*relation
		values   [][]value
		probes   []string
	)
	for i, branch := range q.Branches {
		var names scope
		branches, values = append(branches, c.query(branch, ctes, false, &names)), append(values, nil)
		if c.err != nil {
			return nil
		}
		for _, column := range names.names() {
			values[i] = append(values[i], ref(column))
		}
		probes = append(probes, c.probe(values[i]...))
		if i == 0 {
			*answer = names
		}
	}
	for i, typeName := range c.describe(strings.Join(probes, " UNION ALL ")) {
		(*answer)[i].expr = tree.Column(c.newColumn(typeName))
	}
	return c.union(answer.names(), branches, values)
}

func (c *compiler) selection(q *tree.Query, ctes []tree.CTE, answer *scope) *relation {
	r, from := c.from(q.From, ctes)
	names := resolver{compiler: c, from: from}
	list := names.selected(q.Items)
	for _, condition := range names.resolve(q.Where).Conjuncts() {
		r = c.filter(r, condition)
	}
	if c.err != nil {
		return nil
	}
	// late has the expressions that are evaluated after grouping: the select list, and last QUALIFY.
	var late []tree.Expr
	for _, v := range list {
		late = append(late, v.expr)
	}
	late = append(late, names.resolve(q.Qualify))
	if len(q.GroupSets) > 0 || q.GroupsByAll() || q.Having != nil || slices.ContainsFunc(late, hasAggregate) {
		r = c.group(r, q, names, late)
	}
	r = c.windows(r, late)
	for _, condition := range late[len(list)].Conjuncts() {
		r = c.filter(r, condition)
	}
	items := make([]item, len(list))
	for i := range list {
		items[i] = c.define(c.print(late[i]))
		*answer = append(*answer, visible{name: list[i].name, expr: tree.Column(items[i].name)})
	}
	// Beside a column that is not grouped, DuckDB refuses an aggregate that the compiler has taken for a plain function.
	c.describe(c.probe(append(valuesOf(items), value{sql: `"#row"`})...))
	return c.project(r, items)
}

func isWindow(e tree.Expr) bool { return e.Class() == "WINDOW" }

// windows gives a column to each window function in some expressions, and replaces it there.
func (c *compiler) windows(r *relation, exprs []tree.Expr) *relation {
	columns, byPartition := map[string]string{}, map[string]*relation{}
	var made []*relation
	for i := range exprs {
		exprs[i] = exprs[i].Rewrite(func(e tree.Expr) tree.Expr {
			if !isWindow(e) {
				return nil
			}
			if columns[e.Key()] == "" {
				partition, name := c.partition(e)
				if byPartition[name] == nil {
					byPartition[name] = &relation{partition: partition}
					made = append(made, byPartition[name])
				}
				call := c.define(c.print(e))
				columns[e.Key()], byPartition[name].items = call.name, append(byPartition[name].items, call)
			}
			return tree.Column(columns[e.Key()]).As(e.Text("alias"))
		})
	}
	// Those with fewer values come first, since a stage can take in the ones that divide its partitions further.
	slices.SortStableFunc(made, func(a, b *relation) int { return len(a.partition) - len(b.partition) })
	for _, w := range made {
		w.columns, w.from = slices.Concat(r.columns, namesOf(w.items)), []*relation{r}
		r = c.add(w)
	}
	return r
}

func (c *compiler) partition(window tree.Expr) (values []value, name string) {
	for _, e := range window.Children("partitions") {
		if v := c.print(e); len(v.uses) > 0 {
			values = append(values, v)
		}
	}
	if values == nil {
		c.unsupported("it has a window function with no PARTITION BY, or a session with no by")
	}
	return values, strings.Join(sortedSet(textsOf(values)), ", ")
}

func textsOf(values []value) (texts []string) {
	for _, v := range values {
		texts = append(texts, v.sql)
	}
	return texts
}
