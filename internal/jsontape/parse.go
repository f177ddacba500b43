// Package jsontape checks a JSON text in one pass and indexes its values, without
// copying or allocating. An event's members arrive in the wrong order for a streaming
// reader: the row comes before the source that says which table it belongs to.
package jsontape

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// The limits of one text. The second bounds the index, which is larger than a dense text.
const (
	MaxDepth  = 512
	MaxValues = 1 << 20
)

// ErrLimit is wrapped by the error for a text that passes a limit.
var ErrLimit = errors.New("over a limit")

// Tape holds the index of one text at a time, of under 2 GiB. The zero value is ready for use.
type Tape struct {
	// Skip, if set, is shown the text from the value of each member named "schema". It returns the
	// length of that value if it has seen it before, or zero. A skipped value has no children.
	Skip func(text []byte) int

	data   []byte
	tokens []token
	// spaces counts the runs of white space so far.
	spaces int
	err    error

	unescaper jx.Decoder
	scratch   []byte
}

type token struct {
	start, end, nameStart, nameEnd int32
	// next is the following member or item, or zero.
	next int32
	kind Kind
	// escaped marks a string with a backslash, and spaced a container with white space.
	escaped, nameEscaped, spaced, hasChildren bool
}

// Parse reads a text that holds one value. Values from an earlier call become invalid.
func (t *Tape) Parse(data []byte) (Value, error) {
	t.data, t.tokens, t.err = data, append(t.tokens[:0], token{}), nil
	if end := t.value(t.skipSpace(0), 0); end >= 0 {
		if end = t.skipSpace(end); end < len(data) {
			t.expected("the end of the record", end)
		}
	}
	if t.err != nil {
		return Value{}, t.err
	}
	return Value{tape: t}, nil
}

// The methods below take a position and return the one after what they read, or failed.
const failed = -1

func (t *Tape) expected(what string, at int) int {
	if at >= len(t.data) {
		t.err = fmt.Errorf("not JSON: the text ends after %d bytes, where %s should follow", len(t.data), what)
	} else {
		t.err = fmt.Errorf("not JSON: expected %s at byte %d, found %q", what, at+1, t.data[at:min(at+12, len(t.data))])
	}
	return failed
}

func (t *Tape) peek(at int) byte {
	if uint(at) < uint(len(t.data)) {
		return t.data[at]
	}
	return 0
}

func (t *Tape) skipSpace(at int) int {
	for c := t.peek(at); c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = t.peek(at) {
		t.spaces++
		at++
	}
	return at
}

// value fills in the newest token.
func (t *Tape) value(at, depth int) (end int) {
	self := len(t.tokens) - 1
	var kind Kind
	switch t.peek(at) {
	case '"':
		kind = String
		end, t.tokens[self].escaped = t.text(at)
	case '{':
		kind, end = Object, t.container(at, depth+1, '}')
	case '[':
		kind, end = Array, t.container(at, depth+1, ']')
	case 'n':
		kind, end = Null, t.literal(at, "null")
	case 't':
		kind, end = Bool, t.literal(at, "true")
	case 'f':
		kind, end = Bool, t.literal(at, "false")
	default:
		kind, end = Number, t.number(at)
	}
	tok := &t.tokens[self]
	tok.kind, tok.start, tok.end = kind, int32(at), int32(end)
	return end
}

func (t *Tape) container(at, depth int, closer byte) int {
	if depth > MaxDepth {
		t.err = fmt.Errorf("%w: values nest more than %d deep", ErrLimit, MaxDepth)
		return failed
	}
	self, spaces := len(t.tokens)-1, t.spaces
	at = t.skipSpace(at + 1)
	for previous := self; previous != self || t.peek(at) != closer; {
		child := len(t.tokens)
		if child > MaxValues {
			t.err = fmt.Errorf("%w: a record holds more than %d values", ErrLimit, MaxValues)
			return failed
		}
		t.tokens = append(t.tokens, token{})
		if previous == self {
			t.tokens[self].hasChildren = true
		} else {
			t.tokens[previous].next = int32(child)
		}
		previous = child
		if closer == '}' {
			at = t.member(at, depth)
		} else {
			at = t.value(at, depth)
		}
		if at < 0 {
			return failed
		}
		if at = t.skipSpace(at); t.peek(at) == closer {
			break
		} else if t.peek(at) != ',' {
			return t.expected("a comma or "+string(closer), at)
		}
		at = t.skipSpace(at + 1)
	}
	t.tokens[self].spaced = t.spaces != spaces
	return at + 1
}

func (t *Tape) member(at, depth int) int {
	if t.peek(at) != '"' {
		return t.expected("a name in double quotes", at)
	}
	end, escaped := t.text(at)
	if end < 0 {
		return failed
	}
	tok := &t.tokens[len(t.tokens)-1]
	tok.nameStart, tok.nameEnd, tok.nameEscaped = int32(at+1), int32(end-1), escaped
	if end = t.skipSpace(end); t.peek(end) != ':' {
		return t.expected("a colon", end)
	}
	at = t.skipSpace(end + 1)
	if t.peek(at) == '{' && t.Skip != nil && string(t.data[tok.nameStart:tok.nameEnd]) == "schema" {
		if n := t.Skip(t.data[at:]); n > 0 {
			tok.kind, tok.start, tok.end, tok.spaced = Object, int32(at), int32(at+n), true
			return at + n
		}
	}
	return t.value(at, depth)
}

func (t *Tape) literal(at int, word string) int {
	if end := at + len(word); end <= len(t.data) && string(t.data[at:end]) == word {
		return end
	}
	return t.expected("a value", at)
}

func (t *Tape) number(at int) int {
	if c := t.peek(at); c == '-' {
		at++
	} else if c-'0' > 9 {
		return t.expected("a value", at)
	}
	if t.peek(at) == '0' {
		at++
	} else {
		at = t.digits(at)
	}
	if t.peek(at) == '.' {
		at = t.digits(at + 1)
	}
	if t.peek(at)|0x20 == 'e' {
		if at++; t.peek(at) == '+' || t.peek(at) == '-' {
			at++
		}
		at = t.digits(at)
	}
	return at
}

func (t *Tape) digits(at int) int {
	data, end := t.data, at
	for end+8 <= len(data) && allDigits(binary.LittleEndian.Uint64(data[end:])) {
		end += 8
	}
	for end < len(data) && data[end]-'0' <= 9 {
		end++
	}
	if end == at {
		return t.expected("a digit", at)
	}
	return end
}

// allDigits tests eight bytes at once. Times and positions make up much of an event.
func allDigits(word uint64) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return ((word+ones*(0x7f-'9'))|(word-ones*'0'))&highs == 0
}

// unusual sets the high bit of the first of eight bytes that is a quote, a backslash,
// a control character or not ASCII. Later bits may be set wrongly.
func unusual(word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return (((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones) | (word - ones*' ') | word) & highs
}

func (t *Tape) text(at int) (end int, escaped bool) {
	data := t.data
	for at++; at < len(data); {
		if at+8 <= len(data) {
			found := unusual(binary.LittleEndian.Uint64(data[at:]))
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
			t.err = fmt.Errorf("byte %d is not UTF-8: save the input as UTF-8, or as UTF-16 with a byte-order mark", at+1)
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
