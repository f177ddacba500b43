package groupfile

import (
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Hudi's meta columns, in the order in which they precede a table's own.
const (
	CommitTimeField = "_hoodie_commit_time"
	SeqnoField      = "_hoodie_commit_seqno"
	KeyField        = "_hoodie_record_key"
	PartitionField  = "_hoodie_partition_path"
	FileNameField   = "_hoodie_file_name"
)

// Layout is a schema compiled for Hudi's files. Columns of kind Unknown are left out of them.
// It is safe for concurrent use.
type Layout struct {
	Table  string
	Schema *schema.Schema

	// The Avro schemas of a row, of a row with meta columns, and of a cdc record.
	row, stored, change string
}

// NewLayout compiles a schema whose columns all have their Field.
func NewLayout(table string, s *schema.Schema) *Layout {
	namespace, name := "hoodie."+avroName(table), avroName(table)+"_record"
	fullName := namespace + "." + name
	fields := []string{optional(avroString, CommitTimeField, SeqnoField, KeyField, PartitionField, FileNameField)}
	for _, c := range s.Columns {
		if c.Type.Kind != schema.Unknown {
			fields = append(fields, optional(avroType(c.Type, fullName+"."+c.Field), c.Field))
		}
	}
	l := &Layout{Table: table, Schema: s, row: record(namespace, name, fields[1:]...), stored: record(namespace, name, fields...)}
	l.change = record(namespace, "CDC",
		optional(avroString, "op", "ts_ms"), optional(l.row, "before"), optional(`"`+fullName+`"`, "after"))
	return l
}

// AvroSchema is the schema of a stored row, meta columns included.
func (l *Layout) AvroSchema() string { return l.stored }

// RowSchema is the schema of a row without meta columns.
func (l *Layout) RowSchema() string { return l.row }

// StoredType is t as Hudi's files declare it. Its values are encoded as those of t.
// Spark refuses a time of day, readers disagree on a timestamp with no zone,
// and hudi-rs cannot merge a list of timestamps.
func StoredType(t schema.Type) schema.Type {
	switch t.Kind {
	case schema.Time:
		t.Kind = schema.Int64
	case schema.Object:
		t.Kind = schema.String
	case schema.Timestamp:
		t.Zoned = true
	case schema.List:
		if t.Elem = new(StoredType(*t.Elem)); t.Elem.Kind == schema.Timestamp {
			t.Elem = &schema.Type{Kind: schema.Int64}
		}
	}
	return t
}

var avroScalars = map[schema.Kind]string{
	schema.Bool: avroBoolean, schema.Int32: avroInt, schema.Int64: avroLong, schema.Float32: `"float"`,
	schema.Float64: avroDouble, schema.String: avroString, schema.Bytes: avroBytes,
	schema.Date:      `{"type":"int","logicalType":"date"}`,
	schema.Timestamp: `{"type":"long","logicalType":"timestamp-micros"}`,
}

// avroType puts each decimal in its field's namespace, as hudi-rs fails on a name used twice.
func avroType(t schema.Type, namespace string) string {
	switch t = StoredType(t); t.Kind {
	case schema.Decimal:
		return fmt.Sprintf(`{"type":"fixed","name":"fixed","namespace":"%s","size":%d,"logicalType":"decimal","precision":%d,"scale":%d}`,
			namespace, t.Size(), t.Precision, t.Scale)
	case schema.List:
		return arrayOf(nullable(avroType(*t.Elem, namespace)))
	default:
		return avroScalars[t.Kind]
	}
}
