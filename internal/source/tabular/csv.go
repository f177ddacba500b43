package tabular

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/source/framing"
)

// csvFile is a CSV whose values have been surveyed.
type csvFile struct {
	head
	name    string
	content *io.SectionReader
	options *Options
	// surveys has one for each cell of the header, or nil where that is blank. width leaves out the blank ones at its end.
	surveys []*survey
	width   int
	// tellsEmpty means that the file leaves some cells out of quotes, so "" is an empty string and not a null.
	tellsEmpty bool
}

// skipped counts what a pass over the rows has left out or changed.
type skipped struct{ emptyRows, headers, guards int }

func (f *Files) openCSV(ctx context.Context, name string, form Form, content *io.SectionReader) (File, error) {
	c := &csvFile{name: name, content: content, options: &f.Options}
	start, err := c.start()
	if err != nil {
		return nil, err
	}
	if c.head, err = findHead(start, form, c.options, f.Table.Key); err != nil {
		return nil, err
	}
	names, err := c.names(c.options, &f.Table)
	if err != nil {
		return nil, err
	}
	c.surveys, c.tellsEmpty = make([]*survey, len(names)), slices.Contains(c.header.quoted, false)
	for i, name := range names {
		if name != "" {
			c.surveys[i], c.width = f.surveyOf(name), i+1
		}
	}
	left, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	if c.titles > 0 {
		f.notef("%s: the header is on line %d, and the text above it was skipped", name, c.header.line)
	}
	if left.headers > 0 {
		f.notef("%s: rows that repeat the header were skipped: %d", name, left.headers)
	}
	if left.emptyRows > 0 && len(f.Table.Key) == 0 {
		f.notef("%s: rows with only empty cells were skipped: %d", name, left.emptyRows)
	}
	if left.guards > 0 {
		f.notef(`%s: cells such as '=1 or ="01" lost their guard against spreadsheets, which --raw keeps: %d`, name, left.guards)
	}
	return c, nil
}

func (c *csvFile) text() (io.Reader, error) {
	return framing.Open(io.NewSectionReader(c.content, 0, c.content.Size()), "")
}

func (c *csvFile) start() ([]byte, error) {
	text, err := c.text()
	if err != nil {
		return nil, err
	}
	switch start, err := framing.Fill(text, make([]byte, 0, headSize), headSize); {
	case errors.Is(err, io.EOF):
		return start, nil
	case err != nil:
		return nil, framing.Unreadable(err)
	default:
		return wholeLines(start), nil
	}
}

// survey shows every value to its column.
func (c *csvFile) survey(ctx context.Context) (skipped, error) {
	var end footer
	left, err := c.eachRow(ctx, func(r *record) error {
		end.see(r)
		for i, s := range c.surveys[:c.width] {
			if r.cells[i] == "" && !r.quoted[i] {
				c.tellsEmpty = true
			} else if s != nil {
				s.see(cell{c, r.line, r.cells[i]})
			}
		}
		return nil
	})
	if err == nil {
		err = end.check(c.surveys)
	}
	return left, err
}

// eachRow visits the rows below the header. Their cells have lost padding and guards, and a null is empty and not quoted.
func (c *csvFile) eachRow(ctx context.Context, visit func(*record) error) (left skipped, err error) {
	text, err := c.text()
	if err != nil {
		return left, err
	}
	for r, err := range eachRecord(text, c.dialect) {
		if err != nil {
			return left, err
		}
		switch filled, _ := r.filled(); {
		case ctx.Err() != nil:
			return left, ctx.Err()
		case r.line <= c.header.line:
		case filled == 0:
			left.emptyRows++
		case c.width > 1 && slices.EqualFunc(r.cells, c.header.cells, func(a, b string) bool { return nameOf(a) == nameOf(b) }):
			left.headers++
		default:
			if err := c.checkWidth(r); err != nil {
				return left, err
			}
			left.guards += c.clean(r)
			if err := visit(r); err != nil {
				return left, err
			}
		}
	}
	return left, nil
}

func (c *csvFile) checkWidth(r *record) error {
	const orHeader = "If the column names are on another line, give it with --header-line"
	if len(r.cells) < c.width {
		return invalid("line %d has only %d of the %d cells that the header on line %d has: complete the row or remove it, and check that the file is whole. %s",
			r.line, len(r.cells), c.width, c.header.line, orHeader)
	}
	for i, text := range r.cells {
		switch {
		case i < c.width && c.surveys[i] != nil || strings.TrimSpace(text) == "":
		case i < len(c.surveys):
			return invalid("column %d has no name in the header on line %d, but line %d has %.40q in it: name the column, or remove it. %s",
				i+1, c.header.line, r.line, text, orHeader)
		default:
			return invalid("line %d has %d cells, but the header on line %d has %d: put quotes around a value that holds %q. %s",
				r.line, len(r.cells), c.header.line, len(c.surveys), c.delimiter, orHeader)
		}
	}
	return nil
}

func (c *csvFile) clean(r *record) (guards int) {
	for i, text := range r.cells[:c.width] {
		// Spaces belong to a text, unless the column's own name shows that they are padding.
		if name := c.header.cells[i]; !r.quoted[i] && (c.spaced || len(strings.TrimSpace(name)) < len(name)) {
			text = strings.TrimSpace(text)
		}
		if slices.Contains(c.options.Nulls, text) {
			text, r.quoted[i] = "", false
		}
		var guarded bool
		if r.cells[i], guarded = unguard(text, c.options.Raw); guarded {
			guards++
		}
	}
	return guards
}

// unguard undoes what keeps a spreadsheet from running a text, as our own exports have it, or from reading it as a number.
func unguard(text string, raw bool) (_ string, guarded bool) {
	switch {
	case raw || len(text) < 2:
	case text[0] == '\'' && render.IsFormula([]byte(text)):
		return text[1:], true
	case strings.HasPrefix(text, `="`) && strings.HasSuffix(text, `"`) && strings.Count(text, `"`) == 2:
		return text[2 : len(text)-1], true
	}
	return text, false
}

func (c *csvFile) Columns() (columns []Column, inferred bool) {
	for _, s := range c.surveys {
		if s != nil {
			columns = append(columns, Column{s.name, s.codec})
		}
	}
	return columns, true
}

func (c *csvFile) Rows(ctx context.Context, emit func([]byte, int) error) error {
	var w jx.Writer
	_, err := c.eachRow(ctx, func(r *record) error {
		w.Reset()
		w.ObjStart()
		for i, s := range c.surveys {
			if s == nil {
				continue
			}
			w.Raw(s.member)
			if text := r.cells[i]; text == "" && (!r.quoted[i] || !c.tellsEmpty) {
				w.Null()
			} else {
				s.write(&w, text)
			}
			w.Comma()
		}
		w.Buf[len(w.Buf)-1] = '}'
		return emit(w.Buf, r.line)
	})
	return err
}

func (c *csvFile) Place(line int) string { return fmt.Sprintf("line %d", line) }

func (c *csvFile) Memory() int64 { return 4 * SampleSize }
