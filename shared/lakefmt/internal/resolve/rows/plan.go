package rows

import (
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// plan is a shape compiled against the table's schema.
type plan struct {
	// columns has a step for each of the table's columns, and key one for each key column.
	columns    []step
	key        []step
	precombine step
	// integers lists the columns of type Int64.
	integers []int
	// verbatim means that the table's row starts with the input row, byte for byte.
	verbatim bool
}

// step takes one value from an input row.
type step struct {
	name string
	// source is the position in the shape, or -1.
	source int
	// cast is nil if the bytes need no change.
	cast schema.Cast
	// typ is the type of the result.
	typ schema.Type
}

func (s *step) value(input []schema.Value) (schema.Value, error) {
	if s.source < 0 {
		return nil, nil
	}
	v := input[s.source]
	if s.cast == nil || v == nil {
		return v, nil
	}
	v, err := s.cast.Value(v)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", s.name, err)
	}
	return v, nil
}

func compile(v *evolve.Evolution, config *lakefmt.Config, shape *lakefmt.Shape) *plan {
	sources := make(map[string]int, len(shape.Columns))
	for i := range shape.Columns {
		name := shape.Columns[i].Name
		if target, known := v.Target(&shape.Columns[i]); known {
			name = v.Columns[target].Name
		}
		sources[name] = i
	}
	p := &plan{precombine: newStep(v, shape, sources, config.Precombine)}
	for i, column := range v.Columns {
		p.columns = append(p.columns, newStep(v, shape, sources, column.Name))
		if p.columns[i].typ.Kind == schema.Int64 {
			p.integers = append(p.integers, i)
		}
	}
	p.verbatim = len(shape.Columns) <= len(v.Columns)
	for i := 0; p.verbatim && i < len(shape.Columns); i++ {
		p.verbatim = p.columns[i].source == i && p.columns[i].cast == nil && !v.Columns[i].Derived
	}
	for _, name := range config.Key {
		s := newStep(v, shape, sources, name)
		if s.source >= 0 && s.typ.IsInteger() && shape.Columns[s.source].Type.IsInteger() {
			// A delete may bring a wider key before any row does.
			s.cast = nil
		}
		p.key = append(p.key, s)
	}
	return p
}

func newStep(v *evolve.Evolution, shape *lakefmt.Shape, sources map[string]int, name string) step {
	source, sent := sources[name]
	if !sent {
		return step{name: name, source: -1}
	}
	s := step{name: name, source: source, typ: shape.Columns[source].Type}
	i, known := v.Position(name)
	if !known || v.Columns[i].Derived || v.Columns[i].Type.Kind == schema.Unknown {
		return s
	}
	from, to := s.typ, v.Columns[i].Type
	s.typ = to
	switch guess := evolve.Guessed(from, shape); {
	case evolve.Converts(&v.Columns[i], from) && !schema.SameEncoding(from, to):
		s.cast = converted(from, &v.Columns[i])
	case guess && to.Kind == schema.String && from.Kind != schema.String, guess && (from.Kind == schema.Bool) != (to.Kind == schema.Bool):
		s.cast = mismatch(from, to)
	case schema.SameEncoding(from, to):
	case guess && from.Kind == schema.Int64 && to.Kind == schema.Float64:
		s.cast = toDoubleUnrounded
	default:
		if s.cast = schema.NewCast(from, to); s.cast == nil {
			s.cast = mismatch(from, to)
		}
	}
	return s
}

// converted returns the cast for input that still has the type which a rewrite has taken the column from.
func converted(from schema.Type, to *schema.Column) schema.Cast {
	if cast := schema.NewConversion(from, to.Type, to.Encoding); cast != nil {
		return cast
	}
	return mismatch(from, to.Type)
}

func mismatch(from, to schema.Type) schema.Cast {
	return func(schema.Row, schema.Value) (schema.Row, error) {
		return nil, fmt.Errorf("the value is %s and the table has %s: correct the value, or declare the column's type under columns", from, to)
	}
}

func toDoubleUnrounded(dst schema.Row, v schema.Value) (schema.Row, error) {
	if n := v.Int(); !fitsDouble(n) {
		return nil, fmt.Errorf("%d would be rounded in a double column: send it with a decimal point if that is meant", n)
	}
	return dst.AppendFloat64(float64(v.Int())), nil
}

func fitsDouble(n int64) bool { return float64(n) < 1<<63 && int64(float64(n)) == n }
