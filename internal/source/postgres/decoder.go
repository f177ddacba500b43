package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Decoder turns a table's tuples into rows. It never changes, so goroutines may share it.
type Decoder struct {
	Shape *lakefmt.Shape
	// sources has, for each column of Shape, its position in a tuple.
	sources []int
	readers []reader
}

// Choices are the ways in which a lake's table departs from its source's columns.
type Choices struct {
	// AsText names the columns that keep the server's spelling, whatever their types.
	AsText []string
	// Aliases gives further names to columns, by the name that each takes its values from.
	Aliases []Alias
}

// NameIn returns the name that a column of the source has among some of the lake's.
func (c Choices) NameIn(names []string, column string) string {
	for _, alias := range c.Aliases {
		if alias.Of == column && slices.Contains(names, alias.Name) {
			return alias.Name
		}
	}
	return column
}

// Alias is a second name of a column. A lake's key keeps its name when the source's is renamed.
type Alias struct{ Name, Of string }

// NewDecoder takes the columns in the order of a tuple.
func (db *DB) NewDecoder(ctx context.Context, columns []Column, choices Choices) (*Decoder, error) {
	d := &Decoder{Shape: &lakefmt.Shape{Whole: true}}
	for i, column := range columns {
		m, err := db.mapping(ctx, column.TypeOID, column.Modifier)
		if err != nil {
			return nil, err
		}
		if (m.typ.Kind != schema.String || column.TypeOID == pgtype.TimetzOID) && slices.Contains(choices.AsText, column.Name) {
			m = asText
		}
		d.add(schema.Column{Name: column.Name, Type: m.typ, Semantic: m.semantic, Required: column.Required}, i, m.read)
	}
	for _, alias := range choices.Aliases {
		if i := d.Shape.Index(alias.Of); i >= 0 && d.Shape.Index(alias.Name) < 0 {
			column := d.Shape.Columns[i]
			column.Name = alias.Name
			d.add(column, d.sources[i], d.readers[i])
		}
	}
	return d, nil
}

func (d *Decoder) add(column schema.Column, source int, read reader) {
	d.Shape.Columns, d.sources, d.readers = append(d.Shape.Columns, column), append(d.sources, source), append(d.readers, read)
}

// Source returns the position in a tuple of a column of the shape, or -1.
func (d *Decoder) Source(name string) int {
	if i := d.Shape.Index(name); i >= 0 {
		return d.sources[i]
	}
	return -1
}

// Columns returns the positions in the shape of some positions in a tuple.
func (d *Decoder) Columns(sources []int) (columns []int) {
	for i, source := range d.sources {
		if slices.Contains(sources, source) {
			columns = append(columns, i)
		}
	}
	return columns
}

// Append adds a tuple, in which a null is nil, to row. A value that its column cannot hold, such as
// a decimal's NaN or an array of two dimensions, becomes null, and unfit names the last such column.
func (d *Decoder) Append(row schema.Row, tuple [][]byte) (_ schema.Row, unfit string) {
	for i, read := range d.readers {
		column, text := &d.Shape.Columns[i], tuple[d.sources[i]]
		if text == nil {
			row = row.AppendNull(column.Type.Kind)
		} else if longer, err := read(row, &column.Type, text); err == nil {
			row = longer
		} else {
			row, unfit = row.AppendNull(column.Type.Kind), column.Name
		}
	}
	return row, unfit
}
