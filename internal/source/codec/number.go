package codec

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxDigits bounds a decimal's digits and its scale. It is above PostgreSQL's own limit.
const maxDigits = 150_000

func isWhole(number []byte) bool { return !bytes.ContainsAny(number, ".eE") }

func (e *Encoder) float(row schema.Row, c *Codec, t *schema.Type, v jsontape.Value) (schema.Row, error) {
	var (
		f   float64
		err error
	)
	switch text := string(v.Text()); {
	case text == "NaN":
		f = math.NaN()
	case text == "Infinity":
		f = math.Inf(1)
	case text == "-Infinity":
		f = math.Inf(-1)
	case v.Kind() != jsontape.Number:
		return row, mismatch(t, v)
	case c.Encoding == Lossless:
		var ok bool
		if f, ok = e.losslessFloat(v.Raw()); !ok {
			return row, fmt.Errorf("%s would be rounded as a double", v)
		}
	case t.Kind == schema.Float32:
		f, err = strconv.ParseFloat(string(v.Raw()), 32)
	default:
		f, err = strconv.ParseFloat(string(v.Raw()), 64)
	}
	switch {
	case err != nil:
		return row, mismatch(t, v)
	case t.Kind == schema.Float32:
		return row.AppendFloat32(float32(f)), nil
	}
	return row.AppendFloat64(f), nil
}

// losslessFloat parses a JSON number, and reports whether printing the double gives the same digits back.
func (e *Encoder) losslessFloat(number []byte) (float64, bool) {
	f, err := strconv.ParseFloat(string(number), 64)
	const alwaysLossless, longest = 15, 800
	if err != nil || len(number) > longest {
		return 0, false
	}
	if len(number) <= alwaysLossless && f != 0 {
		return f, true
	}
	e.bytes = appendSignificant(e.bytes[:0], number)
	for _, precision := range []int{-1, len(e.bytes) - 1} {
		e.text = strconv.AppendFloat(e.text[:0], f, 'e', precision, 64)
		if bytes.Equal(e.bytes, appendSignificant(e.text[:0], e.text)) {
			return f, true
		}
	}
	return 0, false
}

// appendSignificant writes a number's digits, without the zeros at either end. dst may be number[:0].
func appendSignificant(dst, number []byte) []byte {
	for _, c := range number {
		if c|0x20 == 'e' {
			break
		}
		if c-'1' <= 8 || c == '0' && len(dst) > 0 {
			dst = append(dst, c)
		}
	}
	return bytes.TrimRight(dst, "0")
}

func (e *Encoder) decimal(row schema.Row, c *Codec, t *schema.Type, v jsontape.Value) (schema.Row, error) {
	text := v.Text()
	if v.Kind() == jsontape.Number {
		text = v.Raw()
	}
	if v.Kind() == jsontape.Number || v.Kind() == jsontape.String && (c.Encoding == Text || e.Plain) {
		if n, ok := smallDecimal(text, t); ok {
			return row.AppendSmallDecimal(*t, n)
		}
		if digits, scale, ok := e.splitDecimal(text); ok {
			return e.appendDigits(row, t, digits, scale, v)
		} else if c.Encoding == Text || v.Kind() == jsontape.Number {
			return row, mismatch(t, v)
		}
	}
	unscaled, scale, err := e.unscaled(c, v)
	if err != nil {
		return row, err
	}
	if scale == t.Scale {
		return row.AppendDecimal(*t, unscaled)
	}
	e.text = schema.Unscaled(unscaled).Append(e.text[:0], 10)
	return e.appendDigits(row, t, e.text, scale, v)
}

// smallDecimal is the fast path for a decimal with no sign or exponent that fits both its type and an int64.
// It returns the unscaled integer.
func smallDecimal(text []byte, t *schema.Type) (n int64, ok bool) {
	const wordDigits = 18
	whole, scale := len(text), 0
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == '.' && whole == len(text):
			whole, scale = i, len(text)-i-1
		default:
			return 0, false
		}
	}
	if whole == 0 || scale > t.Scale || whole+t.Scale > min(t.Precision, wordDigits) {
		return 0, false
	}
	for ; scale < t.Scale; scale++ {
		n *= 10
	}
	return n, true
}

// unscaled reads a decimal in base64, alone or in a struct beside its own scale.
func (e *Encoder) unscaled(c *Codec, v jsontape.Value) (unscaled []byte, scale int, err error) {
	encoded, scale := v, c.Scale
	if v.Kind() == jsontape.Object {
		n, ok := v.Get("scale").Int()
		if !ok || n > maxDigits || n < -maxDigits {
			return nil, 0, fmt.Errorf("%s is not a decimal's scale and value", v)
		}
		encoded, scale = v.Get("value"), int(n)
	}
	if unscaled, err = e.binary(Default, encoded); err != nil || len(unscaled) == 0 || len(unscaled) > maxDigits/2 {
		return nil, 0, fmt.Errorf("%s is not a decimal in base64 (digits in a string need encoding: string)", v)
	}
	return unscaled, scale, nil
}

// splitDecimal returns a number's sign and digits without the point, and its scale.
func (e *Encoder) splitDecimal(number []byte) (digits []byte, scale int, ok bool) {
	if i := slices.IndexFunc(number, func(c byte) bool { return c == 'e' || c == 'E' }); i >= 0 {
		exponent, err := strconv.Atoi(string(number[i+1:]))
		if err != nil || exponent > maxDigits || exponent < -maxDigits {
			return nil, 0, false
		}
		number, scale = number[:i], -exponent
	}
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	e.text = append(append(e.text[:0], whole...), fraction...)
	unsigned := bytes.TrimPrefix(e.text, []byte("-"))
	ok = len(unsigned) > 0 && !bytes.HasPrefix(fraction, []byte("-")) && !slices.ContainsFunc(unsigned, func(c byte) bool { return c-'0' > 9 })
	return e.text, scale + len(fraction), ok
}

// appendDigits brings signed digits to the type's scale, which may only add or remove zeros.
func (e *Encoder) appendDigits(row schema.Row, t *schema.Type, digits []byte, scale int, v jsontape.Value) (schema.Row, error) {
	negative := digits[0] == '-'
	if digits = bytes.TrimLeft(digits, "-0"); len(digits) == 0 {
		return row.AppendSmallDecimal(*t, 0)
	}
	significant := bytes.TrimRight(digits, "0")
	zeros := len(digits) - len(significant) + t.Scale - scale
	if zeros < 0 || len(significant)+zeros > t.Precision {
		return row, mismatch(t, v)
	}
	e.bytes = e.bytes[:0]
	if negative {
		e.bytes = append(e.bytes, '-')
	}
	for e.bytes = append(e.bytes, significant...); zeros > 0; zeros-- {
		e.bytes = append(e.bytes, '0')
	}
	if n, ok := jsontape.ParseInt(e.bytes); ok {
		return row.AppendSmallDecimal(*t, n)
	}
	n, _ := new(big.Int).SetString(string(e.bytes), 10)
	return row.AppendBigDecimal(*t, n)
}

// appendDecimalText is schema.AppendDecimalText for any scale, in linear time.
func appendDecimalText(dst, unscaled []byte, scale int) []byte {
	n := schema.Unscaled(unscaled)
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	digits := n.Abs(n).Append(nil, 10)
	if scale <= 0 {
		return append(append(dst, digits...), bytes.Repeat([]byte("0"), -scale*n.Sign())...)
	}
	digits = append(bytes.Repeat([]byte("0"), max(scale+1-len(digits), 0)), digits...)
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}
