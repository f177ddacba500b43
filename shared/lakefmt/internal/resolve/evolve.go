package resolve

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxColumns is the most columns that a table has, dropped ones included.
const maxColumns = 4096

// evolution is the table's schema as the batches' shapes change it. Columns are only ever appended.
type evolution struct {
	*schema.Schema
	stored   *schema.Schema
	config   *lakefmt.Config
	position map[string]int
	exact    []int
	// needsCompaction marks a change that Hudi's readers follow only if no current slice has an older log.
	needsCompaction bool
	// last is the shape of the last whole row that was applied.
	last *lakefmt.Shape
}

func (r *resolver) evolve(context.Context) error {
	stored := r.state.Schema()
	v := &evolution{Schema: stored.Clone(), stored: stored, config: r.config, exact: r.state.BeyondDouble, position: map[string]int{}}
	for i, column := range v.Columns {
		v.position[column.Name] = i
	}
	seen := map[*lakefmt.Shape]bool{nil: true}
	for _, q := range r.requests {
		shapes := []*lakefmt.Shape{q.Declare}
		for i := range q.Events {
			if e := &q.Events[i]; r.kindOf(e) == lakefmt.Put && e.Shape != shapes[len(shapes)-1] {
				shapes = append(shapes, e.Shape)
			}
		}
		for _, shape := range shapes {
			if !seen[shape] {
				if err := v.add(shape); err != nil {
					return q.fail(err)
				}
			}
			seen[shape] = true
		}
		if err := v.checkSettings(); err != nil {
			return q.fail(err)
		}
	}
	r.schema = v
	return nil
}

func (r *resolver) kindOf(e *lakefmt.Event) lakefmt.EventKind {
	if r.op == lakefmt.OpDelete && e.Kind == lakefmt.Put {
		return lakefmt.Delete
	}
	return e.Kind
}

// add makes room for a shape's columns.
func (v *evolution) add(shape *lakefmt.Shape) error {
	if v.config.Schema == lakefmt.Enforce && len(v.stored.Columns) > 0 {
		if difference := v.difference(shape); len(difference) > 0 {
			return lakefmt.Errorf(lakefmt.ErrConflict, "the table has schema: enforce, and the input differs (%s): "+
				"undo the change in the source, or set schema: evolve", strings.Join(difference, "; "))
		}
	}
	for _, in := range shape.Columns {
		i, known := v.position[in.Name]
		var err error
		switch field := v.derivedField(in.Name); {
		case !known && field != nil:
			err = v.append(derivedColumn(*field))
		case !known:
			err = v.append(schema.Column{Name: in.Name, Type: in.Type, Semantic: in.Semantic, Required: in.Required})
		case field == nil:
			err = v.widen(&v.Columns[i], in, shape)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *evolution) append(column schema.Column) error {
	if len(v.Columns) == maxColumns {
		return lakefmt.Errorf(lakefmt.ErrTooLarge, "column %.80q would take the table past %d columns: keep variable fields in one json column", column.Name, maxColumns)
	}
	column.Field = groupfile.FieldName(column.Name, v.Schema)
	v.position[column.Name], v.Columns = len(v.Columns), append(v.Columns, column)
	return nil
}

// guessed reports whether a column's type was read off JSON values. Any richer type was declared.
func guessed(in schema.Type, shape *lakefmt.Shape) bool {
	return shape.Inferred && slices.Contains([]schema.Kind{schema.Bool, schema.Int64, schema.Float64, schema.String, schema.Object, schema.List}, in.Kind)
}

// target returns the type that a column needs for an input column. A guess that clashes changes nothing: its record is bad.
func target(have schema.Type, in schema.Column, shape *lakefmt.Shape) (schema.Type, bool) {
	wider, ok := schema.Widen(have, in.Type)
	if guessed(in.Type, shape) && have.Kind != schema.Unknown && (!ok || wider.Kind != schema.Float64) {
		return have, true
	}
	return wider, ok
}

func (v *evolution) widen(have *schema.Column, in schema.Column, shape *lakefmt.Shape) error {
	wider, ok := target(have.Type, in, shape)
	if ok && wider.Equal(have.Type) {
		return nil
	}
	if guessed(in.Type, shape) && have.Type.IsInteger() && slices.Contains(v.exact, v.position[have.Name]) {
		return nil // One fraction is no reason to round the stored values.
	}
	reason := "Hudi's readers cannot follow that change"
	if ok && have.Type.Kind != schema.Unknown && v.namesFiles(have.Name) && (!schema.SameEncoding(have.Type, wider) || wider.Zoned) {
		if guessed(in.Type, shape) {
			return nil
		}
		ok, reason = false, "the stored keys and partition folders are spelled with the old type"
	}
	if !ok {
		return lakefmt.Errorf(lakefmt.ErrConflict, "column %q is %s in the table and %s in the input, and %s: "+
			"send it as before, or under a new name, or write to a new table", have.Name, have.Type, in.Type, reason)
	}
	// Hudi's readers agree on how to convert an old log's integers, and nothing else.
	rewritesLogs := !have.Type.IsInteger()
	if v.stored.Index(have.Name) >= 0 && have.Type.Kind != schema.Unknown && rewritesLogs && !schema.SameEncoding(have.Type, wider) {
		v.needsCompaction = true
	}
	have.Type = wider
	return nil
}

func (v *evolution) namesFiles(column string) bool {
	return slices.Contains(v.config.Key, column) || slices.Contains(v.config.PartitionColumns(), column)
}

// difference lists how a shape departs from the stored schema.
func (v *evolution) difference(shape *lakefmt.Shape) (lines []string) {
	for _, in := range shape.Columns {
		i := v.stored.Index(in.Name)
		if i < 0 || v.stored.Columns[i].Dropped && !in.Dropped {
			lines = append(lines, fmt.Sprintf("added column %q %s", in.Name, in.Type))
			continue
		}
		have := v.stored.Columns[i]
		if wider, ok := target(have.Type, in, shape); !have.Derived && have.Type.Kind != schema.Unknown && (!ok || !wider.Equal(have.Type)) {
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

// result returns the new schema, or nil if it is the stored one. What the last whole
// row says of dropped and nullable columns changes no encoding, so it can come last.
func (v *evolution) result(versions []lakefmt.SchemaVersion, now time.Time) *schema.Schema {
	if v.last != nil {
		sent := map[string]*schema.Column{}
		for i := range v.last.Columns {
			sent[v.last.Columns[i].Name] = &v.last.Columns[i]
		}
		for i := range v.stored.Columns {
			column := &v.Columns[i]
			in := sent[column.Name]
			if column.Dropped = in == nil && !column.Derived; in != nil && !column.Derived && !v.last.Inferred {
				column.Required, column.Semantic = in.Required, in.Semantic
			}
		}
		holdBack(v.Schema, versions, now)
	}
	if v.Equal(v.stored) {
		return nil
	}
	return v.Schema
}
