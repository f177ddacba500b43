package ingest

import (
	"bytes"
	"encoding/base64"
	"errors"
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
func (f form) format(r *Record, unchangedHeader string) string {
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
		read := headers{unchangedName: unchangedHeader}
		for name, value := range r.Headers {
			if read.set(name, value) {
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
		Topic: letter.Place.Topic, Partition: letter.Place.Partition, Offset: letter.Place.Offset, Time: letter.Place.Time, TopicID: letter.Place.TopicID,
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
	// cloudEvent and apicurio mean that a header shows that format.
	cloudEvent, apicurio bool
	// unchanged is the value of the header that the setting unchangedName names.
	unchangedName, unchanged string
}

const newKeyHeader, oldKeyHeader = "__debezium.newkey", "__debezium.oldkey"

const apicurioPrefix = "apicurio."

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
	case is("ce_specversion"):
		h.cloudEvent = true
	case len(name) > len(apicurioPrefix) && strings.EqualFold(name[:len(apicurioPrefix)], apicurioPrefix):
		h.apicurio = true
	case is(h.unchangedName):
		h.unchanged = strings.Clone(value)
	default:
		return false
	}
	return true
}

// read takes the headers as an object, or as kcat's array of alternating names and values.
func (h *headers) read(v jsontape.Value) {
	var name string
	isName := v.Kind() == jsontape.Array
	for member := range v.All() {
		switch {
		case isName:
			name = string(member.Text())
		case v.Kind() == jsontape.Array:
			h.set(name, headerText(member))
		case v.Kind() == jsontape.Object && !bytes.HasPrefix(member.Name(), []byte("__debezium.context.")):
			h.set(string(member.Name()), headerText(member))
		}
		isName = !isName && v.Kind() == jsontape.Array
	}
}

// headerText returns the content of a string, or the JSON of a header that a tool has parsed.
func headerText(v jsontape.Value) string {
	if v.Kind() >= jsontape.Array {
		return string(v.Raw())
	}
	return string(v.Text())
}

// readBase64 takes the headers whose values are not UTF-8, which a JSON string cannot hold.
func (h *headers) readBase64(v jsontape.Value) error {
	if v.Kind() == jsontape.Array {
		return errHeadersBase64
	}
	for member := range v.All() {
		value, err := base64.StdEncoding.AppendDecode(nil, member.Text())
		if err != nil {
			return errHeadersBase64
		}
		h.set(string(member.Name()), string(value))
	}
	return nil
}

var errHeadersBase64 = errors.New("headers_base64 must be an object with each header's value in base64")
