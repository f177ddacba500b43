package render

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// formulaMarks start a formula in some spreadsheet. Those for East Asia take the wide forms too.
const formulaMarks = "=+-@\t\r\n＝＋－＠"

// AppendCSVHeader appends the line of column names.
func (r *Rows) AppendCSVHeader(dst []byte) []byte {
	for i, f := range r.fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = r.appendCell(dst, []byte(f.name))
	}
	return append(dst, "\r\n"...)
}

// AppendCSV appends a row as a line of RFC 4180. A null is an empty cell and an empty
// string a quoted one. Unless it is raw, text that a spreadsheet would run gets an apostrophe before it.
func (r *Rows) AppendCSV(dst []byte, row schema.Row) ([]byte, error) {
	var err error
	if r.values, err = split(r.schema, row, r.values); err != nil {
		return dst, err
	}
	start := len(dst)
	for i, f := range r.fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch v := r.values[f.column]; {
		case v == nil:
		case isNumber(f.typ, v):
			dst = f.typ.AppendText(dst, v)
		default:
			r.text = appendText(r.text[:0], f.typ, v)
			dst = r.appendCell(dst, r.text)
		}
	}
	if len(dst) == start {
		dst = append(dst, `""`...) // readers skip a blank line
	}
	return append(dst, "\r\n"...), nil
}

func isNumber(t *schema.Type, v schema.Value) bool {
	return t.Kind == schema.Int32 || t.Kind == schema.Int64 || t.Kind == schema.Decimal || isFinite(t, v)
}

// IsFormula reports whether a spreadsheet would run a text, once any apostrophes before it are gone.
// A text that has some already gets one more, so that a reader can always take one off.
func IsFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeft(bytes.TrimLeft(text, "'"), " "))
	return strings.ContainsRune(formulaMarks, first)
}

func (r *Rows) appendCell(dst, text []byte) []byte {
	// Some locales split cells at semicolons or tabs, so those are quoted too.
	quoted := len(text) == 0 || bytes.ContainsAny(text, "\",;\t\r\n")
	if quoted {
		dst = append(dst, '"')
	}
	if !r.RawCSV && IsFormula(text) {
		dst = append(dst, '\'')
	}
	if !quoted {
		return paging.Append(dst, text)
	}
	dst = paging.Grow(dst, len(text)+bytes.Count(text, []byte(`"`)))
	for _, c := range text {
		dst = append(dst, c)
		if c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
