package mask

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Plan is a set of masks compiled for the rows of one schema. It shares its set's goroutine.
type Plan struct {
	// To is the schema of the masked rows.
	To *schema.Schema

	set   *Set
	from  *schema.Schema
	masks []lakefmt.Mask
	// positions has each column's in To, or -1.
	positions []int

	values       []schema.Value
	text, masked []byte
}

// Compile returns the plan for one of the table's own schemas, or nil if no mask names a column of it.
// Every column keeps its position: drop makes it null, and hash and keep_last make it a string.
func (m *Set) Compile(from *schema.Schema) *Plan {
	return m.compile(from, func(string) bool { return true })
}

// CompileInPlace is Compile for rows that must keep their schema, as those of older files do.
// A column that would have to become a string is null instead.
func (m *Set) CompileInPlace(from *schema.Schema) *Plan {
	p := m.Compile(from)
	if p == nil {
		return nil
	}
	for i := range from.Columns {
		if p.To.Columns[i].Type.Kind != from.Columns[i].Type.Kind {
			p.masks[i] = lakefmt.MaskBlank
		}
	}
	p.To = from
	return p
}

// CompileShape is Compile for a source's rows. It leaves out a dropped column, unless the table has it.
func (m *Set) CompileShape(from *lakefmt.Shape) (*Plan, *lakefmt.Shape) {
	p := m.compile(&from.Schema, m.isStored)
	if p == nil {
		return nil, from
	}
	// Nulls fit any type. So a change of the source's never stops the table, and a column that has had no value is published too.
	for i, at := range p.positions {
		if at >= 0 && p.masks[i].Nulls() {
			p.To.Columns[at].Type = m.typeOfNulls(&from.Columns[i])
		}
	}
	to := *from
	to.Schema, to.Defaulted = *p.To, p.Carried(from.Defaulted)
	return p, &to
}

func (m *Set) typeOfNulls(column *schema.Column) schema.Type {
	t := m.nullTypes[column.Name]
	if i := m.Schema.Index(column.Name); i >= 0 && t.Kind == schema.Unknown {
		t = m.Schema.Columns[i].Type
	}
	t = cmp.Or(t, column.Type, schema.Type{Kind: schema.String})
	m.nullTypes[column.Name] = t
	return t
}

func (m *Set) isStored(name string) bool {
	return slices.ContainsFunc(m.Schema.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
}

func (m *Set) compile(from *schema.Schema, stays func(column string) bool) *Plan {
	p := &Plan{To: &schema.Schema{}, set: m, from: from}
	for _, column := range from.Columns {
		// A superseded column holds older values of the one that it was.
		mask, position := m.Config.Mask.Of(cmp.Or(column.Was, column.Name)), len(p.To.Columns)
		if !mask.Hides() {
			mask = m.Config.Mask.Of(column.Name)
		}
		switch {
		case mask.Nulls():
			column.Required = false
		case mask.GivesText() && column.Type.Kind != schema.Unknown:
			column.Type, column.Semantic = schema.Type{Kind: schema.String}, ""
		}
		if mask == lakefmt.MaskDrop && !stays(column.Name) {
			position = -1
		} else {
			p.To.Columns = append(p.To.Columns, column)
		}
		p.masks, p.positions = append(p.masks, mask), append(p.positions, position)
	}
	if !slices.ContainsFunc(p.masks, lakefmt.Mask.Hides) {
		return nil
	}
	return p
}

// Carried returns the positions in To of some columns, without those whose values are all null now.
func (p *Plan) Carried(columns []int) (positions []int) {
	for _, i := range columns {
		if i >= 0 && i < len(p.masks) && !p.masks[i].Nulls() {
			positions = append(positions, p.positions[i])
		}
	}
	return positions
}

// Append adds the masked row to dst.
func (p *Plan) Append(dst, row schema.Row) (_ schema.Row, err error) {
	if p.values, err = p.from.Split(row, p.values); err != nil {
		return dst, err
	}
	for i, v := range p.values {
		switch t, mask := &p.from.Columns[i].Type, p.masks[i]; {
		case p.positions[i] < 0:
		case v == nil || mask.Nulls():
			dst = dst.AppendNull(p.To.Columns[p.positions[i]].Type.Kind)
		case mask.Hides():
			p.text = t.AppendCanonical(p.text[:0], v)
			p.masked = p.set.AppendText(p.masked[:0], mask, p.text)
			dst = dst.AppendBytes(p.masked)
		default:
			dst = dst.AppendValue(t.Kind, v)
		}
	}
	return dst, nil
}

// Row returns the masked row in new memory. A nil plan leaves it as it is, and a nil row stays nil.
func (p *Plan) Row(row schema.Row) (schema.Row, error) {
	if p == nil || row == nil {
		return row, nil
	}
	return p.Append(make(schema.Row, 0, len(row)), row)
}
