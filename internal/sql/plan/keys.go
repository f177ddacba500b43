package plan

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A choice is a condition that limits a key column to some values, such as id IN (1, 2).
type choice struct {
	// values are expressions, or with subquery set, one query.
	values   []node
	subquery bool
	// peers are the relations over which the values may be evaluated.
	peers []node
}

// choices finds column = value, column IN (...) and USING (column) among the ref's conditions.
func (n *narrower) choices(column string) (found []choice) {
	for _, c := range n.ref.conditions {
		e, ch := c.expression, choice{peers: c.peers}
		switch kind, list := e.Text("type"), e.Children("children"); {
		case c.using && n.ref.is(e, column):
			ch.values = []node{e}
		case kind == "COMPARE_EQUAL" && n.ref.is(e.Child("left"), column):
			ch.values = []node{e.Child("right")}
		case kind == "COMPARE_EQUAL" && n.ref.is(e.Child("right"), column):
			ch.values = []node{e.Child("left")}
		case kind == "COMPARE_IN" && n.ref.is(list[0], column):
			ch.values = list[1:]
		case e.Text("subquery_type") == "ANY" && e.Text("comparison_type") == "COMPARE_EQUAL" && n.ref.is(e.Child("child"), column):
			ch.values, ch.subquery = []node{{"type": "SUBQUERY", "subquery": e["subquery"]}}, true
		default:
			continue
		}
		if len(ch.values) == 1 && n.isOuterColumn(ch.values[0]) {
			ch.peers = slices.Concat(ch.peers, c.outer)
		}
		if !slices.ContainsFunc(ch.values, func(v node) bool { return !n.repeatable(v) }) {
			found = append(found, ch)
		}
	}
	return found
}

// isOuterColumn reports whether an expression is a column that the ref's own table cannot supply.
func (n *narrower) isOuterColumn(e node) bool {
	path := e.Path()
	return len(path) == 2 && !syntax.SameName(path[0], n.ref.alias()) &&
		n.ref.column(node{"class": "COLUMN_REF", "column_names": []any{path[0]}}) == nil
}

// byKey sets the ref's keys if every key column is given by constants or by the rows of one peer.
func (n *narrower) byKey(ctx context.Context) error {
	if n.ref.Table.Config.Keyless {
		return nil
	}
	key := KeySchema(n.ref.Table.Schema, n.ref.Table.Config.Key)
	choices, peers := make([][]choice, len(key.Columns)), []node{nil}
	for i, column := range key.Columns {
		if choices[i] = n.choices(column.Name); choices[i] == nil || !hasCanonicalText(column.Type) {
			return nil
		}
		for _, ch := range choices[i] {
			for _, peer := range ch.peers {
				if !containsNode(peers, peer) && n.repeatable(peer) {
					peers = append(peers, peer)
				}
			}
		}
	}
	for _, peer := range peers {
		probe, err := n.keyProbe(ctx, key, choices, peer)
		if err == nil && probe != "" {
			err = n.lookUp(ctx, probe, key)
		}
		if err != nil {
			return err
		}
		if n.ref.Table.Query.Keys != nil {
			n.plan.relyOn(peer)
			for _, ch := range slices.Concat(choices...) {
				n.plan.relyOn(ch.values...)
			}
			return nil
		}
	}
	return nil
}

// containsNode compares nodes by identity.
func containsNode(nodes []node, n node) bool {
	return slices.ContainsFunc(nodes, func(m node) bool { return reflect.ValueOf(m).Pointer() == reflect.ValueOf(n).Pointer() })
}

// hasCanonicalText reports whether equal values of a type always have the same text, as a lookup by key needs.
// Floats do not: 0.0 equals -0.0.
func hasCanonicalText(t schema.Type) bool {
	return !slices.Contains([]schema.Kind{schema.Float32, schema.Float64, schema.Object, schema.List, schema.Unknown}, t.Kind)
}

// keyProbe returns a query for the keys that a peer's rows can match, or "". With a nil peer it uses only constants.
func (n *narrower) keyProbe(ctx context.Context, key *schema.Schema, choices [][]choice, peer node) (string, error) {
	for _, column := range choices {
		if !slices.ContainsFunc(column, func(ch choice) bool { return n.maySupply(peer, ch) }) {
			return "", nil
		}
	}
	from := ""
	if peer != nil {
		from = " FROM " + n.relation(peer)
	}
	lists := make([]string, len(choices))
	for i, column := range key.Columns {
		list, err := n.valueList(ctx, column.Type, choices[i], peer, from)
		if list == "" {
			return "", err
		}
		lists[i] = fmt.Sprintf(`%s AS "#%d"`, list, i)
	}
	probe := "SELECT " + strings.Join(lists, ", ") + from
	for i := range lists {
		probe = fmt.Sprintf(`SELECT * REPLACE (unnest("#%d") AS "#%[1]d") FROM (%s)`, i, probe)
	}
	return n.within(n.ref.ctes, fmt.Sprintf("SELECT DISTINCT * FROM (%s) LIMIT %d", probe, MaxKeys+1)), n.err
}

// maySupply is false if a choice is a column that the peer plainly lacks. That spares a join of many tables a probe for each pair.
func (n *narrower) maySupply(peer node, ch choice) bool {
	value := ch.values[0]
	if value.Class() != "COLUMN_REF" || isWord(value, clockWords) {
		return true
	}
	table, isRef := n.plan.named[peer.Offset()].(*Ref)
	if !isRef || table.Table == nil || peer.Text("type") != "BASE_TABLE" || len(peer.List("column_name_alias")) > 0 {
		return peer != nil
	}
	return table.column(value) != nil
}

// valueList returns SQL for the list of values of the first choice that the peer alone can evaluate, or "".
func (n *narrower) valueList(ctx context.Context, column schema.Type, choices []choice, peer node, from string) (string, error) {
	for _, ch := range choices {
		if peer != nil && !containsNode(ch.peers, peer) {
			continue
		}
		var list string
		if ch.subquery {
			list = "ARRAY(SELECT DISTINCT * FROM " + n.relation(ch.values[0]) + ")"
		} else {
			list = "[" + n.expressions(ch.values...) + "]"
		}
		types, err := n.types(ctx, "SELECT "+list+from)
		if err != nil {
			return "", err
		}
		// For any other pair of types DuckDB would cast the column to compare it, so '01' would equal 1 and a lookup would miss it.
		if len(types) == 1 && (types[0] == "VARCHAR[]" || column.Kind != schema.String && types[0] != "DOUBLE[]" && types[0] != "FLOAT[]") {
			return list, nil
		}
	}
	return "", nil
}

func (n *narrower) lookUp(ctx context.Context, probe string, key *schema.Schema) error {
	keys, rows, err := Keys(n.db.Rows(ctx, probe, key), key)
	if err == nil && rows <= MaxKeys {
		n.ref.Table.Query.Keys = keys
	}
	return err
}

// KeySchema returns a table's key columns, in the key's order.
func KeySchema(table *schema.Schema, key []string) *schema.Schema {
	s := &schema.Schema{}
	for _, name := range key {
		s.Columns = append(s.Columns, table.Columns[table.Index(name)])
	}
	return s
}

// Keys returns the distinct rows with no null, as text for RowQuery.Keys, and the count of all rows.
// The keys are never nil, which RowQuery would take for every row.
func Keys(rows source.Rows, key *schema.Schema) (keys [][]string, count int, err error) {
	var values []schema.Value
	keys = [][]string{}
	for row, err := range rows {
		if err == nil {
			values, err = key.Split(row, values)
		}
		if err != nil {
			return nil, 0, err
		}
		count++
		if slices.ContainsFunc(values, func(v schema.Value) bool { return v == nil }) {
			continue
		}
		texts := make([]string, len(values))
		for i, v := range values {
			texts[i] = string(key.Columns[i].Type.AppendText(nil, v))
		}
		keys = append(keys, texts)
	}
	// The cast to the key's type may have made duplicates.
	slices.SortFunc(keys, slices.Compare)
	return slices.CompactFunc(keys, slices.Equal), count, nil
}
