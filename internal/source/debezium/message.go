// Package debezium turns what Debezium sends into a table's events.
//
// A [Reader] says what a message is and where it comes from. Once the caller has
// chosen the table, that table's [Builder] encodes the message's row.
package debezium

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Input is one Kafka record. Its key may be missing, and its value null.
type Input struct {
	Key, Value jsontape.Value
	// Topic may be empty.
	Topic []byte
	// NewKey and OldKey are the headers on the delete and on the insert that make up a change of key.
	NewKey, OldKey bool
	// Plain means that the value is a plain row, and Delete that any row is a delete of its key.
	Plain, Delete bool
	// Columns, if set, gives the types of a plain row.
	Columns *Columns
	// OpaqueKey holds, in place of Key, a key that is neither JSON nor text.
	OpaqueKey []byte
	// Unchanged is the value of the header that lists an update's unchanged columns.
	Unchanged string
}

// Message is what one record says. It is valid as long as its Input.
type Message struct {
	// Skip, if not empty, names a kind of message that changes no table.
	Skip   string
	Kind   lakefmt.EventKind
	Origin Origin

	form form
	// rekey marks the delete in a change of key, and inserted a row that the source has just created.
	rekey, inserted bool
	// fromFeed marks a change from cdclake's own feed.
	fromFeed         bool
	row, before, key datum
	source           source
	// located is what position fills in. An adapter would move a local one to the heap.
	located          lakefmt.Position
	topic, opaqueKey []byte
	unchanged        string
	// whole is the record's payload.
	whole jsontape.Value
}

type form uint8

const (
	envelope form = iota
	unwrapped
	plain
)

// datum is a key or a row, with its schema if it has one.
type datum struct {
	value  jsontape.Value
	schema *connectSchema
}

// Reader reads messages on one goroutine.
type Reader struct {
	schemas   schemaCache
	envelopes jsontape.Memo[envelopeMembers]
	sources   jsontape.Memo[cachedSource]
	// origin holds the buffers for the Origin of an unwrapped row.
	origin  Origin
	message Message
}

// NewReader returns a reader, and sets the tapes to skip the schemas that it has compiled.
func NewReader(tapes ...*jsontape.Tape) *Reader {
	r := &Reader{schemas: schemaCache{byText: map[string]*connectSchema{}}}
	for _, tape := range tapes {
		tape.Skip = r.schemas.skip
	}
	return r
}

// Read returns the message in a record. With an error, the message holds what could be read of its key and origin.
func (r *Reader) Read(in *Input) (m *Message, err error) {
	m = &r.message
	*m = Message{topic: in.Topic, rekey: in.NewKey, inserted: in.OldKey, opaqueKey: in.OpaqueKey}
	if m.key, err = r.unwrap(in.Key); err != nil {
		return m, fmt.Errorf("key: %w", err)
	}
	value := datum{value: in.Value}
	if !in.Plain {
		if value, err = r.unwrap(in.Value); err != nil {
			return m, err
		}
	}
	switch {
	case value.value.Absent():
		m.Kind = lakefmt.Tombstone
	case value.value.Kind() != jsontape.Object:
		return m, fmt.Errorf("%s is not a JSON object", value.value)
	case in.Plain:
		m.form, m.row = plain, value
		if in.Columns != nil {
			m.row.schema = &in.Columns.schema
		}
		if isTrue(value.value.Get(deletedColumn)) {
			m.Kind = lakefmt.Delete
		}
	default:
		m.unchanged = in.Unchanged
		err = r.read(value)
	}
	if in.Delete && m.Kind == lakefmt.Put {
		m.Kind = lakefmt.Delete
	}
	m.completeOrigin(value.schema)
	return m, err
}

// unwrap takes the payload out of the converter's wrapper, if there is one.
func (r *Reader) unwrap(v jsontape.Value) (p datum, err error) {
	if v.Kind() != jsontape.Object {
		return datum{value: v}, nil
	}
	var node jsontape.Value
	for member := range v.All() {
		switch string(member.Name()) {
		case "schema":
			node = member
		case "payload":
			p.value = member
		default:
			return datum{value: v}, nil
		}
	}
	switch kind := p.value.Kind(); {
	case kind != jsontape.Missing && node.Kind() == jsontape.Object:
		p.schema, err = r.schemas.get(node)
	case !node.Absent() || kind != jsontape.Object && kind != jsontape.Null:
		p.value = v
	}
	return p, err
}

// envelopeMembers holds the members that an envelope has, and counts the rest. They tell a message's kind.
type envelopeMembers struct {
	before, after, source, op jsontape.Value
	timestamps, others        int
	// marked holds the foreign formats whose markers are among the members.
	marked formatSet
}

func (o *envelopeMembers) read(v jsontape.Value) {
	*o = envelopeMembers{}
	for member := range v.All() {
		switch string(member.Name()) {
		case "before":
			o.before = member
		case "after":
			o.after = member
			o.marked |= markedBy["after"]
		case "source":
			o.source = member
		case "op":
			o.op = member
		case "ts_ms", "ts_us", "ts_ns":
			o.timestamps++
		case "transaction":
		default:
			o.others++
			o.marked |= markedBy[string(member.Name())]
		}
	}
}

func (r *Reader) read(value datum) error {
	m := &r.message
	m.whole = value.value
	o, known := r.envelopes.Of(value.value)
	if !known {
		o.read(value.value)
	}
	if o.marked != 0 && o.op.Absent() {
		if err := refuseForeign(value.value, o.marked); err != nil {
			return err
		}
	}
	images := o.before.Kind() != jsontape.Missing || o.after.Kind() != jsontape.Missing
	sourced := o.source.Kind() == jsontape.Object
	switch {
	case value.schema != nil && value.schema.envelope,
		o.others == 0 && (images || !o.op.Absent()),
		!o.op.Absent() && sourced && (images || string(o.op.Text()) == "m" || !o.source.Get("connector").Absent()),
		!o.op.Absent() && o.after.Kind() == jsontape.Object && o.before.Kind() != jsontape.Missing:
		r.readSource(o.source)
		return m.readEnvelope(o, value.schema)
	case o.others == 0 && o.timestamps > 0:
		m.Skip = "heartbeat"
		return nil
	}
	if m.Skip = o.skipReason(value.value); m.Skip != "" {
		return refuseDDL(value.value)
	}
	err := m.readUnwrapped(value)
	m.source.adapter = m.source.chooseAdapter()
	r.origin.setFrom(&m.source)
	m.Origin = r.origin
	return err
}

// skipReason names the kind of a message that is not a row change, or returns "".
// An object with many members is taken for a user's row, even if it has these names.
func (o *envelopeMembers) skipReason(v jsontape.Value) string {
	switch {
	case o.others > 5:
	case o.source.Kind() == jsontape.Object && (has(v, "ddl") || has(v, "tableChanges")):
		return "schema_change"
	case (has(v, "data_collections") || has(v, "event_count")) && (text(v, "status") == "BEGIN" || text(v, "status") == "END"):
		return "transaction"
	case has(v, "aggregate_type") && has(v, "additional_data") && has(v, "timestamp"):
		return "notification"
	}
	return ""
}

func (m *Message) readEnvelope(o *envelopeMembers, s *connectSchema) error {
	m.fromFeed = m.source.adapter == ownFeed
	m.row, m.before = datum{o.after, s}, datum{o.before, s}
	if string(o.op.Text()) == "m" {
		m.Skip = "message"
		return nil
	}
	if err := cmp.Or(m.refuseImages(o.op), m.setOp(o.op)); err != nil {
		return err
	}
	switch {
	case s != nil && !s.envelope && m.Kind != lakefmt.Truncate:
		return errors.New("the payload is an envelope, but its schema has no struct named after")
	case m.Kind == lakefmt.Delete:
		m.row = m.before
	case m.Kind == lakefmt.Put && o.after.Kind() != jsontape.Object:
		return fmt.Errorf("op is %s, so after must be a row, as a JSON object", o.op)
	}
	m.skipSignal()
	return nil
}

func (m *Message) setOp(op jsontape.Value) error {
	m.source.hasOp = !op.Absent()
	switch string(op.Text()) {
	case "c":
		m.inserted = true
	case "r":
		m.source.read = true
	case "u":
	case "d":
		m.Kind = lakefmt.Delete
	case "t":
		m.Kind = lakefmt.Truncate
	default:
		if op.Absent() {
			return errors.New("the envelope has no op: give it c, r, u, d or t")
		}
		return fmt.Errorf("op is %s: it must be c, r, u, d or t", op)
	}
	return nil
}

var snapshotSignal = regexp.MustCompile(`^((execute|stop|pause|resume)-snapshot|snapshot-window-(open|close))$`)

// skipSignal skips a row of Debezium's signal table, which holds commands and no user's data.
func (m *Message) skipSignal() {
	switch table := m.source.table.Text(); {
	case !bytes.Contains(table, []byte("signal")):
	case bytes.HasPrefix(table, []byte("debezium_signal")) || bytes.HasPrefix(table, []byte("dbz_signal")):
		m.Skip = "signal"
	case m.row.value.Get("data").Kind() != jsontape.Missing && snapshotSignal.Match(m.row.value.Get("type").Text()):
		m.Skip = "signal"
	}
}
