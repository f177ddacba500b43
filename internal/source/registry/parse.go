package registry

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/hamba/avro/v2"

	"github.com/cdclake/cdclake/internal/source/jsontape"
)

// Debezium passes on names such as "größe" and "my-shop", and registries take them, though Avro forbids them.
// The library has this switch only for the whole process.
func init() { avro.SkipNameValidation = true }

const (
	// maxName bounds a type's full name, since each type within it gets a copy of its namespace.
	maxName = 1024
	// rootNamespace stands in for no namespace. Java finds such types from within any other, and the library does not.
	rootNamespace = "_"

	// These are properties that simplify adds: a type's Connect name and parameters, and a mark on a field with a default.
	semanticProp, parametersProp, defaultProp = "connect.name", "connect.parameters", "connect.default"
)

// logicalTypes gives a Connect name to types that did not come from Connect.
var logicalTypes = map[string]string{
	"decimal":                "org.apache.kafka.connect.data.Decimal",
	"date":                   "io.debezium.time.Date",
	"time-millis":            "io.debezium.time.Time",
	"time-micros":            "io.debezium.time.MicroTime",
	"timestamp-millis":       "io.debezium.time.Timestamp",
	"timestamp-micros":       "io.debezium.time.MicroTimestamp",
	"local-timestamp-millis": "io.debezium.time.Timestamp",
	"local-timestamp-micros": "io.debezium.time.MicroTimestamp",
}

// parse reads a schema that may be hostile: the last text, which may name the types of those before it.
// The result has no recursive type, so a walk of a datum ends.
func parse(texts [][]byte) (root avro.Schema, err error) {
	s, named := simplifier{complete: map[string]bool{}}, &avro.SchemaCache{}
	for _, text := range texts {
		v, err := new(jsontape.Tape).Parse(text) // It bounds the depth and the number of values.
		if err != nil {
			return nil, err
		}
		simple := s.simplify(v, rootNamespace)
		if s.err != nil {
			return nil, s.err
		}
		text, _ = json.Marshal(simple) // Plain data always marshals.
		if root, err = avro.ParseBytesWithCache(text, rootNamespace, named); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// simplifier leaves of a schema only what reading a datum needs. Above all it drops the values of defaults:
// the library refuses some that registries take, and a hostile one costs it unbounded memory.
type simplifier struct {
	// complete has each named type so far, and is false while its definition is still open.
	complete map[string]bool
	err      error
}

func (s *simplifier) simplify(v jsontape.Value, namespace string) any {
	switch v.Kind() {
	case jsontape.String:
		return s.reference(string(v.Text()), namespace)
	case jsontape.Array:
		items := []any{}
		for item := range v.All() {
			items = append(items, s.simplify(item, namespace))
		}
		return items
	case jsontape.Object:
		return s.object(v, namespace)
	default:
		return false // The library refuses it as a type.
	}
}

func (s *simplifier) reference(name, namespace string) string {
	for _, full := range []string{fullName(name, namespace), fullName(name, rootNamespace)} {
		if complete, defined := s.complete[full]; defined {
			if !complete {
				s.err = fmt.Errorf("type %.80q is recursive, which no row is", name)
			}
			return full
		}
	}
	return name
}

// object simplifies a type or a record's field.
func (s *simplifier) object(v jsontape.Value, namespace string) any {
	kind, name := text(v, "type"), text(v, "name")
	simple := map[string]any{defaultProp: !v.Get("default").Absent()}
	if kind == "record" || kind == "error" || kind == "enum" || kind == "fixed" {
		name = fullName(name, cmp.Or(text(v, "namespace"), namespace))
		if len(name) > maxName {
			s.err = fmt.Errorf("the name %.80q is longer than %d bytes", name, maxName)
			return nil
		}
		namespace = name[:strings.LastIndexByte(name, '.')]
		s.complete[name] = false
		defer func() { s.complete[name] = true }()
	}
	simple["name"] = name
	simple[semanticProp], simple[parametersProp] = annotations(v, name)
	for member := range v.All() {
		switch key := string(member.Name()); key {
		case "type", "fields", "items", "values":
			simple[key] = s.simplify(member, namespace)
		case "symbols", "size":
			simple[key] = json.RawMessage(member.Raw())
		}
	}
	return simple
}

// annotations returns a type's Connect name, and its Connect parameters as JSON.
func annotations(v jsontape.Value, name string) (semantic, parameters string) {
	logicalType := text(v, "logicalType")
	semantic = cmp.Or(text(v, semanticProp), logicalTypes[logicalType])
	if semantic == "" && text(v, "type") == "record" {
		semantic = strings.TrimPrefix(name, rootNamespace+".")
	}
	parameters = string(v.Get(parametersProp).Raw())
	if parameters == "" && logicalType == "decimal" {
		scale, _ := v.Get("scale").Int()
		precision, _ := v.Get("precision").Int()
		parameters = fmt.Sprintf(`{"scale":"%d","connect.decimal.precision":"%d"}`, scale, precision)
	}
	return semantic, parameters
}

func text(v jsontape.Value, name string) string { return string(v.Get(name).Text()) }

func fullName(name, namespace string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}
