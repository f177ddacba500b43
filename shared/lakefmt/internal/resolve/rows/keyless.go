package rows

import (
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// BuildWhole builds a row of a table with no key: an event's own, or the one that it replaces.
func (b *Builder) BuildWhole(shape *lakefmt.Shape, row schema.Row, out *Built) error {
	if shape == nil {
		return errors.New("the table has no key, so the record needs a whole row")
	}
	return b.Build(&lakefmt.Event{Shape: shape, Row: row}, lakefmt.Put, out)
}

// Compared returns the table's columns in which a row must equal one of a shape. A whole row
// lacks only what its source has dropped. In any other, a missing column is a null.
func (b *Builder) Compared(shape *lakefmt.Shape) (columns []int) {
	p := b.plan(shape)
	for i, column := range b.schema.Columns {
		if !column.Derived && (p.columns[i].source >= 0 || !shape.Whole && !column.Dropped) {
			columns = append(columns, i)
		}
	}
	return columns
}

// Width returns how many of the table's columns a row of a shape was aware of. It may have had a default in any later one.
func (b *Builder) Width(shape *lakefmt.Shape) int {
	p := b.plan(shape)
	for i, step := range slices.Backward(p.columns) {
		if step.source >= 0 || !shape.Whole {
			return i + 1
		}
	}
	return 0
}
