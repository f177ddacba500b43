package debezium

import (
	"strings"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	connectPrefix = "org.apache.kafka.connect.data."
	timePrefix    = "io.debezium.time."
	// structuredPrefix starts the names of time.precision.mode=structured.
	structuredPrefix = timePrefix + "Structured"

	decimalName         = connectPrefix + "Decimal"
	variableDecimalName = "io.debezium.data.VariableScaleDecimal"
)

func of(kind schema.Kind, encoding codec.Encoding) codec.Codec {
	return codec.Codec{Type: schema.Type{Kind: kind}, Encoding: encoding}
}

// literalTypes maps Connect's plain types. A field whose semantic name is unknown falls back on these, and loses nothing.
var literalTypes = map[string]schema.Kind{
	"boolean": schema.Bool,
	"int8":    schema.Int32,
	"int16":   schema.Int32,
	"int32":   schema.Int32,
	"int64":   schema.Int64,
	"float":   schema.Float32,
	"float32": schema.Float32,
	"double":  schema.Float64,
	"float64": schema.Float64,
	"string":  schema.String,
	"bytes":   schema.Bytes,
	"array":   schema.Object,
	"map":     schema.Object,
	"struct":  schema.Object,
}

var semanticTypes = map[string]codec.Codec{
	variableDecimalName:     of(schema.String, codec.WideDecimal),
	"io.debezium.data.Bits": of(schema.String, codec.Bits),

	connectPrefix + "Date": of(schema.Date, codec.Default),
	timePrefix + "Date":    of(schema.Date, codec.Default),
	timePrefix + "IsoDate": of(schema.Date, codec.Text),

	connectPrefix + "Time":   of(schema.Time, codec.Millis),
	timePrefix + "Time":      of(schema.Time, codec.Millis),
	timePrefix + "MicroTime": of(schema.Time, codec.Default),
	timePrefix + "NanoTime":  of(schema.Time, codec.Nanos),
	timePrefix + "IsoTime":   of(schema.Time, codec.Text),
	timePrefix + "ZonedTime": of(schema.String, codec.ZonedTime),

	connectPrefix + "Timestamp":   of(schema.Timestamp, codec.Millis),
	timePrefix + "Timestamp":      of(schema.Timestamp, codec.Millis),
	timePrefix + "MicroTimestamp": of(schema.Timestamp, codec.Default),
	timePrefix + "NanoTimestamp":  of(schema.Timestamp, codec.Nanos),
	timePrefix + "IsoTimestamp":   of(schema.Timestamp, codec.Text),
	timePrefix + "ZonedTimestamp": {Type: schema.Type{Kind: schema.Timestamp, Zoned: true}, Encoding: codec.Text},

	structuredPrefix + "Date":           of(schema.Date, codec.Text),
	structuredPrefix + "Time":           of(schema.Time, codec.Text),
	structuredPrefix + "Timestamp":      of(schema.Timestamp, codec.Text),
	structuredPrefix + "ZonedTimestamp": {Type: schema.Type{Kind: schema.Timestamp, Zoned: true}, Encoding: codec.Text},
	structuredPrefix + "ZonedTime":      of(schema.String, codec.ZonedTime),
	structuredPrefix + "Duration":       of(schema.String, codec.Duration),
}

// storedField returns how to read a table's column from input that has no schema.
func storedField(column *schema.Column) field {
	f := field{name: column.Name, codec: codec.For(column.Type), semantic: column.Semantic, inferred: true, dropped: column.Dropped}
	known, isKnown := semanticTypes[column.Semantic]
	switch kind := f.codec.Item().Kind; {
	case isKnown && known.Type.Kind == kind:
		f.codec.Encoding = known.Encoding
	case kind == schema.Time || kind == schema.Timestamp:
		// Nothing says which unit a number would be in.
		f.codec.Encoding = codec.Text
	case kind == schema.Float64:
		f.codec.Encoding = codec.Lossless
	}
	return f
}

// withDeclaration applies a line of the columns setting to a field that has a schema.
// It does so only where the schema says too little, as for a string that holds a decimal.
func (f field) withDeclaration(declared codec.Codec) field {
	have, want := f.codec.Item().Kind, declared.Item().Kind
	if (f.codec.Type.Kind == schema.List) != (declared.Type.Kind == schema.List) {
		return f
	}
	isTime := want == schema.Date || want == schema.Time || want == schema.Timestamp
	switch {
	case f.codec.Encoding == codec.WideDecimal && want == schema.Decimal:
		declared.Encoding, declared.Scale = codec.Default, f.codec.Scale
	case f.isKeptAs(want):
	case f.semantic != "":
		return f
	case have == schema.String && (want == schema.Decimal || want == schema.Object):
		declared.Encoding = codec.Text
	case have == schema.String && (want == schema.Bytes || isTime):
	case (have == schema.Int32 || have == schema.Int64) && (isTime || want == schema.Bool):
	case have == schema.Float64 && want == schema.Decimal:
	default:
		return f
	}
	f.codec = declared
	return f
}

// isKeptAs reports a time that a declaration keeps in the form in which it is sent, with all of its digits.
func (f field) isKeptAs(want schema.Kind) bool {
	switch have := f.codec.Item().Kind; {
	case have != schema.Time && have != schema.Timestamp:
		return false
	case strings.HasPrefix(f.semantic, structuredPrefix):
		return want == schema.Object
	case f.codec.Encoding == codec.Text:
		return want == schema.String
	}
	return f.codec.Encoding == codec.Nanos && want == schema.Int64
}
