package ingest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"

	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/internal/source/registry"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// arrival is one record on its way to a table.
type arrival struct {
	raw    []byte
	form   form
	record *Record
	place  lakefmt.Place
	// topic routes the record even where no offset places it.
	topic   []byte
	headers headers
	input   debezium.Input
}

// record reads a Kafka record that came as one.
func (d *decoder) record(r *Record, f form, place lakefmt.Place) {
	place.Topic, place.Partition, place.Offset = r.Topic, r.Partition, r.Offset
	a := d.arrive(r.Value, f, place)
	a.record, a.topic = r, append(a.topic, r.Topic...)
	for name, value := range r.Headers {
		a.headers.set(name, value)
	}
	d.take(d.parseBytes(r.Key, r.Value))
}

// text reads one record of a body or file.
func (d *decoder) text(raw []byte, f form, place lakefmt.Place) {
	a := d.arrive(raw, f, place)
	v, err := parse(&d.outer, raw)
	switch {
	case err != nil && d.guessed:
		d.job.stop(errBadGuess)
		return
	case err != nil && f.as == asText && !errors.Is(err, jsontape.ErrLimit):
		if prefix, key, value, ok := framing.Keyed(raw); ok && d.parseBytes(key, value) == nil && len(value) > 0 {
			a.headers.newKey, a.headers.oldKey = bytes.Contains(prefix, []byte(newKeyHeader)), bytes.Contains(prefix, []byte(oldKeyHeader))
			err = nil
		}
	case err != nil:
	case f.as != asText || !f.rows && isKafkaRecord(v):
		err = d.kafkaRecord(v)
	default:
		a.input.Value = v
	}
	d.take(err)
}

var errRecordTooLarge = fmt.Errorf("%w: it is larger than %d MiB", jsontape.ErrLimit, maxRecordSize>>20)

func parse(tape *jsontape.Tape, text []byte) (jsontape.Value, error) {
	if len(text) > maxRecordSize {
		return jsontape.Value{}, errRecordTooLarge
	}
	return tape.Parse(text)
}

// isKafkaRecord recognises our own form, REST Proxy's and that of kcat -J.
func isKafkaRecord(v jsontape.Value) bool {
	placed, valued := 0, false
	for member := range v.All() {
		switch string(member.Name()) {
		case "topic", "partition", "offset":
			placed++
		case "value", "payload":
			valued = true
		case "key", "headers", "ts", "tstype", "timestamp", "timestampType", "broker", "key_schema_id", "value_schema_id":
		default:
			return false
		}
	}
	return valued && (placed == 3 || v.Get("topic").Kind() == jsontape.String && v.Get("key").Kind() != jsontape.Missing)
}

func (d *decoder) kafkaRecord(v jsontape.Value) error {
	a := &d.arrival
	var partition, offset, key, value jsontape.Value
	for member := range v.All() {
		switch string(member.Name()) {
		case "topic":
			a.topic = append(a.topic[:0], member.Text()...)
		case "partition":
			partition = member
		case "offset":
			offset = member
		case "key":
			key = member
		case "value", "payload":
			value = member
		case "headers":
			a.headers.read(member)
		case "value_schema_id":
			return errors.New("kcat has decoded this record's Avro and dropped its types: send the bytes, with cdclake connect")
		}
	}
	if err := d.placeIn(partition, offset); err != nil {
		return err
	}
	if value.Kind() == jsontape.Missing {
		return errors.New(`a Kafka record is an object with topic, partition, offset, key and value; a tombstone has "value":null`)
	}
	var keyErr, err error
	a.input.Key, keyErr = d.embedded(&d.key, key, a.headers.keySchema)
	a.input.Value, err = d.embedded(&d.value, value, a.headers.valueSchema)
	return errors.Join(err, keyErr)
}

func (d *decoder) placeIn(partition, offset jsontape.Value) error {
	a := &d.arrival
	p, partitionOK := partition.Int()
	o, offsetOK := offset.Int()
	if !partitionOK && !partition.Absent() || !offsetOK && !offset.Absent() || min(p, o) < 0 || p > math.MaxInt32 {
		return errors.New("partition and offset must be whole numbers of zero or more")
	}
	if offsetOK && len(a.topic) > 0 {
		if d.topic != string(a.topic) {
			d.topic = string(a.topic)
		}
		a.place.Topic, a.place.Partition, a.place.Offset = d.topic, int32(p), o
	}
	return nil
}

// half is what it takes to read a key or a value.
type half struct {
	isKey         bool
	tape          jsontape.Tape
	decoded, json []byte
}

// embedded reads a key or value that is JSON, or a string with its text or its base64.
func (d *decoder) embedded(h *half, v jsontape.Value, schemaID string) (jsontape.Value, error) {
	binary := d.arrival.form.as == asKafkaBinary
	if v.Kind() != jsontape.String {
		if binary && !v.Absent() {
			return jsontape.Value{}, errors.New("key and value must be base64 strings: for JSON, use application/vnd.kafka.json.v2+json")
		}
		return v, nil
	}
	var err error
	h.decoded, err = base64.StdEncoding.AppendDecode(h.decoded[:0], v.Text())
	switch looksBinary := err == nil && len(h.decoded) >= 5 && (h.decoded[0] == '{' || h.decoded[0] == 0); {
	case binary && err != nil:
		return jsontape.Value{}, fmt.Errorf("%s is not base64", v)
	case binary, looksBinary && d.arrival.form.as == asText:
	case h.isKey && !bytes.HasPrefix(v.Text(), []byte("{")):
		return scalarKey(v), nil
	default:
		h.decoded = append(h.decoded[:0], v.Text()...)
	}
	return d.parseHalf(h, h.decoded, schemaID)
}

// scalarKey drops a struct that StringConverter has printed, which cannot be read back.
func scalarKey(v jsontape.Value) jsontape.Value {
	if bytes.HasPrefix(v.Text(), []byte("Struct{")) {
		return jsontape.Value{}
	}
	return v
}

func (d *decoder) parseBytes(key, value []byte) error {
	a := &d.arrival
	var keyErr, err error
	a.input.Key, keyErr = d.parseHalf(&d.key, key, a.headers.keySchema)
	a.input.Value, err = d.parseHalf(&d.value, value, a.headers.valueSchema)
	return errors.Join(err, keyErr)
}

// parseHalf reads JSON or Avro. A key may also be bare text.
func (d *decoder) parseHalf(h *half, data []byte, schemaID string) (v jsontape.Value, err error) {
	if path, datum := d.job.registry.Locate(data, schemaID); path != "" {
		if h.json, err = d.avro(h.json[:0], path, datum); err != nil {
			return v, err
		}
		data = h.json
	}
	if data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")); len(bytes.TrimSpace(data)) == 0 {
		return v, nil
	}
	if v, err = parse(&h.tape, data); err == nil || !h.isKey {
		return v, err
	}
	if data[0] == '{' {
		return v, fmt.Errorf("key: %w", err)
	}
	// A key that is not text either is no use, and the value may do without it.
	v, _ = parse(&h.tape, fmt.Appendf(nil, "%q", data))
	return scalarKey(v), nil
}

// avro remembers the schemas that the registry lacks, so that it asks once in a request.
func (d *decoder) avro(dst []byte, path string, datum []byte) ([]byte, error) {
	if err := d.unknownSchemas[path]; err != nil {
		return dst, err
	}
	dst, err := d.job.registry.AppendJSON(d.job.ctx, dst, path, datum, maxRecordSize)
	switch {
	case errors.Is(err, registry.ErrSetting):
		d.job.stop(asSetting(err))
	case errors.Is(err, lakefmt.ErrRetry):
		d.job.stop(err)
	case errors.Is(err, registry.ErrNoSchema):
		d.unknownSchemas[path] = err
	}
	return dst, err
}
