package query

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Description is a table's columns, and how they came to be.
type Description struct {
	Table     string          `json:"table"`
	Key       []string        `json:"key"`
	Partition []string        `json:"partition"`
	Columns   []schema.Column `json:"columns"`
	// History is oldest first.
	History    []SchemaStep        `json:"history"`
	Savepoints []lakefmt.Savepoint `json:"savepoints,omitempty"`
	// Audit lists what was destroyed or replaced, oldest first.
	Audit []lakefmt.Audit `json:"audit,omitempty"`
}

// SchemaStep is one version of the schema, and its difference from the one before.
type SchemaStep struct {
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	Changes []ColumnChange  `json:"changes"`
	Columns []schema.Column `json:"columns"`
}

// ColumnChange is one thing that happened to a column.
type ColumnChange struct {
	// Change is added, retyped, dropped, restored, superseded or nullable.
	Change string      `json:"change"`
	Column string      `json:"column"`
	Type   schema.Type `json:"type"`
	// Was is the type that a retyped column had.
	Was *schema.Type `json:"was,omitempty"`
}

// Describe returns a table's schema with its history.
func Describe(ctx context.Context, l *lake.Lake, name string) (*Description, error) {
	_, view, err := open(ctx, l, name)
	if err != nil {
		return nil, err
	}
	d := &Description{
		Table: name, Key: append([]string{}, view.Config().Key...), Partition: partitioning(view.Config()),
		Columns: append([]schema.Column{}, view.Schema().Columns...), History: []SchemaStep{}, Audit: view.Audit(), Savepoints: view.Savepoints(),
	}
	var previous []schema.Column
	for _, step := range view.Schemas() {
		if columns := step.Schema.Columns; len(columns) > 0 {
			d.History = append(d.History, SchemaStep{step.Version, step.Instant, difference(previous, columns), columns})
			previous = columns
		}
	}
	return d, nil
}

// difference compares columns by index, since a column keeps its index in every version of the schema.
func difference(before, after []schema.Column) []ColumnChange {
	changes := []ColumnChange{}
	for i, column := range after {
		record := func(change string, was *schema.Type) {
			changes = append(changes, ColumnChange{change, column.Name, column.Type, was})
		}
		if i >= len(before) {
			record("added", nil)
			continue
		}
		old := before[i]
		if !old.Type.Equal(column.Type) {
			record("retyped", &old.Type)
		}
		switch {
		case column.Was != old.Was:
			record("superseded", nil)
		case column.Dropped && !old.Dropped:
			record("dropped", nil)
		case old.Dropped && !column.Dropped:
			record("restored", nil)
		case old.Required && !column.Required:
			record("nullable", nil)
		}
	}
	return changes
}
