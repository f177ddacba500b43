package columnar

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// maxBoundBytes keeps long strings out of the footer.
const maxBoundBytes = 64

// bounds encloses the values of a chunk, so that other engines can skip its row group.
type bounds struct {
	// least and greatest serve integers, booleans and decimals of up to eight bytes.
	least, greatest int64
	// lowest and highest serve floats. They are NaN once any value is.
	lowest, highest float64
	// first and last serve strings and wider decimals. They hold up to maxBoundBytes+1 bytes, to show that one was cut.
	first, last []byte
	hasBytes    bool
}

func (b *bounds) reset() {
	*b = bounds{least: math.MaxInt64, greatest: math.MinInt64, lowest: math.Inf(1), highest: math.Inf(-1), first: b.first, last: b.last}
}

func (b *bounds) addInt(n int64) { b.least, b.greatest = min(b.least, n), max(b.greatest, n) }

func (b *bounds) addFloat(f float64) { b.lowest, b.highest = min(b.lowest, f), max(b.highest, f) }

// addPlain takes PLAIN values of the kinds that do not pass through addInt when they are added to a column.
func (b *bounds) addPlain(t schema.Type, values []byte) {
	values = slices.Grow(values, 8) // For leadingWord.
	width := plainWidth(t)
	switch t.Kind {
	case schema.Float32:
		for ; len(values) > 0; values = values[width:] {
			b.addFloat(float64(schema.Value(values).Float32()))
		}
	case schema.Float64:
		for ; len(values) > 0; values = values[width:] {
			b.addFloat(schema.Value(values).Float64())
		}
	case schema.Decimal:
		b.addDecimals(values, width)
	case schema.String, schema.Bytes, schema.Object:
		b.addTexts(values)
	default:
	}
}

func (b *bounds) addDecimals(values []byte, width int) {
	var wide [16]byte
	for ; len(values) > 0; values = values[width:] {
		if width <= 8 {
			b.addInt(int64(leadingWord(values[:width])) >> (64 - 8*uint(width)))
			continue
		}
		// With the sign bit flipped, two's complement sorts as bytes do.
		copy(wide[:], values[:width])
		wide[0] ^= 0x80
		b.addBytes(wide[:width])
	}
}

func (b *bounds) addTexts(values []byte) {
	if len(values) == 0 {
		return
	}
	first := values[4:][:binary.LittleEndian.Uint32(values)]
	last := first
	// Most texts differ from both bounds in their first eight bytes, which compare as one number.
	firstWord, lastWord := leadingWord(first), leadingWord(last)
	for len(values) > 0 {
		text := values[4:][:binary.LittleEndian.Uint32(values)]
		values = values[4+len(text):]
		word := leadingWord(text)
		if word > lastWord || word == lastWord && bytes.Compare(text, last) > 0 {
			last, lastWord = text, word
		} else if word < firstWord || word == firstWord && bytes.Compare(text, first) < 0 {
			first, firstWord = text, word
		}
	}
	b.addBytes(first)
	b.addBytes(last)
}

// leadingWord returns the first eight bytes, padded with zeros. It reads that many, so the slice must have the capacity.
func leadingWord(b []byte) uint64 {
	return binary.BigEndian.Uint64(b[:8]) &^ (math.MaxUint64 >> (8 * uint(len(b))))
}

func (b *bounds) addBytes(value []byte) {
	value = value[:min(len(value), maxBoundBytes+1)]
	if !b.hasBytes || bytes.Compare(value, b.first) < 0 {
		b.first = append(b.first[:0], value...)
	}
	if !b.hasBytes || bytes.Compare(value, b.last) > 0 {
		b.last = append(b.last[:0], value...)
	}
	b.hasBytes = true
}

// encode returns the footer's min_value and max_value, or nil for a chunk that has none.
func (b *bounds) encode(t schema.Type) (lower, upper []byte) {
	width := plainWidth(t)
	switch {
	case b.hasBytes:
		lower, upper = append([]byte{}, b.first...), append([]byte{}, b.last...)
		if t.Kind != schema.Decimal {
			return shorten(lower, upper, t.Kind != schema.Bytes)
		}
		lower[0] ^= 0x80
		upper[0] ^= 0x80
		return lower, upper
	case b.lowest <= b.highest:
		// A chunk with a NaN never comes here. Engines sort NaN above all numbers, so bounds
		// that left it out would hide its row. The format wants a zero bound to cover both zeros.
		lowest, highest := b.lowest, b.highest
		if lowest == 0 {
			lowest = math.Copysign(0, -1)
		}
		if highest == 0 {
			highest = 0
		}
		return plainFloat(lowest, width), plainFloat(highest, width)
	case b.least > b.greatest:
		return nil, nil
	case t.Kind == schema.Decimal:
		return binary.BigEndian.AppendUint64(nil, uint64(b.least))[8-width:], binary.BigEndian.AppendUint64(nil, uint64(b.greatest))[8-width:]
	}
	width = max(width, 1) // A boolean's bound is a byte.
	return binary.LittleEndian.AppendUint64(nil, uint64(b.least))[:width], binary.LittleEndian.AppendUint64(nil, uint64(b.greatest))[:width]
}

func plainFloat(f float64, width int) []byte {
	if width == 4 {
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(f)))
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))
}

// shorten cuts long bounds, and raises the end of the upper one so that it stays above the value that it came from.
// Text stays valid UTF-8. If nothing in the upper bound can be raised, there are no bounds.
func shorten(lower, upper []byte, text bool) (_, _ []byte) {
	cut := func(b []byte) []byte {
		end := maxBoundBytes
		for text && end > 0 && !utf8.RuneStart(b[end]) {
			end--
		}
		return b[:end]
	}
	if len(lower) > maxBoundBytes {
		lower = cut(lower)
	}
	if len(upper) <= maxBoundBytes {
		return lower, upper
	}
	for upper = cut(upper); len(upper) > 0; upper = upper[:len(upper)-1] {
		last := len(upper) - 1
		if !text && upper[last] < math.MaxUint8 {
			upper[last]++
			return lower, upper
		}
		r, size := utf8.DecodeLastRune(upper)
		if text && r != utf8.RuneError && utf8.ValidRune(r+1) {
			return lower, utf8.AppendRune(upper[:len(upper)-size], r+1)
		}
	}
	return nil, nil
}
