// Package lineage says what feeds each table, view and stream of a lake. It needs no DuckDB.
package lineage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/sql/catalog"
)

// The kinds of [Node].
const (
	Database     = "database"
	Topic        = "topic"
	Table        = "table"
	View         = "view"
	Materialized = "materialized_view"
	Stream       = "stream"
)

// Node is something that holds rows or passes them on.
type Node struct {
	ID   string `json:"id"`
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Inputs has the IDs of the nodes that feed it.
	Inputs []string `json:"inputs"`
	SQL    string   `json:"sql,omitempty"`
}

type graph struct {
	catalog *catalog.Catalog
	nodes   map[string]*Node
}

// Of returns the nodes by ID. Scans, and the intermediate tables of materialized views, are not among them.
// A named token gets only the views whose tables it reads, and no SQL, which may name what is hidden from it.
func Of(tables []query.Summary, c *catalog.Catalog, grant *access.Grant) []Node {
	g := graph{c, map[string]*Node{}}
	for _, t := range tables {
		if catalog.ViewOfState(t.Name) == "" {
			g.add(Table, t.Name).Inputs = g.source(t.Source)
		}
	}
	for _, m := range c.Materialized {
		node := g.add(Table, m.Name)
		node.Kind, node.SQL, node.Inputs = Materialized, m.SQL, g.nearest(m.Inputs, m.Views)
	}
	for _, v := range c.Views {
		if !slices.ContainsFunc(v.Tables, func(table string) bool { return !grant.Reads(table) }) {
			node := g.add(View, v.Name)
			node.SQL, node.Inputs = v.SQL, g.nearest(v.Tables, v.Reads)
		}
	}
	for _, s := range c.Streams {
		// Looking rows up in its own target is not being fed by it.
		read := slices.DeleteFunc(slices.Clone(s.Tables), func(name string) bool { return name == s.Target })
		node := g.add(Stream, s.Name)
		node.SQL, node.Inputs = s.SQL, g.nearest(read, s.Views)
		if target := g.nodes[id(Table, s.Target)]; target != nil {
			target.Inputs = append(target.Inputs, node.ID)
		}
	}
	nodes := g.list()
	for i := 0; grant != nil && i < len(nodes); i++ {
		nodes[i].SQL = ""
	}
	return nodes
}

func id(kind, name string) string { return kind + ":" + name }

func (g graph) add(kind, name string) *Node {
	key := id(kind, name)
	g.nodes[key] = cmp.Or(g.nodes[key], &Node{ID: key, Kind: kind, Name: name})
	return g.nodes[key]
}

// source adds the database or the topic that a table's Config.Source names, if it names one.
func (g graph) source(label string) []string {
	if database, _ := cut.ParseLabel(label); database != "" {
		return []string{g.add(Database, database).ID}
	}
	// No topic has a space in its name, and the label of a table that SQL keeps does.
	if topic := tables.ParseSource(label).Topic; topic != "" && !strings.Contains(topic, " ") {
		return []string{g.add(Topic, topic).ID}
	}
	return nil
}

// nearest leaves out of the tables and views that something reads those that it has through one of the views.
func (g graph) nearest(tables, views []string) (inputs []string) {
	var behind []string
	for _, name := range views {
		if v := g.catalog.View(name); v != nil {
			inputs, behind = append(inputs, id(View, v.Name)), slices.Concat(behind, ids(Table, v.Tables), ids(View, v.Reads))
		}
	}
	return slices.DeleteFunc(append(inputs, ids(Table, tables)...), func(input string) bool { return slices.Contains(behind, input) })
}

func ids(kind string, names []string) []string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = id(kind, name)
	}
	return keys
}

// list drops the inputs that are no nodes, such as a table that has been deleted.
func (g graph) list() []Node {
	nodes := []Node{}
	for _, node := range g.nodes {
		known := slices.DeleteFunc(append([]string{}, node.Inputs...), func(input string) bool { return g.nodes[input] == nil })
		slices.Sort(known)
		node.Inputs = slices.Compact(known)
		nodes = append(nodes, *node)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.ID, b.ID) })
	return nodes
}
