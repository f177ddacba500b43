package schema

import "fmt"

// Converter brings rows from one version of a table's schema to a later one.
// A nil Converter leaves rows as they are. It is not safe for concurrent use.
type Converter struct {
	from, to *Schema
	// casts holds each column's changes of type. They are applied one by one, so that
	// a value comes out the same whether or not a compaction rewrote it on the way.
	casts  [][]Cast
	values []Value
}

// NewConverter takes consecutive versions of a schema, and converts from the first to the last.
func NewConverter(versions []*Schema) *Converter {
	c := &Converter{from: versions[0], to: versions[len(versions)-1]}
	c.casts = make([][]Cast, len(c.from.Columns))
	needed := false
	for i, column := range c.to.Columns {
		if i >= len(c.from.Columns) || c.from.Columns[i].Type.Kind == Unknown {
			needed = needed || column.Type.Kind != Unknown
			continue
		}
		for v := 1; v < len(versions); v++ {
			if older, newer := versions[v-1].Columns[i].Type, versions[v].Columns[i].Type; !SameEncoding(older, newer) {
				c.casts[i], needed = append(c.casts[i], NewCast(older, newer)), true
			}
		}
	}
	if !needed {
		return nil
	}
	return c
}

// Convert returns row in the later schema, in new memory if it differs. A nil row stays nil.
func (c *Converter) Convert(row Row) (_ Row, err error) {
	if c == nil || row == nil {
		return row, nil
	}
	if c.values, err = c.from.Split(row, c.values); err != nil {
		return nil, err
	}
	out := make(Row, 0, len(row)+len(c.to.Columns))
	for i := range c.to.Columns {
		var v Value
		if i < len(c.values) && c.values[i] != nil {
			if v, err = castThrough(c.casts[i], c.values[i]); err != nil {
				return nil, fmt.Errorf("column %q: %w", c.to.Columns[i].Name, err)
			}
		}
		out = out.AppendValue(c.to.Columns[i].Type.Kind, v)
	}
	return out, nil
}

func castThrough(casts []Cast, v Value) (_ Value, err error) {
	for _, cast := range casts {
		if v, err = cast.Value(v); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// Value casts one value into new memory.
func (c Cast) Value(v Value) (Value, error) {
	tagged, err := c(nil, v)
	if err != nil {
		return nil, err
	}
	return Value(tagged[1:]), nil
}
