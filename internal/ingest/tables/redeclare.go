package tables

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Redeclared returns the table's columns that next gives a new declaration, or nil.
// It refuses one that their values would contradict. Whoever stores next must ask first.
func Redeclared(stored, next *lakefmt.Config, s *schema.Schema) (shape *lakefmt.Shape, _ error) {
	for _, name := range slices.Sorted(maps.Keys(next.Columns)) {
		i := s.Index(name)
		declared, err := codec.Declared(next.Columns[name])
		// The declaration of a column that is masked as text says only how to read its input.
		if i < 0 || err != nil || next.Mask.Of(name).GivesText() || stored.Columns[name] == next.Columns[name] {
			continue
		}
		have, want := s.Columns[i].Type, declared.Type
		if !converts(have, want) || s.Columns[i].From == want.String() && !have.Equal(want) {
			return nil, lakefmt.Errorf(lakefmt.ErrConflict, "setting columns declares %s as %s, but the table holds it as %s: "+
				"remove the line, or convert the stored values with cdclake apply --rewrite", name, want, have)
		}
		shape = cmp.Or(shape, &lakefmt.Shape{})
		shape.Columns = append(shape.Columns, schema.Column{Name: name, Type: want})
	}
	return shape, nil
}

// converts reports whether a column's values mean the same under a declared type.
func converts(have, want schema.Type) bool {
	if _, widens := schema.Widen(have, want); widens {
		return have.Kind != schema.String || want.Kind == schema.String
	}
	wider, promotes := schema.Promote(have, want)
	return promotes && wider.Kind == want.Kind && have.Kind != schema.List
}
