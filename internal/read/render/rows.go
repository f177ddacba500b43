package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Rows writes the rows of one schema.
type Rows struct {
	// RawCSV writes CSV values exactly, with no guard against formulas.
	RawCSV bool

	schema *schema.Schema
	fields []field
	values []schema.Value
	text   []byte
}

// field is one column of the output.
type field struct {
	name   string
	member string // the name as it opens a JSON member
	// padded is member in an array of fixed size, if it fits.
	padded [16]byte
	column int
	typ    *schema.Type
}

// open appends the member's name. It copies all of padded, which the compiler does inline, without a call to memmove.
func (f *field) open(dst []byte) []byte {
	if end := len(dst) + len(f.member); len(f.member) <= len(f.padded) && cap(dst)-len(dst) >= len(f.padded) {
		*(*[16]byte)(dst[len(dst):cap(dst)]) = f.padded
		return dst[:end]
	}
	return append(dst, f.member...)
}

// NewRows plans to write the named columns in that order, or with none named, all of them.
// An unknown or repeated name is an ErrInvalid.
func NewRows(s *schema.Schema, columns ...string) (*Rows, error) {
	if len(columns) == 0 {
		return &Rows{schema: s, fields: allFields(s)}, nil
	}
	fields, err := pickFields(s, columns)
	if err != nil {
		return nil, err
	}
	return &Rows{schema: s, fields: fields}, nil
}

func allFields(s *schema.Schema) []field {
	fields := make([]field, len(s.Columns))
	for i := range fields {
		fields[i] = newField(s, i)
	}
	return fields
}

func pickFields(s *schema.Schema, columns []string) ([]field, error) {
	fields := make([]field, len(columns))
	for i, name := range columns {
		column := s.Index(name)
		if column < 0 {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "the table has no column %.100q: choose among %s",
				name, strings.Join(names(allFields(s)), ", "))
		}
		if slices.Contains(columns[:i], name) {
			return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "column %q is named twice: name it once", name)
		}
		fields[i] = newField(s, column)
	}
	return fields, nil
}

func newField(s *schema.Schema, column int) field {
	c := &s.Columns[column]
	f := field{name: c.Name, member: quote(c.Name) + ":", column: column, typ: &c.Type}
	copy(f.padded[:], f.member)
	return f
}

func names(fields []field) []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.name
	}
	return list
}

// Names lists the columns that the plan writes.
func (r *Rows) Names() []string { return names(r.fields) }

// Positions lists where those are in the schema.
func (r *Rows) Positions() []int {
	positions := make([]int, len(r.fields))
	for i := range r.fields {
		positions[i] = r.fields[i].column
	}
	return positions
}

// AppendJSON appends a row as a JSON object on one line.
func (r *Rows) AppendJSON(dst []byte, row schema.Row) ([]byte, error) {
	var err error
	if r.values, err = split(r.schema, row, r.values); err != nil {
		return dst, err
	}
	return closeWith(appendMembers(append(dst, '{'), r.fields, r.values), '}'), nil
}

func split(s *schema.Schema, row schema.Row, into []schema.Value) ([]schema.Value, error) {
	values, err := s.Split(row, into)
	if err != nil {
		return values, fmt.Errorf("%w: %w", lakefmt.ErrCorrupt, err)
	}
	return values, nil
}

// appendMembers follows each member with a comma.
func appendMembers(dst []byte, fields []field, values []schema.Value) []byte {
	for i := range fields {
		f := &fields[i]
		dst = append(AppendValue(f.open(dst), f.typ, values[f.column]), ',')
	}
	return dst
}
