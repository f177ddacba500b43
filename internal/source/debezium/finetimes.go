package debezium

import (
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// exactTypes gives the declaration that keeps every digit of a time, by the form in which that is sent.
var exactTypes = map[jsontape.Kind]string{jsontape.Number: "bigint", jsontape.String: "string", jsontape.Object: "json"}

// cutTime encodes a time that is finer than a microsecond without its last digits, and says so.
// In a key it stops the table, since two rows could become one.
func (b *Builder) cutTime(f *field, v jsontape.Value, micros int64) error {
	const remedy = "to keep later ones as they are sent, add `%[1]s: %[2]s` to the setting columns, and run cdclake apply --rewrite"
	if slices.Contains(b.table.Config.Key, f.name) {
		return lakefmt.Errorf(ErrSetting, "key column %[1]q has times finer than a microsecond, and rows could merge without those digits: "+remedy,
			f.name, exactTypes[v.Kind()])
	}
	b.row = b.row.AppendInt(micros)
	if !b.noticed("time-cut", f.name) {
		b.notice("time-cut", f.name, fmt.Sprintf("column %[1]q has times finer than a microsecond, whose further digits are cut off: "+remedy,
			f.name, exactTypes[v.Kind()]))
	}
	return nil
}

// holdsAsTime reports a column that the table has as a time, though it is declared to be kept as sent. The first release ignored such a line.
func (b *Builder) holdsAsTime(f *field, declared codec.Codec) bool {
	if b.table.Schema == nil || !f.isKeptAs(declared.Item().Kind) {
		return false
	}
	i := b.table.Schema.Index(f.name)
	return i >= 0 && b.table.Schema.Columns[i].Type.Kind == f.codec.Type.Kind
}
