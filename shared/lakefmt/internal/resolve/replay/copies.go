package replay

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// In a table with no key, a change is known by its position and its content. That is not always unique: a snapshot or a COPY
// gives several equal rows one position. These are the change's copies. They arrive in a run, with no other position between
// them in their partition, and a resend starts another run. So each run's copies are counted: if an earlier run had three,
// then only the fourth and later copies of this one are new.

// restartTime is the least time that a connector takes to fail and send again.
const restartTime = int64(time.Second)

// run is a partition's latest stretch of records with one position.
type run struct {
	number, transaction, log, record, sent, ordinal, ended int64
}

// sighting is a change's last record in one partition, with its run there and its delivery.
type sighting struct{ stream, offset, run, delivery int64 }

// delivery is one time that the connector sent a change's copies, which may be spread over partitions.
type delivery struct{ id, sent, copies int64 }

// maxDeliveries is how many a partition may lag behind the others.
const maxDeliveries = 8

// copies is what is known of one change.
type copies struct {
	applied    int64
	sightings  []sighting
	deliveries []delivery
}

// Copy returns which copy of its change an event is, from 1, or zero for a replay. change and partition are
// the index's reserved keys for those. sure means that its request is known to be no retry.
func (j *Judge) Copy(e *Event, change, partition *index.State, sure bool) int64 {
	c := readCopies(change)
	if j.Overwrites && change.Touched != index.Now {
		c = copies{}
	}
	at := slices.IndexFunc(c.sightings, func(s sighting) bool { return s.stream == int64(e.Stream) })
	if at >= 0 && e.Stream != 0 && e.Place.Offset <= c.sightings[at].offset && e.SetAside == 0 {
		return 0
	}
	if at < 0 {
		at, c.sightings = len(c.sightings), append(c.sightings, sighting{stream: int64(e.Stream)})
	}
	here, n := &c.sightings[at], int64(1)
	switch {
	case e.Position.Log == 0 || e.Details().Alone:
	case e.SetAside == 0:
		n = c.count(e, here, advance(e, partition, sure))
	case e.Position.Snapshot || e.Stream != 0 && e.Place.Offset == here.offset+1:
		n = c.applied + 1 // A dead letter is replayed apart from its run, so it cannot be counted there.
	}
	isNew := n > c.applied
	c.applied, here.offset = max(c.applied, n), max(here.offset, e.Place.Offset)
	c.write(change)
	if !isNew {
		return 0
	}
	return n
}

// count adds an event to its delivery, and returns how many copies that has had.
func (c *copies) count(e *Event, here *sighting, run int64) int64 {
	sent := e.Details().Sent
	at := slices.IndexFunc(c.deliveries, func(d delivery) bool {
		if here.run == run || here.delivery == d.id {
			return here.run == run && here.delivery == d.id
		}
		if e.Position.Snapshot {
			return d.id > here.delivery
		}
		return sent != d.sent && max(sent-d.sent, d.sent-sent) < restartTime
	})
	if at < 0 {
		next := delivery{id: 1}
		if n := len(c.deliveries); n > 0 {
			next.id += c.deliveries[n-1].id
		}
		c.deliveries = append(c.deliveries[max(len(c.deliveries)+1-maxDeliveries, 0):], next)
		at = len(c.deliveries) - 1
	}
	d := &c.deliveries[at]
	d.sent, d.copies, here.run, here.delivery = sent, d.copies+1, run, d.id
	return d.copies
}

// ForgetCopy takes back a copy that was set aside, so that it is new when it comes again.
func ForgetCopy(change *index.State) {
	c := readCopies(change)
	c.applied--
	c.write(change)
}

var noDetails lakefmt.Keyless

// Details returns the event's Keyless, or an empty one.
func (e *Event) Details() *lakefmt.Keyless {
	if e.Keyless == nil {
		return &noDetails
	}
	return e.Keyless
}

// advance adds an event to its partition's run or starts the next, and returns the run's number.
func advance(e *Event, partition *index.State, sure bool) int64 {
	var r run
	readNumbers(partition.Extra, &r.number, &r.transaction, &r.log, &r.record, &r.sent, &r.ordinal, &r.ended)
	if r.isBrokenBy(e, sure) {
		r.number++
	}
	var ended int64
	if e.Position.Last {
		ended = 1
	}
	k := e.Details()
	partition.Extra = appendNumbers(nil, r.number, int64(e.Position.Transaction), int64(e.Position.Log), int64(e.Place.Record), k.Sent, k.Ordinal, ended)
	partition.Touched = index.Now
	return r.number
}

func (r *run) isBrokenBy(e *Event, sure bool) bool {
	p, k := &e.Position, e.Details()
	later := k.Sent - r.sent
	switch {
	case r.transaction != int64(p.Transaction), r.ended != 0, p.First, later < 0:
		return true
	case r.log != int64(p.Log):
		// A numbered transaction is one position, since its replicas log it elsewhere. Its next statement lies just ahead.
		const near = 1 << 24
		return p.Transaction == 0 || p.Log-uint64(r.log) > near
	case e.Stream == 0 && (!sure || !p.Snapshot) && int64(e.Place.Record) <= r.record && later == 0:
		return true // With no offsets, only the clock tells the next request from a retry.
	case p.Snapshot:
		return false
	case k.Ordinal == r.ordinal+1 && r.ordinal != 0:
		return false
	case k.Ordinal == 0 || k.Ordinal > r.ordinal:
		return later >= restartTime
	}
	// Each statement of a compressed transaction counts its rows from the start.
	return p.Digest == 0 || later == 0 || later >= restartTime
}

func readCopies(change *index.State) (c copies) {
	var deliveries int64
	for rest := readNumbers(change.Extra, &c.applied, &deliveries); len(rest) > 0; deliveries-- {
		if deliveries > 0 {
			var d delivery
			rest = readNumbers(rest, &d.id, &d.sent, &d.copies)
			c.deliveries = append(c.deliveries, d)
			continue
		}
		var s sighting
		rest = readNumbers(rest, &s.stream, &s.offset, &s.run, &s.delivery)
		c.sightings = append(c.sightings, s)
	}
	return c
}

func (c *copies) write(change *index.State) {
	change.Extra, change.Touched = appendNumbers(nil, c.applied, int64(len(c.deliveries))), index.Now
	for _, d := range c.deliveries {
		change.Extra = appendNumbers(change.Extra, d.id, d.sent, d.copies)
	}
	for _, s := range c.sightings {
		change.Extra = appendNumbers(change.Extra, s.stream, s.offset, s.run, s.delivery)
	}
}

// Owe records in debts that an update or a delete found no equal row, since another partition may yet bring the insert.
// Any equal insert up to the source's latest change will do, because a later delete may have taken the row that this one meant.
func (j *Judge) Owe(e *Event, debts *index.State) {
	const maxBytes = 32 << 10
	head := j.sourceOf(e).Head
	if head.Time == 0 {
		head.Log = e.Position.Log
	}
	if len(debts.Extra) < maxBytes {
		debts.Extra, debts.Touched = appendNumbers(slices.Clip(debts.Extra), head.Time, int64(head.Log)), index.Now
	}
}

// Repay reports whether a debt cancels an event's new row, and removes that debt.
func (e *Event) Repay(debts *index.State) bool {
	p := &e.Position
	for rest := debts.Extra; len(rest) > 0; {
		var time, log int64
		before := debts.Extra[:len(debts.Extra)-len(rest)]
		rest = readNumbers(rest, &time, &log)
		if p.Time < time || (p.Time == time || p.Snapshot) && p.Log != 0 && p.Log <= uint64(log) {
			debts.Extra, debts.Touched = slices.Concat(before, rest), index.Now
			return true
		}
	}
	return false
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func readNumbers(b []byte, into ...*int64) (rest []byte) {
	for _, n := range into {
		var size int
		if *n, size = binary.Varint(b); size <= 0 {
			return nil
		}
		b = b[size:]
	}
	return b
}
