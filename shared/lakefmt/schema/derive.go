package schema

import "time"

// AppendDerived appends the year, month, day or hour of a date or timestamp. An infinite one gives null, like a null.
func (r Row) AppendDerived(transform string, source Kind, v Value) Row {
	if v == nil {
		return r.AppendNull(String)
	}
	var t time.Time
	switch n := v.Int(); {
	case source == Date && n != DateInfinity && n != DateNegativeInfinity:
		t = time.Unix(n*secondsPerDay, 0).UTC()
	case source == Timestamp && n != TimestampInfinity && n != TimestampNegativeInfinity:
		t = time.UnixMicro(n).UTC()
	default:
		return r.AppendNull(String)
	}
	var text [24]byte
	switch transform {
	case "year":
		return r.AppendInt(int64(t.Year()))
	case "month":
		return r.AppendBytes(t.AppendFormat(text[:0], "2006-01"))
	case "hour":
		return r.AppendBytes(t.AppendFormat(text[:0], "2006-01-02-15"))
	default:
		seconds := t.Unix()
		return r.AppendInt((seconds - (seconds%secondsPerDay+secondsPerDay)%secondsPerDay) / secondsPerDay)
	}
}
