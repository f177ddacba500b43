package plan

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/syntax"
)

// After a JOIN b USING (k), a plain k is a's. A condition on it holds for b's too only if the two have one type:
// the number 1 equals the text '01', which fails k = '1'.

// dropForeign takes from the ref the conditions that seem to test its columns, and test others that differ from them.
func (n *narrower) dropForeign(ctx context.Context) (err error) {
	n.ref.conditions = slices.DeleteFunc(n.ref.conditions, func(c condition) (foreign bool) {
		for _, join := range c.peers {
			if join.Text("join_type") != "INNER" || !containsNode(preserved(join.Child("right")), n.ref.node) {
				continue
			}
			for _, name := range join.Texts("using_columns") {
				if err == nil && !foreign && namesAlone(c.expression, name) {
					foreign, err = n.differs(ctx, join.Child("left"), name)
				}
			}
		}
		return foreign
	})
	return err
}

func namesAlone(expression node, column string) bool {
	return !expression.All(func(x node) bool { return !isWord(x, []string{column}) })
}

// differs reports whether the ref has a column that may compare otherwise than another relation's of that name.
func (n *narrower) differs(ctx context.Context, other node, column string) (bool, error) {
	if n.ref.column(node{"class": "COLUMN_REF", "column_names": []any{column}}) == nil {
		return false, nil
	}
	from := "(SELECT " + syntax.Quote(column) + " FROM "
	types, err := n.types(ctx, "SELECT "+from+n.relation(other)+"), "+from+n.relation(n.ref.node)+")")
	// The name of a type leaves out its collation.
	return types == nil || types[0] != types[1] || types[0] == "VARCHAR" && n.plan.collates, err
}
