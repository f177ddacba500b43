package render

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// valueWriter appends a value as JSON.
type valueWriter func(dst []byte, t *schema.Type, v schema.Value) []byte

// AppendValue appends a value as JSON, in the form that every answer uses.
func AppendValue(dst []byte, t *schema.Type, v schema.Value) []byte {
	if v == nil {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case schema.Int32, schema.Int64:
		return t.AppendText(dst, v)
	case schema.Decimal, schema.Date, schema.Timestamp:
		return append(t.AppendText(append(dst, '"'), v), '"')
	case schema.String:
		return appendString(dst, v.Bytes())
	case schema.Object:
		return appendOneLine(dst, v.Bytes())
	case schema.List:
		return appendList(dst, t, v, AppendValue)
	}
	if t.Kind == schema.Bool || isFinite(t, v) {
		return t.AppendText(dst, v)
	}
	return append(t.AppendText(append(dst, '"'), v), '"')
}

// appendText appends a value that is not null as a person would write it: a string has no quotes.
func appendText(dst []byte, t *schema.Type, v schema.Value) []byte {
	if t.Kind == schema.List {
		return AppendValue(dst, t, v)
	}
	return t.AppendText(dst, v)
}

// isFinite reports whether a value is a float that JSON has a number for.
func isFinite(t *schema.Type, v schema.Value) bool {
	switch t.Kind {
	case schema.Float32:
		return math.Abs(float64(v.Float32())) <= math.MaxFloat32
	case schema.Float64:
		return math.Abs(v.Float64()) <= math.MaxFloat64
	default:
		return false
	}
}

func appendList(dst []byte, t *schema.Type, v schema.Value, write valueWriter) []byte {
	dst = append(dst, '[')
	for item := range v.Items(t.Elem) {
		dst = append(write(dst, t.Elem, item), ',')
	}
	return closeWith(dst, ']')
}

// closeWith ends an object or array whose every member was followed by a comma.
func closeWith(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

// escapes holds the form in a JSON string of each byte that cannot stand for itself.
var escapes = func() (table [256]string) {
	for c := range ' ' {
		table[c] = fmt.Sprintf(`\u%04x`, c)
	}
	table['"'], table['\\'], table['\n'], table['\r'], table['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return table
}()

// mayEscape is a quick test for a byte that cannot stand for itself. It reads eight bytes at a time, and the last eight may overlap those before.
func mayEscape(text []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	escaped := func(w uint64) uint64 {
		return ((w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones) | (w - ones*' ')) &^ w & highs
	}
	switch n := len(text); {
	case n >= 8:
		found := escaped(binary.LittleEndian.Uint64(text[n-8:]))
		for ; len(text) > 8; text = text[8:] {
			found |= escaped(binary.LittleEndian.Uint64(text))
		}
		return found != 0
	case n >= 4:
		return escaped(uint64(binary.LittleEndian.Uint32(text))<<32|uint64(binary.LittleEndian.Uint32(text[n-4:]))) != 0
	}
	return true
}

// appendString quotes UTF-8 text. The JSON libraries' writers would allocate for each call.
func appendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	if len(text) < 64<<10 {
		return append(appendEscaped(dst, text), '"')
	}
	for bit := range paging.Bits(text) {
		dst = appendEscaped(dst, bit)
	}
	return append(dst, '"')
}

func appendEscaped(dst, text []byte) []byte {
	if !mayEscape(text) {
		return paging.Append(dst, text)
	}
	copied := 0
	for i, c := range text {
		if escape := escapes[c]; escape != "" {
			dst, copied = append(append(paging.Grow(dst, i-copied+len(escape)), text[copied:i]...), escape...), i+1
		}
	}
	return paging.Append(dst, text[copied:])
}

func quote(text string) string { return string(appendString(nil, []byte(text))) }

// appendOneLine copies JSON text without its line breaks, which would end an NDJSON item.
// In valid JSON they occur only between tokens.
func appendOneLine(dst, text []byte) []byte {
	if bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return paging.Append(dst, text)
	}
	dst = paging.Grow(dst, len(text))
	for _, c := range text {
		if c != '\n' && c != '\r' {
			dst = append(dst, c)
		}
	}
	return dst
}
