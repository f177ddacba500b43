package iceberg

import (
	"encoding/json"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

type structType struct {
	Type   string  `json:"type"`
	ID     int     `json:"schema-id"`
	Fields []field `json:"fields"`
}

type field struct {
	ID       int32           `json:"id"`
	Name     string          `json:"name"`
	Required bool            `json:"required"`
	Type     json.RawMessage `json:"type"`
}

var scalarNames = map[schema.Kind]string{
	schema.Bool: "boolean", schema.Int32: "int", schema.Int64: "long", schema.Float32: "float", schema.Float64: "double",
	schema.String: "string", schema.Bytes: "binary", schema.Date: "date", schema.Timestamp: "timestamptz",
}

func newSchema(v *view.Version) structType {
	s := structType{Type: "struct", ID: v.SchemaID, Fields: []field{}}
	for i, c := range v.Schema.Columns {
		if c.Type.Kind != schema.Unknown {
			s.Fields = append(s.Fields, field{ID: basefile.FieldID(i), Name: c.Field, Type: typeJSON(groupfile.StoredType(c.Type), i)})
		}
	}
	return s
}

func typeJSON(t schema.Type, position int) []byte {
	switch t.Kind {
	case schema.List:
		return fmt.Appendf(nil, `{"type":"list","element-id":%d,"element":%s,"element-required":false}`, basefile.ElementID(position), typeJSON(*t.Elem, position))
	case schema.Decimal:
		return fmt.Appendf(nil, `"decimal(%d, %d)"`, t.Precision, t.Scale)
	default:
		return fmt.Appendf(nil, "%q", scalarNames[t.Kind])
	}
}

var metaFields = []string{groupfile.CommitTimeField, groupfile.SeqnoField, groupfile.KeyField, groupfile.PartitionField, groupfile.FileNameField}

type mappedField struct {
	ID     int32         `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields,omitempty"`
}

// nameMapping gives ids to the columns of base files that have none. Unless it
// names Hudi's meta columns too, DuckDB reads such a file as nulls.
func nameMapping(s *schema.Schema) string {
	var mapping []mappedField
	for i, name := range metaFields {
		mapping = append(mapping, mappedField{ID: basefile.MetaFieldID(i), Names: []string{name}})
	}
	for i, c := range s.Columns {
		mapped := mappedField{ID: basefile.FieldID(i), Names: []string{c.Field}}
		if c.Type.Kind == schema.List {
			mapped.Fields = []mappedField{{ID: basefile.ElementID(i), Names: []string{"element"}}}
		}
		if c.Type.Kind != schema.Unknown {
			mapping = append(mapping, mapped)
		}
	}
	return jsonText(mapping)
}

func jsonText(value any) string {
	text, _ := json.Marshal(value) // It is given only strings, numbers and JSON of our own.
	return string(text)
}
