package debezium

import (
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

var errNoOldRow = errors.New("the table has no key, so an update or a delete needs the whole old row in before: in PostgreSQL, set " +
	"REPLICA IDENTITY FULL on the source table; in MySQL, binlog_row_image=FULL; send envelopes and not unwrapped rows; or write to a table with a key")

// encodeKeyless gives an event the whole rows that a table with no key needs, and what tells it from its resend.
func (b *Builder) encodeKeyless(e *lakefmt.Event, m *Message) error {
	k := &lakefmt.Keyless{}
	e.Keyless = k
	if m.fromFeed {
		e.Position.Snapshot = false // Each of its rows has a position of its own.
	}
	isUpdate := m.Kind == lakefmt.Put && m.source.hasOp && !m.inserted && !m.source.read
	if m.form != plain && (isUpdate || m.Kind != lakefmt.Put) {
		old := m.row
		if isUpdate {
			old = m.before
		}
		if err := b.checkWhole(m, old, k); err != nil {
			return err
		}
	}
	if err := b.encode(e, m, m.row, wholeRow); err != nil {
		return err
	}
	if isUpdate {
		var old lakefmt.Event
		if err := b.encode(&old, m, m.before, wholeRow); err != nil {
			return fmt.Errorf("before: %w", err)
		}
		k.BeforeShape, k.Before, e.Unavailable = old.Shape, old.Row, append(e.Unavailable, old.Unavailable...)
	}
	if len(e.Unavailable) > 0 {
		return errNoOldRow
	}
	b.identify(e, m)
	return nil
}

// checkWhole refuses an old row that lacks a column. One whose values may be filler is marked.
func (b *Builder) checkWhole(m *Message, old datum, k *lakefmt.Keyless) error {
	if old.value.Kind() != jsontape.Object {
		return errNoOldRow
	}
	for _, name := range b.expectedColumns(m, old) {
		if old.value.Get(name).Kind() == jsontape.Missing {
			return errNoOldRow
		}
	}
	for member := range old.value.All() {
		switch string(member.Raw()) {
		case "null", "0", "0.0", `""`, "false", "[]", `"AA=="`:
			k.Filler = !m.fromFeed && m.source.adapter != mysql
		}
	}
	return nil
}

// expectedColumns names the columns that the source table has at an event.
func (b *Builder) expectedColumns(m *Message, old datum) (names []string) {
	switch last := b.layouts.last[wholeRow][m.form]; {
	case old.schema != nil:
		for i := range old.schema.fields {
			names = append(names, old.schema.fields[i].name)
		}
	case m.Kind == lakefmt.Put:
		for member := range m.row.value.All() {
			names = append(names, string(member.Name()))
		}
	case last != nil:
		names = last.names()
	case b.table.Schema != nil:
		for _, column := range b.table.Schema.Columns {
			if !column.Dropped && !column.Derived {
				names = append(names, column.Name)
			}
		}
	}
	return names
}

func (b *Builder) identify(e *lakefmt.Event, m *Message) {
	k := e.Keyless
	b.scratch = append(append(b.scratch[:0], m.source.row.Raw()...), byte(m.Kind))
	b.scratch = append(b.scratch, m.source.redoRecord.Raw()...)
	if m.Kind == lakefmt.Put {
		b.scratch = m.appendImage(b.scratch, m.before.value)
	}
	b.scratch = m.appendImage(b.scratch, m.row.value)
	k.Digest = xxhash.Sum64(b.scratch)
	// PostgreSQL logs several rows in one record only when it inserts them.
	k.Alone = m.fromFeed || m.source.adapter == postgres && (m.Kind != lakefmt.Put || k.Before != nil)
	prefix, order := "", m.whole.Get("transaction").Get("total_order")
	if m.form == unwrapped {
		prefix, order = "__", m.whole.Get("__transaction_total_order")
	}
	k.Ordinal = int64(unsigned(order))
	if k.Ordinal == 0 && !m.source.row.Absent() {
		k.Ordinal = int64(unsigned(m.source.row)) + 1
	}
	for _, clock := range []struct {
		name  string
		nanos uint64
	}{{"ts_ms", 1e6}, {"ts_us", 1e3}, {"ts_ns", 1}} {
		if n := unsigned(m.whole.Get(prefix + clock.name)); n != 0 && m.form != plain {
			k.Sent = int64(n * clock.nanos)
		}
	}
}
