package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/internal/source/jsontape"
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
	place.Time, place.TopicID = max(r.Time, 0), r.TopicID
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
		if prefix, key, value, ok := framing.Keyed(raw); ok && len(value) > 0 {
			a.headers.newKey, a.headers.oldKey = bytes.Contains(prefix, []byte(newKeyHeader)), bytes.Contains(prefix, []byte(oldKeyHeader))
			// A key that is broken JSON is more likely the start of one damaged record.
			if keyedErr := d.parseBytes(key, value); errors.Is(keyedErr, ErrSetting) || keyedErr == nil && !bytes.HasPrefix(a.input.OpaqueKey, []byte(`{"`)) {
				err = keyedErr
			}
		} else {
			err = cmp.Or(refuseEncoding(raw), err)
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
		case "key", "headers", "headers_base64", "ts", "tstype", "timestamp", "timestampType", "topic_id", "broker", "key_schema_id", "value_schema_id":
		default:
			return false
		}
	}
	return valued && (coordinates == 3 || v.Get("topic").Kind() == jsontape.String && v.Get("key").Kind() != jsontape.Missing)
}

func (d *decoder) kafkaRecord(v jsontape.Value) error {
	a := &d.arrival
	var partition, offset, time, topicID, key, value jsontape.Value
	for member := range v.All() {
		switch string(member.Name()) {
		case "topic":
			a.topic = append(a.topic[:0], member.Text()...)
		case "partition":
			partition = member
		case "offset":
			offset = member
		case "timestamp", "ts":
			time = member
		case "topic_id":
			topicID = member
		case "key":
			key = member
		case "value", "payload":
			value = member
		case "headers":
			a.headers.read(member)
		case "headers_base64":
			if err := a.headers.readBase64(member); err != nil {
				return err
			}
		case "value_schema_id":
			return debezium.Unreadable("Avro that kcat has printed as JSON, without its types", "send the topic's bytes with cdclake connect")
		}
	}
	if err := d.setOffset(partition, offset); err != nil {
		return err
	}
	d.setTopicLife(time, topicID)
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

// setTopicLife reads what tells a record's topic from an earlier one of the same name. Kafka's time for none is -1.
func (d *decoder) setTopicLife(time, topicID jsontape.Value) {
	place := &d.arrival.place
	if d.topicID != string(topicID.Text()) {
		d.topicID = string(topicID.Text())
	}
	if millis, _ := time.Int(); place.Topic != "" {
		place.Time, place.TopicID = max(millis, 0), d.topicID
	}
}
