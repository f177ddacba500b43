// Package evolve works out how the shapes of a commit's events change a table's schema. It does no I/O.
package evolve

import (
	"fmt"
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
	// NeedsRecoding marks one that they follow only if every file is written again.
	NeedsRecoding bool
	// Supersessions counts the columns that have given up their names.
	Supersessions int
	Notices       []lakefmt.Notice

	stored   *schema.Schema
	versions []lakefmt.SchemaVersion
	config   *lakefmt.Config
	position map[string]int
	// beyondDouble lists the bigint columns that hold a value which a double would round.
	beyondDouble []int
	// last is the shape of the last whole row that was applied.
	last     *lakefmt.Shape
	compared map[*lakefmt.Shape]bool
	// superseded lists the columns that once had a name, oldest first. absent holds those that the source has been seen without.
	superseded map[string][]int
	absent     map[int]bool
	// hasRows and sourceTime describe the table before the commit.
	hasRows    bool
	sourceTime int64
}

// New starts from a state's schema. config holds the settings that the commit runs under.
func New(s *state.State, config *lakefmt.Config) *Evolution {
	v := &Evolution{
		Schema: s.Schema().Clone(), stored: s.Schema(), versions: s.Schemas,
		config: config, beyondDouble: s.BeyondDouble, position: map[string]int{},
		compared: map[*lakefmt.Shape]bool{}, superseded: map[string][]int{}, absent: map[int]bool{},
		hasRows: s.Figures.Inserted > s.Figures.Deleted, sourceTime: s.Figures.SourceTime,
	}
	for i, column := range v.Columns {
		v.position[column.Name] = i
		if column.Dropped {
			v.absent[i] = true
		}
		if column.Was != "" {
			v.superseded[column.Was] = append(v.superseded[column.Was], i)
		}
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

// Add appends a shape's new columns, and widens those whose type has grown. time is the database's, or zero.
func (v *Evolution) Add(shape *lakefmt.Shape, time int64) error {
	if v.config.Schema == lakefmt.Enforce && len(v.stored.Columns) > 0 {
		if difference := v.difference(shape); len(difference) > 0 {
			return lakefmt.Errorf(lakefmt.ErrConflict, "the table has schema: enforce, and the input differs (%s): "+
				"undo the change in the source, or set schema: evolve", strings.Join(difference, "; "))
		}
	}
	firstAdded := len(v.Columns)
	for n := range shape.Columns {
		in := &shape.Columns[n]
		i, known := v.position[in.Name]
		var err error
		switch field := v.derivedField(in.Name); {
		case !known && field != nil:
			err = v.append(derivedColumn(*field))
		case !known:
			err = v.append(sourceColumn(in))
		case field != nil, Converts(&v.Columns[i], in.Type):
		case v.isAnother(i, in, shape, time):
			err = v.supersede(i, in, time)
		case v.former(in) < 0:
			err = v.widen(i, in, shape)
		}
		if err != nil {
			return err
		}
	}
	if shape.Whole {
		v.noteAbsent(shape)
		v.noteReplaced(shape, firstAdded)
	}
	return nil
}

func sourceColumn(in *schema.Column) schema.Column {
	return schema.Column{Name: in.Name, Type: in.Type, Semantic: in.Semantic, Required: in.Required}
}

func (v *Evolution) append(column schema.Column) error {
	if len(v.Columns) == maxColumns {
		return lakefmt.Errorf(lakefmt.ErrTooLarge, "column %.80q would take the table past %d columns: keep variable fields in one json column", column.Name, maxColumns)
	}
	column.Field = groupfile.FieldName(column.Name, v.Schema)
	v.position[column.Name], v.Columns = len(v.Columns), append(v.Columns, column)
	return nil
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
		if wider, ok := neededType(have.Type, &in, shape); !have.Derived && !Converts(&have, in.Type) && have.Type.Kind != schema.Unknown && (!ok || !wider.Equal(have.Type)) {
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
	if shape == v.last || !shape.Whole {
		return
	}
	if v.mayDiffer(shape) {
		v.compare(shape)
	}
	v.last = shape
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
		if in != nil && !column.Type.Equal(in.Type) && v.former(in) >= 0 {
			continue // The event is from before the column.
		}
		column.Dropped = in == nil && !column.Derived
		if in != nil && !column.Derived && !shape.Inferred {
			column.Required, column.Semantic = in.Required, in.Semantic
		}
	}
}
