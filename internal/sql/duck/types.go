//go:build sql

package duck

import (
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// mapping is how a lake type appears in DuckDB. Some types cross the driver as a simpler one, their carrier, which SQL converts.
type mapping struct {
	name string
	// in and out convert the value $ from and to the carrier, if it is another type.
	in, out string
}

var mappings = map[schema.Kind]mapping{
	schema.Unknown: {name: "VARCHAR", in: "NULL"},
	schema.Bool:    {name: "BOOLEAN"},
	schema.Int32:   {name: "INTEGER"},
	schema.Int64:   {name: "BIGINT"},
	schema.Float32: {name: "FLOAT"},
	schema.Float64: {name: "DOUBLE"},
	schema.String:  {name: "VARCHAR"},
	schema.Bytes:   {name: "BLOB"},
	schema.Object:  {name: "JSON", in: "$::JSON", out: "$::VARCHAR"},
	schema.Date:    withInfinities("DATE", "make_date($::INTEGER)", "($ - DATE '1970-01-01')", schema.DateNegativeInfinity, schema.DateInfinity),
	schema.Time: {
		name: "TIME", out: "epoch_us($)",
		in: "CASE WHEN $ < 0 OR $ > 86400000000 THEN error('a time lies outside 00:00 to 24:00, which SQL cannot hold: leave its column out') " +
			"WHEN $ = 86400000000 THEN TIME '24:00' ELSE TIME '00:00' + to_microseconds($) END",
	},
	schema.Timestamp: withInfinities("TIMESTAMP", "make_timestamp($)", "epoch_us($)", schema.TimestampNegativeInfinity, schema.TimestampInfinity),
}

var zoned = withInfinities("TIMESTAMPTZ", "make_timestamptz($)", "epoch_us($)", schema.TimestampNegativeInfinity, schema.TimestampInfinity)

// withInfinities maps a type that has infinities.
func withInfinities(name, in, out string, lowest, highest int64) mapping {
	return mapping{
		name: name,
		in:   fmt.Sprintf("CASE $ WHEN %d THEN %s '-infinity' WHEN %d THEN %[2]s 'infinity' ELSE %[4]s END", lowest, name, highest, in),
		out:  fmt.Sprintf("CASE $ WHEN '-infinity' THEN %d WHEN 'infinity' THEN %d ELSE %s END::BIGINT", lowest, highest, out),
	}
}

func mappingOf(t schema.Type) mapping {
	switch {
	case t.Kind == schema.Decimal:
		return mapping{name: strings.ToUpper(t.String())}
	case t.Kind == schema.List:
		elem := mappingOf(*t.Elem)
		return mapping{name: elem.name + "[]", in: eachItem(elem.in), out: eachItem(elem.out)}
	case t.Zoned:
		return zoned
	}
	return mappings[t.Kind]
}

// fromFile converts a column of [lakefmt.Files], where dates and timestamps have their own types.
func fromFile(t schema.Type) string {
	switch t.Kind {
	case schema.Date, schema.Timestamp:
		return ""
	case schema.List:
		return eachItem(fromFile(*t.Elem))
	default:
		return mappingOf(t).in
	}
}

func eachItem(conversion string) string {
	if conversion == "" {
		return ""
	}
	return "list_transform($, lambda item: " + convert(conversion, "item") + ")"
}

func convert(conversion, value string) string {
	if conversion == "" {
		return value
	}
	return strings.ReplaceAll(conversion, "$", value)
}

// TypeName returns DuckDB's name for a lake type.
func (*DB) TypeName(t schema.Type) string { return mappingOf(t).name }

// sameValues gives the lake's name for the DuckDB types that it knows by another.
var sameValues = map[string]string{
	"TINYINT": "int", "UTINYINT": "int", "USMALLINT": "int", "UINTEGER": "bigint", "BLOB": "bytes", "UUID": "string",
	"TIMESTAMP WITH TIME ZONE": "timestamptz", "TIMESTAMP_S": "timestamp", "TIMESTAMP_MS": "timestamp",
}

// LakeType returns the type in which a lake table holds values of a DuckDB type, if there is one.
func LakeType(name string) (schema.Type, bool) {
	if inner, isList := strings.CutSuffix(name, "[]"); isList {
		elem, ok := LakeType(inner)
		return schema.Type{Kind: schema.List, Elem: &elem}, ok && elem.Kind != schema.List
	}
	if other, ok := sameValues[name]; ok {
		name = other
	}
	t, err := schema.ParseType(name)
	return t, err == nil
}

// Column is a column of an answer, with DuckDB's name for its type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// carried returns the lake type that carries the column in an answer, and the SQL that gives it from the column's name.
func (c Column) carried(name string) (schema.Type, string) {
	if t, ok := LakeType(c.Type); ok {
		return t, name
	}
	switch {
	case c.Type == "HUGEINT" || c.Type == "UHUGEINT" || c.Type == "UBIGINT" || c.Type == "BIGNUM":
		// As JSON, an integer of any size stays an exact number.
		return schema.Type{Kind: schema.Object}, name + "::VARCHAR"
	case c.Type == "TIMESTAMP_NS":
		return schema.Type{Kind: schema.String}, "replace(" + name + "::VARCHAR, ' ', 'T')"
	case c.Type == "VARIANT":
		return schema.Type{Kind: schema.Object}, name
	case strings.ContainsAny(c.Type, "([") && (!strings.HasPrefix(c.Type, "ENUM") || strings.HasSuffix(c.Type, "]")):
		return schema.Type{Kind: schema.Object}, "to_json(" + name + ")"
	}
	return schema.Type{Kind: schema.String}, name
}

// WideDigits returns the digits that a file or a table has for one of DuckDB's integers beyond 64 bits, such as a sum, and else zero.
func WideDigits(typeName string) int {
	return map[string]int{"UBIGINT": 20, "HUGEINT": schema.MaxPrecision, "UHUGEINT": schema.MaxPrecision}[typeName]
}

// Stored is carried for a table, in which a wide integer is a decimal.
func (c Column) Stored(name string) (schema.Type, string) {
	if digits := WideDigits(c.Type); digits > 0 {
		return schema.Type{Kind: schema.Decimal, Precision: digits}, name
	}
	return c.carried(name)
}
