package plan

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// node is an object in the JSON form of DuckDB's syntax tree. Reading a missing member gives a zero value.
type node map[string]any

func (n node) text(member string) string {
	s, _ := n[member].(string)
	return s
}

func (n node) child(member string) node {
	child, _ := n[member].(map[string]any)
	return child
}

func (n node) list(member string) []any {
	items, _ := n[member].([]any)
	return items
}

func (n node) children(member string) (children []node) {
	for _, item := range n.list(member) {
		if child, ok := item.(map[string]any); ok {
			children = append(children, child)
		}
	}
	return children
}

func (n node) texts(member string) (texts []string) {
	for _, item := range n.list(member) {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

// offset is where the node starts in the query, or -1.
func (n node) offset() int {
	number, _ := n["query_location"].(json.Number)
	if offset, err := number.Int64(); err == nil {
		return int(offset)
	}
	return -1
}

// below lists the nodes directly under n, except those in the named members.
func (n node) below(except ...string) (nodes []node) {
	var collect func(v any)
	collect = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			nodes = append(nodes, v)
		case []any:
			for _, item := range v {
				collect(item)
			}
		}
	}
	for _, member := range slices.Sorted(maps.Keys(n)) {
		if !slices.Contains(except, member) {
			collect(n[member])
		}
	}
	return nodes
}

// all reports whether ok holds for n and every node under it.
func (n node) all(ok func(node) bool) bool {
	return ok(n) && !slices.ContainsFunc(n.below(), func(child node) bool { return !child.all(ok) })
}

func decode(tree []byte) (root node, err error) {
	decoder := json.NewDecoder(bytes.NewReader(tree))
	decoder.UseNumber()
	err = decoder.Decode(&root)
	return root, err
}

func conjuncts(expression node) (parts []node) {
	switch {
	case expression == nil:
		return nil
	case expression.text("type") != "CONJUNCTION_AND":
		return []node{expression}
	}
	for _, child := range expression.children("children") {
		parts = append(parts, conjuncts(child)...)
	}
	return parts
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
