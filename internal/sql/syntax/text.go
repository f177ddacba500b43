package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Text is SQL put together from pieces of a script and words of our own.
// It remembers where each piece came from, so that errors point at what the user wrote.
type Text struct {
	script string
	sql    strings.Builder
	pieces []piece
}

// piece says that the SQL from offset at on stands for the script from offset origin on.
type piece struct {
	at, origin int
	copied     bool
}

// Edit replaces the script's bytes from Start up to End.
type Edit struct {
	Start, End int
	With       string
}

func (t *Text) String() string { return t.sql.String() }

// Origin turns an offset in the SQL into one in the script.
func (t *Text) Origin(offset int) int {
	for _, p := range slices.Backward(t.pieces) {
		if p.at <= offset && p.copied {
			return min(p.origin+offset-p.at, len(t.script))
		}
		if p.at <= offset {
			return p.origin
		}
	}
	return t.pieces[0].origin
}

func (t *Text) add(sql string) *Text {
	t.sql.WriteString(sql)
	return t
}

func (t *Text) copy(start, end int) *Text {
	t.pieces = append(t.pieces, piece{at: t.sql.Len(), origin: start, copied: true})
	return t.add(t.script[start:end])
}

// clause adds a prefix and some tokens, unless there are none.
func (t *Text) clause(prefix string, ts tokens) *Text {
	if len(ts) == 0 {
		return t
	}
	return t.add(prefix).copy(ts[0].start, ts[len(ts)-1].end)
}

// Edited returns the statement behind a prefix, with edits that must not overlap.
func (s *Statement) Edited(prefix string, edits ...Edit) *Text {
	t := (&Text{script: s.script}).add(prefix)
	at := s.tokens[0].start
	byStart := func(a, b Edit) int { return cmp.Compare(a.Start, b.Start) }
	for _, e := range slices.SortedStableFunc(slices.Values(slices.Concat(s.edits, edits)), byStart) {
		t.copy(at, e.Start)
		t.pieces = append(t.pieces, piece{at: t.sql.Len(), origin: e.Start})
		t.add(e.With)
		at = e.End
	}
	return t.copy(at, s.end())
}

// Call returns the extent of the first call of a function at or after an offset.
// An AT clause looks like one. With none, the extent is empty.
func (s *Statement) Call(function string, from int) (start, end int) {
	call := s.tokens.find(func(ts tokens) bool { return ts[0].start >= from && calls(ts, function) })
	if call == nil {
		return from, from
	}
	return call[0].start, call[1].end
}

// Unqualified returns where the name starts that follows the schema's at an offset. DuckDB lets a string stand there.
func (s *Statement) Unqualified(at int) int {
	return s.tokens.find(func(ts tokens) bool { return ts[0].start > at && len(ts) > 1 && ts.starts(".") })[1].start
}

func calls(ts tokens, function string) bool {
	return len(ts) > 1 && ts[0].isName() && SameName(ts[0].text, function) && ts[1].kind == group
}

// Error is an error at a position in a script.
type Error struct {
	// Line and Column count from 1, in characters.
	Line, Column int
	// Excerpt is the text around the error, then a line with a caret under it.
	Excerpt string
	Err     error
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %v\n%s", e.Line, e.Column, e.Err, e.Excerpt)
}

func (e *Error) Unwrap() error { return e.Err }

// At locates an error at an offset in the statement's script.
func (s *Statement) At(offset int, err error) error { return locate(s.script, offset, err) }

func locate(script string, offset int, err error) error {
	const reach = 60
	lineStart := strings.LastIndexByte(script[:offset], '\n') + 1
	rest, _, _ := strings.Cut(script[offset:], "\n")
	before, after := []rune(script[lineStart:offset]), []rune(strings.TrimRight(rest, "\r"))
	shown := before[max(0, len(before)-reach):]
	line := strings.ReplaceAll(string(shown)+string(after[:min(len(after), reach)]), "\t", " ")
	return &Error{
		Line: strings.Count(script[:offset], "\n") + 1, Column: len(before) + 1,
		Excerpt: line + "\n" + strings.Repeat(" ", len(shown)) + "^", Err: err,
	}
}

func invalid(script string, offset int, format string, args ...any) error {
	return locate(script, offset, lakefmt.Errorf(lakefmt.ErrInvalid, format, args...))
}

// Quote makes an identifier of any name.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal makes a string constant of any text.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// SameName compares names as DuckDB does, which ignores the case of A to Z and of no other letter.
// A looser test would take a name for one of WITH, and so let it through to DuckDB's own tables.
func SameName(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	const lowerCase = 'a' - 'A'
	for i := range len(a) {
		if lower := a[i] | lowerCase; a[i] != b[i] && (lower != b[i]|lowerCase || lower < 'a' || lower > 'z') {
			return false
		}
	}
	return true
}
