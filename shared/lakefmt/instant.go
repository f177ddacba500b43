package lakefmt

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Instant names a commit by its requested time, in milliseconds since 1970.
// A table's instants are unique and in commit order under any clocks.
type Instant int64

const (
	// Beginning lies before every commit. It prints as seventeen zeros.
	Beginning Instant = 0
	// Latest is a bound that lies after every commit.
	Latest Instant = math.MaxInt64
)

const (
	instantLayout = "20060102150405.000"
	beginningText = "00000000000000000"
)

// InstantAt returns the instant of a time, or Beginning for one before 1970.
func InstantAt(t time.Time) Instant { return max(Instant(t.UnixMilli()), Beginning) }

// ParseInstant reads Hudi's form, yyyyMMddHHmmssSSS in UTC.
func ParseInstant(text string) (Instant, error) {
	if text == beginningText {
		return Beginning, nil
	}
	if len(text) == len(beginningText) {
		if t, err := time.Parse(instantLayout, text[:14]+"."+text[14:]); err == nil {
			return InstantAt(t), nil
		}
	}
	return 0, fmt.Errorf("%q is not an instant: write 17 digits, yyyyMMddHHmmssSSS in UTC", text)
}

// Time returns the instant as a time in UTC.
func (i Instant) Time() time.Time { return time.UnixMilli(int64(i)).UTC() }

func (i Instant) String() string { return string(i.Append(make([]byte, 0, len(beginningText)))) }

// Append writes Hudi's form. It runs for every row and file name, for which time.Format is too slow.
func (i Instant) Append(dst []byte) []byte {
	if i == Beginning {
		return append(dst, beginningText...)
	}
	t := i.Time()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	dst = strconv.AppendInt(dst, int64(year), 10)
	for _, n := range [...]int{int(month), day, hour, minute, second, t.Nanosecond() / 1e7} {
		dst = append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	return append(dst, byte('0'+t.Nanosecond()/1e6%10))
}

// MarshalText implements [encoding.TextMarshaler].
func (i Instant) MarshalText() ([]byte, error) {
	return i.Append(make([]byte, 0, len(beginningText))), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (i *Instant) UnmarshalText(text []byte) (err error) {
	*i, err = ParseInstant(string(text))
	return err
}

// Version numbers a table's journal entries from 1. Table services take
// numbers too, so the versions in a feed rise with gaps.
type Version uint64
