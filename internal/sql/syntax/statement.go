// Package syntax splits a script into statements, and parses the few that DuckDB lacks.
// Of the others it finds only the clauses: their grammar is left to DuckDB.
package syntax

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Kind is what a statement does.
type Kind uint8

// The kinds of statement. Those from Write on change the lake.
const (
	Query Kind = iota
	Explain
	ShowTables
	ShowScans
	ShowStreams
	ShowViews
	// ExplainMaterialized has the Name of a view, and for one that is to be made also its Body and Columns.
	ExplainMaterialized
	// Write is INSERT, UPDATE, DELETE or MERGE INTO.
	Write
	RunStreams
	CreateTable
	CreateScan
	CreateStream
	DropScan
	DropStream
	CreateTableAs
	CreateView
	DropView
	CreateMaterialized
	DropMaterialized
	RefreshMaterialized
)

// Writes reports whether the statement needs the right to write.
func (k Kind) Writes() bool { return k >= Write }

// Name is an identifier and its offset in the script.
type Name struct {
	Text string
	At   int
}

// Statement is one statement of a script.
type Statement struct {
	Kind Kind
	// Name is what the statement creates or drops, or the table that it writes.
	Name Name
	// Conditional is set by IF EXISTS and IF NOT EXISTS.
	Conditional bool
	// Replace is set by OR REPLACE.
	Replace bool
	// Columns has the names of a CreateView's columns, or the key of a CreateTableAs.
	Columns []string
	// Body is the statement inside an Explain, or inside one that creates something from it.
	Body *Statement
	// Inserts marks a Write that is an INSERT.
	Inserts bool
	// Partition belongs to a CreateTable or a CreateTableAs.
	Partition []lakefmt.PartitionField
	// On, Streaming and Net belong to a CreateScan.
	On             Name
	Streaming, Net bool

	script string
	tokens tokens
	// edits turn our dialect into DuckDB's.
	edits []Edit
	// reads builds the query that Reads returns for a Write.
	reads func() *Text
}

// Start is the statement's offset in its script.
func (s *Statement) Start() int { return s.tokens[0].start }

func (s *Statement) end() int { return s.tokens[len(s.tokens)-1].end }

// String returns the statement as it was written.
func (s *Statement) String() string { return s.script[s.Start():s.end()] }

// Parse reads a whole script first, so that none of it runs if a later statement is malformed.
func Parse(script string) ([]*Statement, error) {
	switch {
	case len(script) > MaxBytes:
		return nil, lakefmt.Errorf(lakefmt.ErrTooLarge, "the SQL is longer than %d bytes: split it, or load rows through the ingestor", MaxBytes)
	case !utf8.ValidString(script) || strings.ContainsRune(script, 0):
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "the SQL is not text: send UTF-8 without NUL bytes")
	}
	l := lexer{script: script}
	all, err := l.level(0)
	if err != nil {
		return nil, err
	}
	if l.at < len(script) {
		return nil, invalid(script, l.at, "this %c closes nothing", script[l.at])
	}
	if call := all.find(readsSettings); call != nil {
		return nil, invalid(script, call[0].start, "settings cannot be read: SQL reaches lake tables and nothing else")
	}
	var statements []*Statement
	for _, ts := range all.split(";") {
		s, err := parse(script, ts)
		if err != nil {
			return nil, err
		}
		statements = append(statements, s)
	}
	return statements, nil
}

// readsSettings includes json_serialize_plan, which evaluates SQL that it is given as a string.
func readsSettings(ts tokens) bool {
	return calls(ts, "current_setting") || calls(ts, "json_serialize_plan")
}

// queryWords must have all that open a query in DuckDB, or a write could hide one from the planner.
var queryWords = []string{
	"SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "PIVOT_WIDER", "UNPIVOT", "PIVOT_LONGER", "DESCRIBE", "DESC", "SUMMARIZE", "SHOW",
}

// parser reads one statement from the left. After the first error it reads nothing more.
type parser struct {
	*Statement
	rest tokens
	err  error
}

func parse(script string, ts tokens) (*Statement, error) {
	p := &parser{Statement: &Statement{script: script, tokens: ts}, rest: ts}
	switch {
	case p.take("CREATE TABLE"):
		p.createTable()
	case p.take("CREATE SCAN"):
		p.createScan()
	case p.take("CREATE STREAM"):
		p.define(CreateStream, "IF NOT EXISTS")
		p.take("AS")
		p.body("INSERT INTO, MERGE INTO, UPDATE or DELETE", Write)
	case p.take("CREATE VIEW"):
		p.createView()
	case p.take("CREATE OR REPLACE VIEW"):
		p.Replace = true
		p.createView()
	case p.materialized():
	case p.take("DROP VIEW"):
		p.define(DropView, "IF EXISTS")
	case p.take("SHOW VIEWS"):
		p.Kind = ShowViews
	case p.take("DROP SCAN"):
		p.define(DropScan, "IF EXISTS")
	case p.take("DROP STREAM"):
		p.define(DropStream, "IF EXISTS")
	case p.take("SHOW TABLES"):
		p.Kind = ShowTables
	case p.take("SHOW SCANS"):
		p.Kind = ShowScans
	case p.take("SHOW STREAMS"):
		p.Kind = ShowStreams
	case p.take("RUN STREAMS"):
		p.Kind = RunStreams
	case p.take("EXPLAIN"):
		p.Kind = Explain
		p.body("a query or a write", Query, Write)
	case ts.starts("CREATE OR REPLACE TABLE"), ts.starts("DROP TABLE"):
		p.fail("SQL cannot drop or replace a table: DELETE its rows and INSERT new ones, or choose another name")
	case ts.starts("CREATE TEMP"), ts.starts("CREATE TEMPORARY"):
		p.fail("nothing in the lake is temporary: use WITH, or CREATE VIEW and later DROP VIEW")
	case ts.starts("COPY"):
		p.fail("SQL reaches no files: load one with cdclake ingest, and export a query with --format or ?format=")
	case p.write():
	case ts[0].is(queryWords...) && !ts[0].is("SHOW") || ts[0].kind == group:
		p.query()
	default:
		p.fail("this statement is not supported: use SELECT, INSERT, UPDATE, DELETE, MERGE INTO, CREATE TABLE, " +
			"CREATE or DROP of a VIEW, MATERIALIZED VIEW, SCAN or STREAM, SHOW TABLES, SHOW VIEWS, SHOW SCANS, SHOW STREAMS, RUN STREAMS, DESCRIBE or EXPLAIN")
	}
	if len(p.rest) > 0 {
		p.fail("expected the end of the statement")
	}
	return p.Statement, p.err
}

// here is the offset of the next token.
func (p *parser) here() int {
	if len(p.rest) == 0 {
		return p.end()
	}
	return p.rest[0].start
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = invalid(p.script, p.here(), format, args...)
	}
	p.rest = nil
}

func (p *parser) take(phrase string) bool {
	found := p.rest.starts(phrase)
	if found {
		p.rest = p.rest[len(strings.Fields(phrase)):]
	}
	return found
}

func (p *parser) expect(phrase string) {
	if !p.take(phrase) {
		p.fail("expected %s", phrase)
	}
}

func (p *parser) name(what string) Name {
	if len(p.rest) == 0 || !p.rest[0].isName() {
		p.fail("expected the name of %s", what)
		return Name{}
	}
	name := Name{Text: p.rest[0].text, At: p.rest[0].start}
	if p.rest = p.rest[1:]; p.rest.starts(".") {
		p.fail("only a name that is read takes a schema: write this one alone")
	}
	return name
}

// list reads what stands between a pair of round brackets.
func (p *parser) list(what string) tokens {
	if len(p.rest) == 0 || p.rest[0].kind != group || p.rest[0].text != "(" {
		p.fail("expected %s", what)
		return nil
	}
	inner := p.rest[0].inner
	p.rest = p.rest[1:]
	return inner
}

func (p *parser) body(what string, kinds ...Kind) {
	if len(p.rest) == 0 || p.rest[0].is("EXPLAIN", "CREATE") {
		p.fail("expected %s", what)
		return
	}
	if p.Body, p.err = parse(p.script, p.rest); p.err == nil && !slices.Contains(kinds, p.Body.Kind) {
		p.fail("expected %s", what)
	}
	p.rest = nil
}

func (p *parser) query() {
	// DuckDB gives a syntax tree for DESCRIBE only in a subquery, and a table's offset only if it follows FROM.
	if first := p.rest[0]; first.is("DESCRIBE", "DESC", "SUMMARIZE") {
		p.edits = []Edit{{first.start, first.start, "FROM ("}, {p.end(), p.end(), ")"}}
		if len(p.rest) == 2 && p.rest[1].isName() {
			p.edits = append(p.edits, Edit{first.end, first.end, " FROM"})
		}
	}
	p.rest = nil
}
