package jsontape

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// Eight bytes are tested at once, as one word. These have the lowest and the highest bit of each byte set.
const ones, highs = 0x0101010101010101, 0x8080808080808080

func (t *Tape) literal(at int, word string) int {
	if end := at + len(word); end <= len(t.data) && string(t.data[at:end]) == word {
		return end
	}
	return t.expected("a value", at)
}

func (t *Tape) number(at int) (end int, digitsOnly bool) {
	negative := t.peek(at) == '-'
	if negative {
		at++
	} else if t.peek(at)-'0' > 9 {
		return t.expected("a value", at), false
	}
	if t.peek(at) == '0' {
		at++
	} else {
		at = t.digits(at)
	}
	whole := at
	if t.peek(at) == '.' {
		at = t.digits(at + 1)
	}
	if t.peek(at)|0x20 == 'e' {
		at++
		if t.peek(at) == '+' || t.peek(at) == '-' {
			at++
		}
		at = t.digits(at)
	}
	return at, !negative && at == whole
}

func (t *Tape) digits(at int) int {
	data, end := t.data, at
	for ; end+8 <= len(data); end += 8 {
		if found := nonDigit(binary.LittleEndian.Uint64(data[end:])); found != 0 {
			end += bits.TrailingZeros64(found) / 8
			break
		}
	}
	for end < len(data) && data[end]-'0' <= 9 {
		end++
	}
	if end == at {
		return t.expected("a digit", at)
	}
	return end
}

// nonDigit sets the high bit of the first of eight bytes that is no digit. Later bits may be set wrongly.
func nonDigit(word uint64) uint64 {
	return ((word + ones*(0x7f-'9')) | (word - ones*'0')) & highs
}

// specialByte sets the high bit of the first of eight bytes that is a quote, a backslash,
// a control character or not ASCII. Later bits may be set wrongly.
func specialByte(word uint64) uint64 {
	return (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ') | word) & highs
}

func (t *Tape) text(at int) (end int, escaped bool) {
	data := t.data
	for at++; at < len(data); {
		if at+8 <= len(data) {
			found := specialByte(binary.LittleEndian.Uint64(data[at:]))
			if found == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(found) / 8
		}
		if data[at] == '"' {
			return at + 1, escaped
		}
		escaped = escaped || data[at] == '\\'
		if at = t.character(at); at < 0 {
			return failed, false
		}
	}
	return t.expected("a closing quote", at), false
}

// character reads one character of a string, or one escape.
func (t *Tape) character(at int) int {
	switch c := t.data[at]; {
	case c < ' ':
		return t.expected("a closing quote", at)
	case c != '\\':
		r, size := utf8.DecodeRune(t.data[at:])
		if r == utf8.RuneError && size == 1 {
			t.err = fmt.Errorf("byte %d is not UTF-8: %s", at+1, encodingAdvice)
			return failed
		}
		return at + size
	case bytes.IndexByte([]byte(`"\/bfnrt`), t.peek(at+1)) >= 0:
		return at + 2
	case t.peek(at+1) == 'u' && at+6 <= len(t.data) && len(bytes.TrimLeft(t.data[at+2:at+6], "0123456789abcdefABCDEF")) == 0:
		return at + 6
	}
	return t.expected("a valid escape", at)
}

// scanSimple is the fast path for the commonest values: a string of plain ASCII, or a positive integer.
// It returns the value's end. For any other value, or one too near the end of the text, it returns zero.
func (tok *token) scanSimple(data []byte, at int) (end int) {
	switch c := data[at]; {
	case c == '"':
		for end = at + 1; end+8 <= len(data); end += 8 {
			if found := specialByte(binary.LittleEndian.Uint64(data[end:])); found != 0 {
				end += bits.TrailingZeros64(found) / 8
				if data[end] != '"' {
					return 0
				}
				tok.kind, tok.start, tok.end, tok.escaped = String, int32(at), int32(end+1), false
				return end + 1
			}
		}
	case c-'1' <= 8:
		for end = at + 1; end+8 <= len(data); end += 8 {
			if found := nonDigit(binary.LittleEndian.Uint64(data[end:])); found != 0 {
				end += bits.TrailingZeros64(found) / 8
				if data[end] != ',' && data[end] != '}' {
					return 0
				}
				tok.kind, tok.start, tok.end, tok.digitsOnly = Number, int32(at), int32(end), true
				return end
			}
		}
	}
	return 0
}
