package view

import (
	"cmp"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Identifier makes the 16 bytes of a UUID that is the same on every replica.
func Identifier(table uint64, number int64) [16]byte {
	return [16]byte(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, table), uint64(number)))
}

// Files returns the group's base file and patch file, as far as it has them.
func (g *Group) Files() (files []*File) {
	for _, f := range []*File{g.Base, g.Patch} {
		if f != nil {
			files = append(files, f)
		}
	}
	return files
}

// Sides returns the group before and after, with an empty one where there is none.
func (d Difference) Sides() (old, now *Group) {
	return cmp.Or(d.Old, &Group{}), cmp.Or(d.New, &Group{})
}

// Column describes the values at a position of the schema.
func (f *File) Column(position int) Column {
	switch column, chosen := f.Chosen[position]; {
	case chosen:
		return column
	case position < len(f.Columns):
		return f.Columns[position]
	case position < LeadingColumns:
		return Column{Nulls: f.Rows} // It was added after the file was written.
	default:
		return Column{Nulls: -1}
	}
}

// Footprint is about the memory that a description takes, or zero for a nil one.
func (f *File) Footprint() int64 {
	const perFile, perColumn = 384, 128
	if f == nil {
		return 0
	}
	return perFile + perColumn*int64(len(f.Columns)+len(f.Chosen))
}

// The days from 1970 to the first of the year 1, and to the last of the year 9999.
const firstDay, lastDay = -719162, 2932896

const microsPerDay = 24 * 60 * 60 * 1_000_000

// HasPortableBounds reports whether every engine can take the bounds of a column of a stored type.
// Many fail on an infinity, a year of five digits, or text that is not UTF-8.
func (c Column) HasPortableBounds(t schema.Type) bool {
	portable := func(b []byte) bool {
		switch t.Kind {
		case schema.Date:
			return firstDay <= Int(b) && Int(b) <= lastDay
		case schema.Timestamp:
			return firstDay*microsPerDay <= Int(b) && Int(b) <= lastDay*microsPerDay
		case schema.Float32, schema.Float64:
			return !math.IsInf(Float(b), 0)
		case schema.String:
			return utf8.Valid(b)
		default:
			return true
		}
	}
	return c.Bounded && portable(c.Lower) && portable(c.Upper)
}

// Int decodes the bound of an integer, a date or a timestamp.
func Int(bound []byte) int64 {
	if len(bound) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(bound)))
	}
	return int64(binary.LittleEndian.Uint64(bound))
}

// Float decodes the bound of a float or a double.
func Float(bound []byte) float64 {
	if len(bound) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(bound)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(bound))
}
