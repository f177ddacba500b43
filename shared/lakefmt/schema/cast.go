package schema

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Widen returns the type that a column must take to hold values of types have and in.
// It allows only the changes that Hudi's readers follow.
func Widen(have, in Type) (Type, bool) {
	switch {
	case have.Validate() != nil || in.Validate() != nil:
		return have, false
	case in.Kind == Unknown || have.Equal(in):
		return have, true
	case have.Kind == Unknown:
		return in, true
	case have.Kind == Decimal && in.Kind == Decimal:
		return widenDecimal(have, in), true
	case have.Kind == Decimal && in.IsInteger():
		return have, true
	case have.Kind == Timestamp && in.Kind == Timestamp:
		return Type{Kind: Timestamp, Zoned: true}, true
	case have.IsInteger() && in.IsInteger():
		return Type{Kind: Int64}, true
	case have.isBinaryNumber() && in.isBinaryNumber():
		return Type{Kind: Float64}, true
	case have.Kind == String && in.fitsText(), in.Kind == String && have.fitsText():
		return Type{Kind: String}, true
	case have.Kind == List && in.Kind == List:
		elem, ok := Widen(*have.Elem, *in.Elem)
		return have, ok && elem.Equal(*have.Elem)
	}
	return have, false
}

func widenDecimal(a, b Type) Type {
	scale := max(a.Scale, b.Scale)
	precision := scale + max(a.Precision-a.Scale, b.Precision-b.Scale)
	if precision > MaxPrecision {
		return Type{Kind: String}
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// IsInteger reports whether the type is Int32 or Int64.
func (t Type) IsInteger() bool { return t.Kind == Int32 || t.Kind == Int64 }

// IsNumber reports whether the type is an integer, a float or a Decimal.
func (t Type) IsNumber() bool { return t.isBinaryNumber() || t.Kind == Decimal }

func (t Type) isBinaryNumber() bool { return t.IsInteger() || t.Kind == Float32 || t.Kind == Float64 }
func (t Type) fitsText() bool       { return t.IsNumber() || t.Kind == Object }

// Cast appends a value that is not null to a row, in another type.
type Cast func(dst Row, v Value) (Row, error)

// NewCast returns the cast between two types, or nil if there is none. A cast to
// what Widen or Promote gave for have never fails; others fail on a value that does not fit.
func NewCast(from, to Type) Cast {
	switch {
	case from.Validate() != nil || to.Validate() != nil:
		return nil
	case SameEncoding(from, to):
		return func(dst Row, v Value) (Row, error) { return dst.AppendValue(to.Kind, v), nil }
	case from.Kind == Int64 && to.Kind == Int32:
		return narrowInteger
	case from.IsInteger() && to.Kind == Float64:
		return func(dst Row, v Value) (Row, error) { return dst.AppendFloat64(float64(v.Int())), nil }
	case from.Kind == Float32 && to.Kind == Float64:
		return widenFloat
	case (from.Kind == Float32 || from.Kind == Float64) && to.Kind == String:
		return func(dst Row, v Value) (Row, error) { return dst.AppendString(javaText(from.Kind, v)), nil }
	case from.IsNumber() && to.Kind == String:
		return func(dst Row, v Value) (Row, error) { return dst.AppendBytes(from.AppendText(nil, v)), nil }
	case to.Kind == Decimal && from.Scale <= to.Scale && (from.IsInteger() || from.Kind == Decimal):
		return rescale(from, to)
	case from.Kind == List && to.Kind == List:
		return castItems(from.Elem, to.Elem, NewCast(*from.Elem, *to.Elem))
	}
	return promotion(from, to)
}

// SameEncoding reports whether every value of one type is, byte for byte, the same value of another.
func SameEncoding(from, to Type) bool {
	switch {
	case from.Kind == Decimal && to.Kind == Decimal:
		return from.Scale == to.Scale && from.Size() == to.Size() && from.Precision <= to.Precision
	case from.Kind == Timestamp && to.Kind == Timestamp:
		return true
	}
	return from.Equal(to) || from.Kind == Int32 && to.Kind == Int64 || from.Kind == Object && to.Kind == String
}

// widenFloat goes through the shortest text, as Hudi's readers do with an old base file: 0.1 stays 0.1.
func widenFloat(dst Row, v Value) (Row, error) {
	f, err := strconv.ParseFloat(strconv.FormatFloat(float64(v.Float32()), 'g', -1, 32), 64)
	return dst.AppendFloat64(f), err
}

// javaText spells a float as Hudi's readers do when its column has become a string: 2.0, 1.5E10.
func javaText(kind Kind, v Value) string {
	var f float64
	bits := 64
	if kind == Float32 {
		f, bits = float64(v.Float32()), 32
	} else {
		f = v.Float64()
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return string(appendFloat(nil, f, bits))
	}
	format := byte('E')
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 {
		format = 'f'
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, format, -1, bits), "E")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	if n, err := strconv.Atoi(exponent); err == nil {
		return digits + "E" + strconv.Itoa(n)
	}
	return digits
}

func narrowInteger(dst Row, v Value) (Row, error) {
	n := v.Int()
	if n < math.MinInt32 || n > math.MaxInt32 {
		return dst, fmt.Errorf("%d does not fit int", n)
	}
	return dst.AppendInt(n), nil
}

func rescale(from, to Type) Cast {
	return func(dst Row, v Value) (Row, error) {
		var n *big.Int
		if from.Kind == Decimal {
			n = Unscaled(v)
		} else {
			n = big.NewInt(v.Int())
		}
		return dst.AppendBigDecimal(to, n.Mul(n, powersOfTen[to.Scale-from.Scale]))
	}
}

func castItems(from, to *Type, cast Cast) Cast {
	if cast == nil {
		return nil
	}
	return func(dst Row, v Value) (_ Row, err error) {
		var items Row
		count := 0
		for item := range v.Items(from) {
			count++
			if item == nil {
				items = items.AppendNull(to.Kind)
			} else if items, err = cast(items, item); err != nil {
				return dst, err
			}
		}
		return dst.AppendList(count, items), nil
	}
}
