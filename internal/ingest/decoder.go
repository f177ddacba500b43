package ingest

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// decoder turns a run of a request's records into events, on one goroutine.
type decoder struct {
	job *job
	// byLines means that the records were found by Splitter.Lines.
	byLines bool
	// buffer is this decoder's range of job.events. The first table that it meets gets it.
	buffer []lakefmt.Event
	// inherited holds the types that the first decoder inferred from the head. It is nil in that decoder.
	inherited map[*target]debezium.InferredTypes

	batches map[*target]*partialBatch
	skipped map[string]int
	// unrouted holds the bad records that name no table.
	unrouted []lakefmt.DeadLetter
	// strays numbers those, and the others that name none and went to a neighbour's.
	strays []int

	arrival    arrival
	outer      jsontape.Tape
	key, value recordPart
	reader     *debezium.Reader
	arena      debezium.Arena
	// counted is how much of arena.Size the account knows of.
	counted int64
	// letter is the dead letter that is being replayed, if any.
	letter *lakefmt.DeadLetter
	// inspect, if set, takes each message in place of a table.
	inspect func(*debezium.Message, error)

	// These cache results, since a record is usually like the one before it.
	routes                 map[string]*partialBatch
	route                  []byte
	latest                 *partialBatch
	latestFrom             debezium.Origin
	topic, topicID, format string
	formatted              form
	deletedKey             []byte
	unknownSchemas         map[string]error
}

// partialBatch is one decoder's part of a table's batch.
type partialBatch struct {
	target  *target
	builder *debezium.Builder
	events  []lakefmt.Event
	bad     []lakefmt.DeadLetter
	mended  []string
	// suspects counts the records that failed with debezium.ErrSuspect, and firstSuspect is the first such error.
	suspects     int
	firstSuspect error
	// refusal is the error that keeps the whole batch out of the table.
	refusal error
}

func newDecoder(j *job, byLines bool, buffer []lakefmt.Event) *decoder {
	d := &decoder{
		job: j, byLines: byLines, buffer: buffer, key: recordPart{isKey: true}, arena: debezium.Arena{Keeper: account.Keeper{Arena: j.arena}},
		batches: map[*target]*partialBatch{}, skipped: map[string]int{}, routes: map[string]*partialBatch{}, unknownSchemas: map[string]error{},
	}
	d.reader = debezium.NewReader(&d.outer, &d.key.tape, &d.value.tape)
	return d
}

func (d *decoder) begin(raw []byte, f form, place lakefmt.Place) *arrival {
	d.arrival = arrival{raw: raw, form: f, place: place, topic: d.arrival.topic[:0], headers: headers{unchangedName: d.job.unchangedHeader}}
	return &d.arrival
}

// finish turns the parsed record into events, a skip or a dead letter. err is the parser's error, if any.
func (d *decoder) finish(err error) {
	a := &d.arrival
	a.input.NewKey, a.input.OldKey, a.input.Plain, a.input.Delete = a.headers.newKey, a.headers.oldKey, a.form.rows, a.form.deletes
	a.input.Unchanged = a.headers.unchanged
	a.input.Topic = a.topic
	if err != nil {
		a.input.Value = jsontape.Value{}
	}
	m, readErr := d.reader.Read(&a.input)
	if err == nil {
		err = readErr
	}
	if err != nil && a.headers.cloudEvent {
		err = debezium.ErrCloudEvents // In their binary mode, the op is a header.
	}
	switch {
	case d.inspect != nil:
		d.inspect(m, err)
	case errors.Is(err, ErrSetting) && d.letter == nil:
		d.refuseFormat(d.batchFor(m), err)
	case errors.Is(err, jsontape.ErrLimit) && !d.job.req.Acknowledged:
		d.job.stop(tooLarge("%s is %w", a.place, err))
	case err != nil:
		s := d.batchFor(m)
		d.deadLetter(s, withholdUnreadable(s, err))
	case m.Skip != "":
		d.skip(m.Skip)
	case m.Kind == lakefmt.Tombstone && (m.RawKey() == nil || bytes.Equal(d.topicAndKey(m), d.deletedKey)):
		d.skip(skipTombstone)
	default:
		d.apply(d.batchFor(m), m)
	}
}

// topicAndKey identifies a row, to pair a tombstone with its delete. The result is valid until the next route is looked up.
func (d *decoder) topicAndKey(m *debezium.Message) []byte {
	d.route = append(append(d.route[:0], d.arrival.topic...), m.RawKey()...)
	return d.route
}

func (d *decoder) skip(reason string) {
	d.skipped[reason]++
	if d.letter != nil {
		if s := d.batchOf(d.job.resolve("", "")); s != nil {
			s.mended = append(s.mended, d.letter.ID)
		}
	}
}

// batchFor returns the batch of the message's table, or nil if it names none.
func (d *decoder) batchFor(m *debezium.Message) *partialBatch {
	topic := d.arrival.topic
	if len(topic) == 0 {
		topic = m.Origin.Topic
	}
	if d.latest != nil && bytes.Equal(topic, d.latestFrom.Topic) && bytes.Equal(m.Origin.Table, d.latestFrom.Table) {
		return d.latest
	}
	d.route = append(append(append(d.route[:0], topic...), 0), m.Origin.Table...)
	s, ok := d.routes[string(d.route)]
	if !ok {
		s = d.batchOf(d.job.resolve(d.job.topicOf(d.arrival.topic, &m.Origin), string(m.Origin.Table)))
		d.routes[string(d.route)] = s
	}
	if s != nil {
		d.latest, d.latestFrom = s, debezium.Origin{Topic: append(d.latestFrom.Topic[:0], topic...), Table: append(d.latestFrom.Table[:0], m.Origin.Table...)}
	}
	return s
}

func (d *decoder) batchOf(t *target) *partialBatch {
	if t == nil {
		return nil
	}
	s := d.batches[t]
	if s == nil {
		s = &partialBatch{target: t, events: d.buffer, refusal: t.refusal}
		if s.refusal == nil {
			s.builder, s.refusal = debezium.NewBuilder(t.Table, d.inherited[t], d.job.unavailable, &d.arena)
		}
		d.batches[t], d.buffer = s, nil
	}
	return s
}

var errNoTable = errors.New("the record has no topic and no source, so it names no table: give the table, with ?table= or HUDI_TABLE_NAME")

func (d *decoder) apply(s *partialBatch, m *debezium.Message) {
	if m.Kind == lakefmt.Tombstone && (s == nil || d.job.isAmbiguous(s.target, m)) {
		d.skip(skipTombstone)
		return
	}
	if s == nil {
		d.deadLetter(nil, errNoTable)
		return
	}
	if s.refusal != nil {
		return
	}
	if m.Kind == lakefmt.Tombstone && s.target.Config.Keyless {
		d.skip(skipTombstone)
		return
	}
	first := len(s.events)
	var err error
	if s.events, err = s.builder.Append(s.events, m); err != nil {
		d.refuse(s, m, err)
		return
	}
	if s.builder.Inferred {
		d.job.needOrder()
	}
	for i := first; i < len(s.events); i++ {
		d.label(&s.events[i])
	}
	d.deletedKey = d.deletedKey[:0]
	if m.Kind == lakefmt.Delete {
		d.deletedKey = append(d.deletedKey, d.topicAndKey(m)...)
	}
	if d.letter != nil {
		s.mended = append(s.mended, d.letter.ID)
	}
}

// label records how an event arrived, in case the table makes a dead letter of it.
func (d *decoder) label(e *lakefmt.Event) {
	a := &d.arrival
	if d.formatted != a.form {
		d.formatted, d.format = a.form, a.form.format(nil, "")
	}
	e.Place, e.Raw, e.Format = a.place, a.raw, d.format
	if a.record != nil && (e.Kind != lakefmt.Put || a.headers.valueSchema != "" || a.headers.unchanged != "") {
		// Raw is only the value. Replaying a delete also needs the Kafka key, and a row may need its headers.
		e.Format = a.form.format(a.record, d.job.unchangedHeader)
	}
	if d.letter != nil {
		e.SetAside = d.letter.Instant
	}
}

// refuseFormat keeps a table's whole batch out, because of a record in a format that is not read.
func (d *decoder) refuseFormat(s *partialBatch, err error) {
	err = fmt.Errorf("%s: %w", d.arrival.place, err)
	if s == nil {
		d.job.stop(asSetting(err))
	} else if s.refusal == nil {
		s.refusal = err
	}
}

// refuse handles a builder's error: a wrong setting refuses the whole batch, and a bad record becomes a dead letter.
func (d *decoder) refuse(s *partialBatch, m *debezium.Message, err error) {
	switch {
	case errors.Is(err, debezium.ErrNoKey) && m.Kind == lakefmt.Tombstone, errors.Is(err, debezium.ErrNeedless):
		d.skip(skipTombstone)
		return
	case m.Kind == lakefmt.Tombstone && d.letter != nil: // It stays a dead letter, and holds up no other.
	case errors.Is(err, ErrSetting):
		if m.Kind == lakefmt.Tombstone {
			d.job.needOrder() // Another decoder may have its delete.
		}
		s.refusal = fmt.Errorf("%s: %w", d.arrival.place, err)
		return
	case errors.Is(err, lakefmt.ErrTooLarge) && !d.job.req.Acknowledged:
		d.job.stop(fmt.Errorf("%s: %w", d.arrival.place, err))
	case errors.Is(err, debezium.ErrSuspect):
		s.suspects++
		if s.firstSuspect == nil {
			s.firstSuspect = fmt.Errorf("%s: %w", d.arrival.place, err)
		}
	}
	d.deadLetter(s, err)
}

// deadLetter keeps a bad record. One that names no table goes to the table of the record before it.
func (d *decoder) deadLetter(s *partialBatch, cause error) {
	a := &d.arrival
	if d.letter != nil {
		d.job.unmended = append(d.job.unmended, Unmended{ID: d.letter.ID, Reason: cause.Error()})
		return
	}
	letter := lakefmt.DeadLetter{Place: a.place, Reason: cause.Error(), Raw: a.raw, Format: a.form.format(a.record, d.job.unchangedHeader)}
	d.arena.Size += int64(len(letter.Reason) + len(letter.Format))
	if s == nil {
		s, d.strays = d.latest, append(d.strays, a.place.Record)
	}
	if s == nil {
		if d.inherited != nil {
			d.job.needOrder() // The record before it is another decoder's.
		}
		d.unrouted = append(d.unrouted, letter)
		return
	}
	s.bad = append(s.bad, letter)
}
