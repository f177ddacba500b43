package tabular

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// cell is a value, and where it stands. The zero value is none.
type cell struct {
	file *csvFile
	line int
	text string
}

func (c cell) String() string {
	return fmt.Sprintf("%.40q on line %d of %s", c.text, c.line, c.file.name)
}

// keepFirst sets a cell that is none yet.
func (c *cell) keepFirst(other cell) {
	if c.file == nil {
		*c = cell{other.file, other.line, strings.Clone(other.text[:min(len(other.text), 80)])}
	}
}

// reading is one way to read a column's values, and how they have fared with it.
type reading struct {
	fits, misses int
	firstMiss    cell
}

// A reading is tried until it has missed so often, which is enough to tell stray values from a column of text.
const maxMisses = 4

func (r *reading) isOpen() bool { return r.misses < maxMisses }
func (r *reading) holds() bool  { return r.fits > 0 && r.misses == 0 }

func (r *reading) count(fits bool, c cell) bool {
	if fits {
		r.fits++
	} else {
		r.misses++
		r.firstMiss.keepFirst(c)
	}
	return fits
}

// numbers is a reading with one decimal mark.
type numbers struct {
	reading
	mark byte
	// whole and scale are the most digits before and after the mark. fractions counts the values that are not whole.
	whole, scale, fractions int
	// floating means that a value has an exponent or is no finite number, and spaced that one has spaces between its thousands.
	floating, spaced, beyondInt64, beyondDouble bool
	// marked is the first value that has the mark, and grouped the first with the other one between its thousands.
	marked, grouped cell
	// rounded is the first that looks like a long integer which a spreadsheet has rounded, and roundings counts those.
	rounded   cell
	roundings int
}

// moments is a reading with one order of day and month.
type moments struct {
	reading
	monthFirst bool
	// zoned and local mean that some timestamps have a zone, and that some have none.
	zoned, local bool
	// ordered is the first value that depends on the order.
	ordered cell
}

// survey learns from all the values of a column which types could hold them.
type survey struct {
	name string
	// member opens the column in a JSON row.
	member []byte
	// codec is that of the declaration or the table, if there is one, and then what settle has chosen.
	codec                  codec.Codec
	known, declared, isKey bool

	// first is the first value that is not empty, and nullWord the first that some tool writes for null or for an error.
	first, nullWord cell
	// emptyIn is a file in which the column has "".
	emptyIn              *csvFile
	booleans, clocks     reading
	point, comma         numbers
	dayFirst, monthFirst moments
	// numbers and moments are the readings that settle has chosen.
	numbers *numbers
	moments *moments

	number  number
	moment  moment
	tape    jsontape.Tape
	encoder codec.Encoder
}

func (f *Files) surveyOf(name string) *survey {
	if at := slices.IndexFunc(f.surveys, func(s *survey) bool { return s.name == name }); at >= 0 {
		return f.surveys[at]
	}
	var member jx.Writer
	member.FieldStart(name)
	s := &survey{name: name, member: member.Buf, isKey: slices.Contains(f.Table.Key, name)}
	s.point.mark, s.comma.mark, s.monthFirst.monthFirst = '.', ',', true
	if s.codec, s.declared = f.Table.Declared[name]; !s.declared {
		s.codec = f.Table.Stored[name]
	}
	s.known = s.codec.Type.Kind != schema.Unknown
	f.surveys = append(f.surveys, s)
	return s
}

func isNullWord(text string) bool {
	switch text {
	case `\N`, "NULL", "null", "Null", "(null)", "None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaT", "-", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?":
		return true
	}
	return false
}

func (s *survey) see(c cell) {
	if c.text == "" {
		s.emptyIn = c.file
		return
	}
	s.first.keepFirst(c)
	text := strings.TrimSpace(c.text)
	switch {
	case text == "" || s.known && s.codec.Type.Kind == schema.String:
		return
	case isNullWord(text):
		s.nullWord.keepFirst(c)
		return
	}
	if s.booleans.isOpen() {
		s.booleans.count(strings.EqualFold(text, "true") || strings.EqualFold(text, "false"), c)
	}
	if s.clocks.isOpen() {
		s.clocks.count(clockSyntax.MatchString(text), c)
	}
	s.seeNumber(&s.point, text, c)
	s.seeNumber(&s.comma, text, c)
	s.seeMoment(&s.dayFirst, text, c)
	s.seeMoment(&s.monthFirst, text, c)
}

// roundedInteger is how Excel saves a whole number of twelve digits or more.
var roundedInteger = regexp.MustCompile(`^\d([.,]\d{1,5})?E\+(1[1-9]|[23]\d)$`)

func (s *survey) seeNumber(r *numbers, text string, c cell) {
	const int64Digits, doubleDigits = 18, 15
	n := &s.number
	switch {
	case !r.isOpen():
		return
	case specialFloat(text) != "":
		r.floating = true
		return
	case !r.count(n.parse(text, r.mark, s.declared), c):
		return
	}
	r.whole, r.scale, r.floating = max(r.whole, n.whole), max(r.scale, n.scale), r.floating || n.exponent
	if n.fraction || n.exponent {
		r.fractions++
	}
	if n.scale > 0 {
		r.marked.keepFirst(c)
	}
	switch n.separator {
	case '.', ',':
		r.grouped.keepFirst(c)
	case ' ':
		r.spaced = true
	}
	if n.exponent && roundedInteger.MatchString(text) {
		r.rounded.keepFirst(c)
		r.roundings++
	}
	if n.whole > int64Digits && !r.beyondInt64 {
		_, err := strconv.ParseInt(string(n.shortest()), 10, 64)
		r.beyondInt64 = err != nil
	}
	if (n.whole+n.scale > doubleDigits || n.exponent) && !r.beyondDouble {
		r.beyondDouble = !s.fitsDouble(n.json)
	}
}

var losslessDouble = codec.Codec{Type: schema.Type{Kind: schema.Float64}, Encoding: codec.Lossless}

func (s *survey) fitsDouble(number []byte) bool {
	v, err := s.tape.Parse(number)
	if err == nil {
		_, err = s.encoder.Append(nil, &losslessDouble, v)
	}
	return err == nil
}

func (s *survey) seeMoment(r *moments, text string, c cell) {
	m := &s.moment
	if !r.isOpen() || isInfinite(text) || !r.count(m.parse(text, r.monthFirst), c) {
		return
	}
	if m.typ.Kind == schema.Timestamp {
		r.zoned, r.local = r.zoned || m.typ.Zoned, r.local || !m.typ.Zoned
	}
	if m.ordered {
		r.ordered.keepFirst(c)
	}
}

// write gives a value that is not null as JSON. One that does not fit the column stays a string, which the pipeline refuses by name.
func (s *survey) write(w *jx.Writer, text string) {
	trimmed := strings.TrimSpace(text)
	switch t := &s.codec.Type; {
	case t.Kind == schema.String, t.Kind == schema.Bytes:
		w.Str(text)
	case trimmed == "":
		w.Null()
	case t.Kind == schema.Bool && booleanWords[strings.ToLower(trimmed)] != "":
		w.RawStr(booleanWords[strings.ToLower(trimmed)])
	case t.IsNumber() && specialFloat(trimmed) != "":
		w.Str(specialFloat(trimmed))
	case (t.Kind == schema.Date || t.Kind == schema.Timestamp) && s.moment.parse(trimmed, s.moments.monthFirst):
		w.ByteStr(s.moment.iso)
	case t.Kind != schema.Object && s.number.parse(trimmed, s.numbers.mark, s.declared):
		w.Raw(s.number.shortest())
	case t.Kind == schema.List && jx.Valid([]byte(trimmed)):
		w.RawStr(trimmed)
	default:
		w.Str(trimmed)
	}
}

// booleanWords are what a boolean column takes. Only true and false make a column boolean.
var booleanWords = map[string]string{
	"true": "true", "t": "true", "yes": "true", "y": "true",
	"false": "false", "f": "false", "no": "false", "n": "false",
}
