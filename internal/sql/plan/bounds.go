package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxListed is the most values of an IN that are tested against bounds.
const maxListed = 50

// BoundsTest returns a test for HAVING, or "". It takes a group of two rows under the ref's Alias, which hold the least
// and the greatest value of each column in some rows, and is false only if none of those can pass the ref's conditions.
func (p *Plan) BoundsTest(ctx context.Context, db Database, ref *Ref) (string, error) {
	n := narrower{p, ref, db, newPrinter(ctx, db)}
	var tests []string
	for _, c := range ref.conditions {
		if c.using {
			continue
		}
		for _, test := range n.boundsTests(c.expression) {
			// Some pairs of types can be equal and have no order.
			types, err := n.types(ctx, "SELECT "+test+" FROM "+n.relation(ref.node))
			if err != nil {
				return "", err
			}
			if types != nil {
				tests = append(tests, test)
			}
		}
	}
	return strings.Join(tests, " AND "), n.err
}

func (n *narrower) boundsTests(e node) (tests []string) {
	add := func(left node, operators []string, right node) {
		if test := n.anyBound(left, operators, right); test != "" {
			tests = append(tests, test)
		}
	}
	switch kind, list := e.Text("type"), e.Children("children"); {
	case kind == "COMPARE_BETWEEN":
		add(e.Child("input"), []string{">="}, e.Child("lower"))
		add(e.Child("input"), []string{"<="}, e.Child("upper"))
		if len(tests) < 2 {
			return nil
		}
		// All three are compared in one type. If that is coarser than a pair's, a bound may pass that lies just outside.
		return []string{fmt.Sprintf("(%s OR bool_or(%s))", strings.Join(tests, " AND "), n.expressions(e))}
	case kind == "COMPARE_IN" && len(list) <= 1+maxListed:
		for _, value := range list[1:] {
			add(list[0], comparisons["COMPARE_EQUAL"], value)
		}
		if len(tests) < len(list)-1 {
			return nil
		}
		// The list's values are compared in the one type that they all fit, which may not be that of a pair.
		if n.ref.column(list[0]) == nil || slices.ContainsFunc(list[1:], func(v node) bool { return !sameKindOfConstant(v, list[1]) }) {
			return nil
		}
		return []string{"(" + strings.Join(tests, " OR ") + ")"}
	case comparisons[kind] != nil:
		add(e.Child("left"), comparisons[kind], e.Child("right"))
	}
	return tests
}

func sameKindOfConstant(a, b node) bool {
	return a.Class() == "CONSTANT" && a.Child("literal").Text("kind") == b.Child("literal").Text("kind")
}

// anyBound tests whether each inequality holds at one of the bounds, as it must if it holds between them.
func (n *narrower) anyBound(left node, operators []string, right node) string {
	if (!n.isOrdered(left) || !n.dependsOnly(right, "")) && (!n.isOrdered(right) || !n.dependsOnly(left, "")) {
		return ""
	}
	l, r, tests := n.expressions(left), n.expressions(right), make([]string, len(operators))
	for i, operator := range operators {
		tests[i] = fmt.Sprintf("bool_or(coalesce((%s) %s (%s), true))", l, operator, r)
	}
	return strings.Join(tests, " AND ")
}

// isOrdered reports whether an expression rises with one column, as its bounds are ordered.
func (n *narrower) isOrdered(e node) bool {
	return slices.ContainsFunc(n.ref.Table.Schema.Columns, func(c schema.Column) bool {
		switch c.Type.Kind {
		case schema.Date, schema.Timestamp:
			return n.risesWith(e, c.Name)
		case schema.Time, schema.Object, schema.List, schema.Unknown, schema.Bool:
			return false
		default:
			return n.ref.is(e, c.Name)
		}
	})
}

// Alias is the name by which the query's expressions know the ref, quoted.
func (r *Ref) Alias() string { return syntax.Quote(r.alias()) }
