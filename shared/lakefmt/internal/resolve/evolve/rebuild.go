package evolve

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Rebuilt returns the schema that a table has after a rebuild, or says why it cannot be rebuilt so.
func Rebuilt(s *state.State, b *state.Rebuild) (*schema.Schema, error) {
	config := b.Settings(s.Config)
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if config.Keyless && !s.Config.Keyless {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "a table cannot lose its key: name another in the setting key, or copy its rows with CREATE TABLE AS")
	}
	if s.Marks[lakefmt.ViewMark] != "" {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "the table holds a materialized view, which has the form of its SELECT: drop the view, and create it as it should be")
	}
	v := New(s, config)
	for _, name := range slices.Sorted(maps.Keys(b.Types)) {
		if err := v.retype(name, b.Types[name]); err != nil {
			return nil, err
		}
	}
	for i := range v.Columns {
		c := &v.Columns[i]
		if config.Mask.Of(cmp.Or(c.Was, c.Name)).GivesText() && c.Type.Kind != schema.String && c.Type.Kind != schema.Unknown {
			c.From, c.Encoding, c.Type, c.Semantic = c.Type.String(), schema.Canonical, schema.Type{Kind: schema.String}, ""
		}
	}
	// A derived column that no folder needs any more stays, as a dropped one does.
	for _, field := range s.Config.Partition {
		if field.Transform != "" && !slices.Contains(config.Partition, field) {
			c := &v.Columns[v.position[field.Name]]
			c.Derived, c.Dropped, c.Transform, c.Source = false, true, string(field.Transform), field.Source
		}
	}
	for _, field := range config.Partition {
		if !slices.Contains(s.Config.Partition, field) {
			if err := v.partitionBy(field); err != nil {
				return nil, err
			}
		}
	}
	return v.Schema, v.CheckSettings()
}

func (v *Evolution) retype(name string, to state.Retype) error {
	column, err := v.column("columns", name)
	switch {
	case err != nil:
		return err
	case column.Derived:
		return lakefmt.Errorf(lakefmt.ErrInvalid, "setting columns names %.80q, which the partitioning derives: remove the line", name)
	case v.config.Mask.Of(name).GivesText():
		return lakefmt.Errorf(lakefmt.ErrInvalid, "column %.80q has a mask that makes it a string, so it cannot take another type", name)
	case column.Type.Kind == schema.Unknown:
	case schema.NewConversion(column.Type, to.Type, to.Encoding) == nil:
		return lakefmt.Errorf(lakefmt.ErrConflict, "column %.80q is %s, which does not convert to %s: declare another type", name, column.Type, to.Type)
	default:
		column.From, column.Encoding = column.Type.String(), to.Encoding
	}
	column.Type = to.Type
	return nil
}

// partitionBy adds or revives a derived column, with the formula by which older rows get their values.
func (v *Evolution) partitionBy(field lakefmt.PartitionField) error {
	_, taken := v.position[field.Name]
	if err := v.checkPartition(field); err != nil {
		return err
	}
	c := &v.Columns[v.position[field.Name]]
	if taken && (c.Transform != string(field.Transform) || c.Source != field.Source) {
		return lakefmt.Errorf(lakefmt.ErrConflict, "setting partition has %s, but the table's column %.80q holds something else: "+
			"derive a column of another name, as in day(updated_at) as NAME", field, field.Name)
	}
	if field.Transform != "" {
		c.Derived, c.Dropped, c.Transform, c.Source = true, false, string(field.Transform), field.Source
	}
	return nil
}

// Converts reports whether a rewrite has taken a column away from a type, so that input of that type is converted too.
func Converts(column *schema.Column, in schema.Type) bool {
	return column.From != "" && column.From == in.String()
}
