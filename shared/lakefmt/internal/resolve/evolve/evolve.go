// Package evolve works out how the shapes of a commit's events change a table's schema. It does no I/O.
package evolve

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxColumns is the most columns that a table has, dropped ones included.
const maxColumns = 4096

// Evolution is a table's schema as one commit changes it. Columns are only ever appended.
type Evolution struct {
	*schema.Schema
	// NeedsCompaction marks a change that Hudi's readers follow only if no current slice has an older log.
	NeedsCompaction bool

	stored   *schema.Schema
	versions []lakefmt.SchemaVersion
	config   *lakefmt.Config
	position map[string]int
	// beyondDouble lists the bigint columns that hold a value which a double would round.
	beyondDouble []int
	// last is the shape of the last whole row that was applied.
	last *lakefmt.Shape
}

// New starts from a state's schema. config holds the settings that the commit runs under.
func New(s *state.State, config *lakefmt.Config) *Evolution {
	v := &Evolution{
		Schema: s.Schema().Clone(), stored: s.Schema(), versions: s.Schemas,
		config: config, beyondDouble: s.BeyondDouble, position: map[string]int{},
	}
	for i, column := range v.Columns {
		v.position[column.Name] = i
	}
	return v
}

// Position finds a column by name.
func (v *Evolution) Position(name string) (int, bool) {
	i, ok := v.position[name]
	return i, ok
}

// Converter converts rows of the stored schema to the evolved one. It is nil if they are encoded alike.
func (v *Evolution) Converter() *schema.Converter {
	return schema.NewConverter([]*schema.Schema{v.stored, v.Schema})
}

// Add appends a shape's new columns, and widens those whose type has grown.
func (v *Evolution) Add(shape *lakefmt.Shape) error {
	if v.config.Schema == lakefmt.Enforce && len(v.stored.Columns) > 0 {
		if difference := v.difference(shape); len(difference) > 0 {
			return lakefmt.Errorf(lakefmt.ErrConflict, "the table has schema: enforce, and the input differs (%s): "+
				"undo the change in the source, or set schema: evolve", strings.Join(difference, "; "))
		}
	}
	for _, in := range shape.Columns {
		i, known := v.position[in.Name]
		var err error
		switch field := v.derivedField(in.Name); {
		case !known && field != nil:
			err = v.append(derivedColumn(*field))
		case !known:
			err = v.append(schema.Column{Name: in.Name, Type: in.Type, Semantic: in.Semantic, Required: in.Required})
		case field == nil:
			err = v.widen(&v.Columns[i], in, shape)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *Evolution) append(column schema.Column) error {
	if len(v.Columns) == maxColumns {
		return lakefmt.Errorf(lakefmt.ErrTooLarge, "column %.80q would take the table past %d columns: keep variable fields in one json column", column.Name, maxColumns)
	}
	column.Field = groupfile.FieldName(column.Name, v.Schema)
	v.position[column.Name], v.Columns = len(v.Columns), append(v.Columns, column)
	return nil
}

// Guessed reports whether an input type was inferred from JSON values. One that JSON cannot show was declared.
func Guessed(in schema.Type, shape *lakefmt.Shape) bool {
	return shape.Inferred && slices.Contains([]schema.Kind{schema.Bool, schema.Int64, schema.Float64, schema.String, schema.Object, schema.List}, in.Kind)
}

// neededType returns the type that a column needs in order to take an input column. A guessed
// type that clashes leaves the column as it is, and its records become dead letters.
func neededType(have schema.Type, in schema.Column, shape *lakefmt.Shape) (schema.Type, bool) {
	wider, ok := schema.Widen(have, in.Type)
	if Guessed(in.Type, shape) && have.Kind != schema.Unknown && (!ok || wider.Kind != schema.Float64) {
		return have, true
	}
	return wider, ok
}

func (v *Evolution) widen(have *schema.Column, in schema.Column, shape *lakefmt.Shape) error {
	wider, ok := neededType(have.Type, in, shape)
	if ok && wider.Equal(have.Type) {
		return nil
	}
	if Guessed(in.Type, shape) && have.Type.IsInteger() && slices.Contains(v.beyondDouble, v.position[have.Name]) {
		return nil // One fraction is no reason to round the stored values.
	}
	reason := "Hudi's readers cannot follow that change"
	if ok && have.Type.Kind != schema.Unknown && v.spellsKeys(have.Name) && (!schema.SameEncoding(have.Type, wider) || wider.Zoned) {
		if Guessed(in.Type, shape) {
			return nil
		}
		ok, reason = false, "the stored keys and partition folders are spelled with the old type"
	}
	if !ok {
		return lakefmt.Errorf(lakefmt.ErrConflict, "column %q is %s in the table and %s in the input, and %s: "+
			"send it as before, or under a new name, or write to a new table", have.Name, have.Type, in.Type, reason)
	}
	// Hudi's readers agree on how to convert an old log's integers, and nothing else.
	rewritesLogs := !have.Type.IsInteger()
	if v.stored.Index(have.Name) >= 0 && have.Type.Kind != schema.Unknown && rewritesLogs && !schema.SameEncoding(have.Type, wider) {
		v.NeedsCompaction = true
	}
	have.Type = wider
	return nil
}

// spellsKeys reports whether a column's text is part of record keys or partition paths.
func (v *Evolution) spellsKeys(column string) bool {
	return slices.Contains(v.config.Key, column) || slices.Contains(v.config.PartitionColumns(), column)
}

// difference lists how a shape departs from the stored schema.
func (v *Evolution) difference(shape *lakefmt.Shape) (lines []string) {
	for _, in := range shape.Columns {
		i := v.stored.Index(in.Name)
		if i < 0 || v.stored.Columns[i].Dropped && !in.Dropped {
			lines = append(lines, fmt.Sprintf("added column %q %s", in.Name, in.Type))
			continue
		}
		have := v.stored.Columns[i]
		if wider, ok := neededType(have.Type, in, shape); !have.Derived && have.Type.Kind != schema.Unknown && (!ok || !wider.Equal(have.Type)) {
			lines = append(lines, fmt.Sprintf("column %q changed from %s to %s", in.Name, have.Type, in.Type))
		}
		if have.Required && !in.Required && shape.Whole && !shape.Inferred {
			lines = append(lines, fmt.Sprintf("column %q became nullable", in.Name))
		}
	}
	for _, have := range v.stored.Columns {
		if shape.Whole && !have.Derived && !have.Dropped && shape.Index(have.Name) < 0 {
			lines = append(lines, fmt.Sprintf("dropped column %q", have.Name))
		}
	}
	return lines
}

// Applied tells it that a row of a shape was written. The last whole row says which columns are dropped or nullable.
func (v *Evolution) Applied(shape *lakefmt.Shape) {
	if shape.Whole {
		v.last = shape
	}
}

// Result returns the new schema, or nil if it is the stored one. It comes after all rows are built.
func (v *Evolution) Result(now time.Time) *schema.Schema {
	if v.last != nil {
		v.follow(v.last)
		holdBack(v.Schema, v.versions, now)
	}
	if v.Equal(v.stored) {
		return nil
	}
	return v.Schema
}

// follow gives the stored columns a whole shape's attributes, none of which changes how a row is encoded.
func (v *Evolution) follow(shape *lakefmt.Shape) {
	sent := map[string]*schema.Column{}
	for i := range shape.Columns {
		sent[shape.Columns[i].Name] = &shape.Columns[i]
	}
	for i := range v.stored.Columns {
		column := &v.Columns[i]
		in := sent[column.Name]
		column.Dropped = in == nil && !column.Derived
		if in != nil && !column.Derived && !shape.Inferred {
			column.Required, column.Semantic = in.Required, in.Semantic
		}
	}
}
