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

// arrival is the record that a decoder is reading.
type arrival struct {
	raw    []byte
	form   form
	record *Record
	place  lakefmt.Place
	// topic chooses the table. place has it too, but only if the record also has an offset.
	topic   []byte
	headers headers
	input   debezium.Input
}

// record reads a Kafka record whose key, value and headers arrived apart.
func (d *decoder) record(r *Record, f form, place lakefmt.Place) {
	place.Topic, place.Partition, place.Offset = r.Topic, r.Partition, r.Offset
	a := d.begin(r.Value, f, place)
	a.record, a.topic = r, append(a.topic, r.Topic...)
	for name, value := range r.Headers {
		a.headers.set(name, value)
	}
	d.finish(d.parseBytes(r.Key, r.Value))
}

// text reads one record of a body or file.
func (d *decoder) text(raw []byte, f form, place lakefmt.Place) {
	a := d.begin(raw, f, place)
	v, err := parse(&d.outer, raw)
	switch {
	case err != nil && d.byLines:
		d.job.stop(errNotLines)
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
	d.finish(err)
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
	coordinates, valued := 0, false
	for member := range v.All() {
		switch string(member.Name()) {
		case "topic", "partition", "offset":
			coordinates++
		case "value", "payload":
			valued = true
		case "key", "headers", "ts", "tstype", "timestamp", "timestampType", "broker", "key_schema_id", "value_schema_id":
		default:
			return false
		}
	}
	return valued && (coordinates == 3 || v.Get("topic").Kind() == jsontape.String && v.Get("key").Kind() != jsontape.Missing)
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
	if err := d.setOffset(partition, offset); err != nil {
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

func (d *decoder) setOffset(partition, offset jsontape.Value) error {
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

// recordPart holds the parser and buffers for a record's key, or for its value.
type recordPart struct {
	isKey         bool
	tape          jsontape.Tape
	decoded, json []byte
}

// embedded reads a key or value that is JSON, or a string with its text or its base64.
func (d *decoder) embedded(p *recordPart, v jsontape.Value, schemaID string) (jsontape.Value, error) {
	binary := d.arrival.form.as == asKafkaBinary
	if v.Kind() != jsontape.String {
		if binary && !v.Absent() {
			return jsontape.Value{}, errors.New("key and value must be base64 strings: for JSON, use application/vnd.kafka.json.v2+json")
		}
		return v, nil
	}
	var err error
	p.decoded, err = base64.StdEncoding.AppendDecode(p.decoded[:0], v.Text())
	switch looksBinary := err == nil && len(p.decoded) >= 5 && (p.decoded[0] == '{' || p.decoded[0] == 0); {
	case binary && err != nil:
		return jsontape.Value{}, fmt.Errorf("%s is not base64", v)
	case binary, looksBinary && d.arrival.form.as == asText:
	case p.isKey && !bytes.HasPrefix(v.Text(), []byte("{")):
		return scalarKey(v), nil
	default:
		p.decoded = append(p.decoded[:0], v.Text()...)
	}
	return d.parsePart(p, p.decoded, schemaID)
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
	a.input.Key, keyErr = d.parsePart(&d.key, key, a.headers.keySchema)
	a.input.Value, err = d.parsePart(&d.value, value, a.headers.valueSchema)
	return errors.Join(err, keyErr)
}

// parsePart reads JSON or Avro. A key may also be bare text.
func (d *decoder) parsePart(p *recordPart, data []byte, schemaID string) (v jsontape.Value, err error) {
	if path, datum := d.job.registry.Locate(data, schemaID); path != "" {
		if p.json, err = d.avro(p.json[:0], path, datum); err != nil {
			return v, err
		}
		data = p.json
	}
	if data = bytes.TrimPrefix(data, []byte(framing.ByteOrderMark)); len(bytes.TrimSpace(data)) == 0 {
		return v, nil
	}
	if v, err = parse(&p.tape, data); err == nil || !p.isKey {
		return v, err
	}
	if data[0] == '{' {
		return v, fmt.Errorf("key: %w", err)
	}
	// Read the key as a bare string. If even that fails, drop it: the value may hold the key's columns.
	v, _ = parse(&p.tape, fmt.Appendf(nil, "%q", data))
	return scalarKey(v), nil
}

// avro rewrites a datum as JSON. It remembers the schemas that the registry lacks, so as not to ask for each record.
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
