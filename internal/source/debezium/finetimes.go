package debezium

import (
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
)

// cutTime encodes a time that is finer than a microsecond without its last digits, and says so.
// It does not for a key, since two rows could then become one.
func (b *Builder) cutTime(f *field, v jsontape.Value) bool {
	if !b.cutsTimes || slices.Contains(b.table.Config.Key, f.name) {
		return false
	}
	micros, ok := f.codec.CutTime(v)
	if !ok {
		return false
	}
	b.row = b.row.AppendInt(micros)
	if !b.noticed("time-cut", f.name) {
		remedy := "to keep them, convert the column to text before it is sent"
		if f.codec.Encoding == codec.Nanos {
			remedy = fmt.Sprintf("to keep them, as a count of nanoseconds, load a new table with %s: bigint in the setting columns", f.name)
		}
		b.notice("time-cut", f.name, fmt.Sprintf("column %q has times finer than a microsecond, whose further digits are cut off: %s", f.name, remedy))
	}
	return true
}
