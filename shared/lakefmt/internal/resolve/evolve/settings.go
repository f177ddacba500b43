package evolve

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func (v *Evolution) derivedField(name string) *lakefmt.PartitionField {
	i := slices.IndexFunc(v.config.Partition, func(f lakefmt.PartitionField) bool { return f.Name == name && f.Transform != "" })
	if i < 0 {
		return nil
	}
	return &v.config.Partition[i]
}

func derivedColumn(field lakefmt.PartitionField) schema.Column {
	kinds := map[lakefmt.Transform]schema.Kind{
		lakefmt.Year: schema.Int32, lakefmt.Month: schema.String, lakefmt.Day: schema.Date, lakefmt.Hour: schema.String,
	}
	return schema.Column{Name: field.Name, Type: schema.Type{Kind: kinds[field.Transform]}, Derived: true}
}

// CheckSettings checks the columns that the key, the partitions and precombine name, and adds the derived ones.
func (v *Evolution) CheckSettings() error {
	if len(v.Columns) == 0 {
		return nil
	}
	for _, name := range v.config.Key {
		if err := v.checkScalar("key", name); err != nil {
			return err
		}
	}
	for _, field := range v.config.Partition {
		if err := v.checkPartition(field); err != nil {
			return err
		}
	}
	if v.config.Precombine == "" {
		return nil
	}
	return v.checkScalar("precombine", v.config.Precombine)
}

func (v *Evolution) column(setting, name string) (*schema.Column, error) {
	if i, ok := v.position[name]; ok {
		return &v.Columns[i], nil
	}
	names := make([]string, min(len(v.Columns), 30))
	for i := range names {
		names[i] = v.Columns[i].Name
	}
	return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "setting %s names column %q, which the records do not have: choose from %.60q", setting, name, names)
}

func (v *Evolution) checkScalar(setting, name string) error {
	column, err := v.column(setting, name)
	if err == nil && (column.Type.Kind == schema.List || column.Derived) {
		err = lakefmt.Errorf(lakefmt.ErrInvalid, "setting %s names column %q, which is an array or derived: choose a plain column", setting, name)
	}
	return err
}

func (v *Evolution) checkPartition(field lakefmt.PartitionField) error {
	if field.Transform == "" {
		return v.checkPlainPartition(field.Name)
	}
	source, err := v.column("partition", field.Source)
	if err != nil {
		return err
	}
	if !slices.Contains([]schema.Kind{schema.Unknown, schema.Date, schema.Timestamp}, source.Type.Kind) {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "setting partition has %s, but column %q is %s: declare it under columns, such as %s: timestamp",
			field, source.Name, source.Type, source.Name)
	}
	if _, ok := v.position[field.Name]; ok {
		return nil
	}
	return v.append(derivedColumn(field))
}

func (v *Evolution) checkPlainPartition(name string) error {
	column, err := v.column("partition", name)
	if err != nil {
		return err
	}
	switch column.Type.Kind {
	case schema.Unknown:
		// Hudi needs the column from the first commit on.
		column.Type.Kind = schema.String
	case schema.Timestamp:
		return lakefmt.Errorf(lakefmt.ErrInvalid, "setting partition names timestamp %q, which would give each row a folder: write day(%s)", name, name)
	case schema.List, schema.Object, schema.Bytes, schema.Time:
		return lakefmt.Errorf(lakefmt.ErrInvalid, "setting partition names column %q, and Spark cannot read %s from a folder's name: choose another", name, column.Type)
	default:
	}
	return nil
}
