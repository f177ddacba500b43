// Package tree gives types to the syntax tree of a query, which DuckDB writes as JSON.
package tree

import (
	"bytes"
	"encoding/json"
	"errors"
)

// ignored is a member that says nothing which the others do not.
type ignored = json.RawMessage

// Query is a SELECT, or a set operation over others.
type Query struct {
	Type      string     `json:"type"`
	Modifiers []Modifier `json:"modifiers"`
	With      struct {
		Entries []CTE `json:"map"`
	} `json:"cte_map"`

	Items     []Expr  `json:"select_list"`
	From      *From   `json:"from_table"`
	Where     Expr    `json:"where_clause"`
	Groups    []Expr  `json:"group_expressions"`
	GroupSets [][]int `json:"group_sets"`
	Grouping  string  `json:"aggregate_handling"`
	Having    Expr    `json:"having"`
	Qualify   Expr    `json:"qualify"`

	Operation string   `json:"setop_type"`
	All       bool     `json:"setop_all"`
	Branches  []*Query `json:"children"`
}

// GroupsByAll reports GROUP BY ALL.
func (q *Query) GroupsByAll() bool { return q.Grouping == "FORCE_AGGREGATES" }

// Modifier is DISTINCT, ORDER BY or LIMIT.
type Modifier struct {
	Type   string `json:"type"`
	On     []Expr `json:"distinct_on_targets"`
	Orders []Expr `json:"orders"`

	Limit     ignored `json:"limit"`
	Offset    ignored `json:"offset"`
	LimitType ignored `json:"limit_type"`
}

// CTE is an entry of WITH.
type CTE struct {
	Name  string `json:"key"`
	Value struct {
		Columns []string `json:"aliases"`
		Query   *Query   `json:"query_node"`

		Materialized ignored `json:"materialized"`
		Keys         ignored `json:"key_targets"`
		Payloads     ignored `json:"payload_aggregates"`
	} `json:"value"`
}

// Statement holds a whole query, or a subquery.
type Statement struct {
	Query      *Query  `json:"node"`
	Parameters ignored `json:"named_param_map"`
}

// From is a table, a subquery, a call of a table function, or a join of two others.
type From struct {
	Type    string   `json:"type"`
	Alias   string   `json:"alias"`
	Columns []string `json:"column_name_alias"`

	Table      string     `json:"table_name"`
	Schema     string     `json:"schema_name"`
	Subquery   *Statement `json:"subquery"`
	Call       Expr       `json:"function"`
	Ordinality string     `json:"with_ordinality"`

	Left  *From `json:"left"`
	Right *From `json:"right"`
	// Join is INNER, LEFT and so on. Match is REGULAR, CROSS, NATURAL, ASOF and so on.
	Join  string   `json:"join_type"`
	Match string   `json:"ref_type"`
	On    Expr     `json:"condition"`
	Using []string `json:"using_columns"`

	Location      ignored `json:"query_location"`
	Length        ignored `json:"query_location_length"`
	Catalog       ignored `json:"catalog_name"`
	QualifiedName ignored `json:"qualified_name"`
	Implicit      ignored `json:"is_implicit"`
	Flipped       ignored `json:"delim_flipped"`
	Eliminated    ignored `json:"duplicate_eliminated_columns"`
	NearestCount  ignored `json:"nearest_count"`
	NearestOrder  ignored `json:"nearest_order_type"`
	NearestApprox ignored `json:"nearest_approx"`
	Values        ignored `json:"values"`
	ValueNames    ignored `json:"expected_names"`
	ValueTypes    ignored `json:"expected_types"`
}

// ErrUnknown means that a tree has a clause for which these types have no member. Leaving it out would change the answer.
var ErrUnknown = errors.New("the query has a clause of another kind")

// Decode reads the tree of one query.
func Decode(text []byte) (*Query, error) {
	var root struct {
		Error      ignored     `json:"error"`
		Statements []Statement `json:"statements"`
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if decoder.Decode(&root) != nil || len(root.Statements) != 1 {
		return nil, ErrUnknown
	}
	return root.Statements[0].Query, nil
}

// Encode returns the tree of a SELECT of one expression.
func Encode(e Expr) ([]byte, error) {
	query := Expr{
		"type": "SELECT_NODE", "cte_map": Expr{}, "aggregate_handling": "STANDARD_HANDLING",
		"select_list": []Expr{e.As("")}, "from_table": Expr{"type": "EMPTY"},
	}
	return json.Marshal(Expr{"statements": []Expr{{"node": query}}})
}
