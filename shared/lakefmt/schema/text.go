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
	dst = append(appendPair(appendPair(dst, uint64(year)/100), uint64(year)%100), '-')
	dst = append(appendPair(dst, uint64(month)), '-')
	return appendPair(dst, uint64(day))
}

func appendClock(dst []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds, fraction := size/microsPerSecond, size%microsPerSecond
	dst = append(appendPair(dst, seconds/3600), ':')
	dst = append(appendPair(dst, seconds/60%60), ':')
	dst = append(appendPair(dst, seconds%60), '.')
	return appendPair(appendPair(appendPair(dst, fraction/10_000), fraction/100%100), fraction%100)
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

// appendPair writes n with at least two digits. The feed spends more time on timestamps than on any other type.
func appendPair(dst []byte, n uint64) []byte {
	if n > 99 {
		return strconv.AppendUint(dst, n, 10)
	}
	return append(dst, '0'+byte(n)/10, '0'+byte(n)%10)
}
