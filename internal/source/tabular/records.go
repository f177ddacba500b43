package tabular

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// dialect is how a CSV separates its cells and lines.
type dialect struct {
	delimiter rune
	// spaced means that spaces follow each delimiter, even before a quote.
	spaced bool
	// bareCR means that lines end in a carriage return alone.
	bareCR bool
}

// record is one row of a CSV.
type record struct {
	line  int
	cells []string
	// quoted says for each cell whether it was in quotes.
	quoted []bool
}

// filled counts the cells that hold more than spaces, and gives the position of the first.
func (r *record) filled() (count, first int) {
	for i, cell := range r.cells {
		// Some Windows programs end a file with Ctrl-Z.
		if strings.TrimSpace(cell) != "" && cell != "\x1a" {
			if count == 0 {
				first = i
			}
			count++
		}
	}
	return count, first
}

// records reads a CSV through encoding/csv, and keeps each record's text for what that package leaves out.
type records struct {
	dialect
	parser *csv.Reader
	source io.Reader
	// text holds what has been read from offset on.
	text   bytes.Buffer
	offset int64
	record record
}

var errRowTooLong = errors.New("the row is too long")

func newRecords(text io.Reader, d dialect) *records {
	r := &records{dialect: d, source: text}
	r.parser = csv.NewReader(bufio.NewReaderSize(r, SampleSize))
	// A quote inside a bare cell, as in 5" disk, is text. checkQuotes refuses what else lazy quotes would let through.
	r.parser.Comma, r.parser.TrimLeadingSpace, r.parser.LazyQuotes = d.delimiter, d.spaced, true
	r.parser.FieldsPerRecord, r.parser.ReuseRecord = -1, true
	return r
}

// Read feeds the parser.
func (r *records) Read(p []byte) (int, error) {
	if r.text.Len() > maxRow {
		return 0, errRowTooLong
	}
	n, err := r.source.Read(p)
	for i := 0; r.bareCR && i < n; i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	r.text.Write(p[:n])
	return n, err
}

// next returns a record that is valid until the next call, or io.EOF.
func (r *records) next() (*record, error) {
	cells, err := r.parser.Read()
	switch {
	case errors.Is(err, io.EOF):
		return nil, io.EOF
	case errors.Is(err, errRowTooLong):
		return nil, lakefmt.Errorf(lakefmt.ErrTooLarge, "the row after line %d is larger than %d MiB: "+
			"shorten it, or look there for a quote that is never closed", r.record.line, maxRow>>20)
	case err != nil:
		return nil, framing.Unreadable(err)
	}
	text := r.text.Next(int(r.parser.InputOffset() - r.offset))
	r.offset = r.parser.InputOffset()
	r.record.line, _ = r.parser.FieldPos(0)
	r.record.cells, r.record.quoted = cells, append(r.record.quoted[:0], make([]bool, len(cells))...)
	if !utf8.Valid(text) {
		return nil, invalid("line %d is not UTF-8: save the file as CSV in UTF-8, or convert it, as with iconv -f WINDOWS-1252 -t UTF-8", r.record.line)
	}
	if bytes.IndexByte(text, '"') >= 0 && !r.checkQuotes(text) {
		return nil, invalid("line %d has a quote that is never closed, or text after a closing one: "+
			`write a quote inside quotes as "", and check that the file is whole`, r.record.line)
	}
	return &r.record, nil
}

// checkQuotes goes over the record's text. It marks the quoted cells, since "" is not null,
// and gives them back the carriage returns that the parser has taken out.
func (r *records) checkQuotes(text []byte) bool {
	text = bytes.TrimLeft(text, "\r\n")
	for i, cell := range r.record.cells {
		if r.spaced {
			text = bytes.TrimLeft(text, " \t")
		}
		size := min(len(cell), len(text))
		if bytes.HasPrefix(text, []byte(`"`)) {
			if size = quotedSize(text); size < 0 {
				return false
			}
			r.record.quoted[i] = true
			if inner := text[1 : size-1]; bytes.Contains(inner, []byte("\r\n")) {
				r.record.cells[i] = strings.ReplaceAll(string(inner), `""`, `"`)
			}
		}
		after, width := utf8.DecodeRune(text[size:])
		if r.record.quoted[i] && after != r.delimiter && len(bytes.TrimLeft(text[size:], "\r\n")) > 0 {
			return false
		}
		text = text[size+width:]
	}
	return true
}

// quotedSize is the length of the quoted cell that starts a text, or -1 if it is not closed.
func quotedSize(text []byte) int {
	for end := 1; ; end++ {
		next := bytes.IndexByte(text[end:], '"')
		if next < 0 {
			return -1
		}
		end += next + 1
		if end == len(text) || text[end] != '"' {
			return end
		}
	}
}

// eachRecord yields a text's records, each valid until the next.
func eachRecord(text io.Reader, d dialect) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		for all := newRecords(text, d); ; {
			r, err := all.next()
			if errors.Is(err, io.EOF) || !yield(r, err) || err != nil {
				return
			}
		}
	}
}
