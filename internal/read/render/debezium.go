package render

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// The days that Debezium 3 sends for an infinite date.
const (
	debeziumDateInfinity         = 2146033979
	debeziumDateNegativeInfinity = -2147472691
)

func (p *Changes) appendDebezium(dst []byte, c *lakefmt.Change, snapshot bool) []byte {
	op := byte(c.Op)
	switch {
	case snapshot:
		op = 'r'
	case c.Op == lakefmt.Inserted:
		op = 'c'
	}
	dst = p.appendImages(append(dst, p.opening...))
	dst = strconv.AppendInt(append(dst, p.stamp...), c.Seq, 10)
	dst = strconv.AppendBool(append(dst, `,"snapshot":"`...), snapshot)
	dst = append(append(append(dst, `"},"op":"`...), op, '"'), p.millis...)
	if p.format == DebeziumSchemas {
		return append(dst, "}}"...)
	}
	return append(dst, '}')
}

func (p *Changes) appendDebeziumSource(dst []byte, at commit) []byte {
	dst = fmt.Appendf(dst, `,"source":{"connector":"cdclake","name":"cdclake","db":"lake","table":%s,"key":[`, quote(p.table.Name))
	for _, name := range p.table.Key {
		dst = append(appendString(dst, []byte(name)), ',')
	}
	return fmt.Appendf(closeWith(dst, ']'), `,"ts_ms":%d,"instant":"%s","version":%d,"seq":`, int64(at.instant), at.instant, at.version)
}

// appendConnectValue appends a value in the encoding that connectType declares for it.
func appendConnectValue(dst []byte, t *schema.Type, v schema.Value) []byte {
	switch {
	case v == nil:
	case t.Kind == schema.Decimal:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), trimSign(v)), '"')
	case t.Kind == schema.Date && v.Int() == schema.DateInfinity:
		return strconv.AppendInt(dst, debeziumDateInfinity, 10)
	case t.Kind == schema.Date && v.Int() == schema.DateNegativeInfinity:
		return strconv.AppendInt(dst, debeziumDateNegativeInfinity, 10)
	case t.Kind == schema.Date, t.Kind == schema.Time, t.Kind == schema.Timestamp && !t.Zoned:
		return strconv.AppendInt(dst, v.Int(), 10)
	case t.Kind == schema.Object:
		return appendString(dst, v.Bytes())
	case t.Kind == schema.List:
		return appendList(dst, t, v, appendConnectValue)
	}
	return AppendValue(dst, t, v)
}

// trimSign shortens a two's complement integer to the fewest bytes, as Kafka Connect sends it.
func trimSign(b []byte) []byte {
	for len(b) > 1 && (b[0] == 0 && b[1] < 0x80 || b[0] == 0xff && b[1] >= 0x80) {
		b = b[1:]
	}
	return b
}

// connectSchema is a node of a Kafka Connect schema.
type connectSchema struct {
	Type       string            `json:"type"`
	Fields     []connectSchema   `json:"fields,omitempty"`
	Items      *connectSchema    `json:"items,omitempty"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Field      string            `json:"field,omitempty"`
}

var connectTypes = map[schema.Kind]connectSchema{
	schema.Unknown:   {Type: "string"},
	schema.Bool:      {Type: "boolean"},
	schema.Int32:     {Type: "int32"},
	schema.Int64:     {Type: "int64"},
	schema.Float32:   {Type: "float"},
	schema.Float64:   {Type: "double"},
	schema.Decimal:   {Type: "bytes", Name: "org.apache.kafka.connect.data.Decimal"},
	schema.String:    {Type: "string"},
	schema.Bytes:     {Type: "bytes"},
	schema.Date:      {Type: "int32", Name: "io.debezium.time.Date"},
	schema.Time:      {Type: "int64", Name: "io.debezium.time.MicroTime"},
	schema.Timestamp: {Type: "int64", Name: "io.debezium.time.MicroTimestamp"},
	schema.Object:    {Type: "string", Name: "io.debezium.data.Json"},
	schema.List:      {Type: "array"},
}

// connectType describes a type. Parameters named cdclake.* carry what Connect has no words for.
func connectType(t schema.Type) connectSchema {
	node := connectTypes[t.Kind]
	node.Optional, node.Parameters = true, map[string]string{}
	switch {
	case t.Kind == schema.Decimal:
		node.Parameters["scale"] = strconv.Itoa(t.Scale)
		node.Parameters["connect.decimal.precision"] = strconv.Itoa(t.Precision)
	case t.Kind == schema.Object, t.Kind == schema.Unknown:
		node.Parameters["cdclake.type"] = t.String()
	case t.Kind == schema.List:
		node.Items = new(connectType(*t.Elem))
	case t.Zoned:
		node.Type, node.Name = "string", "io.debezium.time.ZonedTimestamp"
	}
	return node
}

func envelopeSchema(table Table) string {
	prefix := "cdclake.lake." + table.Name
	before := connectSchema{Type: "struct", Optional: true, Name: prefix + ".Value", Field: "before"}
	for _, column := range table.Schema.Columns {
		node := connectType(column.Type)
		// Rows older than a NOT NULL column hold null in it, so only the key is required.
		node.Field, node.Optional = column.Name, !slices.Contains(table.Key, column.Name)
		if column.Semantic != node.Name || node.Items != nil {
			node.Parameters["cdclake.semantic"] = column.Semantic
		}
		before.Fields = append(before.Fields, node)
	}
	after := before
	after.Field = "after"
	text := func(name string) connectSchema { return connectSchema{Type: "string", Field: name} }
	number := func(name string) connectSchema { return connectSchema{Type: "int64", Field: name} }
	source := connectSchema{Type: "struct", Name: "cdclake.Source", Field: "source", Fields: []connectSchema{
		text("connector"), text("name"), text("db"), text("table"), {Type: "array", Items: new(text("")), Field: "key"},
		number("ts_ms"), text("instant"), number("version"), number("seq"), text("snapshot"),
	}}
	encoded, _ := json.Marshal(connectSchema{
		Type: "struct", Name: prefix + ".Envelope", Fields: []connectSchema{before, after, source, text("op"), number("ts_ms")},
	})
	return string(encoded)
}
