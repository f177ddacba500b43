package schema

import (
	"fmt"
	"math/big"
)

// wordDigits is the most decimal digits that always fit an int64.
const wordDigits = 18

var powersOfTen = func() (powers [2*MaxPrecision + 1]*big.Int) {
	for i := range powers {
		powers[i] = new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(i)), nil)
	}
	return powers
}()

// AppendDecimal adds a Decimal of type t from its unscaled integer, given as
// big-endian two's complement of any length.
func (r Row) AppendDecimal(t Type, unscaled []byte) (Row, error) {
	if len(unscaled) > 8 {
		return r.AppendBigDecimal(t, Unscaled(unscaled))
	}
	return r.AppendSmallDecimal(t, word(unscaled))
}

// AppendSmallDecimal adds a Decimal of type t from its unscaled integer.
func (r Row) AppendSmallDecimal(t Type, unscaled int64) (Row, error) {
	if !validDecimal(t.Precision, t.Scale) {
		return r, notDecimal(t)
	}
	if t.Precision <= wordDigits {
		if limit := powersOfTen[t.Precision].Int64(); unscaled >= limit || unscaled <= -limit {
			return r, tooManyDigits(t, big.NewInt(unscaled))
		}
	}
	r = append(r, tagPresent)
	for i := t.Size() - 1; i >= 0; i-- {
		r = append(r, byte(unscaled>>min(8*i, 63)))
	}
	return r, nil
}

// AppendBigDecimal adds a Decimal of type t from its unscaled integer.
func (r Row) AppendBigDecimal(t Type, unscaled *big.Int) (Row, error) {
	if !validDecimal(t.Precision, t.Scale) {
		return r, notDecimal(t)
	}
	if unscaled.CmpAbs(powersOfTen[t.Precision]) >= 0 {
		return r, tooManyDigits(t, unscaled)
	}
	size := t.Size()
	if unscaled.Sign() < 0 {
		unscaled = new(big.Int).Add(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return append(append(r, tagPresent), unscaled.FillBytes(make([]byte, size))...), nil
}

func notDecimal(t Type) error {
	return Type{Kind: Decimal, Precision: t.Precision, Scale: t.Scale}.Validate()
}

func tooManyDigits(t Type, unscaled *big.Int) error {
	return fmt.Errorf("%.60s does not fit %s", placePoint(unscaled.Append(nil, 10), 0, t.Scale), t)
}

// Unscaled reads a big-endian two's complement integer.
func Unscaled(b []byte) *big.Int {
	n := new(big.Int).SetBytes(b)
	if len(b) > 0 && b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n
}

// word is Unscaled for at most eight bytes.
func word(b []byte) (n int64) {
	if len(b) > 0 && b[0] >= 0x80 {
		n = -1
	}
	for _, c := range b {
		n = n<<8 | int64(c)
	}
	return n
}

// AppendDecimalText writes an unscaled integer with scale digits after the point.
func AppendDecimalText(dst, unscaled []byte, scale int) []byte {
	if len(unscaled) > 8 {
		return placePoint(Unscaled(unscaled).Append(dst, 10), len(dst), scale)
	}
	return placePoint(appendInt(dst, word(unscaled)), len(dst), scale)
}

// placePoint scales the integer written at text[start:].
func placePoint(text []byte, start, scale int) []byte {
	if scale <= 0 {
		return text
	}
	if text[start] == '-' {
		start++
	}
	for len(text)-start <= scale {
		text = insertByte(text, start, '0')
	}
	return insertByte(text, len(text)-scale, '.')
}

func insertByte(b []byte, at int, c byte) []byte {
	b = append(b, 0)
	copy(b[at+1:], b[at:])
	b[at] = c
	return b
}
