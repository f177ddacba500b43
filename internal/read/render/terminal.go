package render

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const nullText = "NULL"

// Printable spells out the characters that would move a terminal's cursor,
// change its state or reverse its text.
func Printable(text string) string {
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if isControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// isControl includes the replacement character, since invalid UTF-8 decodes to it.
func isControl(r rune) bool {
	return r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// Cells returns a row's values as text, for a [Grid].
func (r *Rows) Cells(row schema.Row) ([]string, error) {
	var err error
	if r.values, err = split(r.schema, row, r.values); err != nil {
		return nil, err
	}
	cells := make([]string, len(r.fields))
	for i, f := range r.fields {
		cells[i] = nullText
		if v := r.values[f.column]; v != nil {
			cells[i] = string(appendText(nil, f.typ, v))
		}
	}
	return cells, nil
}

// Palette says whether text for a terminal has colour.
type Palette bool

// The codes of the colours.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

func (p Palette) paint(colour, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

// AppendDiff appends a change as a line for a terminal: its instant, kind and key, then
// the row of an insert or delete, or the changed columns of an update, old and new.
func (p *Changes) AppendDiff(dst []byte, c *lakefmt.Change, colours Palette) ([]byte, error) {
	if err := p.load(c); err != nil {
		return dst, err
	}
	parts := []string{colours.paint(faint, c.Instant.String()), opWord(c.Op, colours)}
	isKey := map[int]bool{}
	for _, f := range p.key {
		isKey[f.column] = true
		parts = append(parts, colours.paint(bold, Printable(f.name)+"="+literal(f, p.newest())))
	}
	heading := len(parts)
	for _, f := range p.fields {
		switch name := Printable(f.name); {
		case isKey[f.column]:
		case c.Op != lakefmt.Updated:
			parts = append(parts, colours.paint(faint, name+"=")+literal(f, p.newest()))
		case !bytes.Equal(p.before[f.column], p.after[f.column]):
			parts = append(parts, name+": "+colours.paint(red, literal(f, p.before))+" → "+colours.paint(green, literal(f, p.after)))
		}
	}
	if c.Op == lakefmt.Updated && len(parts) == heading {
		parts = append(parts, colours.paint(faint, "(no column changed)"))
	}
	return append(append(dst, strings.Join(parts, "  ")...), '\n'), nil
}

func opWord(op lakefmt.ChangeOp, colours Palette) string {
	switch op {
	case lakefmt.Inserted:
		return colours.paint(green, "+ insert")
	case lakefmt.Deleted:
		return colours.paint(red, "- delete")
	default:
		return colours.paint(yellow, "~ update")
	}
}

// literal quotes a string, so that it cannot pass for null or for another column.
func literal(f field, values []schema.Value) string {
	switch v := values[f.column]; {
	case v == nil:
		return nullText
	case f.typ.Kind == schema.String:
		return Printable(string(AppendValue(nil, f.typ, v)))
	default:
		return Printable(string(appendText(nil, f.typ, v)))
	}
}
