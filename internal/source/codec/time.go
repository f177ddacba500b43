package codec

import (
	"bytes"
	"fmt"
	"math"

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
		if n, ok := schema.ParseISO(t.Kind, v.Text()); ok {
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
	_, ok := schema.ParseISO(t.Kind, text)
	if !ok {
		t.Kind = schema.Timestamp
		_, ok = schema.ParseISO(t.Kind, text)
		t.Zoned = ok && bytes.ContainsAny(text[len("2006-01-02"):], "Z+-")
	}
	return Codec{Type: t, Encoding: Text}, ok && text[0]-'0' <= 9
}

// appendZonedTime gives a time of day in UTC its six fraction digits, and keeps any other text.
func appendZonedTime(dst, text []byte) []byte {
	micros, ok := schema.ParseISO(schema.Time, text)
	if !ok || !bytes.HasSuffix(text, []byte("Z")) {
		return append(dst, text...)
	}
	var row [12]byte
	clock := schema.Type{Kind: schema.Time}
	return append(clock.AppendText(dst, schema.Value(schema.Row(row[:0]).AppendInt(micros)[1:])), 'Z')
}
