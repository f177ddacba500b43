package schema

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Kind is the family of a column's type.
type Kind uint8

// The kinds. Each maps to an Avro type that every Hudi reader accepts.
const (
	// Unknown is a column that has only been null. It takes no bytes in a row,
	// and Hudi sees it once it has a type.
	Unknown Kind = iota
	Bool
	Int32
	Int64
	Float32
	Float64
	Decimal
	String
	Bytes
	// Date counts days from 1970-01-01.
	Date
	// Time counts microseconds from midnight. It may be negative or pass 24 hours.
	Time
	// Timestamp counts microseconds from 1970-01-01T00:00:00.
	Timestamp
	// Object is any JSON value, stored as its text.
	Object
	// List holds values of one other kind, or nulls.
	List
)

// MaxPrecision is the most decimal digits that Hudi's readers accept.
const MaxPrecision = 38

// The values that stand for an infinite Date or Timestamp.
const (
	DateInfinity              = math.MaxInt32
	DateNegativeInfinity      = math.MinInt32
	TimestampInfinity         = math.MaxInt64
	TimestampNegativeInfinity = math.MinInt64
)

var kindNames = [...]string{
	Unknown: "unknown", Bool: "boolean", Int32: "int", Int64: "bigint", Float32: "float", Float64: "double",
	Decimal: "decimal", String: "string", Bytes: "bytes", Date: "date", Time: "time", Timestamp: "timestamp",
	Object: "json", List: "array",
}

var kindAliases = map[string]Kind{
	"bool": Bool, "integer": Int32, "int32": Int32, "smallint": Int32, "long": Int64, "int64": Int64,
	"real": Float32, "float32": Float32, "float64": Float64, "double precision": Float64,
	"text": String, "varchar": String, "binary": Bytes, "bytea": Bytes, "datetime": Timestamp,
}

// Type is a column's type. Its text form is the one that [ParseType] reads.
type Type struct {
	Kind Kind
	// Precision and Scale describe a Decimal.
	Precision, Scale int
	// Zoned marks a Timestamp that is a moment in UTC, not a wall-clock reading.
	Zoned bool
	// Elem is the type of a List's items: neither Unknown nor a List.
	Elem *Type
}

// Validate fails unless the type is one that [ParseType] can return.
// Only such a type may be used to encode or decode a value.
func (t Type) Validate() error {
	var remedy string
	switch {
	case t.Kind > List:
		remedy = "use one of the kinds in package schema"
	case t.Kind == Decimal && !validDecimal(t.Precision, t.Scale):
		remedy = fmt.Sprintf("give a precision from 1 to %d and a scale from 0 to the precision, or use string", MaxPrecision)
	case t.Kind != Decimal && (t.Precision != 0 || t.Scale != 0):
		remedy = "only a decimal has a precision or a scale"
	case t.Kind != Timestamp && t.Zoned:
		remedy = "only a timestamp is zoned"
	case t.Kind != List && t.Elem != nil:
		remedy = "only an array has a type of items"
	case t.Kind != List:
		return nil
	case t.Elem == nil || t.Elem.Kind == Unknown:
		remedy = "give the type of its items"
	case t.Elem.Kind == List:
		remedy = "an array holds scalars; use json for anything deeper"
	default:
		return t.Elem.Validate()
	}
	return fmt.Errorf("type %s: %s", t, remedy)
}

func validDecimal(precision, scale int) bool {
	return 1 <= precision && precision <= MaxPrecision && 0 <= scale && scale <= precision
}

// Equal reports whether two types are the same.
func (t Type) Equal(u Type) bool {
	if t.Kind == List && u.Kind == List && t.Elem != nil && u.Elem != nil {
		return t.Elem.Equal(*u.Elem)
	}
	return t == u
}

// Size is the width of a Decimal: the fewest bytes that hold its precision, or zero if that is out of range.
func (t Type) Size() int {
	if uint(t.Precision) > MaxPrecision {
		return 0
	}
	return decimalSizes[t.Precision]
}

var decimalSizes = func() (sizes [MaxPrecision + 1]int) {
	for p := range sizes {
		sizes[p] = int(math.Ceil((float64(p)*math.Log2(10) + 1) / 8))
	}
	return sizes
}()

func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind > List:
		return fmt.Sprintf("kind(%d)", t.Kind)
	case t.Kind == List && t.Elem != nil && t.Elem.Kind != List:
		return "array<" + t.Elem.String() + ">"
	case t.Kind == Timestamp && t.Zoned:
		return "timestamptz"
	}
	return kindNames[t.Kind]
}

// MarshalText implements [encoding.TextMarshaler]. It refuses an invalid type, which could not be read back.
func (t Type) MarshalText() ([]byte, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	return []byte(t.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// ParseType reads a type such as bigint, decimal(12,2), timestamptz or array<string>.
func ParseType(text string) (Type, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if inner, ok := between(name, "array<", ">"); ok {
		elem, err := ParseType(inner)
		if err == nil && (elem.Kind == List || elem.Kind == Unknown) {
			err = fmt.Errorf("type %q: an array holds scalars; use json for anything deeper", text)
		}
		return Type{Kind: List, Elem: &elem}, err
	}
	for _, open := range []string{"decimal(", "numeric("} {
		if inner, ok := between(strings.ReplaceAll(name, " ", ""), open, ")"); ok {
			return parseDecimalType(text, inner)
		}
	}
	if name == "timestamptz" {
		return Type{Kind: Timestamp, Zoned: true}, nil
	}
	if kind, ok := kindAliases[name]; ok {
		return Type{Kind: kind}, nil
	}
	for kind, known := range kindNames {
		if name == known && Kind(kind) != Decimal && Kind(kind) != List {
			return Type{Kind: Kind(kind)}, nil
		}
	}
	return Type{}, fmt.Errorf("unknown type %q: use boolean, int, bigint, float, double, decimal(P,S), string, "+
		"bytes, date, time, timestamp, timestamptz, json or array<TYPE>", text)
}

func parseDecimalType(text, arguments string) (Type, error) {
	p, s, hasScale := strings.Cut(arguments, ",")
	if !hasScale {
		s = "0"
	}
	precision, errP := strconv.Atoi(p)
	scale, errS := strconv.Atoi(s)
	if errP != nil || errS != nil || !validDecimal(precision, scale) {
		return Type{}, fmt.Errorf("type %q: write decimal(P,S) with P from 1 to %d and S from 0 to P", text, MaxPrecision)
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}, nil
}

func between(s, prefix, suffix string) (string, bool) {
	s, opens := strings.CutPrefix(s, prefix)
	s, closes := strings.CutSuffix(s, suffix)
	return s, opens && closes
}
