//go:build sql

// Package dataflow compiles a query to stages, each of which keeps one table current from the changes of others.
// It resolves the query's names and writes SQL. DuckDB gives the types, and later evaluates that SQL.
//
// Every row has an identity, "#id", and in a change a weight, "#w": 1 if it arrives and -1 if it leaves. A stage's table
// has the identities as its record keys. Each is one to three tokens, which are hashes of a row's key or of a group's values.
// A table whose keys start with a group's token is an arrangement: the group's rows can be found there by that prefix.
package dataflow

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
)

// TokenLength is the characters in a token. They hold 96 bits of a SHA-256.
const TokenLength = 16

// Token returns the identity of the row with a record key.
func Token(key []byte) string {
	sum := sha256.Sum256(key)
	return base64.StdEncoding.EncodeToString(sum[:TokenLength/4*3])
}

// TokenOf returns SQL for a token that is the same for equal values, nulls included. The first must be text.
func TokenOf(values ...string) string {
	const order = ", 'ASC NULLS LAST'"
	return fmt.Sprintf("to_base64(unhex(sha256(create_sort_key(%s))))[:%d]", strings.Join(values, order+", ")+order, TokenLength)
}

// Column has DuckDB's name for its type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Input is a table of the lake, with its columns as a query sees them.
type Input struct {
	Table   string
	Columns []Column
}

// Names says what a query's names stand for.
type Names interface {
	// Table returns an input, or else the query of a plain view with the names of its first columns.
	Table(ctx context.Context, name string) (_ *Input, query string, columns []string, _ error)
	// History returns the input that holds the versions of a table's rows.
	History(ctx context.Context, table string) (*Input, error)
}

// Plan has its stages in the order in which they run. The last one writes the view, whose columns it has by position.
type Plan struct {
	Stages []*Stage
	// Steps names what the stages do, for people.
	Steps []string
}

// Kind is what a stage does.
type Kind uint8

// The kinds of stage.
const (
	// Map gives rows from each row of its sources alone.
	Map Kind = iota
	// Accumulate adds to the totals of groups, and has a group's token as its key.
	Accumulate
	// Regroup computes again the groups of an arrangement that have changed. Its keys start with their tokens.
	Regroup
	// Join pairs the rows of two arrangements. Its keys are a left row's, and then the last token of a right row's.
	Join
)

// Stage keeps one table.
type Stage struct {
	Kind Kind
	// Number is its place in the plan.
	Number    int
	Columns   []Column
	KeyLength int
	// Sources are the tables whose changes it follows. Steps then make further relations from those, in order.
	Sources []*Source
	Steps   []Step
	// Changes is a query over all of them, for "#id", "#w" and the Columns. A key is put if it has a row of weight 1, and else deleted.
	Changes string
}

// Source is a relation of "#id", "#w" and some columns of a table, which is an input or else a stage's.
// It has at most one row of each weight for a key.
type Source struct {
	Name  string
	Input string
	Stage int
	// Columns has their names in the table. The relation calls them by their positions here, as StoredName does.
	Columns []Column
	// Arranged means that "#id" is the record key itself, and not its token.
	Arranged bool
	// SkipsFill means that a new stage needs none of its rows, since it finds them by those of its other source.
	SkipsFill bool
}

// Step makes a relation. It is the answer of Query, or with a Lookup the rows whose keys start with a value in that answer.
type Step struct {
	Name, Query string
	Lookup      *Lookup
}

// Lookup reads "#id" and the columns of a stage's table as it is now, as a Source would name them.
type Lookup struct {
	Stage    int
	KeysOnly bool
	// Limit, if not zero, is the most rows for each prefix.
	Limit int
}

// StoredName is the name of a source's column.
func StoredName(position int) string { return fmt.Sprint("p", position) }

// Unsupported says what keeps a query from being kept incrementally.
type Unsupported struct{ Why string }

func (u *Unsupported) Error() string { return u.Why }

// Compile plans a query that DuckDB has accepted, and whose answer has those types. It may fail with [Unsupported].
func Compile(ctx context.Context, db plan.Database, names Names, query string, types []string) (*Plan, error) {
	c := &compiler{ctx: ctx, db: db, names: names, types: map[string]string{}, printed: map[string]string{}}
	var answer scope
	root := c.parse(query)
	if c.err != nil {
		return nil, c.err
	}
	top := c.query(root, nil, true, &answer)
	if c.err == nil && !slices.Equal(c.typesOf(answer.names()), types) {
		c.unsupported("the types of its columns depend on how the query is nested")
	}
	if c.err == nil {
		c.finish(top, answer.names())
	}
	for _, stage := range c.plan.Stages {
		c.check(stage)
	}
	return &c.plan, c.err
}

// check has DuckDB bind a stage's queries. So whatever the compiler has mistaken, such as an aggregate that it does not know, is recomputed.
func (c *compiler) check(stage *Stage) {
	var relations []string
	add := func(name, query string) { relations = append(relations, name+" AS ("+query+")") }
	for _, source := range stage.Sources {
		add(source.Name, emptyRows(source.Columns))
	}
	for _, step := range stage.Steps {
		if step.Lookup != nil {
			step.Query = emptyRows(c.plan.Stages[step.Lookup.Stage].Columns)
		}
		add(step.Name, step.Query)
	}
	types := c.describe("WITH " + strings.Join(relations, ", ") + " FROM (" + stage.Changes + ")")
	if c.err == nil && len(types) != 2+len(stage.Columns) {
		c.unsupported("an expression gives several columns")
	}
}

func emptyRows(columns []Column) string { return `SELECT '' AS "#id", 1 AS "#w"` + Nulls(columns) }

// Nulls returns items for a select list, each behind a comma, that give some stored columns with no values.
func Nulls(columns []Column) string {
	nulls := make([]string, len(columns))
	for i, column := range columns {
		nulls[i] = "NULL::" + column.Type + " AS " + StoredName(i)
	}
	return listed(nulls)
}

func quoted(names []string) []string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = syntax.Quote(name)
	}
	return list
}

// listed returns SQL for some items, each behind a comma.
func listed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return ", " + strings.Join(items, ", ")
}
