// Package tabular reads CSV, TSV and Parquet files as plain JSON rows with fixed column types.
//
// Plain rows are what the pipeline takes, and what a dead letter can be replayed from. A CSV has no types,
// so it is read whole before its first row is given. What could mean two things is refused, with the option that settles it.
package tabular

import (
	"context"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// maxRow bounds the text of one row, as the pipeline bounds a record.
const maxRow = 32 << 20

// Options settle what a CSV leaves open. The zero value lets the file show it.
type Options struct {
	// Delimiter is one character, or "tab".
	Delimiter string
	// Decimal is the decimal mark: "." or ",".
	Decimal string
	// Dates is the order in a date such as 01/02/2026: "dmy" or "mdy".
	Dates string
	// HeaderLine counts from 1.
	HeaderLine int
	// Nulls lists the texts that mean null, beside an empty cell.
	Nulls []string
	// Raw keeps the guards that keep a spreadsheet from running or changing a text.
	Raw bool
}

// IsZero reports whether no option is set.
func (o *Options) IsZero() bool {
	return o.Delimiter+o.Decimal+o.Dates == "" && o.HeaderLine == 0 && o.Nulls == nil && !o.Raw
}

// Validate fails on an unknown value.
func (o *Options) Validate() error {
	switch delimiter := o.delimiter(); {
	case o.Delimiter != "" && (delimiter == utf8.RuneError || slices.Contains([]rune("\"\r\n\x00"), delimiter)):
		return invalid("--delimiter is %.40q: give one character, or the word tab", o.Delimiter)
	case !slices.Contains([]string{"", ".", ","}, o.Decimal):
		return invalid("--decimal is %.40q: give . or ,", o.Decimal)
	case !slices.Contains([]string{"", "dmy", "mdy"}, o.Dates):
		return invalid("--dates is %.40q: give dmy or mdy", o.Dates)
	case o.HeaderLine < 0:
		return invalid("--header-line is %d: lines count from 1", o.HeaderLine)
	}
	return nil
}

func (o *Options) delimiter() rune {
	if o.Delimiter == "tab" || o.Delimiter == `\t` {
		return '\t'
	}
	if r, size := utf8.DecodeRuneInString(o.Delimiter); size == len(o.Delimiter) {
		return r
	}
	return utf8.RuneError
}

// Table is what is known of the table that the files go to.
type Table struct {
	// Key is empty for a table with none.
	Key []string
	// Declared holds the types of the setting columns, and Stored those that the table has.
	Declared, Stored map[string]codec.Codec
}

// Column is a member of a file's rows, and how to read it.
type Column struct {
	Name  string
	Codec codec.Codec
}

// File is a file whose rows can be read any number of times.
type File interface {
	// Columns is valid once the files are settled. Inferred means that the types come from the values or the table.
	Columns() (columns []Column, inferred bool)
	// Rows passes on each row as a JSON object, which is valid only during the call, with its position.
	Rows(ctx context.Context, emit func(row []byte, position int) error) error
	// Place names a position for a person, as in "line 7".
	Place(position int) string
	// Memory is about how much Rows holds.
	Memory() int64
}

// Files opens the files of one load. Their CSV columns get one type for each name.
type Files struct {
	Options Options
	Table   Table
	// MaxMemory is the most that one file's Rows may hold.
	MaxMemory int64
	// Notes tells of what was skipped or changed, and of surprising types.
	Notes []string

	surveys []*survey
}

// Open reads as much of a file as it takes to know its columns. The name serves in messages of Settle and in notes.
func (f *Files) Open(ctx context.Context, name string, form Form, content *io.SectionReader) (File, error) {
	if form == Parquet {
		return f.openParquet(content)
	}
	return f.openCSV(ctx, name, form, content)
}

// Settle follows the last Open, and gives each column its type.
func (f *Files) Settle() error {
	habits := habitsOf(f.surveys, &f.Options)
	for _, s := range f.surveys {
		if err := s.settle(habits); err != nil {
			return err
		}
		if note := s.note(); note != "" {
			f.Notes = append(f.Notes, note)
		}
	}
	return nil
}

func (f *Files) notef(format string, args ...any) {
	f.Notes = append(f.Notes, fmt.Sprintf(format, args...))
}

func invalid(format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, format, args...)
}
