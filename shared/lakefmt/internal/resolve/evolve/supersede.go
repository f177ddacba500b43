package evolve

import (
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A name that the source gives to a column of another type is a new column. It supersedes the
// old one, which keeps its position and its values under a numbered name. Events of the old type
// still come, as replays and from other partitions of the topic, and go to the old column.

// maxReturns is how often a name may go back to an earlier type. Shards that disagree would otherwise never stop.
const maxReturns = 3

// Target returns the position of the column that takes an input column's values.
func (v *Evolution) Target(in *schema.Column) (int, bool) {
	i, known := v.position[in.Name]
	if !known || v.Columns[i].Type.Equal(in.Type) {
		return i, known
	}
	if former := v.former(in); former >= 0 {
		return former, true
	}
	return i, true
}

// former returns the last superseded column that had an input column's name and takes its type, or -1.
func (v *Evolution) former(in *schema.Column) int {
	holds := func(i int) bool {
		wider, ok := schema.Promote(v.Columns[i].Type, in.Type)
		return ok && wider.Equal(v.Columns[i].Type)
	}
	for _, i := range slices.Backward(v.superseded[in.Name]) {
		if v.Columns[i].Type.Equal(in.Type) || holds(i) && !holds(v.position[in.Name]) {
			return i
		}
	}
	return -1
}

// isAnother reports whether an input column is not the table's column of that name, but a newer one.
// time is the database's, or zero.
func (v *Evolution) isAnother(i int, in *schema.Column, shape *lakefmt.Shape, time int64) bool {
	have := &v.Columns[i]
	switch {
	case !shape.Whole || have.Type.Equal(in.Type) || have.Type.Kind == schema.Unknown || in.Type.Kind == schema.Unknown,
		v.namedInSettings(in.Name):
		return false
	case v.former(in) >= 0:
		formers := v.superseded[in.Name]
		return len(formers) < maxReturns && time > v.Columns[formers[len(formers)-1]].Until
	}
	if _, follows := schema.Promote(have.Type, in.Type); !follows && !Guessed(in.Type, shape) {
		return v.config.Schema == lakefmt.Supersede || v.absent[i] || v.wasDropped(i) || v.movedLast(i, shape)
	}
	if !v.absent[i] || have.Type.Kind == in.Type.Kind || have.Type.IsNumber() && in.Type.IsNumber() {
		return false
	}
	if Guessed(in.Type, shape) {
		return true
	}
	// A column also seems dropped after a late event from before it was added. So a plain
	// widening stays one, and so does a type that the column has had or that comes late.
	wider, widens := schema.Widen(have.Type, in.Type)
	hadKind := hadValue(v.versions, i, func(c *schema.Column) any { return c.Type.Kind }, in.Type.Kind)
	return (!widens || wider.Equal(have.Type)) && !hadKind && time > v.sourceTime
}

func (v *Evolution) namedInSettings(name string) bool {
	return v.spellsKeys(name) || name == v.config.Precombine ||
		slices.ContainsFunc(v.config.Partition, func(f lakefmt.PartitionField) bool { return f.Source == name })
}

func (v *Evolution) wasDropped(i int) bool {
	return hadValue(v.versions, i, func(c *schema.Column) any { return c.Dropped }, true)
}

// movedLast reports whether a column comes last in a shape and did not before. That shows a drop and an add with no event between.
func (v *Evolution) movedLast(i int, shape *lakefmt.Shape) bool {
	sent := func(c schema.Column) bool { return v.stored.Index(c.Name) >= 0 && shape.Index(c.Name) >= 0 }
	return shape.Index(v.Columns[i].Name) == len(shape.Columns)-1 && slices.ContainsFunc(v.Columns[i+1:], sent)
}

// supersede gives column i's name, in Hudi's files too, to a new column.
func (v *Evolution) supersede(i int, in *schema.Column, time int64) error {
	old := &v.Columns[i]
	for n := 1; old.Was == ""; n++ {
		name := fmt.Sprintf("%s__%d", in.Name, n)
		if _, taken := v.position[name]; !taken {
			old.Name, old.Field, old.Was = name, groupfile.FieldName(name, v.Schema), in.Name
		}
	}
	old.Dropped, old.Until = true, time
	v.position[old.Name], v.superseded[in.Name] = i, append(v.superseded[in.Name], i)
	v.NeedsRecoding = v.NeedsRecoding || i < len(v.stored.Columns)
	v.Supersessions++
	v.advise("column-superseded", in.Name, "column %.80q was %s and has come back as %s, so it is a new column, and the old values are in %.90q. "+
		"Older rows are null in it. If they have values in the source, "+resend, in.Name, old.Type, in.Type, old.Name)
	return v.append(sourceColumn(in))
}

// noteAbsent remembers the columns that a whole shape lacks.
func (v *Evolution) noteAbsent(shape *lakefmt.Shape) {
	sent := make([]bool, len(v.Columns))
	for n := range shape.Columns {
		if i, known := v.Target(&shape.Columns[n]); known {
			sent[i] = true
		}
	}
	for i := range sent {
		if !sent[i] {
			v.absent[i] = true
		}
	}
}
