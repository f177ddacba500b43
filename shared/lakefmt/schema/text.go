package schema

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"
)

const (
	microsPerSecond = 1_000_000
	secondsPerDay   = 86_400
)

// AppendText writes the text form of a value that is neither null nor a List.
// Record keys and partition folders are made of it, so it is part of the format.
func (t *Type) AppendText(dst []byte, v Value) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, v.Bool())
	case Int32, Int64:
		return strconv.AppendInt(dst, v.Int(), 10)
	case Float32:
		return appendFloat(dst, float64(v.Float32()), 32)
	case Float64:
		return appendFloat(dst, v.Float64(), 64)
	case Decimal:
		return AppendDecimalText(dst, v, t.Scale)
	case Bytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case Date:
		return appendDate(dst, v.Int())
	case Time:
		return appendClock(dst, v.Int())
	case Timestamp:
		return appendTimestamp(dst, v.Int(), t.Zoned)
	default:
		return append(dst, v.Bytes()...)
	}
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendDate(dst []byte, days int64) []byte {
	switch days {
	case DateInfinity:
		return append(dst, "infinity"...)
	case DateNegativeInfinity:
		return append(dst, "-infinity"...)
	}
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	// ISO 8601 signs the years outside 0000 to 9999.
	if year < 0 {
		dst, year = append(dst, '-'), -year
	} else if year > 9999 {
		dst = append(dst, '+')
	}
	dst = append(appendPadded(dst, uint64(year), 4), '-')
	dst = append(appendPadded(dst, uint64(month), 2), '-')
	return appendPadded(dst, uint64(day), 2)
}

func appendClock(dst []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds := size / microsPerSecond
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = append(appendPadded(dst, seconds/60%60, 2), ':')
	dst = append(appendPadded(dst, seconds%60, 2), '.')
	return appendPadded(dst, size%microsPerSecond, 6)
}

func appendTimestamp(dst []byte, micros int64, zoned bool) []byte {
	switch micros {
	case TimestampInfinity:
		return append(dst, "infinity"...)
	case TimestampNegativeInfinity:
		return append(dst, "-infinity"...)
	}
	const microsPerDay = secondsPerDay * microsPerSecond
	days, clock := micros/microsPerDay, micros%microsPerDay
	if clock < 0 {
		days, clock = days-1, clock+microsPerDay
	}
	dst = appendClock(append(appendDate(dst, days), 'T'), clock)
	if zoned {
		dst = append(dst, 'Z')
	}
	return dst
}

func appendPadded(dst []byte, n uint64, width int) []byte {
	var digits [20]byte
	i := len(digits)
	for ; n > 0 || len(digits)-i < width; n /= 10 {
		i--
		digits[i] = byte('0' + n%10)
	}
	return append(dst, digits[i:]...)
}
