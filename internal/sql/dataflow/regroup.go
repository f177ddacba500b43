//go:build sql

package dataflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
)

// lowerRegroup compiles window functions, or aggregates that need all of a group's rows.
func (c *compiler) lowerRegroup(r *relation) flow {
	from, by := r.from[0], r.partition
	if r.aggregate != nil {
		by = valuesOf(r.aggregate.groups)
	}
	f := c.lower(from)
	if !f.divides(by) {
		f = c.regroup(c.closed(f, from.needed), by, from.needed)
	}
	if r.aggregate != nil {
		c.note("aggregates over the groups that change")
		return c.regroupAggregate(f, r, r.aggregate.calls)
	}
	c.note("window functions over the partitions that change")
	f.query = `SELECT "#id", "#w"` + selectList(r.needed, r.items) + " FROM (" + f.query + ")"
	return f
}

// divides reports whether the flow has all rows of each group by some values, or none.
func (f *flow) divides(by []value) bool {
	return f.partition != nil && subset(f.partition, textsOf(by))
}

// regroup returns all rows of the groups that have changed.
func (c *compiler) regroup(f flow, by []value, columns []string) flow {
	rows := c.arrange(f, c.token(by), columns)
	stage := &Stage{Kind: Regroup, KeyLength: 2 * TokenLength, Sources: []*Source{rows.source("changed")}, Changes: `SELECT "#id" FROM before`}
	stage.lookUp("members", groupsOf("changed"), Lookup{Stage: rows.Number})
	stage.lookUp("before", groupsOf("changed"), Lookup{Stage: self, KeysOnly: true})
	return flow{query: `SELECT *, 1 AS "#w" FROM ` + rows.named("members"), open: stage, partition: textsOf(by)}
}

func (c *compiler) regroupAggregate(f flow, r *relation, calls []item) flow {
	groups := valuesOf(r.aggregate.groups)
	f.query = fmt.Sprintf(`SELECT min("#id")[:%d] || %s AS "#id", 1 AS "#w"%s FROM (%s) GROUP BY %s`, TokenLength,
		c.token(groups), selectList(r.needed, slices.Concat(r.aggregate.groups, calls)), f.query, strings.Join(textsOf(groups), ", "))
	return f
}

// lowerTotals compiles sums, counts, least and greatest values. It keeps a row for each group, with the count of the group's rows last.
func (c *compiler) lowerTotals(r *relation) flow {
	a := r.aggregate
	groups, totals, least, most := r.live(a.groups), r.live(a.totals), r.live(a.least), r.live(a.most)
	extremes := slices.Concat(least, most)
	f := c.lower(r.from[0])
	// The rows are at hand if a session or a window function has just gone over them.
	if f.divides(valuesOf(a.groups)) && !slices.ContainsFunc(a.groups, func(group item) bool { return len(group.uses) == 0 }) {
		return c.regroupAggregate(f, r, slices.Concat(applied("coalesce(sum(%s), 0::%s)::%[2]s", totals, c), applied("min(%s)::%s", least, c), applied("max(%s)::%s", most, c)))
	}
	c.note("totals by adding changes")
	f = c.closed(f, r.from[0].needed)
	size := item{c.newColumn("BIGINT"), value{sql: "1"}}
	totals = append(totals, size)
	kept := slices.Concat(groups, extremes, totals)
	columns := namesOf(kept)
	f.query = fmt.Sprintf(`SELECT "#id", "#w", %s AS "#group"%s FROM (%s)`, c.token(valuesOf(a.groups)), selectList(columns, kept), f.query)

	t := &totaller{compiler: c, Stage: &Stage{Kind: Accumulate, KeyLength: TokenLength}, columns: columns}
	changes, remains := t.follow(f.reads, f.query), "if("+syntax.Quote(size.name)+" > 0, 1, -1)"
	if len(a.groups) == 0 {
		// With no GROUP BY there is a row though the table has none.
		changes, remains = changes+fmt.Sprintf(` UNION ALL SELECT '', 0, %s%s`, c.token(nil), strings.Repeat(", NULL", len(columns))), "1"
	}
	for _, group := range groups {
		t.keep(group.name, "first(%[1]s)", `if(old."#id" IS NULL, delta.%[1]s, old.%[2]s)`)
	}
	for i, extreme := range extremes {
		t.keepExtreme(extreme.name, i, i < len(least))
	}
	for _, total := range totals {
		t.keep(total.name, `sum(CASE "#w" WHEN 1 THEN %[1]s WHEN -1 THEN -%[1]s END)`, "coalesce(old.%[2]s + delta.%[1]s, old.%[2]s, delta.%[1]s, 0::%[3]s)::%[3]s")
	}
	t.Steps = []Step{{Name: "delta", Query: `SELECT "#group" AS "#id"` + listed(t.deltas) + " FROM (" + changes + `) GROUP BY "#group"`}}
	t.lookUp("old", `SELECT "#id" FROM delta`, Lookup{Stage: self})
	from := `delta LEFT JOIN old ON delta."#id" = old."#id"`
	if len(extremes) > 0 {
		from += t.rescan(f, namesOf(extremes), from)
	}
	t.Changes = fmt.Sprintf(`SELECT "#id", %s AS "#w"%s FROM (SELECT delta."#id"%s FROM %s)`, remains, selectList(columns, nil), listed(t.results), from)
	return c.following(c.push(t.Stage, columns), columns[:len(columns)-1])
}

// applied makes each item an aggregate, by a format in which %[1]s is its value and %[2]s its type.
func applied(format string, items []item, c *compiler) []item {
	for i, it := range items {
		items[i].sql = fmt.Sprintf(format, it.sql, c.types[it.name])
	}
	return items
}

// totaller writes the stage of an aggregate that adds changes. delta has a row for each group that changed, and old its stored row.
type totaller struct {
	*compiler
	*Stage
	columns         []string
	deltas, results []string
	// lost tests whether a group may have lost an extreme, and found finds each anew.
	lost, found []string
}

// keep adds a column to delta and to the result. In both formats %[1]s is its name, and in the result's %[2]s is its name in old and %[3]s its type.
func (t *totaller) keep(column, delta, result string) {
	name, stored := syntax.Quote(column), StoredName(slices.Index(t.columns, column))
	t.deltas = append(t.deltas, fmt.Sprintf(delta, name)+" AS "+name)
	t.results = append(t.results, fmt.Sprintf(result, name, stored, t.types[column])+" AS "+name)
}

// keepExtreme keeps a least or a greatest value. Only when that itself leaves are the group's rows read.
func (t *totaller) keepExtreme(column string, number int, isLeast bool) {
	aggregate, pick, reaches := "max", "greatest", ">="
	if isLeast {
		aggregate, pick, reaches = "min", "least", "<="
	}
	t.keep(column, aggregate+`(%[1]s) FILTER ("#w" > 0)`, `if(lost."#id" IS NULL, `+pick+"(old.%[2]s, delta.%[1]s), found.%[1]s)")
	name, left := syntax.Quote(column), fmt.Sprint("left", number)
	t.deltas = append(t.deltas, fmt.Sprintf(`%s(%s) FILTER ("#w" < 0) AS %s`, aggregate, name, left))
	t.lost = append(t.lost, fmt.Sprintf("%s %s old.%s AND (delta.%s %[2]s %[1]s) IS NOT TRUE", left, reaches, StoredName(slices.Index(t.columns, column)), name))
	t.found = append(t.found, fmt.Sprintf("%s(%s) AS %[2]s", aggregate, name))
}

// rescan arranges the values of the extremes, and returns the joins that give those of the groups which have lost one.
func (t *totaller) rescan(f flow, extremes []string, from string) string {
	t.note("least and greatest values, from a group's rows when one leaves")
	f.query = "FROM (" + f.query + ") WHERE " + strings.Join(quoted(extremes), " IS NOT NULL OR ") + " IS NOT NULL"
	values := t.arrange(f, `"#group"`, extremes)
	t.Steps = append(t.Steps, Step{Name: "lost", Query: `SELECT delta."#id" FROM ` + from + " WHERE " + strings.Join(t.lost, " OR ")})
	t.lookUp("members", "FROM lost", Lookup{Stage: values.Number})
	return fmt.Sprintf(` LEFT JOIN lost ON delta."#id" = lost."#id" LEFT JOIN (SELECT "#group"%s FROM %s GROUP BY 1) found ON delta."#id" = found."#group"`,
		listed(t.found), values.named("members"))
}
