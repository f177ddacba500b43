// Package jsontape checks a JSON text in one pass and indexes its values, without
// copying or allocating. An event's members arrive in the wrong order for a streaming
// reader: the row comes before the source that says which table it belongs to.
//
// Most events differ from a recent one only in their values. A tape keeps recent events as templates,
// and reads one that matches a template by comparing bytes. A [Memo] then lets the caller skip
// looking up its members by name as well.
//
// It is written by hand for speed. In BenchmarkParse, on one core, an event of 560 bytes
// takes 0.29 µs on a tape, and 1.4 µs to walk with jx.
package jsontape

import (
	"errors"
	"fmt"

	"github.com/go-faster/jx"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// The limits of one text. MaxValues bounds the tokens, which can take more memory than the text.
const (
	MaxDepth  = 512
	MaxValues = 1 << 20
)

// ErrLimit is wrapped by the error for a text that passes a limit.
var ErrLimit = errors.New("over a limit")

// Tape holds the index of one text at a time, of under 2 GiB. The zero value is ready for use.
type Tape struct {
	// Skip, if set, avoids parsing a schema that every event repeats. It is given the text from the value
	// of a member named "schema" on, and returns that value's length if it knows it, or else zero.
	// A skipped value has no children. Templates skip it again without calling Skip,
	// so the caller must remember every schema that it has once recognised.
	Skip func(text []byte) int

	data   []byte
	tokens []token
	// spaces counts the runs of white space so far.
	spaces int
	err    error

	templates templateCache
	// template is the one that the text matches, or nil. parsed holds the tokens of a text that matches none.
	template *template
	parsed   []token
	// placeholderEnds holds zero, and then the offset at which each placeholder's value ends.
	placeholderEnds []int32
	// skippable means that Skip did not know the text's schema, but may next time. Such a text makes a poor template.
	skippable bool

	unescaper jx.Decoder
	scratch   []byte
}

type token struct {
	start, end, nameStart, nameEnd int32
	// first is the first member or item, and next the following one. Zero is none.
	first, next int32
	kind        Kind
	// escaped marks a string with a backslash, and digitsOnly a number with no sign, fraction or exponent.
	escaped, digitsOnly, nameEscaped bool
	// spaced marks a container that may have white space.
	// templated means that nameStart and nameEnd are offsets in the template's text.
	spaced, templated bool
}

// Parse reads a text that holds one value. Values from an earlier call become invalid.
func (t *Tape) Parse(data []byte) (Value, error) {
	t.data = data
	worthIt := len(data) <= maxTemplateSize && t.templates.worthTrying()
	if worthIt && t.matchAny() {
		return Value{tape: t}, nil
	}
	t.parsed = append(t.parsed[:0], token{})
	t.tokens, t.template, t.skippable, t.err = t.parsed, nil, false, nil
	if end := t.value(0, t.skipSpace(0), 0); end >= 0 {
		if end = t.skipSpace(end); end < len(data) {
			t.expected("the end of the record", end)
		}
	}
	t.parsed = t.tokens
	if t.err != nil {
		return Value{}, t.err
	}
	if worthIt && t.tokens[0].kind == Object && !t.skippable {
		t.templates.add(data, t.tokens)
	}
	return Value{tape: t}, nil
}

// The methods below take a position and return the one after what they read, or failed.
const failed = -1

const encodingAdvice = "save the input as UTF-8, or as UTF-16 with a byte-order mark"

func (t *Tape) expected(what string, at int) int {
	switch {
	case at >= len(t.data):
		t.err = fmt.Errorf("not JSON: the text ends after %d bytes, where %s should follow", len(t.data), what)
	case t.data[at] == 0:
		t.err = fmt.Errorf("not JSON: byte %d is zero: %s", at+1, encodingAdvice)
	default:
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

// value parses one value into the token at index self.
func (t *Tape) value(self, at, depth int) (end int) {
	var kind Kind
	var escaped, digitsOnly bool
	switch t.peek(at) {
	case '"':
		kind = String
		end, escaped = t.text(at)
	case '{':
		kind, end = Object, t.container(self, at, depth+1, '}')
	case '[':
		kind, end = Array, t.container(self, at, depth+1, ']')
	case 'n':
		kind, end = Null, t.literal(at, "null")
	case 't':
		kind, end = Bool, t.literal(at, "true")
	case 'f':
		kind, end = Bool, t.literal(at, "false")
	default:
		kind = Number
		end, digitsOnly = t.number(at)
	}
	tok := &t.tokens[self]
	tok.kind, tok.start, tok.end, tok.escaped, tok.digitsOnly = kind, int32(at), int32(end), escaped, digitsOnly
	return end
}

func (t *Tape) container(self, at, depth int, closer byte) int {
	if depth > MaxDepth {
		t.err = fmt.Errorf("%w: values nest more than %d deep", ErrLimit, MaxDepth)
		return failed
	}
	spaces := t.spaces
	at = t.skipSpace(at + 1)
	for previous := self; previous != self || t.peek(at) != closer; {
		child := len(t.tokens)
		if child > MaxValues {
			t.err = fmt.Errorf("%w: a record holds more than %d values", ErrLimit, MaxValues)
			return failed
		}
		if child == cap(t.tokens) {
			t.tokens = paging.Double(t.tokens)
		}
		t.tokens = append(t.tokens, token{})
		if previous == self {
			t.tokens[self].first = int32(child)
		} else {
			t.tokens[previous].next = int32(child)
		}
		previous = child
		if closer == '}' {
			at = t.member(at, depth)
		} else {
			at = t.value(child, at, depth)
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
		t.skippable = true
	}
	return t.value(len(t.tokens)-1, at, depth)
}
