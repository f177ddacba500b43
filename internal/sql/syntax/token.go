package syntax

import (
	"regexp"
	"slices"
	"strings"
)

// The limits on a script.
const (
	MaxBytes = 1 << 20
	maxDepth = 100
)

type tokenKind uint8

const (
	word tokenKind = iota + 1
	quoted
	literal
	symbol
	group
)

// token is a word, a symbol, or a whole pair of brackets, so that a walk
// along one level meets only that level's keywords.
type token struct {
	kind       tokenKind
	start, end int
	// text is a name without its quotes, a symbol, or a group's opening bracket.
	text  string
	inner tokens
}

type tokens []token

func (t token) is(keywords ...string) bool {
	return (t.kind == word || t.kind == symbol) &&
		slices.ContainsFunc(keywords, func(k string) bool { return SameName(k, t.text) })
}

func (t token) isName() bool { return t.kind == word || t.kind == quoted }

// starts reports whether the tokens open with a phrase of keywords.
func (ts tokens) starts(phrase string) bool {
	i := 0
	for keyword := range strings.FieldsSeq(phrase) {
		if i == len(ts) || !ts[i].is(keyword) {
			return false
		}
		i++
	}
	return true
}

// cut splits the tokens in front of the first of some phrases. With none, after is empty.
func (ts tokens) cut(phrases ...string) (before, after tokens) {
	for i := range ts {
		// The FROM of IS DISTINCT FROM opens no clause.
		if slices.ContainsFunc(phrases, ts[i:].starts) && (i == 0 || !ts[i-1:].starts("DISTINCT FROM")) {
			return ts[:i], ts[i:]
		}
	}
	return ts, nil
}

// split returns the runs between separators that are not empty.
func (ts tokens) split(separator string) (runs []tokens) {
	for len(ts) > 0 {
		run, rest := ts.cut(separator)
		if len(run) > 0 {
			runs = append(runs, run)
		}
		ts = rest[min(1, len(rest)):]
	}
	return runs
}

// find searches at any depth for the first token at which match holds, and returns it with those after it on its level.
func (ts tokens) find(match func(tokens) bool) tokens {
	for i, t := range ts {
		if match(ts[i:]) {
			return ts[i:]
		}
		if found := t.inner.find(match); found != nil {
			return found
		}
	}
	return nil
}

var (
	blank     = regexp.MustCompile(`^(?:[\s\p{Zs}\x{feff}]+|--[^\n\r]*)`)
	wordForm  = regexp.MustCompile(`^(?:\w|[^\x00-\x7f\p{Zs}])(?:[\w$]|[^\x00-\x7f\p{Zs}])*`)
	dollarTag = regexp.MustCompile(`^\$(?:[\pL_][\pL\w]*)?\$`)
	closers   = map[byte]byte{'(': ')', '[': ']', '{': '}'}
)

// lexer knows only enough of DuckDB's grammar to tell code from strings and comments.
type lexer struct {
	script string
	at     int
}

// level reads tokens up to the end of the script or a closing bracket, which it leaves.
func (l *lexer) level(depth int) (ts tokens, err error) {
	for l.at < len(l.script) && !strings.ContainsRune(")]}", rune(l.script[l.at])) {
		t := token{start: l.at}
		if closer, opens := closers[l.script[l.at]]; opens {
			err = l.group(&t, closer, depth)
		} else {
			err = l.single(&t)
		}
		if err != nil {
			return nil, err
		}
		t.end = l.at
		if t.kind != 0 {
			ts = append(ts, t)
		}
	}
	return ts, nil
}

func (l *lexer) group(t *token, closer byte, depth int) (err error) {
	if depth == maxDepth {
		return invalid(l.script, l.at, "brackets nest more than %d deep: flatten the statement with WITH", maxDepth)
	}
	t.kind, t.text = group, l.script[l.at:l.at+1]
	l.at++
	if t.inner, err = l.level(depth + 1); err != nil {
		return err
	}
	if l.at == len(l.script) || l.script[l.at] != closer {
		return invalid(l.script, t.start, "this %s is never closed: add %c", t.text, closer)
	}
	l.at++
	return nil
}

// single reads one token that is not a group. For white space and comments it leaves the kind zero.
func (l *lexer) single(t *token) error {
	rest := l.script[l.at:]
	var n int
	switch space, tag := blank.FindString(rest), dollarTag.FindString(rest); {
	case space != "":
		n = len(space)
	case strings.HasPrefix(rest, "/*"):
		n = commentLength(rest)
	case rest[0] == '"':
		if n = quotedLength(rest, 0, false); n > 0 {
			t.kind, t.text = quoted, strings.ReplaceAll(rest[1:n-1], `""`, `"`)
		}
	case rest[0] == '\'':
		t.kind, n = literal, quotedLength(rest, 0, false)
	case strings.HasPrefix(rest, "e'") || strings.HasPrefix(rest, "E'"):
		t.kind, n = literal, quotedLength(rest, 1, true)
	case tag != "":
		if body := strings.Index(rest[len(tag):], tag); body >= 0 {
			t.kind, n = literal, body+2*len(tag)
		}
	default:
		t.kind, t.text = word, wordForm.FindString(rest)
		if t.text == "" {
			t.kind, t.text = symbol, rest[:1]
		}
		n = len(t.text)
	}
	if n == 0 {
		return invalid(l.script, l.at, "this quote or comment is never closed")
	}
	l.at += n
	return nil
}

// quotedLength measures text up to the end of the quote that opens at text[open], or is zero.
func quotedLength(text string, open int, backslashes bool) int {
	quote := text[open]
	for i := open + 1; i < len(text); i++ {
		doubled := text[i] == quote && i+1 < len(text) && text[i+1] == quote
		if doubled || backslashes && text[i] == '\\' {
			i++
		} else if text[i] == quote {
			return i + 1
		}
	}
	return 0
}

// commentLength measures the block comment that opens text, or is zero. They nest.
func commentLength(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			depth, i = depth-1, i+1
			if depth == 0 {
				return i + 1
			}
		}
	}
	return 0
}

// Complete reports whether a script ends with a semicolon that closes a statement.
// A prompt reads on until it does. A stray closing bracket ends it too: no more text would mend that.
func Complete(script string) bool {
	l := lexer{script: script}
	ts, err := l.level(0)
	return err == nil && (l.at < len(script) || len(ts) == 0 || ts[len(ts)-1].is(";"))
}

// OneLine returns a script without its line breaks, and without the comments that they ended.
func OneLine(script string) string {
	var line strings.Builder
	for l := (lexer{script: script}); l.at < len(script); {
		t := token{start: l.at}
		if l.single(&t) != nil {
			t.kind, l.at = literal, len(script)
		}
		if t.kind != 0 {
			line.WriteString(strings.ReplaceAll(script[t.start:l.at], "\n", " "))
		} else if !strings.HasSuffix(line.String(), " ") {
			line.WriteByte(' ')
		}
	}
	return strings.TrimSpace(line.String())
}
