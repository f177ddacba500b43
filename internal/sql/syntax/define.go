package syntax

import (
	"regexp"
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
	p.Name = p.name("a table, scan or stream")
}

// createTable reads: name (columns) [PARTITIONED BY (column | transform(column) [AS name], ...)].
func (p *parser) createTable() {
	p.define(CreateTable, "IF NOT EXISTS")
	columns := p.list("the columns in brackets, with a PRIMARY KEY; to fill the table from a query, use INSERT INTO afterwards")
	if _, collate := columns.cut("COLLATE"); collate != nil {
		p.rest = collate
		p.fail("a lake table keeps no collation: remove it")
	}
	start := p.here()
	if !p.take("PARTITIONED BY") && !p.take("PARTITION BY") {
		return
	}
	p.edits = []Edit{{Start: start, End: p.end()}}
	for _, ts := range p.list("the partition columns in brackets").split(",") {
		field, err := lakefmt.ParsePartitionField(unquoted(ts))
		if err != nil {
			p.err = locate(p.script, ts[0].start, err)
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
