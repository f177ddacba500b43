package schema

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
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
		return appendInt(dst, v.Int())
	case Float32:
		return appendFloat(dst, float64(v.Float32()), 32)
	case Float64:
		return appendFloat(dst, v.Float64(), 64)
	case Decimal:
		return AppendDecimalText(dst, v, t.Scale)
	case Bytes:
		return base64.StdEncoding.AppendEncode(paging.Grow(dst, base64.StdEncoding.EncodedLen(len(v))), v.Bytes())
	case Date:
		return appendDate(dst, v.Int())
	case Time:
		return appendClock(dst, v.Int())
	case Timestamp:
		return appendTimestamp(dst, v.Int(), t.Zoned)
	default:
		return paging.Append(dst, v.Bytes())
	}
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	size := math.Abs(f)
	switch {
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
	if year > 9999 {
		dst = appendInt(dst, int64(year/10_000))
	}
	y := uint32(year % 10_000)
	dst = binary.LittleEndian.AppendUint64(dst, fourDigits(y)|'-'<<32|twoDigits(uint32(month))<<40|'-'<<56)
	return binary.LittleEndian.AppendUint16(dst, uint16(twoDigits(uint32(day))))
}

func appendClock(dst []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds := size / microsPerSecond
	if seconds >= 100*3600 {
		dst, seconds = appendInt(dst, int64(seconds/(100*3600))), seconds%(100*3600)
	}
	s, fraction := uint32(seconds), uint32(size%microsPerSecond)
	dst = binary.LittleEndian.AppendUint64(dst, twoDigits(s/3600)|':'<<16|twoDigits(s/60%60)<<24|':'<<40|twoDigits(s%60)<<48)
	dst = binary.LittleEndian.AppendUint32(append(dst, '.'), uint32(fourDigits(fraction/100)))
	return binary.LittleEndian.AppendUint16(dst, uint16(twoDigits(fraction%100)))
}

func appendTimestamp(dst []byte, micros int64, zoned bool) []byte {
	switch micros {
	case TimestampInfinity:
		return append(dst, "infinity"...)
	case TimestampNegativeInfinity:
		return append(dst, "-infinity"...)
	}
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

// A feed spends most of its time on digits, so they are put together as the bytes of little-endian words.
var digitPairs = func() (pairs [128]uint16) {
	for n := range uint16(100) {
		pairs[n] = '0' + n/10 | ('0'+n%10)<<8
	}
	return pairs
}()

func twoDigits(n uint32) uint64  { return uint64(digitPairs[n%128]) }
func fourDigits(n uint32) uint64 { return twoDigits(n/100) | twoDigits(n%100)<<16 }

func appendInt(dst []byte, n int64) []byte {
	if n >= 0 && n <= 9 {
		return append(dst, '0'+byte(n))
	}
	// The short cut writes a whole word, so it would otherwise make a short slice grow.
	if n < 0 || n >= 100_000_000 || cap(dst)-len(dst) < 8 {
		return strconv.AppendInt(dst, n, 10)
	}
	digits := fourDigits(uint32(n)/10_000) | fourDigits(uint32(n)%10_000)<<32
	zeros := bits.TrailingZeros64(digits&0x0f0f0f0f0f0f0f0f) / 8
	return binary.LittleEndian.AppendUint64(dst, digits>>(8*zeros))[:len(dst)+8-zeros]
}
