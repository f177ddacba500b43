package tables

import (
	"cmp"
	"strings"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Retyped returns the table's columns that next declares with another type than they have.
func Retyped(stored, next *lakefmt.Config, s *schema.Schema) map[string]lake.Retype {
	types := map[string]lake.Retype{}
	for _, column := range s.Columns {
		declaration, ok := next.Columns[column.Name]
		declared, err := codec.Declared(declaration)
		if !ok || err != nil || next.Mask.Of(column.Name).GivesText() || column.Type.Kind == schema.Unknown || column.Type.Equal(declared.Type) {
			continue
		}
		encoding := declaration.Encoding
		if declared.Item().IsInteger() {
			// A time that becomes a number takes the unit in which the source sends it.
			encoding = cmp.Or(stored.Columns[column.Name].Encoding, unitOf(column.Semantic))
		}
		types[column.Name] = lake.Retype{Type: declared.Type, Encoding: strings.ToLower(encoding)}
	}
	return types
}

// unitOf returns the unit of one of Debezium's or Kafka Connect's times, or "" for microseconds.
func unitOf(semantic string) string {
	switch name := semantic[strings.LastIndex(semantic, ".")+1:]; {
	case strings.HasPrefix(name, "Nano"):
		return "nanos"
	case strings.Contains(semantic, ".") && (name == "Time" || name == "Timestamp"):
		return "millis"
	}
	return ""
}
