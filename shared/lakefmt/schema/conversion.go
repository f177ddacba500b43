package schema

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// Canonical is the encoding by which a value becomes the string that its mask is made from.
const Canonical = "canonical"

// NewConversion is [NewCast] for a type that the user has chosen. It also reads text, and numbers as times, and
// fails on a value that it would round or cut. encoding is as in the setting columns. It is nil if no value could convert.
func NewConversion(from, to Type, encoding string) Cast {
	if encoding == Canonical && to.Kind == String {
		return func(dst Row, v Value) (Row, error) { return dst.AppendBytes(from.AppendCanonical(nil, v)), nil }
	}
	if cast := NewCast(from, to); cast != nil || from.Validate() != nil || to.Validate() != nil {
		return cast
	}
	switch {
	case from.Kind == List && to.Kind == List:
		return castItems(from.Elem, to.Elem, NewConversion(*from.Elem, *to.Elem, encoding))
	case from.Kind == List || to.Kind == List || to.Kind == Unknown:
		return nil
	case from.IsInteger() && to.isTemporal():
		return func(dst Row, v Value) (Row, error) { return appendTime(dst, to, v.Int(), encoding) }
	case from.isTemporal() && to.IsInteger():
		return func(dst Row, v Value) (Row, error) { return appendCount(dst, from, to, v.Int(), encoding) }
	case from.Kind == Timestamp && to.Kind == Date:
		return dayOfMidnight
	case from.Kind == String || from.Kind == Object || to.Kind == String || to.Kind == Object || from.IsNumber() && (to.IsNumber() || to.Kind == Bool):
		return func(dst Row, v Value) (Row, error) { return appendParsed(dst, to, textFor(from, to, v), encoding) }
	}
	return nil
}

var errUnfit = errors.New("the value does not convert exactly")

func (t Type) isTemporal() bool { return t.Kind == Date || t.Kind == Time || t.Kind == Timestamp }

// textFor puts on or takes off the quotes of a string in JSON.
func textFor(from, to Type, v Value) []byte {
	text := from.AppendText(nil, v)
	var inner string
	switch {
	case from.Kind == Object && bytes.HasPrefix(text, []byte(`"`)) && json.Unmarshal(text, &inner) == nil:
		return []byte(inner)
	case to.Kind == Object && (from.isTemporal() || from.Kind == Bytes):
		return strconv.AppendQuote(nil, string(text))
	}
	return text
}

// nanosIn returns the length of an encoding's unit of time.
func nanosIn(encoding string) *big.Int {
	return big.NewInt(max(map[string]int64{"seconds": 1e9, "millis": 1e6, "nanos": 1, "micros": 1e3, "": 1e3}[encoding], 1))
}

// inUnit returns a count of one unit in another.
func inUnit(n int64, from, to string) (int64, bool) {
	whole, rest := new(big.Int).QuoRem(new(big.Int).Mul(big.NewInt(n), nanosIn(from)), nanosIn(to), new(big.Int))
	return whole.Int64(), whole.IsInt64() && rest.Sign() == 0 && from != "string" && to != "string"
}

func appendTime(dst Row, to Type, n int64, encoding string) (Row, error) {
	ok := n == int64(int32(n))
	if to.Kind != Date {
		n, ok = inUnit(n, encoding, "")
	}
	if !ok {
		return dst, errUnfit
	}
	return dst.AppendInt(n), nil
}

func appendCount(dst Row, from, to Type, n int64, encoding string) (Row, error) {
	ok := true
	if from.Kind != Date {
		n, ok = inUnit(n, "", encoding)
	}
	if !ok || to.Kind == Int32 && n != int64(int32(n)) {
		return dst, errUnfit
	}
	return dst.AppendInt(n), nil
}

func dayOfMidnight(dst Row, v Value) (Row, error) {
	switch n := v.Int(); {
	case n == TimestampInfinity:
		return dst.AppendInt(DateInfinity), nil
	case n == TimestampNegativeInfinity:
		return dst.AppendInt(DateNegativeInfinity), nil
	case n%microsPerDay == 0:
		return dst.AppendInt(n / microsPerDay), nil
	}
	return dst, errUnfit
}

func appendParsed(dst Row, to Type, text []byte, encoding string) (Row, error) {
	switch {
	case to.Kind == String:
		return dst.AppendBytes(text), nil
	case to.Kind == Object:
		var compact bytes.Buffer
		if json.Compact(&compact, text) == nil {
			return dst.AppendBytes(compact.Bytes()), nil
		}
	case to.Kind == Bool:
		if b, err := strconv.ParseBool(string(text)); err == nil {
			return dst.AppendBool(b), nil
		}
	case to.isTemporal():
		if n, ok := ParseISO(to.Kind, text); ok {
			return dst.AppendInt(n), nil
		}
	case to.Kind == Bytes:
		if b, err := decodeBytes(text, encoding); err == nil {
			return dst.AppendBytes(b), nil
		}
	// Many words are base64 too, so it has to be asked for.
	case to.Kind == Decimal && encoding == "base64":
		if b, err := decodeBytes(text, encoding); err == nil && len(b) > 0 {
			return dst.AppendDecimal(to, b)
		}
	default:
		return appendNumber(dst, to, string(text))
	}
	return dst, errUnfit
}

func decodeBytes(text []byte, encoding string) ([]byte, error) {
	switch encoding {
	case "hex":
		return hex.AppendDecode(nil, text)
	case "base64-url-safe":
		return base64.URLEncoding.AppendDecode(nil, text)
	}
	return base64.StdEncoding.AppendDecode(nil, text)
}

var numberSyntax = regexp.MustCompile(`^[-+]?(\d{1,400}(\.\d{0,1000})?|\.\d{1,1000})([eE][-+]?\d{1,3})?$`)

func parseNumber(text string) (*big.Rat, bool) {
	if !numberSyntax.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

func appendNumber(dst Row, to Type, text string) (Row, error) {
	n, ok := parseNumber(text)
	if to.Kind == Float32 || to.Kind == Float64 {
		return appendNearest(dst, to, text, n)
	}
	if !ok || !n.Mul(n, new(big.Rat).SetInt(powersOfTen[to.Scale])).IsInt() {
		return dst, errUnfit
	}
	switch whole := n.Num(); {
	case to.Kind == Decimal:
		return dst.AppendBigDecimal(to, whole)
	case whole.IsInt64() && (to.Kind == Int64 || whole.Int64() >= math.MinInt32 && whole.Int64() <= math.MaxInt32):
		return dst.AppendInt(whole.Int64()), nil
	}
	return dst, errUnfit
}

// appendNearest takes a float that prints as the same number. exact is nil unless the text is digits.
func appendNearest(dst Row, to Type, text string, exact *big.Rat) (Row, error) {
	bits := map[Kind]int{Float32: 32, Float64: 64}[to.Kind]
	f, err := strconv.ParseFloat(text, bits)
	printed, finite := parseNumber(strconv.FormatFloat(f, 'e', -1, bits))
	switch special := text == "NaN" || strings.TrimPrefix(text, "-") == "Infinity"; {
	case err != nil, !special && (exact == nil || !finite || printed.Cmp(exact) != 0):
		return dst, errUnfit
	case to.Kind == Float32:
		return dst.AppendFloat32(float32(f)), nil
	}
	return dst.AppendFloat64(f), nil
}
