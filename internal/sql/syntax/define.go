package syntax

import (
	"regexp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

var definable = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}$`)

// define reads the name of what is created or dropped.
func (p *parser) define(kind Kind, condition string) {
	p.Kind, p.Conditional = kind, p.take(condition)
	if len(p.rest) > 0 && p.rest[0].isName() && !definable.MatchString(p.rest[0].text) {
		p.fail("a name is 1 to 100 of the characters A-Z, a-z, 0-9, _ and -")
	}
	p.Name = p.name("a table, view, scan or stream")
}

// createTable reads: name (columns) [partitions], or name [(PRIMARY KEY (columns))] [partitions] AS query.
func (p *parser) createTable() {
	p.define(CreateTable, "IF NOT EXISTS")
	if _, query := p.rest.cut("AS"); query != nil {
		p.createTableAs()
		return
	}
	columns := p.list("the columns in brackets, with a PRIMARY KEY, or AS and a query")
	if _, collate := columns.cut("COLLATE"); collate != nil {
		p.rest = collate
		p.fail("a lake table keeps no collation: remove it")
	}
	start := p.here()
	p.partitions()
	if start < p.here() {
		p.edits = []Edit{{Start: start, End: p.end()}}
	}
}

func (p *parser) createTableAs() {
	p.Kind = CreateTableAs
	if p.rest[0].kind == group {
		p.rest = slices.Concat(p.rest[0].inner, p.rest[1:])
		if !p.rest.starts("PRIMARY KEY") {
			p.fail("the query gives the columns: write only the key here, as (PRIMARY KEY (a, b))")
		}
	}
	if p.take("PRIMARY KEY") {
		p.Columns = p.names("the key's columns in brackets")
	}
	p.partitions()
	p.expect("AS")
	p.body("a query", Query)
}

// createView reads: name [(columns)] AS query.
func (p *parser) createView() {
	p.define(CreateView, "IF NOT EXISTS")
	if p.Replace && p.Conditional {
		p.fail("write either OR REPLACE or IF NOT EXISTS")
	}
	if len(p.rest) > 0 && p.rest[0].kind == group {
		p.Columns = p.names("the names of the columns in brackets")
	}
	p.expect("AS")
	p.body("a query", Query)
}

// materialized reads a statement about a materialized view, and reports whether there is one.
func (p *parser) materialized() bool {
	switch {
	case p.take("CREATE MATERIALIZED VIEW"):
		p.createView()
		p.Kind = CreateMaterialized
	case p.take("EXPLAIN CREATE MATERIALIZED VIEW"):
		p.createView()
		p.Kind = ExplainMaterialized
	case p.take("EXPLAIN MATERIALIZED VIEW"):
		p.Kind, p.Name = ExplainMaterialized, p.name("a materialized view")
	case p.take("DROP MATERIALIZED VIEW"):
		p.define(DropMaterialized, "IF EXISTS")
	case p.take("REFRESH MATERIALIZED VIEW"):
		p.Kind, p.Name = RefreshMaterialized, p.name("a materialized view")
	case p.rest.starts("CREATE OR REPLACE MATERIALIZED VIEW"):
		p.fail("a materialized view has a feed, so it cannot be replaced: DROP MATERIALIZED VIEW first, or choose another name")
	default:
		return false
	}
	return true
}

func (p *parser) names(what string) (names []string) {
	for _, ts := range p.list(what).split(",") {
		if len(ts) > 1 || !ts[0].isName() {
			p.rest = ts
			p.fail("expected a column's name alone")
		}
		names = append(names, ts[0].text)
	}
	if names == nil {
		p.fail("expected %s", what)
	}
	return names
}

// partitions reads: [PARTITIONED BY (column | transform(column) [AS name], ...)].
func (p *parser) partitions() {
	if !p.take("PARTITIONED BY") && !p.take("PARTITION BY") {
		return
	}
	for _, ts := range p.list("the partition columns in brackets").split(",") {
		field, err := lakefmt.ParsePartitionField(unquoted(ts))
		if err != nil {
			p.err, p.rest = locate(p.script, ts[0].start, err), nil
			return
		}
		p.Partition = append(p.Partition, field)
	}
}

// unquoted writes tokens as the tables file would have them.
func unquoted(ts tokens) string {
	words := make([]string, len(ts))
	for i, t := range ts {
		words[i] = t.text
		if t.kind == group {
			words[i] = "(" + unquoted(t.inner) + ")"
		}
	}
	return strings.Join(words, " ")
}

// createScan reads: name ON table USING STREAM | BATCH [OPTIONS (net = true)].
func (p *parser) createScan() {
	p.define(CreateScan, "IF NOT EXISTS")
	p.expect("ON")
	p.On = p.name("a table")
	p.expect("USING")
	if p.Streaming = p.take("STREAM"); !p.Streaming && !p.take("BATCH") {
		p.fail("expected STREAM or BATCH")
	}
	if !p.take("OPTIONS") {
		return
	}
	options := p.list("the options in brackets, such as (net = true)")
	after := p.rest
	for _, p.rest = range options.split(",") {
		p.option()
	}
	p.rest = after
}

func (p *parser) option() {
	switch {
	case !p.Streaming:
		p.fail("a batch scan has no options")
	case !p.take("net"):
		p.fail("unknown option: a stream scan has only net")
	}
	p.expect("=")
	value := ""
	if len(p.rest) == 1 {
		value = strings.ToLower(strings.Trim(p.script[p.rest[0].start:p.rest[0].end], `'"`))
	}
	if p.Net = value == "true"; !p.Net && value != "false" {
		p.fail("expected true or false")
	}
}
