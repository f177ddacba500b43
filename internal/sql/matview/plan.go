//go:build sql

package matview

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Evaluator runs SQL for a Keeper.
type Evaluator interface {
	// Plan plans a view over its inputs as they were viewed. shapes is the same for as long as an earlier plan holds.
	Plan(ctx context.Context, def *catalog.Materialized, shapes string, inputs map[string]*lake.View) (*Plan, error)
	// Scratch runs work on an empty database.
	Scratch(ctx context.Context, work func(*duck.DB) error) error
	// Recompute runs work on a database whose table answer has the view's rows, with each table read as of a commit.
	Recompute(ctx context.Context, def *catalog.Materialized, tables map[string]*lake.View, at map[string]lakefmt.Instant, work func(*duck.DB) error) error
}

// Plan is how a view is kept.
type Plan struct {
	// Columns has the query's, and Semantics the source's name for what each means.
	Columns   []duck.Column
	Semantics []string
	// Flow is nil if the view is recomputed. Why says what it does, or else why there is none.
	Flow *dataflow.Plan
	Why  string
	// Histories lists the inputs that the query reads through table_history.
	Histories []string
	// Version is DuckDB's. The keys of groups come from its encoding of their values.
	Version string
}

func digest(parts ...any) string {
	text, _ := json.Marshal(parts) // plain data always marshals
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// digests returns one of all that a plan depends on, and one of what can change the inputs' rows with no change in their feeds.
func digests(def *catalog.Materialized, inputs map[string]*lake.View) (shapes, identities string) {
	var columns, keys []any
	for _, name := range def.Inputs {
		view := inputs[name]
		columns, keys = append(columns, view.Schema(), Columns(view)), append(keys, view.ID(), view.Config().Key, view.Config().Mask)
	}
	return digest(columns, keys), digest(keys)
}

// HistoryTable names the intermediate table that holds the versions of an input's rows. It outlasts every fill.
func HistoryTable(def *catalog.Materialized, input string) string {
	return def.StateTable(fmt.Sprint("h", slices.Index(def.Inputs, input)))
}

// stageTable names the table that a stage writes.
func (p *Plan) stageTable(def *catalog.Materialized, fill, stage int) string {
	if stage == len(p.Flow.Stages)-1 {
		return def.Name
	}
	return def.StateTable(stagePart(fill, stage))
}

func stagePart(fill, stage int) string { return fmt.Sprintf("s%d%03d", fill, stage) }

// state lists the intermediate tables of a fill.
func (p *Plan) state(def *catalog.Materialized, fill int) (tables []string) {
	for _, input := range p.Histories {
		tables = append(tables, HistoryTable(def, input))
	}
	for i := 0; p.Flow != nil && i < len(p.Flow.Stages)-1; i++ {
		tables = append(tables, p.stageTable(def, fill, i))
	}
	return tables
}

// beforeColumns counts the columns with which a query for changes starts: "#id" and "#w", which DuckDB also knows as #1 and #2.
const beforeColumns = 2

// layout is how a table holds the columns of a query.
type layout struct {
	shape *lakefmt.Shape
	// stored has, for each column, the SQL that gives its value from the query's, which it calls by position.
	stored []string
}

func (l *layout) add(column schema.Column, stored string) {
	l.shape.Columns, l.stored = append(l.shape.Columns, column), append(l.stored, stored)
}

// viewLayout stores each value as an answer would show it. The query's columns follow skipped others.
func (p *Plan) viewLayout(skipped int) layout {
	l := layout{shape: &lakefmt.Shape{Whole: true}}
	for i, column := range p.Columns {
		t, stored := column.Stored(fmt.Sprint("#", skipped+i+1))
		// An input's column that has only been null will get a type, and the view's with it. A row needs one column that has one.
		if isUntyped(column) && slices.ContainsFunc(p.Columns, func(c duck.Column) bool { return !isUntyped(c) }) {
			t = schema.Type{Kind: schema.Unknown}
		}
		l.add(schema.Column{Name: column.Name, Type: t, Semantic: p.Semantics[i]}, stored)
	}
	return l
}

func isUntyped(column duck.Column) bool { return column.Type == `"NULL"` }

func (p *Plan) viewColumns() (columns []Column) {
	for _, column := range p.Columns {
		columns = append(columns, Column{Name: column.Name})
		if duck.WideDigits(column.Type) > 0 {
			columns[len(columns)-1].As = column.Type
		}
	}
	return columns
}

// stageLayout stores each value so that a cast gives it back. What the lake has no type for is text.
func stageLayout(stage *dataflow.Stage) layout {
	l := layout{shape: &lakefmt.Shape{Whole: true}}
	for i, column := range stage.Columns {
		t, ok := duck.LakeType(column.Type)
		if !ok || t.Kind == schema.Object || t.Kind == schema.List && t.Elem.Kind == schema.Object {
			t = schema.Type{Kind: schema.String}
		}
		l.add(schema.Column{Name: column.Name, Type: t}, fmt.Sprint("#", beforeColumns+i+1))
	}
	if len(stage.Columns) == 0 {
		l.add(schema.Column{Name: "present", Type: schema.Type{Kind: schema.Bool}}, "true") // A table needs a column.
	}
	return l
}

// Shown returns a query for the rows of a view's table, with the columns that its SELECT has. It is "" if the table has just those.
func Shown(columns []Column, table *schema.Schema, relation string) string {
	var items []string
	same := true
	for _, column := range columns {
		// A token may not see some.
		if table.Index(column.Name) < 0 {
			continue
		}
		name := syntax.Quote(column.Name)
		if column.As != "" {
			name, same = name+"::"+column.As+" AS "+name, false
		}
		items = append(items, name)
	}
	if items == nil || same && slices.EqualFunc(columns, table.Columns, func(a Column, b schema.Column) bool { return a.Name == b.Name }) {
		return ""
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM " + relation
}
