package basefile

import (
	"github.com/cdclake/cdclake/shared/lakefmt/internal/columnar"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The positions in a file of the meta columns that vary, and of the table's first column.
const (
	commitTimeColumn = 0
	seqnoColumn      = 1
	keyColumn        = 2
	firstDataColumn  = 5
)

// FieldID is the Parquet field id of the column at a position in the table's schema.
// Columns are only ever appended, so it is the same in all of a table's files.
func FieldID(position int) int32 { return int32(position) + 1 }

// ElementID is the field id of the items of the list at a position.
func ElementID(position int) int32 { return 1_000_000 + FieldID(position) }

// MetaFieldID is the field id of one of Hudi's five meta columns, counted from zero.
func MetaFieldID(position int) int32 { return 2_000_000 + FieldID(position) }

func fields(s *schema.Schema, partition, name string) []columnar.Field {
	all := append(make([]columnar.Field, 0, firstDataColumn+len(s.Columns)),
		columnar.Field{Name: groupfile.CommitTimeField},
		columnar.Field{Name: groupfile.SeqnoField},
		columnar.Field{Name: groupfile.KeyField},
		columnar.Field{Name: groupfile.PartitionField, Constant: &partition},
		columnar.Field{Name: groupfile.FileNameField, Constant: &name})
	for i := range all {
		all[i].Type, all[i].ID = schema.Type{Kind: schema.String}, MetaFieldID(i)
	}
	for i, c := range s.Columns {
		if c.Type.Kind != schema.Unknown {
			all = append(all, columnar.Field{Name: c.Field, Type: groupfile.StoredType(c.Type), ID: FieldID(i), ElementID: ElementID(i)})
		}
	}
	return all
}
