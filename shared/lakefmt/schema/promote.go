package schema

import (
	"fmt"
	"math"
)

// Promote is [Widen] for the changes that Hudi's readers do not follow. If the type
// that it returns is not have, every file must be written again before they see it.
func Promote(have, in Type) (Type, bool) {
	if wider, ok := Widen(have, in); ok || have.Validate() != nil || in.Validate() != nil {
		return wider, ok
	}
	switch {
	case have.IsInteger() && in.Kind == Decimal:
		digits := map[Kind]int{Int32: 10, Int64: 19}[have.Kind]
		return widenDecimal(Type{Kind: Decimal, Precision: digits}, in), true
	case have.Kind == Date && in.Kind == Timestamp, have.Kind == Bool && (in.IsInteger() || in.Kind == String):
		return in, true
	case have.Kind == Timestamp && in.Kind == Date, in.Kind == Bool && (have.IsInteger() || have.Kind == String):
		return have, true
	case have.Kind == List && in.Kind == List:
		elem, ok := Promote(*have.Elem, *in.Elem)
		return Type{Kind: List, Elem: &elem}, ok
	}
	return have, false
}

// promotion returns the casts that only Promote leads to, or nil.
func promotion(from, to Type) Cast {
	switch {
	case from.Kind == Date && to.Kind == Timestamp:
		return func(dst Row, v Value) (Row, error) { return dst.AppendInt(midnight(v.Int())), nil }
	case from.Kind == Bool && to.IsInteger():
		return func(dst Row, v Value) (Row, error) { return dst.AppendInt(int64(v[0])), nil }
	case from.Kind == Bool && to.Kind == String:
		return func(dst Row, v Value) (Row, error) { return dst.AppendBytes(from.AppendText(nil, v)), nil }
	case from.IsInteger() && to.Kind == Bool:
		return integerToBool
	}
	return nil
}

// midnight returns a day's first microsecond. A day beyond all timestamps is infinite.
func midnight(day int64) int64 {
	switch {
	case day > math.MaxInt64/microsPerDay:
		return TimestampInfinity
	case day < math.MinInt64/microsPerDay:
		return TimestampNegativeInfinity
	}
	return day * microsPerDay
}

func integerToBool(dst Row, v Value) (Row, error) {
	n := v.Int()
	if n != 0 && n != 1 {
		return dst, fmt.Errorf("%d does not fit boolean", n)
	}
	return dst.AppendBool(n == 1), nil
}
