// Package schema describes a table's columns and the encoding of its rows.
//
// A [Row] is the Avro datum that Hudi's log files hold, less the meta columns:
// one ["null", T] union per column. Rows stay in that form from the request to
// the log and back, so most of the way they are only copied.
//
// A table's columns are never removed or reordered, so a column keeps its
// position in every version of the schema.
package schema

import (
	"fmt"
	"slices"
)

// Column is one column of a table or of an input record.
type Column struct {
	// Name is the source's name for the column, and the one in every answer.
	Name string `json:"name"`
	// Field is its name in Hudi's files, which allow fewer characters. The table assigns it.
	Field string `json:"field,omitempty"`
	Type  Type   `json:"type"`
	// Semantic is the source's name for what the values mean, such as a UUID in a string.
	Semantic string `json:"semantic,omitempty"`
	// Required repeats the source's NOT NULL. Every column is stored as nullable.
	Required bool `json:"required,omitempty"`
	// Derived marks a partition column that the table computes from another.
	Derived bool `json:"derived,omitempty"`
	// Dropped marks a column that the source stopped sending. Older rows keep their values.
	Dropped bool `json:"dropped,omitempty"`
	// Was is the name that a column had until the source gave it to one of another type.
	// Until is the database's time of that, in milliseconds since 1970, or zero.
	Was   string `json:"was,omitempty"`
	Until int64  `json:"until,omitempty"`
	// Replaces names the columns that the source stopped sending as this one came. It may be one of them, renamed.
	Replaces Names `json:"replaces,omitzero"`
	// From is the type that a rewrite converted the column from, by Encoding. Input of that type is still converted.
	From     string `json:"from,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	// Transform and Source say how a column is derived, once a rewrite has begun or ceased to partition by it.
	Transform string `json:"transform,omitempty"`
	Source    string `json:"source,omitempty"`
}

// Schema is an ordered set of columns. It must not change once it is shared.
type Schema struct {
	Columns []Column `json:"columns"`
}

// Validate fails if a column's type does, and names the column.
func (s *Schema) Validate() error {
	for i := range s.Columns {
		if err := s.Columns[i].Type.Validate(); err != nil {
			return fmt.Errorf("column %q: %w", s.Columns[i].Name, err)
		}
	}
	return nil
}

// Index returns the position of the named column, or -1.
func (s *Schema) Index(name string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name })
}

// Clone returns a copy that may be changed.
func (s *Schema) Clone() *Schema {
	columns := slices.Clone(s.Columns)
	for i := range columns {
		if t := &columns[i].Type; t.Elem != nil {
			t.Elem = new(*t.Elem)
		}
	}
	return &Schema{Columns: columns}
}

// Equal reports whether two schemas are the same in every detail.
func (s *Schema) Equal(other *Schema) bool {
	return slices.EqualFunc(s.Columns, other.Columns, func(a, b Column) bool {
		return a.Type.Equal(b.Type) && a.Replaces == b.Replaces && a.Name == b.Name && a.Field == b.Field && a.Semantic == b.Semantic &&
			a.Required == b.Required && a.Derived == b.Derived && a.Dropped == b.Dropped && a.Was == b.Was && a.Until == b.Until
	})
}
