package debezium

import (
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// ByLogicalTableRouter merges source tables into one topic. Their keys may overlap, so it adds
// a text to the Kafka key that names the table. The row lacks that column, and borrows it.

// routedFrom is the default name of that field.
const routedFrom = "__dbz__physicalTableIdentifier"

// merges reports a table that may take several source tables. One that is named after its topic takes only one.
func (b *Builder) merges() bool { return b.table.Config.Source == "" }

// withRouterField adds the router's field to a new table's key, where that merges source tables.
func (b *Builder) withRouterField(key []string, m *Message) []string {
	if len(key) > 0 && b.merges() && m.lends(routedFrom) {
		return append(key, routedFrom)
	}
	return key
}

// checkRouterField gives advice, once, where a table merges source tables by a key that does not tell them apart.
func (b *Builder) checkRouterField(m *Message) {
	key := b.table.Config.Key
	for _, name := range append(m.namedKey(), routedFrom) {
		isAdded := name == routedFrom || m.Kind == lakefmt.Put && !has(m.row.value, name) && b.holdsKey(m.key.value)
		if isAdded && b.merges() && m.lends(name) && !slices.Contains(key, name) {
			b.notice("router-key", "", fmt.Sprintf("the records are from several source tables, and the key %v does not name the table, so rows with "+
				"the same key overwrite each other: if there can be such rows, add %.80s to the setting key, and run cdclake apply --rewrite", key, name))
		}
	}
}

// lends reports whether the Kafka key has a text of that name.
func (m *Message) lends(name string) bool { return m.key.value.Get(name).Kind() == jsontape.String }

// borrowKey completes the encoded row with the key columns that its layout lacks, and returns the shape that it then has.
func (b *Builder) borrowKey(l *layout, m *Message) *lakefmt.Shape {
	if !slices.Contains(l.key, -1) {
		return l.shape
	}
	shape, isNew := b.borrowed[l.shape], false
	if shape == nil {
		shape, isNew = new(*l.shape), true
		shape.Columns = slices.Clone(shape.Columns)
		b.borrowed[l.shape] = shape
	}
	for n, name := range b.table.Config.Key {
		if l.key[n] >= 0 {
			continue
		}
		b.row = b.row.AppendBytes(m.key.value.Get(name).Text())
		if isNew {
			shape.Columns = append(shape.Columns, schema.Column{Name: name, Type: schema.Type{Kind: schema.String}})
		}
	}
	return shape
}
