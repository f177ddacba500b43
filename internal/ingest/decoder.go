package ingest

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/internal/source/debezium"
	"github.com/cdclake/cdclake/internal/source/jsontape"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// decoder turns a run of a request's records into events, on one goroutine.
type decoder struct {
	job *job
	// guessed means that the records were found by Splitter.Lines.
	guessed bool
	// room is where the first table's events go.
	room []lakefmt.Event
	// taught holds what the first records have settled, if another decoder read them.
	taught map[*target]debezium.Lesson

	shares  map[*target]*share
	skipped map[string]int
	// strays holds the bad records that no table can be found for.
	strays []lakefmt.DeadLetter

	arrival    arrival
	outer      jsontape.Tape
	key, value half
	reader     *debezium.Reader
	arena      debezium.Arena
	// letter is the dead letter that is being taken again, if any.
	letter *lakefmt.DeadLetter

	// These spare work on a record that is like the one before it.
	routes         map[string]*share
	route          []byte
	latest         *share
	latestFrom     debezium.Origin
	topic, format  string
	formatted      form
	deletedKey     []byte
	unknownSchemas map[string]error
}

// share is one decoder's part of a table's batch.
type share struct {
	target  *target
	builder *debezium.Builder
	events  []lakefmt.Event
	bad     []lakefmt.DeadLetter
	mended  []string
	// suspects counts the bad records that a setting may be to blame for, and suspicion is the first.
	suspects  int
	suspicion error
	// refusal is what keeps the whole batch out of the table.
	refusal error
}

func newDecoder(j *job, guessed bool, room []lakefmt.Event) *decoder {
	d := &decoder{
		job: j, guessed: guessed, room: room, key: half{isKey: true},
		shares: map[*target]*share{}, skipped: map[string]int{}, routes: map[string]*share{}, unknownSchemas: map[string]error{},
	}
	d.reader = debezium.NewReader(&d.outer, &d.key.tape, &d.value.tape)
	return d
}

func (d *decoder) arrive(raw []byte, f form, place lakefmt.Place) *arrival {
	d.arrival = arrival{raw: raw, form: f, place: place, topic: d.arrival.topic[:0]}
	return &d.arrival
}

// take finishes the record that has arrived. Err says why it could not be parsed.
func (d *decoder) take(err error) {
	a := &d.arrival
	a.input.NewKey, a.input.OldKey, a.input.Plain, a.input.Delete = a.headers.newKey, a.headers.oldKey, a.form.rows, a.form.deletes
	if err != nil {
		a.input.Value = jsontape.Value{}
	}
	m, readErr := d.reader.Read(&a.input)
	if err == nil {
		err = readErr
	}
	switch {
	case errors.Is(err, jsontape.ErrLimit) && !d.job.req.Acknowledged:
		d.job.stop(tooLarge("%s is %w", a.place, err))
	case err != nil:
		d.setAside(d.shareFor(m), err)
	case m.Skip != "":
		d.skip(m.Skip)
	case m.Kind == lakefmt.Tombstone && (m.RawKey() == nil || bytes.Equal(d.deleteOf(m), d.deletedKey)):
		d.skip(skipTombstone)
	default:
		d.apply(d.shareFor(m), m)
	}
}

// deleteOf identifies a key in its topic. The result is valid until the next route is looked up.
func (d *decoder) deleteOf(m *debezium.Message) []byte {
	d.route = append(append(d.route[:0], d.arrival.topic...), m.RawKey()...)
	return d.route
}

func (d *decoder) skip(reason string) {
	d.skipped[reason]++
	if d.letter != nil {
		if s := d.shareOf(d.job.resolve("", "")); s != nil {
			s.mended = append(s.mended, d.letter.ID)
		}
	}
}

// shareFor returns the share of the message's table, or nil if it names none.
func (d *decoder) shareFor(m *debezium.Message) *share {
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
		s = d.shareOf(d.job.resolve(string(topic), string(m.Origin.Table)))
		d.routes[string(d.route)] = s
	}
	if s != nil {
		d.latest, d.latestFrom = s, debezium.Origin{Topic: append(d.latestFrom.Topic[:0], topic...), Table: append(d.latestFrom.Table[:0], m.Origin.Table...)}
	}
	return s
}

func (d *decoder) shareOf(t *target) *share {
	if t == nil {
		return nil
	}
	s := d.shares[t]
	if s == nil {
		s = &share{target: t, events: d.room, refusal: t.refusal}
		if s.refusal == nil {
			s.builder, s.refusal = debezium.NewBuilder(t.Table, d.taught[t], d.job.markers, &d.arena)
		}
		d.shares[t], d.room = s, nil
	}
	return s
}

var errNoTable = errors.New("the record has no topic and no source, so it names no table: give the table, with ?table= or HUDI_TABLE_NAME")

func (d *decoder) apply(s *share, m *debezium.Message) {
	if m.Kind == lakefmt.Tombstone && (s == nil || d.job.isAmbiguous(s.target, m)) {
		d.skip(skipTombstone)
		return
	}
	if s == nil {
		d.setAside(nil, errNoTable)
		return
	}
	if s.refusal != nil {
		return
	}
	first := len(s.events)
	var err error
	if s.events, err = s.builder.Append(s.events, m); err != nil {
		d.refuse(s, m, err)
		return
	}
	if s.builder.Learned {
		d.job.needOrder()
	}
	for i := first; i < len(s.events); i++ {
		d.label(&s.events[i])
	}
	d.deletedKey = d.deletedKey[:0]
	if m.Kind == lakefmt.Delete {
		d.deletedKey = append(d.deletedKey, d.deleteOf(m)...)
	}
	if d.letter != nil {
		s.mended = append(s.mended, d.letter.ID)
	}
}

// label says how an event arrived, in case the table sets it aside.
func (d *decoder) label(e *lakefmt.Event) {
	a := &d.arrival
	if d.formatted != a.form {
		d.formatted, d.format = a.form, a.form.format(nil)
	}
	e.Place, e.Raw, e.Format = a.place, a.raw, d.format
	if a.record != nil && (e.Kind != lakefmt.Put || a.headers.valueSchema != "") {
		// A row holds its own key, but not the header that names its schema.
		e.Format = a.form.format(a.record)
	}
	if d.letter != nil {
		e.SetAside = d.letter.Instant
	}
}

// refuse sorts a builder's error by whose fault it is.
func (d *decoder) refuse(s *share, m *debezium.Message, err error) {
	switch {
	case errors.Is(err, debezium.ErrNoKey) && m.Kind == lakefmt.Tombstone:
		d.skip(skipTombstone)
		return
	case errors.Is(err, ErrSetting):
		s.refusal = err
		return
	case errors.Is(err, lakefmt.ErrTooLarge) && !d.job.req.Acknowledged:
		d.job.stop(fmt.Errorf("%s: %w", d.arrival.place, err))
	case errors.Is(err, debezium.ErrSuspect):
		s.suspects++
		if s.suspicion == nil {
			s.suspicion = fmt.Errorf("%s: %w", d.arrival.place, err)
		}
	}
	d.setAside(s, err)
}

// setAside keeps a bad record. One that names no table stays with the record before it.
func (d *decoder) setAside(s *share, cause error) {
	a := &d.arrival
	if d.letter != nil {
		d.job.unmended = append(d.job.unmended, Unmended{ID: d.letter.ID, Reason: cause.Error()})
		return
	}
	letter := lakefmt.DeadLetter{Place: a.place, Reason: cause.Error(), Raw: a.raw, Format: a.form.format(a.record)}
	d.arena.Size += int64(len(letter.Reason) + len(letter.Format))
	if s == nil {
		s = d.latest
	}
	if s == nil {
		if d.taught != nil {
			d.job.needOrder() // The record before it is another decoder's.
		}
		d.strays = append(d.strays, letter)
		return
	}
	s.bad = append(s.bad, letter)
}
