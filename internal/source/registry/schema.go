package registry

import (
	"errors"
	"fmt"

	"github.com/go-faster/jx"
	"github.com/hamba/avro/v2"
)

// plan is what it takes to rewrite the datums of one schema. prefix is the JSON up to the payload.
type plan struct {
	root   avro.Schema
	prefix []byte
}

// connectTypes gives Connect's name for each Avro type. A union of several types passes as a map, and so is kept as JSON.
var connectTypes = map[avro.Type]string{
	avro.Null: "string", avro.Boolean: "boolean", avro.Int: "int32", avro.Long: "int64", avro.Float: "float", avro.Double: "double",
	avro.Bytes: "bytes", avro.String: "string", avro.Fixed: "bytes", avro.Enum: "string",
	avro.Record: "struct", avro.Array: "array", avro.Map: "map", avro.Union: "map",
}

func compile(texts ...[]byte) (*plan, error) {
	root, err := parse(texts)
	if err != nil {
		return nil, err
	}
	var e jx.Encoder
	e.Obj(func(e *jx.Encoder) { describe(e, root) })
	if len(e.Bytes()) > maxSchema {
		return nil, errors.New("it is too large")
	}
	return &plan{root: root, prefix: fmt.Appendf(nil, `{"schema":%s,"payload":`, e.Bytes())}, nil
}

// describe writes the members of a type's Connect schema. Connect has no references, so
// that can be far larger than the Avro text, and describe stops once it is too large.
func describe(e *jx.Encoder, s avro.Schema) {
	optional := s.Type() == avro.Null
	if union, ok := s.(*avro.UnionSchema); ok && union.Nullable() {
		_, other := union.Indices()
		optional, s = true, union.Types()[other]
	}
	if ref, ok := s.(*avro.RefSchema); ok {
		s = ref.Schema()
	}
	e.Field("type", func(e *jx.Encoder) { e.Str(connectTypes[s.Type()]) })
	e.Field("optional", func(e *jx.Encoder) { e.Bool(optional) })
	if semantic := property(s, semanticProp); semantic != "" {
		e.Field("name", func(e *jx.Encoder) { e.Str(semantic) })
	}
	if parameters := property(s, parametersProp); parameters != "" {
		e.Field("parameters", func(e *jx.Encoder) { e.RawStr(parameters) })
	}
	if len(e.Bytes()) > maxSchema {
		return
	}
	switch s := s.(type) {
	case *avro.ArraySchema:
		e.FieldStart("items")
		e.Obj(func(e *jx.Encoder) { describe(e, s.Items()) })
	case *avro.RecordSchema:
		e.FieldStart("fields")
		e.Arr(func(e *jx.Encoder) { describeFields(e, s) })
	}
}

func describeFields(e *jx.Encoder, record *avro.RecordSchema) {
	for _, field := range record.Fields() {
		if len(e.Bytes()) > maxSchema {
			return
		}
		e.Obj(func(e *jx.Encoder) {
			describe(e, field.Type())
			e.Field("field", func(e *jx.Encoder) { e.Str(field.Name()) })
			if field.Prop(defaultProp) == true {
				// Only its presence matters.
				e.Field("default", func(e *jx.Encoder) { e.Bool(true) })
			}
		})
	}
}

func property(s avro.Schema, name string) (value string) {
	if annotated, ok := s.(avro.PropertySchema); ok {
		value, _ = annotated.Prop(name).(string)
	}
	return value
}
