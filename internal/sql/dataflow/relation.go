//go:build sql

package dataflow

import (
	"slices"

	"github.com/cdclake/cdclake/internal/sql/tree"
)

// relation is a part of a query. Exactly one of its operators' members is set, but for a projection that adds nothing.
type relation struct {
	// columns lists all that it can give, and needed those that are read from it.
	columns, needed []string
	from            []*relation
	// readers counts the relations that read it. flow is what it has been compiled to.
	readers int
	flow    *flow

	input     *Input
	union     bool
	where     *value
	join      *join
	aggregate *aggregate
	// items are added to the columns of its source. With a partition, they are window functions.
	items     []item
	partition []value
}

type join struct {
	kind string
	on   []tree.Expr
	// The conditions are split into the values that must be equal on both sides, and the rest.
	keys     [2][]value
	nullable [2][]value
	residual []value
}

type aggregate struct {
	groups []item
	// Either calls has any aggregates, or the others have those that can be kept by adding changes.
	calls               []item
	totals, least, most []item
}

func (c *compiler) add(r *relation) *relation {
	c.relations++
	if c.relations > maxRelations {
		c.unsupported("it has over %d parts", maxRelations)
	}
	return r
}

func (c *compiler) project(from *relation, items []item) *relation {
	items = slices.DeleteFunc(slices.Clone(items), func(it item) bool { return it.column() == it.name })
	if len(items) == 0 {
		return from
	}
	return c.add(&relation{columns: slices.Concat(from.columns, namesOf(items)), from: []*relation{from}, items: items})
}

// filter applies a condition as early as it can, so that it may become a join's, and fewer rows are stored.
func (c *compiler) filter(r *relation, condition tree.Expr) *relation {
	uses := c.uses(condition)
	switch {
	case r.where != nil && r.from[0].join != nil:
		r.from[0] = c.filter(r.from[0], condition)
	case r.join != nil && r.join.kind == "INNER":
		c.constrain(r, condition)
	case r.join != nil && r.join.kind != "FULL" && subset(uses, r.from[0].columns):
		r.from[0] = c.filter(r.from[0], condition)
	case r.where != nil:
		r.where = new(compose("%s AND %s", *r.where, c.print(condition)))
	default:
		return c.add(&relation{columns: r.columns, from: []*relation{r}, where: new(c.print(condition))})
	}
	return r
}

// constrain adds a condition to a join's ON.
func (c *compiler) constrain(r *relation, condition tree.Expr) {
	switch uses, kind := c.uses(condition), r.join.kind; {
	case kind != "FULL" && subset(uses, r.from[1].columns):
		r.from[1] = c.filter(r.from[1], condition)
	case (kind == "INNER" || kind == "SEMI") && subset(uses, r.from[0].columns):
		r.from[0] = c.filter(r.from[0], condition)
	default:
		r.join.on = append(r.join.on, condition)
	}
}

// union takes, for each branch, its values of the columns.
func (c *compiler) union(columns []string, branches []*relation, values [][]value) *relation {
	r := &relation{columns: columns, union: true}
	for i, branch := range branches {
		items := make([]item, len(columns))
		for n, column := range columns {
			items[n] = item{column, cast(values[i][n], c.types[column])}
		}
		r.from = append(r.from, c.project(branch, items))
	}
	return c.add(r)
}

// need records that one more reader wants some of a relation's columns, and works out what that takes of its sources.
func (c *compiler) need(r *relation, columns []string) {
	r.readers++
	c.widen(r, columns, r.readers == 1)
}

func (c *compiler) widen(r *relation, columns []string, first bool) {
	r.needed = sortedSet(r.needed, slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return !slices.Contains(r.columns, name) }))
	if first && r.join != nil {
		c.splitConditions(r)
	}
	wanted := r.needed
	for _, v := range r.values() {
		wanted = slices.Concat(wanted, v.uses)
	}
	for _, from := range r.from {
		if first {
			c.need(from, wanted)
		} else {
			c.widen(from, wanted, false)
		}
	}
}

// live returns the items that are read, or that decide how many rows there are.
func (r *relation) live(items []item) []item {
	return slices.DeleteFunc(slices.Clone(items), func(it item) bool { return !it.unnests && !slices.Contains(r.needed, it.name) })
}

// values lists all that a relation evaluates.
func (r *relation) values() []value {
	values, items := slices.Clone(r.partition), r.live(r.items)
	if r.where != nil {
		values = append(values, *r.where)
	}
	if j := r.join; j != nil {
		values = slices.Concat(j.keys[0], j.keys[1], j.residual)
	}
	if a := r.aggregate; a != nil {
		items = slices.Concat(a.groups, r.live(slices.Concat(a.calls, a.totals, a.least, a.most)))
	}
	return append(values, valuesOf(items)...)
}

func valuesOf(items []item) (values []value) {
	for _, it := range items {
		values = append(values, it.value)
	}
	return values
}
