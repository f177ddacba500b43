package tabular

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// moment is a cell that has been read as a date or a timestamp.
type moment struct {
	// iso is its text in ISO 8601.
	iso []byte
	typ schema.Type
	// ordered means that the other order of day and month gives another date, or none.
	ordered bool
}

var (
	dateAndClock = regexp.MustCompile(`^(.*?\d)(?:,?[ T]+(\d{1,2})(:\d\d(?::\d\d(?:\.\d+)?)?) ?([AaPp][Mm])? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$`)
	numericDate  = regexp.MustCompile(`^(\d{1,4})([./-])(\d{1,2})[./-](\d{1,4})$`)
	clockSyntax  = regexp.MustCompile(`^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?$`)
	fineFraction = regexp.MustCompile(`(\.\d{6})\d+`)

	namedMonthLayouts = []string{"2-Jan-2006", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
)

// parse reads a date with a year of four digits, and any time of day after it.
func (m *moment) parse(text string, monthFirst bool) bool {
	const shortest, longest = len("1/2/2026"), 64
	if len(text) < shortest || len(text) > longest {
		return false
	}
	m.iso, m.ordered = append(m.iso[:0], text...), false
	if m.check(m.iso) {
		return true
	}
	parts := dateAndClock.FindStringSubmatch(text)
	if parts == nil || !m.setDate(parts[1], monthFirst) || !m.addClock(parts[2], parts[3], parts[4], parts[5]) {
		return false
	}
	return m.check(fineFraction.ReplaceAll(m.iso, []byte("$1")))
}

func (m *moment) check(iso []byte) bool {
	c, ok := codec.InferTime(iso)
	m.typ = c.Type
	return ok
}

func (m *moment) setDate(text string, monthFirst bool) bool {
	parts := numericDate.FindStringSubmatch(text)
	if parts == nil {
		return slices.ContainsFunc(namedMonthLayouts, func(layout string) bool {
			date, err := time.Parse(layout, text)
			m.iso = date.AppendFormat(m.iso[:0], time.DateOnly)
			return err == nil
		})
	}
	day, separator, month, year := parts[1], parts[2], parts[3], parts[4]
	switch {
	case len(day) == 4 && separator != ".": // 2026.1.2 is likelier a version.
		day, year = year, day
	case len(year) != 4:
		return false
	case separator != ".": // With dots, the day comes first.
		m.ordered = toInt(day) != toInt(month)
		if monthFirst {
			day, month = month, day
		}
	}
	m.iso = fmt.Appendf(m.iso[:0], "%s-%02d-%02d", year, toInt(month), toInt(day))
	return true
}

// addClock takes the hours, the rest of the clock, AM or PM, and the zone. Any may be empty.
func (m *moment) addClock(hours, rest, half, zone string) bool {
	hour := toInt(hours)
	switch {
	case hours == "":
		return true
	case half == "":
	case hour < 1 || hour > 12:
		return false
	case strings.EqualFold(half, "PM"):
		hour = hour%12 + 12
	default:
		hour %= 12
	}
	m.iso = fmt.Appendf(m.iso, "T%02d%s%s", hour, rest, strings.Replace(zone, "UTC", "Z", 1))
	return true
}

func toInt(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func isInfinite(text string) bool { return text == "infinity" || text == "-infinity" }
