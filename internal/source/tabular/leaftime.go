package tabular

import (
	"bytes"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 86_400 * microsPerSecond
	// gregorianStart is 1582-10-15, and julianEpoch the Julian day of 1970-01-01.
	gregorianStart, julianEpoch = -141_427, 2_440_588
)

var (
	errJulian = invalid("Spark wrote this date from before 1582 in its legacy calendar: write the file with spark.sql.parquet.datetimeRebaseModeInWrite=CORRECTED")
	errFarOff = invalid("the time is over 290,000 years away: mend it, or write the column as a number")
)

func perSecond(unit format.TimeUnit) int64 {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 1000
	case *format.NanoSeconds:
		return 1000 * microsPerSecond
	}
	return microsPerSecond
}

// time writes a date, a time or a timestamp in ISO 8601, with any nanoseconds beyond its microseconds.
func (w *writer) time(t *schema.Type, n, nanos int64) {
	w.scratch = schema.Row(w.scratch[:0]).AppendInt(n)
	value, _, _ := t.Cut(w.scratch)
	w.Buf = t.AppendText(append(w.Buf, '"'), value)
	if nanos != 0 {
		text, zoned := bytes.CutSuffix(w.Buf, []byte("Z"))
		w.Buf = fmt.Appendf(text, "%03d", nanos)
		if zoned {
			w.RawStr("Z")
		}
	}
	w.RawStr(`"`)
}

// DuckDB writes negative infinity as the negative of infinity, which is one above ours.

func dateLeaf(julian bool) *leaf {
	t := schema.Type{Kind: schema.Date}
	return &leaf{t, func(w *writer, v parquet.Value) error {
		days := int64(v.Int32())
		if days == -schema.DateInfinity {
			days = schema.DateNegativeInfinity
		}
		if julian && days < gregorianStart {
			return errJulian
		}
		w.time(&t, days, 0)
		return nil
	}}
}

func timeLeaf(t schema.Type, perSecond int64, julian bool) *leaf {
	return &leaf{t, func(w *writer, v parquet.Value) error {
		n, nanos := v.Int64(), int64(0)
		switch {
		case n == math.MaxInt64:
		case n <= -math.MaxInt64:
			n = schema.TimestampNegativeInfinity
		case perSecond > microsPerSecond:
			n, nanos = floorDivide(n, 1000)
		case perSecond < microsPerSecond && n*1000/1000 != n:
			return errFarOff
		case perSecond < microsPerSecond:
			n *= 1000
		}
		if julian && n < gregorianStart*microsPerDay {
			return errJulian
		}
		w.time(&t, n, nanos)
		return nil
	}}
}

// int96Leaf reads the timestamps of Spark and Hive: nanoseconds into a Julian day, in UTC.
func int96Leaf(julian bool) *leaf {
	t := schema.Type{Kind: schema.Timestamp, Zoned: true}
	return &leaf{t, func(w *writer, v parquet.Value) error {
		words := v.Int96()
		days := int64(int32(words[2])) - julianEpoch
		clock, nanos := floorDivide(int64(words[1])<<32|int64(words[0]), 1000)
		switch {
		case julian && days < gregorianStart:
			return errJulian
		case days*microsPerDay/microsPerDay != days:
			return errFarOff
		}
		w.time(&t, days*microsPerDay+clock, nanos)
		return nil
	}}
}

func floorDivide(n, by int64) (quotient, remainder int64) {
	if n%by < 0 {
		return n/by - 1, n%by + by
	}
	return n / by, n % by
}
