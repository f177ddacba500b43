package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cdclake/cdclake/internal/source/codec"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A Builder's error means that the record is bad, unless it wraps one of these.
var (
	// ErrSetting marks a valid record that the table's settings do not admit.
	ErrSetting = errors.New("a setting must change")
	// ErrSuspect marks a record that may be bad or may show a wrong setting. The caller decides by how many there are.
	ErrSuspect = errors.New("the record or a setting is wrong")
)

// ErrNoKey is the error for a table whose key neither the settings nor the records give.
var ErrNoKey = lakefmt.Errorf(ErrSetting, "the table is new and the records have no Kafka key: "+
	"name the columns that identify a row in the setting key (key: [id] in the tables file, HUDI_RECORD_KEY, or --key), "+
	"or set keyless: true if none do")

// Table is what a Builder knows of its table.
type Table struct {
	// Config gets its key from the first message that names one, if it has none.
	Config *lakefmt.Config
	// Schema is nil for a new table.
	Schema *schema.Schema
	// KeyFromRecords means that no setting gives the key, so the records must go on agreeing with it.
	KeyFromRecords bool
	// FormerKey lists the columns of the keys that the table had before a rewrite.
	FormerKey []string
	// Notices returns the table's, and may ask the store. It is nil for a new table.
	Notices func() []lakefmt.Notice
}

// Builder makes one table's events on one goroutine. For input with no schema it infers types from the
// values and remembers them, so the events of one Builder never contradict each other.
type Builder struct {
	// Inferred reports that a type was inferred from a value since the last Checkpoint.
	// A Builder that works in parallel sees other values, and may have inferred another type.
	Inferred bool
	Notices  []lakefmt.Notice

	table       Table
	unavailable *Unavailable
	arena       *Arena
	declared    map[string]codec.Codec
	// known holds each column's type so far, for reading input that has no schema.
	known        map[string]field
	layouts      layouts
	arrangements jsontape.Memo[arrangement]
	origins      origins
	// borrowed holds, for each shape that lacks a key column, the shape with it.
	borrowed map[*lakefmt.Shape]*lakefmt.Shape
	// cutsTimes means that times may lose their digits below a microsecond. The sender of a plain row can mend it instead.
	cutsTimes bool

	encoder codec.Encoder
	values  []jsontape.Value
	row     schema.Row
	scratch []byte
	// clearValue and clear hold a masked column's value and its text.
	clearValue schema.Row
	clear      []byte
}

// InferredTypes is the column types that one Builder passes to others. The zero value holds none.
type InferredTypes struct{ known map[string]field }

// Checkpoint returns the types known so far, for other builders to start from, and resets Inferred.
func (b *Builder) Checkpoint() InferredTypes {
	b.Inferred = false
	return InferredTypes{maps.Clone(b.known)}
}

// NewBuilder returns a builder that keeps its events' bytes in the arena.
func NewBuilder(table Table, inherited InferredTypes, unavailable *Unavailable, arena *Arena) (*Builder, error) {
	b := &Builder{table: table, unavailable: unavailable, arena: arena, declared: map[string]codec.Codec{}, known: map[string]field{}}
	b.origins.byName, b.borrowed = map[lakefmt.Origin]*lakefmt.Origin{}, map[*lakefmt.Shape]*lakefmt.Shape{}
	if table.Schema != nil {
		for i := range table.Schema.Columns {
			b.known[table.Schema.Columns[i].Name] = storedField(&table.Schema.Columns[i])
		}
	}
	for name, declaration := range table.Config.Columns {
		c, err := codec.Declared(declaration)
		if err != nil {
			return nil, lakefmt.Errorf(ErrSetting, "setting columns.%s: %w", name, err)
		}
		b.declared[name], b.known[name] = c, field{name: name, codec: c, semantic: b.known[name].semantic}
	}
	maps.Copy(b.known, inherited.known)
	return b, nil
}

// Append adds a message's events: one, or two if an update changes the table's key.
// The caller fills in their Place, Raw and Format.
func (b *Builder) Append(events []lakefmt.Event, m *Message) ([]lakefmt.Event, error) {
	if err := b.checkKey(m); err != nil {
		return events, err
	}
	e := lakefmt.Event{Kind: m.Kind}
	e.Position, b.scratch = m.position(b.scratch)
	e.Position.Origin = b.originOf(m, e.Position.Snapshot)
	if m.source.adapter == sqlServer && e.Position.Log == 0 && !m.source.commitLSN.Absent() {
		b.adviseOffsets(m, "do not fit in eight bytes")
	}
	b.cutsTimes = m.form != plain || m.row.schema != nil // A plain row has one only if it is from a file.
	if e.Position.Snapshot {
		m.placeInSnapshot(&e.Position)
	}
	b.scratch = m.source.appendForFeed(b.scratch[:0])
	e.Source = b.arena.store(b.scratch)
	b.encoder.Plain = m.form == plain || m.fromFeed && m.row.schema == nil
	b.encoder.BooleansAreNumbers = !m.source.file.Absent()

	var err error
	switch {
	case m.Kind == lakefmt.Truncate:
	case b.table.Config.Keyless:
		err = b.encodeKeyless(&e, m)
	case m.Kind != lakefmt.Put:
		e.Rekey = m.rekey
		err = b.encodeKey(&e, m)
	case b.changesKey(m):
		old := e
		old.Kind, old.Rekey, e.Fresh = lakefmt.Delete, true, true
		if err = errors.Join(b.encode(&old, m, m.before, keyOnly), b.encode(&e, m, m.row, wholeRow)); err == nil {
			events = append(events, old)
		}
	default:
		e.Fresh = m.inserted
		b.checkBareKey(m)
		err = b.encode(&e, m, m.row, wholeRow)
	}
	if err != nil {
		return events, err
	}
	if e.Fresh && e.Position.Log != 0 && len(events) > 0 {
		// A change of key arrives as a delete and an insert. If Kafka's headers are lost, their equal positions still pair them.
		if last := &events[len(events)-1]; last.Kind == lakefmt.Delete && last.Position.Log == e.Position.Log {
			last.Rekey = true
		}
	}
	return append(events, e), nil
}

func (b *Builder) holdsKey(v jsontape.Value) bool {
	return !slices.ContainsFunc(b.table.Config.Key, func(name string) bool { return v.Get(name).Kind() == jsontape.Missing })
}

// changesKey reports an update that changes the table's key, where that is not the source's primary key.
// Debezium sends no delete for the old row then, so the builder must add one.
func (b *Builder) changesKey(m *Message) bool {
	if m.before.value.Kind() != jsontape.Object || m.inserted {
		return false
	}
	changed := false
	for _, name := range b.table.Config.Key {
		old := m.before.value.Get(name)
		if bytes.Equal(old.Raw(), m.row.value.Get(name).Raw()) {
			continue
		}
		// PostgreSQL fills the columns outside the replica identity with zeros. MySQL sends whole rows.
		zero := string(old.Raw()) == "0" || string(old.Raw()) == `""`
		if old.Absent() || zero && m.source.file.Absent() {
			return false
		}
		changed = true
	}
	return changed && !slices.Equal(m.namedKey(), b.table.Config.Key)
}

// largestBuffer is the most that a builder keeps for its next row, since it lives until the commit ends.
const largestBuffer = 1 << 20

// encode gives an event its shape and row.
func (b *Builder) encode(e *lakefmt.Event, m *Message, p datum, scope scope) error {
	l, err := b.collect(m, p, scope)
	if err == nil && scope == wholeRow && m.unchanged != "" {
		l, e.Unavailable, err = b.restoreUnchanged(l, m)
	}
	if err != nil {
		return err
	}
	if err := b.check(l, m); err != nil {
		return err
	}
	if scope == wholeRow && m.form != plain && !m.fromFeed && !m.source.read {
		for i, v := range b.values {
			if b.unavailable.match(v) && !slices.Contains(l.key, i) {
				e.Unavailable, b.values[i] = append(e.Unavailable, i), jsontape.Value{}
				// MySQL's placeholder may stand for a null.
				e.Large = m.source.file.Absent()
			}
		}
	}
	if err = b.fill(l); err != nil && l.shape.Inferred {
		l, err = b.inferAndFill(l, m, err)
	}
	if err != nil {
		return err
	}
	b.addNotices(l, m)
	e.Shape = b.borrowKey(l, m)
	e.Row = b.arena.store(b.row)
	if cap(b.row) > largestBuffer {
		b.row = nil
	}
	return nil
}

// check finds what suggests a wrong setting: a missing key column, or a partition's time in the wrong unit.
func (b *Builder) check(l *layout, m *Message) error {
	for n, i := range l.key {
		switch name := b.table.Config.Key[n]; {
		case i < 0 && m.lends(name), (i < 0 || b.values[i].Absent()) && b.hasFormerKey(l):
		case i < 0 && !l.shape.Inferred:
			return lakefmt.Errorf(ErrSetting, "setting key names %q, but the records have no such column%s", name, l.nearMatch(name))
		case i < 0 || b.values[i].Kind() == jsontape.Missing:
			return lakefmt.Errorf(ErrSuspect, "the row has no column %q%s, which the setting key names", name, l.nearMatch(name))
		case b.values[i].Absent():
			return fmt.Errorf("key column %q is null: every row needs a key", name)
		}
	}
	for _, i := range l.partitionTimes {
		f := &l.fields[i]
		n, _ := b.values[i].Int()
		if likely := codec.LikelyUnit(n); likely != "" && likely != f.codec.Unit() {
			return lakefmt.Errorf(ErrSuspect, "column %q: %d, read as %s, lands in an implausible year for a partition; it is likely in %s: "+
				"in the setting columns, write %s: {type: %s, encoding: %s}", f.name, n, f.codec.Unit(), likely, f.name, f.codec.Type, likely)
		}
	}
	return nil
}

// fill encodes the collected values.
func (b *Builder) fill(l *layout) (err error) {
	b.row = b.row[:0]
	for i, v := range b.values {
		f := &l.fields[i]
		if f.mask != "" {
			b.row = b.appendMasked(b.row, f, v)
			continue
		}
		var row schema.Row
		if row, err = b.encoder.Append(b.row, &f.codec, v); err == nil {
			b.row = row
		} else if micros, isFine := f.codec.CutTime(v); !isFine || !b.cutsTimes {
			return fmt.Errorf("column %q: %w; mend the record, or give the column its type in the setting columns", f.name, err)
		} else if err := b.cutTime(f, v, micros); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) noticed(code, subject string) bool {
	return slices.ContainsFunc(b.Notices, func(n lakefmt.Notice) bool { return n.Code == code && n.Subject == subject })
}

func (b *Builder) notice(code, subject, message string) {
	if !b.noticed(code, subject) {
		b.Notices = append(b.Notices, lakefmt.Notice{Code: code, Subject: subject, Message: message})
	}
}
