//go:build sql

package dataflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/internal/sql/tree"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// maxRelations bounds a plan, since each mention of an entry of WITH is compiled anew.
const maxRelations = 400

// compiler first turns the syntax tree into relations, in which every column has a name of its own, and then those into stages.
// After the first error it asks DuckDB nothing more, and what it builds is thrown away.
type compiler struct {
	ctx   context.Context
	db    plan.Database
	names Names
	err   error
	// types has every column so far.
	types            map[string]string
	printed          map[string]string
	named, relations int
	plan             Plan
}

func (c *compiler) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *compiler) unsupported(format string, args ...any) {
	c.fail(&Unsupported{fmt.Sprintf(format, args...)})
}

func (c *compiler) parse(query string) *tree.Query {
	text, err := c.db.Parse(c.ctx, query)
	if err == nil {
		text, err = plan.ExpandWindows(c.ctx, c.db, text)
	}
	c.fail(err)
	root, err := tree.Decode(text)
	if err != nil {
		c.unsupported("it has a recursive WITH, a PIVOT or a like clause")
	}
	return root
}

// describe returns the types of a query's columns.
func (c *compiler) describe(query string) []string {
	if c.err != nil {
		return nil
	}
	types, err := c.db.Types(c.ctx, query)
	if errors.Is(err, lakefmt.ErrInvalid) {
		c.unsupported("an expression in it needs more than one row or one group")
	}
	c.fail(err)
	return types
}

// value is an expression over the columns that it uses.
type value struct {
	sql  string
	uses []string
	// unnests means that it gives any number of rows.
	unnests bool
}

func ref(column string) value { return value{sql: syntax.Quote(column), uses: []string{column}} }

// compose formats the SQL of some values into a larger one.
func compose(format string, parts ...value) (v value) {
	texts := make([]any, len(parts))
	for i, part := range parts {
		texts[i], v.uses = part.sql, append(v.uses, part.uses...)
	}
	v.sql = "(" + fmt.Sprintf(format, texts...) + ")"
	return v
}

func cast(v value, typeName string) value {
	return value{sql: "CAST(" + v.sql + " AS " + typeName + ")", uses: v.uses}
}

// column returns the name of the column that a value merely is, or "".
func (v value) column() string {
	if len(v.uses) == 1 && v.sql == syntax.Quote(v.uses[0]) {
		return v.uses[0]
	}
	return ""
}

func isUnnest(e tree.Expr) bool {
	return slices.Contains([]string{"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}, e.Function())
}

// uses lists the columns in an expression whose names are resolved. Any other name in it is a lambda's parameter.
func (c *compiler) uses(e tree.Expr) (columns []string) {
	for _, part := range e.Find(func(part tree.Expr) bool { return len(part.Path()) == 1 && c.types[part.Path()[0]] != "" }) {
		columns = append(columns, part.Path()[0])
	}
	return columns
}

// print takes an expression whose names are resolved.
func (c *compiler) print(e tree.Expr) value {
	if path := e.Path(); len(path) == 1 {
		return ref(path[0])
	}
	key := e.Key()
	if c.printed[key] == "" && c.err == nil {
		text, err := tree.Encode(e)
		c.fail(err)
		query, err := c.db.Print(c.ctx, text)
		c.fail(err)
		c.printed[key] = "(" + strings.TrimPrefix(query, "SELECT ") + ")"
	}
	return value{sql: c.printed[key], uses: c.uses(e), unnests: e.Has(isUnnest)}
}

// probe returns a query that has the types of some values.
func (c *compiler) probe(values ...value) string {
	var items, uses []string
	for _, v := range values {
		items, uses = append(items, v.sql), append(uses, v.uses...)
	}
	var nulls []string
	for _, column := range sortedSet(uses) {
		nulls = append(nulls, "NULL::"+c.types[column]+" AS "+syntax.Quote(column))
	}
	return "SELECT " + strings.Join(items, ", ") + ` FROM (SELECT 1 AS "#row"` + listed(nulls) + ")"
}

func (c *compiler) typeOf(v value) string {
	if column := v.column(); column != "" {
		return c.types[column]
	}
	types := c.describe(c.probe(v))
	if len(types) != 1 {
		c.unsupported("an expression gives several columns")
		return "INTEGER"
	}
	return types[0]
}

func (c *compiler) typesOf(columns []string) []string {
	types := make([]string, len(columns))
	for i, column := range columns {
		types[i] = c.types[column]
	}
	return types
}

// item is a column with the value that gives it.
type item struct {
	name string
	value
}

func (c *compiler) newName() string {
	c.named++
	return fmt.Sprint("#", c.named)
}

func (c *compiler) newColumn(typeName string) string {
	name := c.newName()
	c.types[name] = typeName
	return name
}

// define gives a value a column, unless it is one.
func (c *compiler) define(v value) item {
	if column := v.column(); column != "" {
		return item{column, v}
	}
	return item{c.newColumn(c.typeOf(v)), v}
}

func namesOf(items []item) (names []string) {
	for _, it := range items {
		names = append(names, it.name)
	}
	return names
}

func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

// token returns SQL for the token of the group that has some values.
func (c *compiler) token(values []value) string {
	texts := []string{"''"} // With text in it, a sort key is bytes and never a number.
	for _, v := range values {
		texts = append(texts, c.canonical(v))
	}
	return TokenOf(texts...)
}

// canonical gives one form to values that are equal: a day is 24 hours, though they sort as other bytes.
func (c *compiler) canonical(v value) string {
	switch typeName := c.typeOf(v); {
	case typeName == "INTERVAL":
		return "normalized_interval(" + v.sql + ")"
	case typeName == "TIME WITH TIME ZONE" || strings.Contains(typeName, "INTERVAL") || strings.Contains(typeName, "VARIANT"):
		c.unsupported("it groups or joins by a %s", typeName)
	}
	return v.sql
}
