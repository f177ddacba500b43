//go:build sql

package dataflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
)

// flow is a relation's changes, as a query for "#id", "#w" and its needed columns.
type flow struct {
	query string
	// reads has what the query reads, unless it is open.
	reads []read
	// open is a stage that is not in the plan yet. Its Changes has only the keys that may have gone, and
	// query gives its new rows, so that work on single rows can still be added before they are stored.
	open *Stage
	// partition has the values by which an open Regroup divides its rows.
	partition []string
}

// read is one mention of a table in a flow's query, which stands there as its placeholder.
type read struct {
	placeholder string
	input       string
	stage       int
	// stored has the table's columns, and as their names in the query.
	stored []Column
	as     []string
}

func (c *compiler) note(step string) {
	if !slices.Contains(c.plan.Steps, step) {
		c.plan.Steps = append(c.plan.Steps, step)
	}
}

func (c *compiler) reading(r read) flow {
	c.relations++
	r.placeholder = fmt.Sprintf("\x00%d\x00", c.relations) // SQL has no such byte.
	return flow{query: "FROM " + r.placeholder, reads: []read{r}}
}

// lower compiles a relation to stages, as far as it needs any.
func (c *compiler) lower(r *relation) flow {
	if r.flow != nil {
		return *r.flow
	}
	var f flow
	switch {
	case r.input != nil:
		scan := read{input: r.input.Table, as: r.needed}
		for _, name := range r.needed {
			scan.stored = append(scan.stored, r.input.Columns[slices.Index(r.columns, name)])
		}
		f = c.reading(scan)
	case r.union:
		f = c.lowerUnion(r)
	case r.join != nil:
		f = c.lowerJoin(r)
	case r.aggregate != nil && r.aggregate.calls == nil:
		f = c.lowerTotals(r)
	case r.aggregate != nil || r.partition != nil:
		f = c.lowerRegroup(r)
	default:
		f = c.lowerRows(r)
	}
	if r.readers > 1 {
		f = c.closed(f, r.needed)
	}
	r.flow = &f
	return f
}

// selectList gives some columns, of which items defines those that the source lacks.
func selectList(columns []string, items []item) string {
	list := quoted(columns)
	for _, it := range items {
		if i := slices.Index(columns, it.name); i >= 0 {
			list[i] = it.sql + " AS " + list[i]
		}
	}
	return listed(list)
}

// lowerRows compiles a filter or a projection.
func (c *compiler) lowerRows(r *relation) flow {
	f := c.lower(r.from[0])
	unnested := namesOf(slices.DeleteFunc(slices.Clone(r.items), func(it item) bool { return !it.unnests }))
	if unnested == nil {
		f.query = `SELECT "#id", "#w"` + selectList(r.needed, r.items) + " FROM (" + f.query + ")"
		if r.where != nil {
			f.query += " WHERE " + r.where.sql
		}
		return f
	}
	// The rows that come of one are told apart by their items. Those with equal items are alike, so any numbering will do.
	f = c.closed(f, r.from[0].needed)
	number := `row_number() OVER (PARTITION BY "#id", "#w"` + listed(quoted(unnested)) + ")"
	identity := []string{`"#id"`, number}
	for _, column := range unnested {
		identity = append(identity, c.canonical(ref(column)))
	}
	f.query = fmt.Sprintf(`SELECT %s AS "#id", "#w"%s FROM (SELECT "#id", "#w"%s FROM (%s))`,
		TokenOf(identity...), selectList(r.needed, nil), selectList(sortedSet(r.needed, unnested), r.items), f.query)
	return f
}

func (c *compiler) lowerUnion(r *relation) (f flow) {
	branches := make([]string, len(r.from))
	for i, from := range r.from {
		branch := c.closed(c.lower(from), from.needed)
		branches[i] = fmt.Sprintf(`SELECT %s AS "#id", "#w"%s FROM (%s)`, TokenOf(`"#id"`, fmt.Sprint(i)), selectList(r.needed, nil), branch.query)
		f.reads = slices.Concat(f.reads, branch.reads)
	}
	f.query = strings.Join(branches, " UNION ALL ")
	return f
}

// closed returns a flow that is not open, by storing some columns of one that is.
func (c *compiler) closed(f flow, columns []string) flow {
	if f.open == nil {
		return f
	}
	return c.following(c.store(f, columns), columns)
}

func (c *compiler) following(stage *Stage, columns []string) flow {
	return c.reading(read{stage: stage.Number, stored: stage.Columns[:len(columns)], as: columns})
}

// store adds the stage that keeps some columns of a flow.
func (c *compiler) store(f flow, columns []string) *Stage {
	rows := `SELECT "#id", "#w"` + selectList(columns, nil) + " FROM (" + f.query + ")"
	if f.open == nil {
		stage := &Stage{Kind: Map, KeyLength: TokenLength}
		stage.Changes = stage.follow(f.reads, rows)
		return c.push(stage, columns)
	}
	f.open.Changes = rows + ` UNION ALL SELECT "#id", -1` + strings.Repeat(", NULL", len(columns)) + " FROM (" + f.open.Changes + ")"
	return c.push(f.open, columns)
}

// self stands for a stage's own number, until it has one.
const self = -1

func (c *compiler) push(stage *Stage, columns []string) *Stage {
	stage.Number = len(c.plan.Stages)
	for i, column := range columns {
		stage.Columns = append(stage.Columns, Column{StoredName(i), c.types[column]})
	}
	for _, step := range stage.Steps {
		if step.Lookup != nil && step.Lookup.Stage == self {
			step.Lookup.Stage = stage.Number
		}
	}
	c.plan.Stages = append(c.plan.Stages, stage)
	return stage
}

// follow gives the stage one source for each table in some reads, and returns a query with those in place of the placeholders.
func (s *Stage) follow(reads []read, query string) string {
	for _, r := range reads {
		i := slices.IndexFunc(s.Sources, func(source *Source) bool { return source.Input == r.input && source.Stage == r.stage })
		if i < 0 {
			i, s.Sources = len(s.Sources), append(s.Sources, &Source{Name: fmt.Sprint("source", len(s.Sources)), Input: r.input, Stage: r.stage})
		}
		source, list := s.Sources[i], make([]string, len(r.stored))
		for n, column := range r.stored {
			if !slices.Contains(source.Columns, column) {
				source.Columns = append(source.Columns, column)
			}
			list[n] = StoredName(slices.Index(source.Columns, column)) + " AS " + syntax.Quote(r.as[n])
		}
		query = strings.ReplaceAll(query, r.placeholder, `(SELECT "#id", "#w"`+listed(list)+" FROM "+source.Name+")")
	}
	return query
}

// arrangement is a stage whose keys are a group's token and a row's.
type arrangement struct {
	*Stage
	columns []string
}

// arrange stores some columns of a flow's rows under the token that some SQL gives.
func (c *compiler) arrange(f flow, token string, columns []string) arrangement {
	f.query = fmt.Sprintf(`SELECT * REPLACE (%s || "#id" AS "#id") FROM (%s)`, token, f.query)
	stage := c.store(f, columns)
	stage.KeyLength = 2 * TokenLength
	for _, column := range stage.Columns {
		if strings.Contains(column.Type, "VARIANT") || strings.Contains(column.Type, "UNION(") {
			c.unsupported("it would have to store a %s", column.Type)
		}
	}
	return arrangement{stage, columns}
}

// named returns a relation of the arrangement's rows with the columns under their names, and their group's token as "#group".
func (a arrangement) named(relation string) string {
	list := quoted(a.columns)
	for i := range list {
		list[i] = StoredName(i) + " AS " + list[i]
	}
	return fmt.Sprintf(`(SELECT "#id", "#id"[:%d] AS "#group"%s FROM %s)`, TokenLength, listed(list), relation)
}

func (a arrangement) source(name string) *Source {
	return &Source{Name: name, Stage: a.Number, Columns: a.Columns, Arranged: true}
}

func groupsOf(relation string) string {
	return fmt.Sprintf(`SELECT DISTINCT "#id"[:%d] FROM %s`, TokenLength, relation)
}

// finish compiles the whole query.
func (c *compiler) finish(top *relation, columns []string) {
	c.need(top, columns)
	if c.err == nil {
		c.store(c.lower(top), columns)
	}
	if c.plan.Steps == nil {
		c.note("row by row")
	}
}
