package schema

import (
	"bytes"
	"time"
)

const microsPerDay = secondsPerDay * microsPerSecond

// ParseISO reads a Date, Time or Timestamp. It is needed because package time reads neither signed years nor hours past 23.
func ParseISO(kind Kind, text []byte) (int64, bool) {
	s := isoText{rest: text}
	var n int64
	switch {
	case kind == Time:
		n = s.sign() * s.clock(1_000_000)
		s.take('Z')
	case string(text) == "infinity" && kind == Date:
		return DateInfinity, true
	case string(text) == "-infinity" && kind == Date:
		return DateNegativeInfinity, true
	case string(text) == "infinity":
		return TimestampInfinity, true
	case string(text) == "-infinity":
		return TimestampNegativeInfinity, true
	case kind == Date:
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
