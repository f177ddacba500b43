package schema

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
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
		return appendInt(dst, v.Int())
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
	if year > 9999 {
		dst = appendInt(dst, int64(year/10_000))
	}
	d := eightDigits(uint32(year%10_000*10_000 + int(month)*100 + day))
	return append(dst, byte(d), byte(d>>8), byte(d>>16), byte(d>>24), '-', byte(d>>32), byte(d>>40), '-', byte(d>>48), byte(d>>56))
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
	// A zero stands where each colon and the point will be.
	s := uint32(seconds)
	clock := eightDigits(s/3600*1_000_000+s/60%60*1000+s%60) + (':'-'0')<<16 + (':'-'0')<<40
	fraction := eightDigits(uint32(size%microsPerSecond))>>8 - ('0' - '.')
	dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, clock), fraction)
	return dst[:len(dst)-1]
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

// eightDigits spells a number below 100,000,000 in the bytes of a little-endian word, by halving it three times.
// A feed spends most of its time on digits.
func eightDigits(n uint32) uint64 {
	fours := uint64(n/10_000) | uint64(n%10_000)<<32
	high := fours * 10_486 >> 20 & 0x0000007f0000007f
	pairs := high | (fours-high*100)<<16
	high = pairs * 103 >> 10 & 0x000f000f000f000f
	return high | (pairs-high*10)<<8 | 0x3030303030303030
}

func appendInt(dst []byte, n int64) []byte {
	// The short cut writes a whole word, so it would otherwise make a short slice grow.
	if n <= 0 || n >= 100_000_000 || cap(dst)-len(dst) < 8 {
		return strconv.AppendInt(dst, n, 10)
	}
	digits := eightDigits(uint32(n))
	zeros := bits.TrailingZeros64(digits&0x0f0f0f0f0f0f0f0f) / 8
	return binary.LittleEndian.AppendUint64(dst, digits>>(8*zeros))[:len(dst)+8-zeros]
}
