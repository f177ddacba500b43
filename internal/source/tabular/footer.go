package tabular

import (
	"regexp"
	"strings"
)

// footer watches for what a spreadsheet has below its rows. Padded with empty cells, that would load as one of them.
type footer struct {
	// line, column and text give the first filled cell of the last row. alone means that the row has no other.
	line, column int
	text         string
	alone        bool
	// sparse means that rows with one filled cell also come before fuller ones, so they are ordinary here.
	sparse bool
	full   int
}

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand |sub)?totals?|sum|summe|gesamt)\s*:?\s*$`)

func (f *footer) see(r *record) {
	filled, first := r.filled()
	if filled > 1 {
		f.sparse = f.sparse || f.alone
		f.full++
	}
	f.line, f.column, f.text, f.alone = r.line, first, r.cells[first], filled == 1
}

func (f *footer) check(surveys []*survey) error {
	if f.full == 0 || surveys[f.column].declared {
		return nil
	}
	isRemark := f.alone && !f.sparse && f.column == 0 && strings.Contains(strings.TrimSpace(f.text), " ")
	if !isRemark && (f.column > 1 || !totalLabel.MatchString(f.text)) {
		return nil
	}
	return invalid("line %d, with %.60q, looks like a total or a remark below the rows: remove it or, if it is a row, say so with %s",
		f.line, f.text, surveys[f.column].asText())
}
