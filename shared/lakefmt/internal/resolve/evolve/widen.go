package evolve

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Guessed reports whether an input type was inferred from JSON values. One that JSON cannot show was declared.
func Guessed(in schema.Type, shape *lakefmt.Shape) bool {
	return shape.Inferred && slices.Contains([]schema.Kind{schema.Bool, schema.Int64, schema.Float64, schema.String, schema.Object, schema.List}, in.Kind)
}

// neededType returns the type that a column needs in order to take an input column. A guessed
// type that clashes leaves the column as it is, and its records become dead letters.
func neededType(have schema.Type, in *schema.Column, shape *lakefmt.Shape) (schema.Type, bool) {
	wider, ok := schema.Promote(have, in.Type)
	if Guessed(in.Type, shape) && have.Kind != schema.Unknown && (!ok || wider.Kind != schema.Float64) {
		return have, true
	}
	return wider, ok
}

// widen gives column i a type that holds an input column's values too.
func (v *Evolution) widen(i int, in *schema.Column, shape *lakefmt.Shape) error {
	have, guessed := &v.Columns[i], Guessed(in.Type, shape)
	wider, ok := neededType(have.Type, in, shape)
	switch respells := v.spellsKeys(have.Name) && !sameText(have.Type, wider); {
	case !ok:
		return v.clash(have, in, shape, "neither holds the other's values")
	case wider.Equal(have.Type):
		return nil
	case guessed && have.Type.IsInteger() && slices.Contains(v.beyondDouble, i):
		return nil // One fraction is no reason to round the stored values.
	case respells && (guessed || have.Type.Kind == schema.Bool && in.Type.IsInteger()):
		return nil // The values that fit are cast, and the others set aside.
	case respells:
		return v.clash(have, in, shape, "the stored keys and partition folders are spelled with the old type")
	}
	if i < len(v.stored.Columns) {
		v.noteRewrite(v.stored.Columns[i].Type, wider)
	}
	if have.Type.Kind == schema.Date && wider.Zoned {
		v.advise("column-zone", have.Name, "column %.80q was a date, and older rows have midnight in UTC. "+
			"If the source converted them in another time zone, "+resend, have.Name)
	}
	have.Type = wider
	return nil
}

// noteRewrite records which files Hudi's readers need rewritten for a stored column's change of type.
func (v *Evolution) noteRewrite(stored, wider schema.Type) {
	switch followed, ok := schema.Widen(stored, wider); {
	case !ok || !followed.Equal(wider):
		v.NeedsRecoding = true
	case stored.Kind != schema.Unknown && !stored.IsInteger() && !schema.SameEncoding(stored, wider):
		// They agree on how to convert an old log's integers, and nothing else.
		v.NeedsCompaction = true
	}
}

func (v *Evolution) clash(have, in *schema.Column, shape *lakefmt.Shape, reason string) error {
	remedy := "send it as before, or under a new name, or declare the new type in the setting columns and run cdclake apply --rewrite"
	if shape.Whole && !v.namedInSettings(have.Name) {
		remedy = "to go on in a new column and keep the old values beside it, set schema: supersede; or " + remedy
	}
	return lakefmt.Errorf(lakefmt.ErrConflict, "column %q is %s in the table and %s in the input, and %s: %s", have.Name, have.Type, in.Type, reason, remedy)
}

// spellsKeys reports whether a column's text is part of record keys or partition paths.
func (v *Evolution) spellsKeys(column string) bool {
	return slices.Contains(v.config.Key, column) || slices.Contains(v.config.PartitionColumns(), column)
}

// sameText reports whether values are spelled as before once their column has widened.
func sameText(have, wider schema.Type) bool {
	return have.Kind == schema.Unknown || schema.SameEncoding(have, wider) && !wider.Zoned ||
		have.IsInteger() && wider.Kind == schema.Decimal && wider.Scale == 0
}
