package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// byPartition leaves out the folders in which no row can pass the ref's conditions.
func (n *narrower) byPartition(ctx context.Context) error {
	table := n.ref.Table
	for level, field := range table.Config.Partition {
		tests := n.partitionTests(field)
		if tests == nil {
			continue
		}
		if table.Query.Partitions == nil {
			folders, err := table.Partitions(table.Query.AsOf)
			if err != nil || folders == nil || slices.ContainsFunc(folders, func(folder string) bool { return n.levels(folder) == nil }) {
				return err
			}
			table.Query.Partitions = append([]string{}, folders...)
		}
		if err := n.keepPassing(ctx, level, tests); err != nil {
			return err
		}
	}
	return n.err
}

// levels splits a folder's path into its value at each level. It returns nil if the split is ambiguous,
// because a value contains the next level's name.
func (n *narrower) levels(folder string) (values []string) {
	fields := n.ref.Table.Config.Partition
	rest := strings.TrimPrefix(folder, fields[0].Name+"=")
	for _, next := range fields[1:] {
		parts := strings.Split(rest, "/"+next.Name+"=")
		if len(parts) != 2 {
			return nil
		}
		values, rest = append(values, parts[0]), parts[1]
	}
	return append(values, rest)
}

var comparisons = map[string][]string{
	"COMPARE_EQUAL": {"<=", ">="}, "COMPARE_LESSTHAN": {"<"}, "COMPARE_LESSTHANOREQUALTO": {"<="},
	"COMPARE_GREATERTHAN": {">"}, "COMPARE_GREATERTHANOREQUALTO": {">="},
}

// partitionTests returns the conditions by which a folder can be ruled out: those on the partition column
// alone, and inequalities on the time that it is derived from. An inequality that holds anywhere
// in a folder's span of time holds at its first or its last moment, so only those two need testing.
func (n *narrower) partitionTests(field lakefmt.PartitionField) (tests []string) {
	if t := n.columnType(field.Name); !hasCanonicalText(t) || t.Kind == schema.Bytes {
		return nil
	}
	inequality := func(left node, operator string, right node) {
		if n.risesWith(left, field.Source) && n.dependsOnly(right, "") || n.risesWith(right, field.Source) && n.dependsOnly(left, "") {
			tests = append(tests, "("+n.expressions(left)+") "+operator+" ("+n.expressions(right)+")")
		}
	}
	for _, c := range n.ref.conditions {
		switch e := c.expression; {
		case c.using:
		case n.dependsOnly(e, field.Name):
			tests = append(tests, n.expressions(e))
		case e.Text("type") == "COMPARE_BETWEEN":
			inequality(e.Child("input"), ">=", e.Child("lower"))
			inequality(e.Child("input"), "<=", e.Child("upper"))
		default:
			for _, operator := range comparisons[e.Text("type")] {
				inequality(e.Child("left"), operator, e.Child("right"))
			}
		}
	}
	return tests
}

func (n *narrower) columnType(name string) schema.Type {
	s := n.ref.Table.Schema
	if i := s.Index(name); i >= 0 {
		return s.Columns[i].Type
	}
	return schema.Type{}
}

// dependsOnly reports whether an expression is made of constants and that column.
func (n *narrower) dependsOnly(e node, column string) bool {
	return n.repeatable(e) && e.All(func(x node) bool {
		if x.Class() == "COLUMN_REF" {
			return n.ref.is(x, column) || isWord(x, clockWords) && n.ref.column(x) == nil
		}
		return x.Class() != "SUBQUERY" && x.Class() != "STAR"
	})
}

// risesWith reports whether an expression is monotonic in a time column, as year(t) is in t.
func (n *narrower) risesWith(e node, column string) bool {
	arguments := e.Children("arguments")
	switch name := strings.ToLower(e.Text("function_name")); {
	case syntax.SameName(e.Child("type_expr").Text("type_name"), "date"):
		e = e.Child("child")
	case name == "year" && len(arguments) == 1,
		name == "date_trunc" && len(arguments) == 2 && n.dependsOnly(arguments[0], ""):
		e = arguments[len(arguments)-1].Child("expression")
	}
	return n.ref.is(e, column)
}

// folderStart has the SQL that turns a derived folder's value into the text of its first moment.
var folderStart = map[lakefmt.Transform]string{
	lakefmt.Year: "value || '-01-01'", lakefmt.Month: "value || '-01'", lakefmt.Day: "value",
	lakefmt.Hour: "value[:-4] || ' ' || value[-2:] || ':00:00'",
}

// keepPassing keeps the folders whose value at a level passes the tests. It also keeps
// those whose value SQL cannot read, and the one that null shares with the empty string.
func (n *narrower) keepPassing(ctx context.Context, level int, tests []string) error {
	q := &n.ref.Table.Query
	values := []string{"('')"}
	for _, folder := range q.Partitions {
		values = append(values, "("+syntax.Literal(n.levels(folder)[level])+")")
	}
	field := n.ref.Table.Config.Partition[level]
	columns := fmt.Sprintf("TRY_CAST(value AS %s) AS %s", n.db.TypeName(n.columnType(field.Name)), syntax.Quote(field.Name))
	unreadable := syntax.Quote(field.Name) + " IS NULL"
	if field.Transform != "" {
		start := "TRY_CAST(" + folderStart[field.Transform] + " AS TIMESTAMP)"
		columns += fmt.Sprintf(", unnest([%s, TRY(%[1]s + INTERVAL 1 %s - INTERVAL 1 MICROSECOND)])::%s AS %s",
			start, field.Transform, n.db.TypeName(n.columnType(field.Source)), syntax.Quote(field.Source))
		unreadable += " OR " + syntax.Quote(field.Source) + " IS NULL"
	}
	probe := fmt.Sprintf(`SELECT "#value" FROM (SELECT value AS "#value", %s FROM (VALUES %s) AS folders(value) WHERE value <> '') AS %s `+
		`GROUP BY 1 HAVING bool_or(%s) OR bool_or(%s)`, columns, strings.Join(values, ", "), syntax.Quote(n.ref.alias()),
		unreadable, strings.Join(tests, ") AND bool_or("))
	text := &schema.Schema{Columns: []schema.Column{{Type: schema.Type{Kind: schema.String}}}}
	kept, _, err := Keys(n.db.Rows(ctx, probe, text), text)
	q.Partitions = slices.DeleteFunc(q.Partitions, func(folder string) bool {
		value := n.levels(folder)[level]
		_, found := slices.BinarySearchFunc(kept, []string{value}, slices.Compare)
		return !found && value != ""
	})
	return err
}
