package jsontape

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Kind is the kind of a JSON value.
type Kind uint8

// The kinds. Missing is that of the zero Value.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// Value is one JSON value on a tape. The zero value stands for a member that is not there.
type Value struct {
	tape *Tape
	at   int32
}

// Kind returns the value's kind.
func (v Value) Kind() Kind {
	if v.tape == nil {
		return Missing
	}
	return v.tape.tokens[v.at].kind
}

// Absent reports whether the value is null or missing.
func (v Value) Absent() bool { return v.Kind() <= Null }

// Raw returns the value as it was written.
func (v Value) Raw() []byte {
	if v.tape == nil {
		return nil
	}
	tok := &v.tape.tokens[v.at]
	return v.tape.data[tok.start:tok.end]
}

// Name returns the name of an object's member.
func (v Value) Name() []byte {
	tok, names := &v.tape.tokens[v.at], v.tape.data
	if tok.templated {
		names = v.tape.template.text
	}
	if tok.nameEscaped {
		return v.tape.unescape(nil, names[tok.nameStart-1:tok.nameEnd+1])
	}
	return names[tok.nameStart:tok.nameEnd]
}

// Text returns the content of a string, or nil for any other kind.
// It is valid until the next call of Text on the same tape.
func (v Value) Text() []byte {
	if v.Kind() != String {
		return nil
	}
	t := v.tape
	tok := &t.tokens[v.at]
	if !tok.escaped {
		return t.data[tok.start+1 : tok.end-1]
	}
	t.scratch = t.unescape(paging.Grow(t.scratch[:0], int(tok.end-tok.start)), t.data[tok.start:tok.end])
	return t.scratch
}

func (t *Tape) unescape(dst, quoted []byte) []byte {
	t.unescaper.ResetBytes(quoted)
	dst, _ = t.unescaper.StrAppend(dst) // Parse has checked the string.
	return dst
}

// Int returns a number that is whole and fits an int64, and is written with no exponent.
func (v Value) Int() (n int64, ok bool) {
	if v.Kind() != Number {
		return 0, false
	}
	tok, data := &v.tape.tokens[v.at], v.tape.data
	digits := uint(tok.end - tok.start)
	if !tok.digitsOnly || digits > 16 || tok.end < 16 {
		return ParseInt(data[tok.start:tok.end])
	}
	// Load the 16 bytes that end with the number, and mask those that come before it.
	last := data[tok.end-16:][:16]
	high, low := binary.LittleEndian.Uint64(last), binary.LittleEndian.Uint64(last[8:])
	if digits <= 8 {
		return int64(eightDigits(low &^ (math.MaxUint64 >> (8 * digits)))), true
	}
	return int64(eightDigits(high&^(math.MaxUint64>>(8*digits-64)))*1e8 + eightDigits(low)), true
}

// ParseInt reads digits with an optional minus, and allows a fraction of zeros.
func ParseInt(text []byte) (n int64, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	var size uint64
	digits := 0
	for ; digits+8 <= len(text) && nonDigit(binary.LittleEndian.Uint64(text[digits:])) == 0; digits += 8 {
		size = size*1e8 + eightDigits(binary.LittleEndian.Uint64(text[digits:]))
	}
	for ; digits < len(text) && text[digits]-'0' <= 9; digits++ {
		size = size*10 + uint64(text[digits]-'0')
	}
	const maxDigits = 19
	if digits == 0 || digits > maxDigits || digits < len(text) && string(bytes.TrimRight(text[digits:], "0")) != "." {
		return 0, false
	}
	if negative {
		return -int64(size), size <= -math.MinInt64
	}
	return int64(size), size <= math.MaxInt64
}

// All yields the members of an object or the items of an array, and nothing for other kinds.
func (v Value) All() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.tape == nil {
			return
		}
		for at := v.tape.tokens[v.at].first; at != 0 && yield(Value{v.tape, at}); {
			at = v.tape.tokens[at].next
		}
	}
}

// Get returns an object's first member of that name.
func (v Value) Get(name string) Value {
	if v.Kind() == Object {
		for member := range v.All() {
			if string(member.Name()) == name {
				return member
			}
		}
	}
	return Value{}
}

// AppendCompact writes the value without the white space between its tokens.
func (v Value) AppendCompact(dst []byte) []byte {
	raw := v.Raw()
	if v.tape == nil || !v.tape.tokens[v.at].spaced {
		return paging.Append(dst, raw)
	}
	dst = paging.Grow(dst, len(raw))
	quoted, escaped := false, false
	for _, c := range raw {
		if quoted || c > ' ' {
			dst = append(dst, c)
		}
		quoted = quoted != (c == '"' && !escaped)
		escaped = c == '\\' && !escaped
	}
	return dst
}

// String returns the start of the value, for a message.
func (v Value) String() string {
	const most = 60
	if raw := v.Raw(); len(raw) > most {
		return string(bytes.ToValidUTF8(raw[:most], nil)) + "…"
	}
	return string(v.Raw())
}

// eightDigits joins neighbouring digits into pairs, pairs into fours, and those into one number.
func eightDigits(word uint64) uint64 {
	word &= 0x0f0f0f0f0f0f0f0f
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return (word*10_000 + word>>32) & 0xffffffff
}
