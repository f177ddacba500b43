package tabular

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/framing"
)

const (
	// delimiters are those that a file can show by itself, the likeliest first.
	delimiters = ",;\t|"
	// headSize and headRecords bound the start of a file in which its header is looked for.
	headSize, headRecords = 1 << 20, 100
)

// head is the start of a CSV, as one dialect reads it.
type head struct {
	dialect
	header record
	// titles counts the lines of text above the header.
	titles int
	// hasKey means that the header names the table's key. agreeing and differing count the later rows by whether they have its width.
	hasKey              bool
	agreeing, differing int
}

// separatorLine is how Excel is told a file's delimiter.
var separatorLine = regexp.MustCompile(`^"?(?i:sep)=(.)"?[,;\t]*[\r\n]`)

// findHead picks the dialect and the header that explain the start of a text best.
func findHead(start []byte, form Form, options *Options, key []string) (head, error) {
	lineEnd := bytes.IndexAny(start, "\r\n")
	d := dialect{bareCR: lineEnd >= 0 && start[lineEnd] == '\r' && !bytes.HasPrefix(start[lineEnd:], []byte("\r\n"))}
	if bytes.IndexByte(start[:min(len(start), 4)], 0) >= 0 {
		return head{}, invalid("the file starts with zero bytes, as UTF-16 with no byte-order mark does: save it as CSV in UTF-8")
	}
	candidates, separator := delimiters, separatorLine.FindSubmatch(start)
	switch {
	case options.Delimiter != "":
		candidates = string(options.delimiter())
	case separator != nil:
		candidates = string(separator[1])
	case form == TSV:
		candidates = "\t"
	}
	var best head
	var failure error
	for _, d.delimiter = range candidates {
		h, err := readHead(start, d, separator != nil, options.HeaderLine, key)
		if h.header.cells != nil && (best.header.cells == nil || slices.Compare(h.score(), best.score()) > 0) {
			best = h
		} else if failure == nil {
			failure = err
		}
	}
	switch {
	case best.header.cells != nil && (best.hasKey || failure == nil || len(best.header.cells) > 1):
		return best, nil
	case failure != nil:
		return head{}, failure
	case options.HeaderLine > 0:
		return head{}, invalid("line %d holds no header: give the line of the column names with --header-line", options.HeaderLine)
	}
	return head{}, invalid("the file is empty: it needs a line of column names")
}

// score ranks readings of one text. The wrong delimiter gives one column, or rows of all widths.
func (h *head) score() []int {
	width := len(h.header.cells)
	splits := width > 1 && (h.titles == 0 || h.agreeing > h.differing)
	return []int{either(h.hasKey, 1, 0), either(splits, 1, 0), -h.differing, -h.titles, width}
}

// readHead returns what it could read, and the error that stopped it.
func readHead(start []byte, d dialect, hasSeparatorLine bool, headerLine int, key []string) (head, error) {
	rows, err := firstRecords(start, d, max(headerLine, 1))
	if hasSeparatorLine && len(rows) > 0 && rows[0].line == 1 {
		rows = rows[1:]
	}
	if len(rows) == 0 || headerLine > 0 && rows[0].line != headerLine {
		return head{}, err
	}
	at := 0
	if headerLine == 0 {
		at = headerAmong(rows, key)
	}
	h := head{dialect: d, header: rows[at], titles: at, hasKey: namesKey(rows[at], key)}
	isBare := func(cell string) bool { return !strings.HasPrefix(cell, " ") }
	if cells := h.header.cells; !d.spaced && d.delimiter != '\t' && len(cells) > 1 && !slices.ContainsFunc(cells[1:], isBare) {
		d.spaced = true
		return readHead(start, d, hasSeparatorLine, headerLine, key)
	}
	for _, row := range rows[at+1:] {
		if len(row.cells) == len(h.header.cells) {
			h.agreeing++
		} else {
			h.differing++
		}
	}
	return h, err
}

// firstRecords returns records that are not empty, from a line on.
func firstRecords(start []byte, d dialect, from int) (rows []record, _ error) {
	for r, err := range eachRecord(bytes.NewReader(start), d) {
		if err != nil || len(rows) == headRecords {
			return rows, err
		}
		if filled, _ := r.filled(); filled > 0 && r.line >= from {
			rows = append(rows, record{r.line, slices.Clone(r.cells), slices.Clone(r.quoted)})
		}
	}
	return rows, nil
}

// headerAmong finds the row that names the key, or else the first that is more than a title in the first cell.
func headerAmong(rows []record, key []string) int {
	if at := slices.IndexFunc(rows, func(r record) bool { return namesKey(r, key) }); at >= 0 {
		return at
	}
	return max(0, slices.IndexFunc(rows, func(r record) bool {
		filled, first := r.filled()
		return filled > 1 || first > 0
	}))
}

func namesKey(r record, key []string) bool {
	lacks := func(name string) bool {
		return !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.EqualFold(strings.Trim(nameOf(cell), `"`), name) })
	}
	return len(key) > 0 && !slices.ContainsFunc(key, lacks)
}

// nameOf drops the padding of a header's cell. Files that were joined have a byte-order mark before each header.
func nameOf(cell string) string {
	return strings.TrimSpace(strings.TrimLeft(cell, framing.ByteOrderMark))
}

// names returns the header's names, some of which may be blank.
func (h *head) names(options *Options, table *Table) ([]string, error) {
	const maxColumns = 4096
	if len(h.header.cells) > maxColumns {
		return nil, invalid("line %d has more than %d columns: leave some out", h.header.line, maxColumns)
	}
	names := make([]string, len(h.header.cells))
	for i, cell := range h.header.cells {
		names[i], _ = unguard(nameOf(cell), options.Raw)
		if first := slices.Index(names[:i], names[i]); first >= 0 && names[i] != "" {
			return nil, invalid("the header on line %d names columns %d and %d both %.80q: give each a name of its own", h.header.line, first+1, i+1, names[i])
		}
	}
	table.respell(names)
	const remedy = "give the line of the column names with --header-line, or add one"
	for _, name := range table.Key {
		if !slices.Contains(names, name) {
			return nil, invalid("the key is %q, but the header on line %d has no such column%s, only %.200q. Mend the key, name the delimiter with --delimiter, or %s",
				name, h.header.line, nearmatch.Hint(name, names), names[:min(len(names), 12)], remedy)
		}
	}
	if value := slices.IndexFunc(names, looksLikeValue); value >= 0 && !h.hasKey && options.HeaderLine == 0 {
		return nil, invalid("line %d would be the header, but %.40q looks like a value: %s", h.header.line, names[value], remedy)
	}
	return names, nil
}

// respell gives the table's spelling to names that differ from its own only in case. They would otherwise be new columns.
func (t *Table) respell(names []string) {
	known := slices.Concat(t.Key, slices.Sorted(maps.Keys(t.Stored)), slices.Sorted(maps.Keys(t.Declared)))
	for i, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		if at := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) && !slices.Contains(names, k) }); at >= 0 {
			names[i] = known[at]
		}
	}
}

var valueSyntax = regexp.MustCompile(`^[-+]?\d[\d.,:/ TZ+-]*$`)

func looksLikeValue(name string) bool { return valueSyntax.MatchString(name) }

// wholeLines cuts the start of a longer text after its last line, or at least between two characters.
func wholeLines(start []byte) []byte {
	if end := bytes.LastIndexAny(start, "\r\n"); end >= 0 {
		return start[:end+1]
	}
	return bytes.ToValidUTF8(start, []byte(string(utf8.RuneError)))
}
