package debezium

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// ErrNeedless is the error for a tombstone that can be skipped: the table has never had a row, or deletes also come as events.
var ErrNeedless = errors.New("the tombstone has nothing to delete")

// MongoDB's connector calls a document's _id "id" in the Kafka key.
const documentID, documentKey = "_id", "id"

// RawKey returns the Kafka key without its schema, or nil.
func (m *Message) RawKey() []byte {
	if m.key.value.Absent() {
		return m.opaqueKey
	}
	return m.key.value.Raw()
}

// namedKey returns the key columns that the message names, if it names any.
func (m *Message) namedKey() (names []string) {
	if m.fromFeed {
		for item := range m.source.key.All() {
			names = append(names, string(item.Text()))
		}
	} else if m.key.value.Kind() == jsontape.Object {
		for member := range m.key.value.All() {
			if name := string(member.Name()); name != routedFrom {
				names = append(names, name)
			}
		}
	}
	return names
}

// newTableKey returns the key that a message gives a table which has none.
func (m *Message) newTableKey() []string {
	names, row := m.namedKey(), m.row.value
	if printed, _ := splitStruct(m.key.value.Text()); names == nil && !slices.ContainsFunc(printed, func(name string) bool { return !has(row, name) }) {
		names = printed
	}
	if id := m.key.value.Get(documentKey).Raw(); len(names) == 1 && id != nil &&
		bytes.Equal(id, row.Get(documentID).Raw()) && !bytes.Equal(id, row.Get(documentKey).Raw()) {
		return []string{documentID}
	}
	return names
}

// checkKey gives a table with no key that of the message, and refuses a Kafka key that has gained a column.
func (b *Builder) checkKey(m *Message) error {
	config := b.table.Config
	if config.Keyless {
		return nil
	}
	if len(config.Key) == 0 {
		if config.Key = b.withRouterField(m.newTableKey(), m); len(config.Key) > 0 {
			b.layouts = layouts{}
		}
		return nil
	}
	if !b.table.KeyFromRecords || m.Kind != lakefmt.Put || !b.hasOtherKeyColumn(m) {
		return nil
	}
	if !b.holdsKey(m.key.value) {
		b.adviseChangedKey(m)
		return nil
	}
	// Rows that differ only in the new key column would overwrite each other.
	return lakefmt.Errorf(errors.Join(ErrSetting, lakefmt.ErrConflict), "the records' Kafka key is %v, but the table has key %v. "+
		"If that still identifies a row, confirm it in the setting key. Otherwise put the new key there, and run cdclake apply --rewrite", m.namedKey(), config.Key)
}

// hasOtherKeyColumn reports a Kafka key with a column of the row that the table's key lacks.
func (b *Builder) hasOtherKeyColumn(m *Message) bool {
	key := b.table.Config.Key
	if m.key.value.Kind() != jsontape.Object || key[0] == documentID {
		return false
	}
	for member := range m.key.value.All() {
		isIt := func(name string) bool { return name == string(member.Name()) }
		if !slices.ContainsFunc(key, isIt) && has(m.row.value, string(member.Name())) {
			return true
		}
	}
	return false
}

// encodeKey encodes the key of a delete. It prefers the Kafka key, because before may hold made-up zeros.
func (b *Builder) encodeKey(e *lakefmt.Event, m *Message) error {
	key := b.table.Config.Key
	switch fromKafka := m.key; {
	case len(key) == 0:
		return ErrNoKey
	case m.form == plain && m.Kind != lakefmt.Tombstone:
	case b.holdsKey(fromKafka.value):
		if fromKafka.schema == nil {
			fromKafka.schema = m.row.schema
		}
		if err := refuseCells(fromKafka.value); err != nil {
			return err
		}
		return b.encode(e, m, fromKafka, keyOnly)
	case len(key) == 1 && key[0] == documentID && has(fromKafka.value, documentKey) && m.row.value.Get(documentID).Absent():
		return b.encodeDocumentKey(e, m)
	case m.Kind == lakefmt.Tombstone && (fromKafka.value.Kind() == jsontape.Object || b.hasNotice(otherKey)):
		return b.refuseTombstone(m)
	case m.row.value.Absent() && m.RawKey() != nil && fromKafka.value.Kind() != jsontape.Object:
		return b.encodeBareKey(e, m)
	case fromKafka.value.Kind() == jsontape.Object || b.isOtherBareKey(m):
		b.notice(foreignKey, "", fmt.Sprintf("the Kafka key is not the table's key %v, so tombstones are skipped, and a delete finds its row "+
			"only if the source sends whole old rows: in PostgreSQL, set REPLICA IDENTITY FULL", key))
	}
	if m.row.value.Kind() != jsontape.Object {
		return fmt.Errorf("a delete needs the key %v, in its Kafka key or in before", key)
	}
	return b.encode(e, m, m.row, keyOnly)
}

func (b *Builder) encodeDocumentKey(e *lakefmt.Event, m *Message) error {
	id := m.key.value.Get(documentKey)
	isExtendedJSON := bytes.HasPrefix(id.Text(), []byte("{")) || bytes.HasPrefix(id.Text(), []byte(`"`))
	if id.Kind() >= jsontape.Array || isExtendedJSON || b.encode(e, m, datum{value: id}, keyOnly) != nil {
		return lakefmt.Errorf(ErrSetting, "the Kafka key of a delete is MongoDB's %s, which is not a plain _id: let the transform "+
			"ExtractNewDocumentState convert the keys too, or set its delete.tombstone.handling.mode=rewrite", b.shown(id.String()))
	}
	return nil
}

// encodeBareKey encodes a Kafka key that is no object, when nothing else names the row.
// If the key cannot be read, the next one cannot either, so that stops the table.
func (b *Builder) encodeBareKey(e *lakefmt.Event, m *Message) error {
	key, format := m.key.value, "neither a JSON object nor Avro"
	readable := len(b.table.Config.Key) == 1 && !key.Absent() && key.Kind() != jsontape.Array
	if names, values := splitStruct(key.Text()); bytes.HasPrefix(key.Text(), []byte(structStart)) {
		if m.Kind == lakefmt.Tombstone && !b.hasHadRows() {
			return ErrNeedless
		}
		key, readable = b.parseStruct(names, values)
		format = "StringConverter's text"
	}
	if readable && b.encode(e, m, datum{value: key}, keyOnly) == nil {
		return nil
	}
	return lakefmt.Errorf(ErrSetting, "the Kafka key %.60q of a delete is %s, and cannot be read as the table's key %v: set key.converter to JsonConverter",
		b.shown(string(bytes.Trim(m.RawKey(), `"`))), format, b.table.Config.Key)
}

// StringConverter prints a key as Struct{region=eu,id=7}, with no quotes or escapes.
const structStart = "Struct{"

var structField = regexp.MustCompile(`(?:^|,)([\pL\pN_$]+)=`)

// splitStruct returns the fields of such a text, or none for any other.
func splitStruct(text []byte) (names, values []string) {
	text, opens := bytes.CutPrefix(text, []byte(structStart))
	text, closes := bytes.CutSuffix(text, []byte("}"))
	if !opens || !closes {
		return nil, nil
	}
	fields := structField.FindAllSubmatchIndex(text, -1)
	if len(fields) == 0 || fields[0][0] != 0 {
		return nil, nil
	}
	for i, field := range fields {
		end := len(text)
		if i+1 < len(fields) {
			end = fields[i+1][0]
		}
		if name := string(text[field[2]:field[3]]); name != routedFrom {
			names, values = append(names, name), append(values, string(text[field[1]:end]))
		}
	}
	return names, values
}

// parseStruct makes a JSON key of printed fields. They must be exactly the table's key, or a comma in a value has been taken for a separator.
func (b *Builder) parseStruct(names, values []string) (jsontape.Value, bool) {
	if !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(b.table.Config.Key))) {
		return jsontape.Value{}, false
	}
	key := map[string]any{}
	for i, name := range names {
		// Java prints an object that has no text of its own, such as bytes, as its class and address.
		if javaObject.MatchString(values[i]) {
			return jsontape.Value{}, false
		}
		key[name] = values[i]
		if b.known[name].codec.Type.Kind != schema.String && json.Valid([]byte(values[i])) {
			key[name] = json.RawMessage(values[i])
		}
	}
	v, err := new(jsontape.Tape).Parse([]byte(compact(key)))
	return v, err == nil
}

var javaObject = regexp.MustCompile(`^(\[B@|java\.nio\.|Struct\{)`)

// hasFormerKey reports a record that may be from before the table's key. Only the table can tell whether it is a replay.
func (b *Builder) hasFormerKey(l *layout) bool {
	return slices.ContainsFunc(b.table.FormerKey, func(name string) bool {
		i, ok := l.slots[name]
		return ok && !b.values[i].Absent()
	})
}
