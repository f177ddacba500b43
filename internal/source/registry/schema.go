package registry

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-faster/jx"

	"github.com/cdclake/cdclake/internal/source/jsontape"
)

// plan is a compiled schema. Prefix is the JSON up to the payload.
type plan struct {
	root   *node
	prefix []byte
}

// node is one Avro type.
type node struct {
	// kind is Avro's name for it, or "union".
	kind string
	// children are a record's fields, a union's branches, or the items of an array or map.
	children []*node
	// names are those of a record's fields, or an enum's symbols.
	names []string
	size  int
	// defaulted marks the fields of a record that have a default other than null.
	defaulted []bool
	// semantic and parameters are Connect's, the latter as JSON.
	semantic, parameters string
}

// connectTypes gives Connect's name for each kind, and for that of a union of several types.
var connectTypes = map[string]string{
	"null": "string", "boolean": "boolean", "int": "int32", "long": "int64", "float": "float", "double": "double",
	"bytes": "bytes", "string": "string", "fixed": "bytes", "enum": "string",
	"record": "struct", "array": "array", "map": "map", "union": "map",
}

// logicalTypes gives a semantic name to types that did not come from Connect.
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

func compile(text []byte) (*plan, error) {
	var tape jsontape.Tape
	v, err := tape.Parse(text)
	if err != nil {
		return nil, err
	}
	root, err := named{}.compile(v, "")
	if err != nil {
		return nil, err
	}
	var e jx.Encoder
	e.Obj(func(e *jx.Encoder) { root.describe(e) })
	if len(e.Bytes()) > maxSchema {
		return nil, errors.New("it is too large")
	}
	return &plan{root: root, prefix: fmt.Appendf(nil, `{"schema":%s,"payload":`, e.Bytes())}, nil
}

// named holds the types that are complete, by full name. So no type can contain itself, which no row does.
type named map[string]*node

func text(v jsontape.Value, name string) string { return string(v.Get(name).Text()) }

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (types named) compile(v jsontape.Value, namespace string) (*node, error) {
	n := &node{kind: cmp.Or(string(v.Text()), text(v, "type"))}
	if v.Kind() == jsontape.Array {
		n.kind = "union"
	} else if connectTypes[n.kind] == "" {
		if defined := cmp.Or(types[fullName(n.kind, namespace)], types[n.kind]); defined != nil {
			return defined, nil
		}
		return nil, fmt.Errorf("unknown or recursive type %s", v)
	}
	name := fullName(text(v, "name"), cmp.Or(text(v, "namespace"), namespace))
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace = name[:dot]
	}
	n.annotate(v, name)
	for _, child := range n.outline(v) {
		compiled, err := types.compile(child, namespace)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, compiled)
	}
	if text(v, "name") != "" {
		types[name] = n
	}
	return n, nil
}

func (n *node) annotate(v jsontape.Value, name string) {
	n.semantic = cmp.Or(text(v, "connect.name"), logicalTypes[text(v, "logicalType")])
	if n.semantic == "" && n.kind == "record" {
		n.semantic = name
	}
	n.parameters = string(v.Get("connect.parameters").Raw())
	if n.parameters == "" && text(v, "logicalType") == "decimal" {
		scale, _ := v.Get("scale").Int()
		precision, _ := v.Get("precision").Int()
		n.parameters = fmt.Sprintf(`{"scale":"%d","connect.decimal.precision":"%d"}`, scale, precision)
	}
}

// outline reads the node's own parts, and returns the types of its children.
func (n *node) outline(v jsontape.Value) (children []jsontape.Value) {
	switch n.kind {
	case "union":
		for branch := range v.All() {
			children = append(children, branch)
		}
	case "record":
		for field := range v.Get("fields").All() {
			n.names, n.defaulted = append(n.names, text(field, "name")), append(n.defaulted, !field.Get("default").Absent())
			children = append(children, field.Get("type"))
		}
	case "array":
		children = append(children, v.Get("items"))
	case "map":
		children = append(children, v.Get("values"))
	case "enum":
		for symbol := range v.Get("symbols").All() {
			n.names = append(n.names, string(symbol.Text()))
		}
	case "fixed":
		size, _ := v.Get("size").Int()
		n.size = int(size)
	}
	return children
}

// describe writes the members of the node's Connect schema. Named types can make
// that far larger than the Avro text, so it stops once it is too large.
func (n *node) describe(e *jx.Encoder) {
	optional := n.kind == "null"
	if branches := n.children; n.kind == "union" && len(branches) == 2 && (branches[0].kind == "null") != (branches[1].kind == "null") {
		if optional, n = true, branches[0]; n.kind == "null" {
			n = branches[1]
		}
	}
	e.Field("type", func(e *jx.Encoder) { e.Str(connectTypes[n.kind]) })
	e.Field("optional", func(e *jx.Encoder) { e.Bool(optional) })
	if n.semantic != "" {
		e.Field("name", func(e *jx.Encoder) { e.Str(n.semantic) })
	}
	if n.parameters != "" {
		e.Field("parameters", func(e *jx.Encoder) { e.RawStr(n.parameters) })
	}
	switch {
	case len(e.Bytes()) > maxSchema:
	case n.kind == "array":
		e.Field("items", func(e *jx.Encoder) { e.Obj(n.children[0].describe) })
	case n.kind == "record":
		e.Field("fields", func(e *jx.Encoder) { e.Arr(n.describeFields) })
	}
}

func (n *node) describeFields(e *jx.Encoder) {
	for i, child := range n.children {
		e.Obj(func(e *jx.Encoder) {
			child.describe(e)
			e.Field("field", func(e *jx.Encoder) { e.Str(n.names[i]) })
			if n.defaulted[i] {
				// Only its presence matters.
				e.Field("default", func(e *jx.Encoder) { e.Bool(true) })
			}
		})
	}
}
