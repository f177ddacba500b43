package ingest

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// form says how a record's bytes are read. A dead letter keeps it, as its format.
type form struct {
	as            string
	rows, deletes bool
}

const (
	// asText is a value, a Kafka record in JSON or a console's line, whichever it looks like.
	asText        = "text"
	asKafkaJSON   = "kafka-json"
	asKafkaBinary = "kafka-binary"
	// asValue is the value of a Kafka record. The key and headers are kept in the format's query.
	asValue = "value"
)

// format writes the form as a name and a query. Record may be nil.
func (f form) format(r *Record) string {
	if !f.rows && !f.deletes && r == nil {
		return f.as
	}
	query := url.Values{}
	if f.rows {
		query.Set("input", inputRows)
	}
	if f.deletes {
		query.Set("op", string(lakefmt.OpDelete))
	}
	if r != nil {
		query.Set("key", string(r.Key))
		for name, value := range r.Headers {
			if new(headers).set(name, value) {
				query.Set(name, value)
			}
		}
	}
	return f.as + "?" + query.Encode()
}

// parseFormat undoes format. The record means something only for asValue.
func parseFormat(letter *lakefmt.DeadLetter) (form, *Record) {
	as, text, _ := strings.Cut(letter.Format, "?")
	query, _ := url.ParseQuery(text) // We wrote it.
	r := &Record{
		Topic: letter.Place.Topic, Partition: letter.Place.Partition, Offset: letter.Place.Offset,
		Key: []byte(query.Get("key")), Value: letter.Raw, Headers: map[string]string{},
	}
	for name := range query {
		r.Headers[name] = query.Get(name)
	}
	return form{as, query.Has("input"), query.Has("op")}, r
}

// headers holds the Kafka headers that we read.
type headers struct {
	newKey, oldKey         bool
	keySchema, valueSchema string
}

const newKeyHeader, oldKeyHeader = "__debezium.newkey", "__debezium.oldkey"

// set ignores case, which HTTP does not keep, and reports whether it knows the header.
func (h *headers) set(name, value string) bool {
	switch is := func(known string) bool { return len(name) == len(known) && strings.EqualFold(name, known) }; {
	case is(newKeyHeader):
		h.newKey = true
	case is(oldKeyHeader):
		h.oldKey = true
	case is("__key_schema_id"):
		h.keySchema = strings.Clone(value)
	case is("__value_schema_id"):
		h.valueSchema = strings.Clone(value)
	default:
		return false
	}
	return true
}

// read takes the headers as an object, or as kcat's array of alternating names and values.
func (h *headers) read(v jsontape.Value) {
	for member := range v.All() {
		name := member.Name()
		if v.Kind() == jsontape.Array {
			name = member.Text()
		}
		if !bytes.HasPrefix(name, []byte("__debezium.context.")) {
			h.set(string(name), string(member.Text()))
		}
	}
}
