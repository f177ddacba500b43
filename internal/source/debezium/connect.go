package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// field is one column of the input, and how to read it.
type field struct {
	name     string
	codec    codec.Codec
	semantic string
	required bool
	// defaulted marks a nullable column whose default the converter may write in place of null.
	defaulted bool
	// inferred means that no schema gave the type, so it may still widen.
	inferred bool
	// dropped means that the source has been seen without the column, so it may return with any type.
	dropped bool
	// mask is set only in a layout, and only if it hides something.
	mask lakefmt.Mask
}

// connectSchema is what a Kafka Connect schema says about a key or a value.
type connectSchema struct {
	text     []byte
	envelope bool
	// topic is the default topic of the source table, if the schema's name shows it.
	topic []byte
	// fields are the columns of the row or key. A key that is no struct has one, with no name.
	fields []field
	// fromFile marks the schema of some Columns, and inferred one whose types the file does not state.
	fromFile, inferred bool
}

// schemaCache compiles each schema once. Its skip method spares the parser the recently used ones.
type schemaCache struct {
	byText map[string]*connectSchema
	recent []*connectSchema
}

const recentSchemas = 16

func (c *schemaCache) skip(text []byte) int {
	for _, s := range c.recent {
		if bytes.HasPrefix(text, s.text) {
			return len(s.text)
		}
	}
	return 0
}

func (c *schemaCache) get(node jsontape.Value) (*connectSchema, error) {
	for _, s := range c.recent {
		if bytes.Equal(node.Raw(), s.text) {
			return s, nil
		}
	}
	s := c.byText[string(node.Raw())]
	if s == nil {
		var err error
		if s, err = compileSchema(node); err != nil {
			return nil, fmt.Errorf("the schema is not Kafka Connect's: %w", err)
		}
		c.byText[string(s.text)] = s
	}
	c.recent = slices.Insert(c.recent[:min(len(c.recent), recentSchemas-1)], 0, s)
	return s, nil
}

func text(node jsontape.Value, name string) string { return string(node.Get(name).Text()) }

func compileSchema(node jsontape.Value) (*connectSchema, error) {
	s := &connectSchema{text: bytes.Clone(node.Raw())}
	if text(node, "type") != "struct" {
		f, err := compileField(node)
		s.fields = []field{f}
		return s, err
	}
	for _, suffix := range []string{".Envelope", ".Value", ".Key"} {
		if topic, ok := strings.CutSuffix(text(node, "name"), suffix); ok {
			s.topic = []byte(topic)
		}
	}
	members := map[string]jsontape.Value{}
	for member := range node.Get("fields").All() {
		members[text(member, "field")] = member
	}
	for _, image := range []string{"after", "before"} {
		if row := members[image]; text(row, "type") == "struct" && describesEnvelope(members) {
			node, s.envelope = row, true
			break
		}
	}
	if node.Get("fields").Kind() != jsontape.Array {
		return nil, errors.New("a struct has no fields")
	}
	for member := range node.Get("fields").All() {
		f, err := compileField(member)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", f.name, err)
		}
		s.fields = append(s.fields, f)
	}
	return s, nil
}

// describesEnvelope reports whether a struct has op, or else nothing but before, after and source.
func describesEnvelope(members map[string]jsontape.Value) bool {
	for name := range members {
		if name != "before" && name != "after" && name != "source" {
			return !members["op"].Absent()
		}
	}
	return true
}

func compileField(node jsontape.Value) (f field, err error) {
	f.name, f.semantic = text(node, "field"), text(node, "name")
	f.required = string(node.Get("optional").Raw()) != "true"
	f.defaulted = !f.required && !node.Get("default").Absent()
	parameters := node.Get("parameters")

	if items := node.Get("items"); text(node, "type") == "array" && text(items, "type") != "array" {
		item, err := compileField(items)
		f.codec = item.codec
		if item.codec.Type.Kind != schema.Unknown {
			f.codec.Type = schema.Type{Kind: schema.List, Elem: &item.codec.Type}
		}
		if f.semantic == "" {
			f.semantic = item.semantic
		}
		return f.withFeedParameters(parameters), err
	}
	known, isKnown := semanticTypes[f.semantic]
	switch {
	case f.semantic == decimalName:
		f.codec, err = decimalCodec(parameters)
	case isKnown:
		f.codec = known
		// A varbit with no limit has the largest int as its length, which counts as none.
		f.codec.Length, _ = parameter(parameters, "length")
	default:
		kind, ok := literalTypes[text(node, "type")]
		f.codec = of(kind, codec.Default)
		if !ok {
			err = fmt.Errorf("unknown type %s", node.Get("type"))
		}
	}
	return f.withFeedParameters(parameters), err
}

// withFeedParameters applies the parameters that cdclake's own feed adds for types that Connect's schemas lack.
func (f field) withFeedParameters(parameters jsontape.Value) field {
	switch text(parameters, "cdclake.type") {
	case "json":
		f.codec, f.semantic = of(schema.Object, codec.Text), ""
	case "unknown":
		f.codec = of(schema.Unknown, codec.Default)
	}
	if semantic := parameters.Get("cdclake.semantic"); !semantic.Absent() {
		f.semantic = string(semantic.Text())
	}
	return f
}

func parameter(parameters jsontape.Value, name string) (int, bool) {
	n, err := strconv.ParseInt(strings.Trim(string(parameters.Get(name).Raw()), `"`), 10, 16)
	if err != nil {
		return 0, false
	}
	return int(n), true
}

func decimalCodec(parameters jsontape.Value) (codec.Codec, error) {
	scale, ok := parameter(parameters, "scale")
	if !ok {
		return codec.Codec{}, errors.New("a decimal has no scale")
	}
	// PostgreSQL allows a scale below zero or above the precision. Money has no precision.
	precision, ok := parameter(parameters, "connect.decimal.precision")
	precision = max(precision-min(scale, 0), scale, 1)
	if !ok {
		precision = max(precision, schema.MaxPrecision)
	}
	c := of(schema.String, codec.WideDecimal)
	if precision <= schema.MaxPrecision {
		c = codec.For(schema.Type{Kind: schema.Decimal, Precision: precision, Scale: max(scale, 0)})
	}
	c.Scale = scale
	return c, nil
}
