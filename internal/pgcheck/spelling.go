package pgcheck

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

var errUnfit = errors.New("the value does not fit the lake's column")

// specials has the spellings of the numbers that have no digits: the server's, and Debezium's in its mode string.
var specials = map[string]string{
	"NaN": "NaN", "NAN": "NaN", "Infinity": "Infinity", "POSITIVE_INFINITY": "Infinity", "-Infinity": "-Infinity", "NEGATIVE_INFINITY": "-Infinity",
}

// number returns a number's one spelling: its digits with no exponent and no trailing zeros.
func number(text string) (string, bool) {
	if special, ok := specials[text]; ok {
		return special, true
	}
	if strings.Trim(text, "0123456789.eE+-") != "" {
		return "", false
	}
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return "", false
	}
	digits, _ := n.FloatPrec()
	return n.FloatString(digits), true
}

func numberRule(s sides) rule {
	from, to := s.from.Type, s.to.Type
	// In its mode precise, Debezium drops trailing zeros, and sends a null for a number that has no digits.
	isPrecise := !s.synced && means(s.to, "VariableScaleDecimal")
	r := rule{plain: plainFloats(to), lossy: to.Kind == schema.Float64 && !from.Equal(to) || to.Kind == schema.String && !isPrecise && !from.IsInteger()}
	switch cast := schema.NewCast(from, to); {
	case cast != nil && to.Kind != schema.String:
		r.convert = cast
		return r
	case to.Kind == schema.String:
		r.plain = func(v schema.Value) []byte {
			if plain, ok := number(string(v.Bytes())); ok {
				return []byte(plain)
			}
			return append([]byte("?"), v...)
		}
	case !to.IsNumber():
		return rule{}
	}
	r.convert = func(dst schema.Row, v schema.Value) (schema.Row, error) {
		text := string(from.AppendText(nil, v))
		plain, ok := number(text)
		switch {
		case !ok:
			return dst, errUnfit
		case specials[plain] != "" && (isPrecise || to.Kind == schema.Decimal):
			return dst.AppendNull(to.Kind), nil
		case isPrecise:
			text = plain
		}
		return appendNumber(dst, to, text)
	}
	return r
}

func appendNumber(dst schema.Row, to schema.Type, text string) (schema.Row, error) {
	switch to.Kind {
	case schema.String:
		return dst.AppendString(text), nil
	case schema.Float64:
		f, _ := strconv.ParseFloat(text, 64) // Too large a number is infinite, as in Java.
		return dst.AppendFloat64(f), nil
	case schema.Float32:
		f, err := strconv.ParseFloat(text, 32)
		return dst.AppendFloat32(float32(f)), err
	}
	n, ok := new(big.Rat).SetString(text)
	if ok {
		n.Mul(n, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(to.Scale)), nil)))
	}
	switch {
	case !ok || !n.IsInt():
	case to.Kind == schema.Decimal:
		return dst.AppendBigDecimal(to, n.Num())
	case n.Num().IsInt64() && (to.Kind == schema.Int64 || n.Num().Int64() == int64(int32(n.Num().Int64()))):
		return dst.AppendInt(n.Num().Int64()), nil
	}
	return dst, errUnfit
}

// plainFloats makes all NaNs one, and both zeros. It returns nil for other types.
func plainFloats(t schema.Type) func(schema.Value) []byte {
	if t.Kind != schema.Float32 && t.Kind != schema.Float64 {
		return nil
	}
	return func(v schema.Value) []byte {
		var f float64
		if t.Kind == schema.Float32 {
			f = float64(v.Float32())
		} else {
			f = v.Float64()
		}
		switch {
		case math.IsNaN(f):
			return []byte("NaN")
		case f == 0:
			return []byte("0")
		}
		return v
	}
}

func plainTime(kind schema.Kind) func(schema.Value) []byte {
	return func(v schema.Value) []byte {
		if n, ok := schema.ParseISO(kind, v.Bytes()); ok {
			return strconv.AppendInt(nil, n, 10)
		}
		return append([]byte("?"), v...)
	}
}

// plainJSON leaves out spaces, the order of members, and the spelling of strings and numbers.
func plainJSON(v schema.Value) []byte {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(v.Bytes()))
	decoder.UseNumber()
	if !json.Valid(v.Bytes()) || decoder.Decode(&value) != nil {
		return append([]byte("?"), v...)
	}
	text, _ := json.Marshal(plainNumbers(value)) // It came from JSON.
	return text
}

func plainNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if plain, ok := number(string(v)); ok {
			return json.Number(plain)
		}
	case []any:
		for i := range v {
			v[i] = plainNumbers(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = plainNumbers(v[name])
		}
	}
	return value
}

// intervalMicros does Debezium's own sum, in which a month is a twelfth of 365.25 days, with the same roundings.
func intervalMicros(dst schema.Row, v schema.Value) (schema.Row, error) {
	var years, months, days, hours, minutes int64
	var seconds float64
	if _, err := fmt.Sscanf(string(v.Bytes()), "P%dY%dM%dDT%dH%dM%fS", &years, &months, &days, &hours, &minutes, &seconds); err != nil {
		return dst, errUnfit
	}
	allDays := float64(float64(years*12+months)*(365.25/12)) + float64(days)
	allMinutes := float64((float64(allDays*24)+float64(hours))*60) + float64(minutes)
	return dst.AppendInt(int64((float64(allMinutes*60) + seconds) * 1e6)), nil
}
