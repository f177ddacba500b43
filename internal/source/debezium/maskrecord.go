package debezium

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// MaskText masks a value's canonical text, as a lake.Masker does.
type MaskText func(dst []byte, mask lakefmt.Mask, text []byte) []byte

// MaskedRecord is a record that may be stored. It gives the same rows as the clear one does once those are masked.
type MaskedRecord struct {
	// Key and Value are JSON, or nil.
	Key, Value []byte
	// Hidden holds what was taken out, so that the caller can keep it out of other texts.
	Hidden []HiddenValue
}

// HiddenValue is a masked column's value, as the record wrote it.
type HiddenValue struct{ Column, Text string }

var errOpaqueKey = errors.New("the Kafka key cannot be read, and holds a masked value")

// MaskRecord replaces the values of masked columns in a record's key and rows. The rest stays as it was written, the schema included.
func (b *Builder) MaskRecord(in *Input, m *Message, mask MaskText) (MaskedRecord, error) {
	r := &recordMasker{Builder: b, m: m, mask: mask}
	b.encoder.Plain = m.form == plain || m.fromFeed && m.row.schema == nil
	b.encoder.BooleansAreNumbers = !m.source.file.Absent()
	if m.form != envelope {
		r.maskRow(m.row, false)
	}
	for member := range m.whole.All() {
		// MySQL's connector can send the statement, with its values.
		switch name := string(member.Name()); {
		case m.form != envelope:
			if string(addedField(member.Name())) == "query" || name == "__source_query" {
				r.replace(member, null)
			}
		case name == "source":
			r.replace(member.Get("query"), null)
		case name == "before" || name == "after":
			r.maskRow(datum{member, m.row.schema}, name == "before")
		}
	}
	value := r.splice(in.Value)

	switch key := m.key; {
	case m.opaqueKey != nil && m.Kind == lakefmt.Tombstone:
		if b.table.Config.HashesKey() {
			return MaskedRecord{}, errOpaqueKey
		}
		return MaskedRecord{Key: m.opaqueKey}, nil
	case key.value.Kind() == jsontape.Object:
		r.maskRow(datum{key.value, cmp.Or(key.schema, m.row.schema)}, false)
	case !key.value.Absent():
		r.maskBareKey(key.value)
	}
	return MaskedRecord{Key: r.splice(in.Key), Value: value, Hidden: r.hidden}, nil
}

// Columns names those of a message that brings a row, and says whether they are all that its source has.
func (m *Message) Columns() (names []string, whole bool) {
	if m.Kind != lakefmt.Put {
		return nil, false
	}
	for member := range m.row.value.All() {
		if !isMetadata(member.Name(), m.form) {
			names = append(names, string(member.Name()))
		}
	}
	return names, m.unchanged == "" && (m.form == envelope || m.form == unwrapped && m.row.schema != nil)
}

var null = []byte("null")

type recordMasker struct {
	*Builder
	m      *Message
	mask   MaskText
	hidden []HiddenValue
	// edits are in the order of the text.
	edits []edit
}

// edit replaces old, which is a part of a record's text.
type edit struct{ old, replacement []byte }

func (r *recordMasker) replace(v jsontape.Value, replacement []byte) {
	if !v.Absent() {
		r.edits = append(r.edits, edit{v.Raw(), replacement})
	}
}

// splice returns a text with the edits so far, which must all be parts of it.
func (r *recordMasker) splice(whole jsontape.Value) (text []byte) {
	// Parts of one array end at the same place, so their capacities say where they start.
	slices.SortFunc(r.edits, func(a, b edit) int { return cap(b.old) - cap(a.old) })
	rest := whole.Raw()
	for _, e := range slices.CompactFunc(r.edits, func(a, b edit) bool { return cap(a.old) == cap(b.old) }) {
		start := cap(rest) - cap(e.old)
		text, rest = append(append(text, rest[:start]...), e.replacement...), rest[start+len(e.old):]
	}
	r.edits = nil
	return append(text, rest...)
}

func (r *recordMasker) maskRow(row datum, isBefore bool) {
	if row.value.Kind() != jsontape.Object {
		return
	}
	for v := range row.value.All() {
		name := string(v.Name())
		if name == documentKey && row.value == r.m.key.value && slices.Equal(r.table.Config.Key, []string{documentID}) {
			name = documentID
		}
		switch raw := v.Raw(); {
		case !r.table.Config.Mask.Of(name).Hides(), v.Absent():
		case r.m.form != plain && !r.m.fromFeed && !r.m.source.read && r.unavailable.match(v):
		case isBefore && (string(raw) == "0" || string(raw) == `""`) && r.table.Config.Mask.Of(name).GivesText():
			// PostgreSQL's filler must still look like one.
		default:
			r.replace(v, r.maskValue(row.schema, name, v))
		}
	}
}

// maskValue returns JSON.
func (r *recordMasker) maskValue(s *connectSchema, name string, v jsontape.Value) []byte {
	f, _ := r.masked(r.sourceField(s, name))
	masked := null
	if !f.mask.Nulls() {
		masked, _ = json.Marshal(string(r.mask(nil, f.mask, r.clearText(&f, v)))) // Strings always encode.
	}
	if !bytes.Equal(masked, v.Raw()) {
		r.hidden = append(r.hidden, HiddenValue{name, strings.Trim(string(v.Raw()), `"`)})
	}
	return masked
}

// sourceField says how a column is read, as a layout would.
func (r *recordMasker) sourceField(s *connectSchema, name string) field {
	if s == nil {
		return r.knownFields([]string{name})[0]
	}
	for _, f := range s.fields {
		if declared, ok := r.declared[name]; ok && f.name == name {
			return f.withDeclaration(declared)
		} else if f.name == name {
			return f
		}
	}
	return r.sourceField(nil, name)
}

// maskBareKey masks a Kafka key that is no object.
func (r *recordMasker) maskBareKey(v jsontape.Value) {
	config, unknown := r.table.Config, []byte(`"(masked)"`)
	if names, values := splitStruct(v.Text()); names != nil {
		if !slices.ContainsFunc(names, func(name string) bool { return config.Mask.Of(name).Hides() }) {
			return
		}
		for i, name := range names {
			if mask := config.Mask.Of(name); mask.GivesText() {
				values[i] = string(r.mask(nil, mask, []byte(values[i])))
			} else if mask.Nulls() {
				values[i] = ""
			}
			values[i] = name + "=" + values[i]
		}
		r.replace(v, []byte(compact(structStart+strings.Join(values, ",")+"}")))
		return
	}
	// A key of one value does not say which column it is. Unless it is the table's key, it may be a masked one.
	isOwn := len(config.Key) == 1 && scalarText(v) != nil && !r.isOtherBareKey(r.m) && (r.m.Kind != lakefmt.Tombstone || !r.hasNotice(otherKey))
	switch {
	case !isOwn:
		r.replace(v, unknown)
	case config.HashesKey():
		r.replace(v, r.maskValue(nil, config.Key[0], v))
	}
}
