package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/tree"
)

// node is any object of the syntax tree. The planner reads all statements, so it cannot use the typed [tree.Query].
type node = tree.Expr

func decode(tree []byte) (root node, err error) {
	decoder := json.NewDecoder(bytes.NewReader(tree))
	decoder.UseNumber()
	err = decoder.Decode(&root)
	return root, err
}

var star = node{"class": "STAR", "type": "STAR"}

// printSelect prints a SELECT that has the given members, and strips a prefix.
func printSelect(ctx context.Context, db Database, members node, prefix string) (string, error) {
	query := node{
		"type": "SELECT_NODE", "cte_map": node{}, "aggregate_handling": "STANDARD_HANDLING",
		"select_list": []node{star}, "from_table": node{"type": "EMPTY"},
	}
	maps.Copy(query, members)
	tree, err := json.Marshal(node{"statements": []node{{"node": query}}})
	if err != nil {
		return "", err
	}
	sql, err := db.Print(ctx, tree)
	return strings.TrimPrefix(sql, prefix), err
}

// printer turns nodes back into SQL. After an error it prints nothing more.
type printer struct {
	print func(members node, prefix string) (string, error)
	err   error
}

func newPrinter(ctx context.Context, db Database) *printer {
	return &printer{print: func(members node, prefix string) (string, error) {
		return printSelect(ctx, db, members, prefix)
	}}
}

func (p *printer) part(members node, prefix string) (sql string) {
	if p.err == nil {
		sql, p.err = p.print(members, prefix)
	}
	return sql
}

// expressions prints a list of them, with commas.
func (p *printer) expressions(list ...node) string {
	for _, e := range list {
		delete(e, "alias")
	}
	return p.part(node{"select_list": list}, "SELECT ")
}

func (p *printer) relation(n node) string { return p.part(node{"from_table": n}, "SELECT * FROM ") }

// within puts a query where the given WITH clauses are in scope.
func (p *printer) within(scope *cte, query string) string {
	for c := scope; c != nil; c = c.outer {
		if c.entry != nil {
			query = p.part(node{"cte_map": node{"map": []node{c.entry}}}, "") + " FROM (" + query + ")"
		}
	}
	return query
}
