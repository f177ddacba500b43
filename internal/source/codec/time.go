package codec

import (
	"bytes"
	"fmt"
	"math"
	"time"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 86_400 * microsPerSecond
)

// temporal reads a Date, Time or Timestamp from a number in the codec's unit, or from ISO 8601.
func (c *Codec) temporal(t *schema.Type, v jsontape.Value) (int64, error) {
	if v.Kind() == jsontape.String {
		if n, ok := ParseISO(t.Kind, v.Text()); ok {
			return n, nil
		}
		return 0, fmt.Errorf("%s is not a %s in ISO 8601, to the microsecond", v, t)
	}
	n, ok := v.Int()
	switch {
	case !ok:
	case c.Encoding == Text:
		return 0, fmt.Errorf("%s is a number, and the unit of this %s is not known", v, t)
	case t.Kind == schema.Date:
		if n = dateOrInfinity(n); n >= math.MinInt32 && n <= math.MaxInt32 {
			return n, nil
		}
	default:
		if micros, ok := toMicros(n, c.Encoding); ok {
			return micros, nil
		}
		if c.Encoding == Nanos {
			return 0, fmt.Errorf("%s is finer than a microsecond, so only bigint can keep it", v)
		}
	}
	return 0, mismatch(t, v)
}

// dateOrInfinity maps the numbers that various Debezium versions send for an infinite date to the lake's infinities.
func dateOrInfinity(days int64) int64 {
	switch days {
	case 2146033979, -2147472692, -622191234:
		return schema.DateInfinity
	case -2147472691, -625821272:
		return schema.DateNegativeInfinity
	}
	return days
}

// The JDBC driver's infinities, which Debezium passes on in either unit.
const jdbcInfinity, jdbcNegativeInfinity = 9223372036825200000, -9223372036832400000

// toMicros fails if the time would overflow or lose digits.
func toMicros(n int64, unit Encoding) (int64, bool) {
	switch {
	case n == math.MaxInt64 || n == jdbcInfinity || unit == Millis && n == jdbcInfinity/1000:
		return schema.TimestampInfinity, true
	case n == math.MinInt64 || n == jdbcNegativeInfinity || unit == Millis && n == jdbcNegativeInfinity/1000:
		return schema.TimestampNegativeInfinity, true
	case unit == Nanos:
		return n / 1000, n%1000 == 0
	case unit == Millis:
		return n * 1000, n*1000/1000 == n
	case unit == Seconds:
		return n * microsPerSecond, n*microsPerSecond/microsPerSecond == n
	}
	return n, true
}

// LikelyUnit names the unit in which a number is a time between 1990 and 2100, or returns "".
// That span is less than the factor of 1000 between units, so at most one unit fits.
func LikelyUnit(n int64) string {
	const first, last = 631_152_000, 4_102_444_800
	for _, unit := range []string{"seconds", "millis", "micros", "nanos"} {
		if n >= first && n < last {
			return unit
		}
		n /= 1000
	}
	return ""
}

// Unit names the encoding of a time that is written as a number.
func (c *Codec) Unit() string {
	for _, named := range timeEncodings {
		if named.encoding == c.Encoding {
			return named.name
		}
	}
	return ""
}

// InferTime returns the codec for a string that holds a date or a timestamp in ISO 8601.
func InferTime(text []byte) (Codec, bool) {
	t := schema.Type{Kind: schema.Date}
	_, ok := ParseISO(t.Kind, text)
	if !ok {
		t.Kind = schema.Timestamp
		_, ok = ParseISO(t.Kind, text)
		t.Zoned = ok && bytes.ContainsAny(text[len("2006-01-02"):], "Z+-")
	}
	return Codec{Type: t, Encoding: Text}, ok && text[0]-'0' <= 9
}

// appendZonedTime gives a time of day in UTC its six fraction digits, and keeps any other text.
func appendZonedTime(dst, text []byte) []byte {
	micros, ok := ParseISO(schema.Time, text)
	if !ok || !bytes.HasSuffix(text, []byte("Z")) {
		return append(dst, text...)
	}
	var row [12]byte
	clock := schema.Type{Kind: schema.Time}
	return append(clock.AppendText(dst, schema.Value(schema.Row(row[:0]).AppendInt(micros)[1:])), 'Z')
}

// ParseISO reads a Date, Time or Timestamp. It is needed because package time reads neither signed years nor hours past 23.
func ParseISO(kind schema.Kind, text []byte) (int64, bool) {
	s := isoText{rest: text}
	var n int64
	switch word := string(text); {
	case kind == schema.Time:
		n = s.sign() * s.clock(1_000_000)
		s.take('Z')
	case word == "infinity" && kind == schema.Date:
		return schema.DateInfinity, true
	case word == "-infinity" && kind == schema.Date:
		return schema.DateNegativeInfinity, true
	case word == "infinity":
		return schema.TimestampInfinity, true
	case word == "-infinity":
		return schema.TimestampNegativeInfinity, true
	case kind == schema.Date:
		n = s.date(5_880_000)
		s.take('Z')
	default:
		n = s.date(290_000) * microsPerDay
		if s.take('T') || s.take(' ') {
			n += s.clock(24)
			n -= s.zone()
		}
	}
	return n, !s.bad && len(s.rest) == 0
}

// isoText reads fields off the front of a text, and remembers whether any was bad.
type isoText struct {
	rest []byte
	bad  bool
}

func (s *isoText) take(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *isoText) need(c byte) { s.bad = !s.take(c) || s.bad }

func (s *isoText) sign() int64 {
	if !s.take('+') && s.take('-') {
		return -1
	}
	return 1
}

func (s *isoText) number(minDigits, maxDigits int, most int64) (n int64) {
	i := 0
	for ; i < min(len(s.rest), maxDigits) && s.rest[i]-'0' <= 9; i++ {
		n = n*10 + int64(s.rest[i]-'0')
	}
	s.rest, s.bad = s.rest[i:], s.bad || i < minDigits || n > most
	return n
}

func (s *isoText) date(maxYear int64) (days int64) {
	year := s.sign() * s.number(4, 7, maxYear)
	s.need('-')
	month := s.number(2, 2, 12)
	s.need('-')
	day := s.number(2, 2, 31)
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	s.bad = s.bad || date.Month() != time.Month(month)
	return date.Unix() / (microsPerDay / microsPerSecond)
}

func (s *isoText) clock(maxHour int64) (micros int64) {
	minutes := s.number(2, 7, maxHour) * 60
	s.need(':')
	seconds := (minutes + s.number(2, 2, 59)) * 60
	if s.take(':') {
		seconds += s.number(2, 2, 59)
	}
	if s.take('.') {
		before := len(s.rest)
		micros = s.number(1, 6, microsPerSecond)
		for digits := before - len(s.rest); digits < 6; digits++ {
			micros *= 10
		}
		s.rest = bytes.TrimLeft(s.rest, "0")
	}
	return seconds*microsPerSecond + micros
}

// zone returns the offset from UTC, which is zero if there is none.
func (s *isoText) zone() (micros int64) {
	if s.take('Z') || len(s.rest) == 0 || s.rest[0] != '+' && s.rest[0] != '-' {
		return 0
	}
	sign, seconds := s.sign(), s.number(2, 2, 23)*3600
	for unit := int64(60); unit > 0 && len(s.rest) > 0; unit /= 60 {
		s.take(':')
		seconds += s.number(2, 2, 59) * unit
	}
	return sign * seconds * microsPerSecond
}
