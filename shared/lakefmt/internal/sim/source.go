package sim

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// source makes up requests. Writers share it and race, so its events also arrive out of order.
type source struct {
	rng      *rand.Rand
	ordering ordering
	keys     int
	// partitions holds the values of p. partitioned says whether they name folders.
	partitions  []string
	partitioned bool
	// operations allows others than upsert.
	operations bool
	// logs is nil for a source with one.
	logs *logs

	events, shape, marks int
	sent                 []*request
}

func (s *source) oneIn(n int) bool { return s.rng.IntN(n) == 0 }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// next returns a new request, or now and then an earlier one.
func (s *source) next() *request {
	if len(s.sent) > 0 && s.oneIn(5) {
		return s.resend(pick(s.rng, s.sent...))
	}
	if s.shape < len(shapes)-1 && s.oneIn(8) {
		s.shape++
	}
	r := &request{op: lakefmt.OpUpsert, ordering: s.ordering}
	switch {
	case s.operations && s.oneIn(2):
		s.fillOperation(r)
	case s.ordering == byPosition && (len(s.sent) == 0 && s.oneIn(2) || s.oneIn(10)):
		s.fillSnapshot(r)
	default:
		s.fillStream(r)
	}
	if r.ordering == byRequestKey {
		r.key = fmt.Sprint("request ", len(s.sent))
	}
	if s.logs != nil {
		s.logs.vary(r)
	}
	s.sent = append(s.sent, r)
	return r
}

// resend repeats a request. A connector may also start in the middle of one and go on with new events.
func (s *source) resend(r *request) *request {
	if r.ordering == byRequestKey || s.oneIn(2) {
		return r
	}
	mixed := *r
	mixed.events = append([]event{}, r.events[s.rng.IntN(len(r.events)):]...)
	mixed.events = append(mixed.events, s.event(lakefmt.Put, s.rng.IntN(s.keys)))
	if s.logs != nil {
		s.logs.reread(mixed.events)
	}
	return &mixed
}

func (s *source) fillStream(r *request) {
	for range 1 + s.rng.IntN(5) {
		e := s.event(pick(s.rng, lakefmt.Put, lakefmt.Put, lakefmt.Put, lakefmt.Delete), s.rng.IntN(s.keys))
		if e.kind == lakefmt.Put && s.ordering != byPrecombine && s.oneIn(6) {
			e.toast, e.v = true, ""
		}
		r.events = append(r.events, e)
	}
	if s.ordering != byPrecombine && s.oneIn(12) {
		e := pick(s.rng, &r.events[0], &r.events[len(r.events)/2])
		*e = event{number: e.number, kind: lakefmt.Truncate, shard: e.shard, binlog: e.binlog}
	}
}

func (s *source) fillSnapshot(r *request) {
	for _, id := range s.rng.Perm(s.keys)[:1+s.rng.IntN(s.keys)] {
		e := s.event(lakefmt.Put, id)
		e.snapshot = true
		r.events = append(r.events, e)
	}
}

func (s *source) fillOperation(r *request) {
	r.ordering = byRequestKey
	r.op = pick(s.rng, lakefmt.OpUpsert, lakefmt.OpInsert, lakefmt.OpBulkInsert, lakefmt.OpDelete,
		lakefmt.OpInsertOverwrite, lakefmt.OpInsertOverwriteTable, lakefmt.OpDeletePartition)
	switch r.op {
	case lakefmt.OpDeletePartition:
		if s.partitioned {
			r.partition = pick(s.rng, s.partitions[1:]...)
			return
		}
		r.op = lakefmt.OpDelete
	case lakefmt.OpUpsert:
		r.mark = &lakefmt.Mark{Name: "cursor", To: strconv.Itoa(s.marks + 1)}
		if s.marks > 0 {
			r.mark.From = strconv.Itoa(s.marks)
		}
		s.marks += s.rng.IntN(2)
	}
	for range 1 + s.rng.IntN(3) {
		r.events = append(r.events, s.event(lakefmt.Put, s.rng.IntN(s.keys+s.keys/2)))
	}
}

// event varies the length of keys, because the index and the files sort them differently.
func (s *source) event(kind lakefmt.EventKind, id int) event {
	s.events++
	e := event{number: s.events, kind: kind, shape: max(s.shape-s.rng.IntN(2), 0), record: record{id: strconv.Itoa(3 * id)}}
	if s.logs != nil {
		s.logs.place(&e, id)
	}
	if s.ordering == byPrecombine {
		e.at = strconv.Itoa(e.number)
	}
	// Some rows come back to the same values, which a net feed must leave out.
	e.p = s.partitions[(id+s.rng.IntN(5)/4)%len(s.partitions)]
	if kind == lakefmt.Delete || s.oneIn(4) {
		return e
	}
	e.v, e.n = fmt.Sprint("v", e.number), strconv.Itoa(s.rng.IntN(100))
	shape := shapes[e.shape]
	if shape.Index("amount") >= 0 {
		e.amount = fmt.Sprintf("%d.%02d", s.rng.IntN(100), s.rng.IntN(100))
	}
	if i := shape.Index("note"); i >= 0 && shape.Columns[i].Type.Kind == schema.String && s.oneIn(2) {
		e.note = "noted"
	}
	return e
}
