package tabular

import (
	"fmt"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// formatted matches amounts, shares and dates with a short year, whose meaning only their author knows.
var formatted = regexp.MustCompile(`^[-−]?(\p{Sc} ?[-−]?\d[\d.,]*|\d[\d., ]*(\p{Sc}|%)|\(\p{Sc}?\d[\d.,]*\)|\d\d?[/-](\d\d?|[A-Z][a-z]{2})[/-]\d\d( .*)?)$`)

var (
	paddedCode = regexp.MustCompile(`^0\d+$`)
	// daySerial is how a spreadsheet counts the days from 1982 to 2064.
	daySerial = regexp.MustCompile(`^[345]\d{4}([.,]\d+)?$`)
	timeName  = regexp.MustCompile(`(?i)date|day$|time|_at$|_on$`)
)

// note explains a column whose type may come as a surprise, or returns "".
func (s *survey) note() string {
	if s.known {
		return ""
	}
	if s.codec.Type.IsNumber() && timeName.MatchString(s.name) && daySerial.MatchString(s.first.text) {
		return fmt.Sprintf("column %q is a number, though %s may be a spreadsheet's count of days: if so, save it as a date", s.name, s.first)
	}
	if s.codec.Type.Kind != schema.String {
		return ""
	}
	var reason string
	for _, r := range []*reading{&s.booleans, &s.clocks, &s.numbers.reading, &s.moments.reading} {
		if r.misses > 0 && r.fits >= r.misses && !paddedCode.MatchString(r.firstMiss.text) {
			reason = fmt.Sprintf("because of %s", r.firstMiss)
		}
	}
	switch word := s.nullWord.text; {
	case reason != "":
	case s.moments.holds():
		reason = "because some of its times have a zone and some have none"
	case s.numbers.holds() || formatted.MatchString(strings.TrimSpace(s.first.text)):
		reason = fmt.Sprintf("as written, such as %s", s.first)
	case word == `\N` || word == "NULL":
		reason = fmt.Sprintf("and keeps %s, which --null %s would make a null", s.nullWord, shellescape.Quote(word))
	default:
		return ""
	}
	return fmt.Sprintf("column %q is text, %s", s.name, reason)
}

// asText is the flag that keeps the column's values as they are written.
func (s *survey) asText() string { return "--column " + shellescape.Quote(s.name+"=string") }
