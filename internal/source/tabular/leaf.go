package tabular

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// leaf is a scalar column of a Parquet file: the type that holds its values, and how to write one as JSON.
type leaf struct {
	typ   schema.Type
	write func(*writer, parquet.Value) error
}

// writer builds a row's JSON.
type writer struct {
	jx.Writer
	scratch []byte
}

func scalar(kind schema.Kind, write func(*writer, parquet.Value)) *leaf {
	return &leaf{schema.Type{Kind: kind}, func(w *writer, v parquet.Value) error {
		write(w, v)
		return nil
	}}
}

func newLeaf(e *format.SchemaElement, julian bool) *leaf {
	physical := e.Type.V
	switch t := logicalType(e).(type) {
	case *format.StringType, *format.EnumType:
		return &leaf{schema.Type{Kind: schema.String}, writeString}
	case *format.JsonType:
		return &leaf{schema.Type{Kind: schema.Object}, writeJSON}
	case *format.UUIDType:
		return scalar(schema.String, func(w *writer, v parquet.Value) { w.Str(uuid.UUID(v.ByteArray()).String()) })
	case *format.NullType:
		return scalar(schema.Unknown, func(w *writer, _ parquet.Value) { w.Null() })
	case *format.Float16Type:
		return scalar(schema.Float32, func(w *writer, v parquet.Value) { w.float(float16(v.ByteArray()), 32) })
	case *format.DecimalType:
		return decimalLeaf(int(t.Precision), int(t.Scale), physical)
	case *format.DateType:
		return dateLeaf(julian)
	case *format.TimeType:
		return timeLeaf(schema.Type{Kind: schema.Time}, perSecond(t.Unit), false)
	case *format.TimestampType:
		return timeLeaf(schema.Type{Kind: schema.Timestamp, Zoned: t.IsAdjustedToUTC}, perSecond(t.Unit), julian)
	case *format.IntType:
		if !t.IsSigned && t.BitWidth >= 32 {
			return unsignedLeaf(physical)
		}
	}
	if e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval {
		return scalar(schema.String, writeInterval)
	}
	return physicalLeaf(physical, julian)
}

// annotationFits is false if a column's type would have numbers read as bytes, or bytes as numbers.
func annotationFits(e *format.SchemaElement) bool {
	isBytes := e.Type.V == format.ByteArray || e.Type.V == format.FixedLenByteArray
	switch logicalType(e).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType, *format.UUIDType, *format.Float16Type:
		return isBytes
	case *format.DateType, *format.TimeType, *format.TimestampType, *format.IntType:
		if isBytes {
			return false
		}
	}
	return isBytes || !e.ConvertedType.Valid || e.ConvertedType.V != deprecated.Interval
}

func physicalLeaf(physical format.Type, julian bool) *leaf {
	switch physical {
	case format.Boolean:
		return scalar(schema.Bool, func(w *writer, v parquet.Value) { w.Bool(v.Boolean()) })
	case format.Int32:
		return scalar(schema.Int32, func(w *writer, v parquet.Value) { w.Int32(v.Int32()) })
	case format.Int64:
		return scalar(schema.Int64, func(w *writer, v parquet.Value) { w.Int64(v.Int64()) })
	case format.Int96:
		return int96Leaf(julian)
	case format.Float:
		return scalar(schema.Float32, func(w *writer, v parquet.Value) { w.float(float64(v.Float()), 32) })
	case format.Double:
		return scalar(schema.Float64, func(w *writer, v parquet.Value) { w.float(v.Double(), 64) })
	default:
		// The writer takes a nil slice for a null.
		return scalar(schema.Bytes, func(w *writer, v parquet.Value) { w.Base64(append([]byte{}, v.ByteArray()...)) })
	}
}

var (
	millis = format.TimeUnit{Value: &format.MilliSeconds{}}
	micros = format.TimeUnit{Value: &format.MicroSeconds{}}

	// convertedTypes gives the meaning of the annotations that older writers have instead of logical types.
	convertedTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
		deprecated.UTF8:            &format.StringType{},
		deprecated.Enum:            &format.EnumType{},
		deprecated.Json:            &format.JsonType{},
		deprecated.Date:            &format.DateType{},
		deprecated.TimeMillis:      &format.TimeType{Unit: millis},
		deprecated.TimeMicros:      &format.TimeType{Unit: micros},
		deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: millis},
		deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: micros},
		deprecated.Uint32:          &format.IntType{BitWidth: 32},
		deprecated.Uint64:          &format.IntType{BitWidth: 64},
	}
)

func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.ConvertedType.V == deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return convertedTypes[e.ConvertedType.V]
}

// asColumn prepares a leaf that is a column or an array's item, and not a part of some JSON.
func (l *leaf) asColumn(exported *schema.Type) codec.Codec {
	c := codec.For(l.typ)
	switch {
	case l.typ.Kind == schema.Object:
		// In a string, JSON's null stays apart from the column's.
		l.write, c.Encoding = writeString, codec.Text
	case exported == nil:
	case l.typ.Kind == schema.String && exported.Kind == schema.Unknown:
		c.Type = *exported
	case l.typ.Kind == schema.Int64 && exported.Kind == schema.Time:
		*l = *timeLeaf(*exported, microsPerSecond, false)
		c.Type = *exported
	}
	return c
}

func writeString(w *writer, v parquet.Value) error {
	if !utf8.Valid(v.ByteArray()) {
		return invalid("%.40q is not UTF-8: write the column as binary, or convert its text", v.ByteArray())
	}
	w.ByteStr(v.ByteArray())
	return nil
}

func writeJSON(w *writer, v parquet.Value) error {
	if !jx.Valid(v.ByteArray()) {
		return invalid("%.40q is not JSON: write the column as a string", v.ByteArray())
	}
	w.Raw(v.ByteArray())
	return nil
}

func (w *writer) float(f float64, bits int) {
	switch {
	case math.IsNaN(f):
		w.Str("NaN")
	case math.IsInf(f, 1):
		w.Str("Infinity")
	case math.IsInf(f, -1):
		w.Str("-Infinity")
	default:
		w.Buf = strconv.AppendFloat(w.Buf, f, 'g', -1, bits)
	}
}

// float16 reads a sign, five bits of exponent and ten of fraction.
func float16(littleEndian []byte) float64 {
	bits := binary.LittleEndian.Uint16(littleEndian)
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	size := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		size = math.Inf(1)
	case exponent == 31:
		return math.NaN()
	}
	return math.Copysign(size, float64(int16(bits)))
}

func unsignedLeaf(physical format.Type) *leaf {
	if physical == format.Int32 {
		return scalar(schema.Int64, func(w *writer, v parquet.Value) { w.UInt32(v.Uint32()) })
	}
	l := scalar(schema.Decimal, func(w *writer, v parquet.Value) { w.UInt64(v.Uint64()) })
	l.typ.Precision = len("18446744073709551615")
	return l
}

// decimalLeaf keeps the digits of a decimal that is too wide for the table in a string.
func decimalLeaf(precision, scale int, physical format.Type) *leaf {
	const widest = 1000
	if scale < 0 || scale > widest {
		panic(fmt.Sprintf("a decimal has a scale of %d", scale)) // The file is reported as damaged.
	}
	l := scalar(schema.String, func(w *writer, v parquet.Value) {
		switch physical {
		case format.Int32:
			w.scratch = binary.BigEndian.AppendUint32(w.scratch[:0], v.Uint32())
		case format.Int64:
			w.scratch = binary.BigEndian.AppendUint64(w.scratch[:0], v.Uint64())
		default:
			w.scratch = append(w.scratch[:0], v.ByteArray()...)
		}
		w.Buf = schema.AppendDecimalText(w.Buf, w.scratch, scale)
	})
	if t := (schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale}); t.Validate() == nil {
		l.typ = t
	}
	return l
}

// writeInterval writes months, days and milliseconds in ISO 8601, as Debezium's intervals are.
func writeInterval(w *writer, v parquet.Value) {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
	seconds := strconv.FormatFloat(float64(part(2)%60_000)/1000, 'f', -1, 64)
	w.Buf = fmt.Appendf(w.Buf, `"P%dY%dM%dDT%dH%dM%sS"`, part(0)/12, part(0)%12, part(1), part(2)/3_600_000, part(2)/60_000%60, seconds)
}
