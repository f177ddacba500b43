package schema

import (
	"fmt"
	"slices"
)

// Converter brings rows from one version of a table's schema to a later one.
// A nil Converter leaves rows as they are. It is not safe for concurrent use.
type Converter struct {
	from, to *Schema
	// casts holds each column's changes of type. They are applied one by one, so that
	// a value comes out the same whether or not a compaction rewrote it on the way.
	casts [][]Cast
	// derived lists the columns that to is the first to derive. then goes on from there.
	derived []int
	then    *Converter
	strict  bool
	values  []Value
}

// NewConverter takes consecutive versions of a schema, and converts from the first to the last.
//
// A rewrite changes a type only if all current rows convert. An older value that does not becomes null.
func NewConverter(versions []*Schema) *Converter {
	c := &Converter{from: versions[0]}
	for v := 1; v < len(versions) && c.derived == nil; v++ {
		if c.derived = newlyDerived(versions[v-1], versions[v]); c.derived != nil {
			c.then, versions = NewConverter(versions[v:]), versions[:v+1]
		}
	}
	c.to, c.casts = versions[len(versions)-1], make([][]Cast, len(c.from.Columns))
	needed := c.derived != nil
	for i, column := range c.to.Columns {
		if i >= len(c.from.Columns) || c.from.Columns[i].Type.Kind == Unknown {
			needed = needed || column.Type.Kind != Unknown
			continue
		}
		for v := 1; v < len(versions); v++ {
			if older, newer := &versions[v-1].Columns[i], &versions[v].Columns[i]; !SameEncoding(older.Type, newer.Type) || newer.Encoding == Canonical && older.Type.Kind != String {
				c.casts[i], needed = append(c.casts[i], NewConversion(older.Type, newer.Type, newer.Encoding)), true
			}
		}
	}
	if !needed {
		return nil
	}
	return c
}

// NewStrictConverter converts between two versions, and fails with a [ConversionError] where NewConverter would give null.
func NewStrictConverter(from, to *Schema) *Converter {
	c := NewConverter([]*Schema{from, to})
	if c != nil {
		c.strict = true
	}
	return c
}

// ConversionError is a value that does not fit its column's new type.
type ConversionError struct {
	Column string
	// Text is the value's, or empty for a list.
	Text string
	To   Type
}

func (e *ConversionError) Error() string {
	return fmt.Sprintf("the value %.60q of column %.80q does not convert exactly to %s", e.Text, e.Column, e.To)
}

func newlyDerived(older, newer *Schema) (columns []int) {
	for i := range newer.Columns {
		if c := &newer.Columns[i]; c.Derived && c.Source != "" && (i >= len(older.Columns) || !older.Columns[i].Derived) {
			columns = append(columns, i)
		}
	}
	return columns
}

// Convert returns row in the later schema, in new memory if it differs. A nil row stays nil.
func (c *Converter) Convert(row Row) (_ Row, err error) {
	if c == nil || row == nil {
		return row, nil
	}
	if c.values, err = c.from.Split(row, c.values); err != nil {
		return nil, err
	}
	for i, v := range c.values {
		if v != nil && c.casts[i] != nil {
			if c.values[i], err = c.cast(i, v); err != nil {
				return nil, err
			}
		}
	}
	out := make(Row, 0, len(row)+len(c.to.Columns))
	for i := range c.to.Columns {
		if column := &c.to.Columns[i]; slices.Contains(c.derived, i) {
			source := c.to.Index(column.Source)
			out = out.AppendDerived(column.Transform, c.to.Columns[source].Type.Kind, c.value(source))
		} else {
			out = out.AppendValue(column.Type.Kind, c.value(i))
		}
	}
	return c.then.Convert(out)
}

func (c *Converter) value(i int) Value {
	if i < len(c.values) {
		return c.values[i]
	}
	return nil
}

func (c *Converter) cast(i int, v Value) (Value, error) {
	cast, err := castThrough(c.casts[i], v)
	switch from, to := &c.from.Columns[i].Type, &c.to.Columns[i]; {
	case err == nil:
		return cast, nil
	case to.From == "":
		return nil, fmt.Errorf("column %q: %w", to.Name, err)
	case !c.strict:
		return nil, nil
	case from.Kind == List:
		return nil, &ConversionError{Column: to.Name, To: to.Type}
	default:
		return nil, &ConversionError{to.Name, string(from.AppendText(nil, v)), to.Type}
	}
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
