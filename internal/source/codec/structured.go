package codec

import (
	"bytes"
	"fmt"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Debezium's time.precision.mode=structured sends a time as a struct of its fields, such as year, hour and nanos.

// appendStructured reads such a Date, Time or Timestamp.
func appendStructured(row schema.Row, t *schema.Type, v jsontape.Value) (schema.Row, error) {
	date := structured{value: v, ok: true}
	if t.Kind != schema.Time && v.Get("specialValue").Absent() && date.field("year")|date.field("month")|date.field("day") == 0 && date.ok {
		return row.AppendNull(t.Kind), nil // MySQL's zero date is null in the other modes too.
	}
	s := structured{value: v, ok: true}
	n, ok := s.instant(t.Kind)
	if !ok {
		return row, mismatch(t, v)
	}
	return row.AppendInt(n), nil
}

// instant goes by way of ISO 8601, whose parser checks the ranges.
func (s *structured) instant(kind schema.Kind) (int64, bool) {
	var buffer [64]byte
	text := buffer[:0]
	switch special := string(s.value.Get("specialValue").Text()); {
	case special == "POSITIVE_INFINITY":
		text = append(text, "infinity"...)
	case special == "NEGATIVE_INFINITY":
		text = append(text, "-infinity"...)
	case kind == schema.Time:
		text = s.appendClock(text)
	default:
		text = fmt.Appendf(text, "%+05d-%02d-%02d", s.field("year"), s.field("month"), s.field("day"))
		if kind == schema.Timestamp {
			text = s.appendClock(append(text, 'T'))
		}
	}
	n, ok := schema.ParseISO(kind, text)
	return n - s.offset()*microsPerSecond, ok && s.ok
}

// structuredText reads a time of day with a zone, or a duration, as the text that the other modes send.
func (e *Encoder) structuredText(row schema.Row, c *Codec, v jsontape.Value) (schema.Row, error) {
	s := structured{value: v, ok: true}
	if c.Encoding == Duration {
		e.text = fmt.Appendf(e.text[:0], "P%dY%dM%dDT%dH%dM", s.field("years"), s.field("months"), s.field("days"), s.field("hours"), s.field("minutes"))
		e.text = append(appendSeconds(e.text, s.field("seconds")*1e9+s.field("nanos")), 'S')
	} else {
		micros, ok := schema.ParseISO(schema.Time, s.appendClock(e.text[:0]))
		s.ok = s.ok && ok
		micros = (micros - s.offset()*microsPerSecond + microsPerDay) % microsPerDay
		clock := schema.Type{Kind: schema.Time}
		e.text = append(clock.AppendText(e.text[:0], schema.Value(schema.Row(nil).AppendInt(micros)[1:])), 'Z')
	}
	if !s.ok {
		return row, fmt.Errorf("%s is not a structured time or duration", v)
	}
	return row.AppendBytes(e.text), nil
}

func appendSeconds(dst []byte, nanos int64) []byte {
	if nanos < 0 {
		dst, nanos = append(dst, '-'), -nanos
	}
	dst = fmt.Appendf(dst, "%d.%09d", nanos/1e9, nanos%1e9)
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}

// structured reads the fields of a struct. ok turns false if one is missing.
type structured struct {
	value jsontape.Value
	ok    bool
	// cut leaves out the digits below a microsecond.
	cut bool
}

func (s *structured) field(name string) int64 {
	n, ok := s.value.Get(name).Int()
	s.ok = s.ok && ok && n == int64(int32(n))
	return n
}

func (s *structured) appendClock(dst []byte) []byte {
	nanos := s.field("nanos")
	if s.cut {
		nanos -= nanos % 1000
	}
	return fmt.Appendf(dst, "%02d:%02d:%02d.%09d", s.field("hour"), s.field("minute"), s.field("second"), nanos)
}

// offset returns the seconds by which the fields are ahead of UTC.
func (s *structured) offset() int64 {
	n, _ := s.value.Get("offsetSeconds").Int()
	return int64(int32(n))
}
