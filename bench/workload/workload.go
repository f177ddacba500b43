// Package workload makes the benchmark's input: Debezium's events for a shop's orders table.
// The same options always give the same bytes.
package workload

import (
	"iter"
	"math/rand/v2"
)

// Options chooses the table's size and the variant.
type Options struct {
	// Rows is the size of the snapshot.
	Rows int
	// UUIDKeys makes keys random text in place of rising integers.
	UUIDKeys bool
	// Even spreads updates and deletes over all keys in place of favouring the newest tenth.
	Even bool
	// Schemas puts Kafka Connect's schema in every event.
	Schemas bool
}

// Source is the database. It remembers one number for each order, from which the row follows.
type Source struct {
	Options
	random *rand.Rand
	// written holds the number of the event that last wrote each order, or zero once it is deleted.
	written []uint32
	events  uint32
}

// New returns an empty database.
func New(o Options) *Source { return &Source{Options: o, random: rand.New(rand.NewPCG(1, 2))} }

// Snapshot loads the table, and yields its events in batches. Each is valid until the next.
func (s *Source) Snapshot(size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var batch []byte
		for len(s.written) < s.Rows {
			batch = batch[:0]
			for range min(size, s.Rows-len(s.written)) {
				batch = s.apply(batch, 'r', len(s.written))
			}
			if !yield(batch) {
				return
			}
		}
	}
}

// Changes makes n changes and returns their events, one a line.
func (s *Source) Changes(n int) []byte { return s.Partitioned(n, 1)[0] }

// Partitioned is Changes with the events shared out by key, as among the partitions of a Kafka topic.
func (s *Source) Partitioned(n, partitions int) [][]byte {
	batches := make([][]byte, partitions)
	for range n {
		op, order := s.choose()
		batches[order%partitions] = s.apply(batches[order%partitions], op, order)
	}
	return batches
}

// choose gives 20% inserts, 70% updates and 10% deletes.
func (s *Source) choose() (op byte, order int) {
	switch dice := s.random.IntN(10); {
	case dice < 2:
		return 'c', len(s.written)
	case dice < 9:
		return 'u', s.liveOrder()
	}
	return 'd', s.liveOrder()
}

func (s *Source) liveOrder() int {
	span := len(s.written)
	if !s.Even && s.random.IntN(10) < 8 {
		span /= 10
	}
	for ; ; span = min(span+1, len(s.written)) { // It widens, in case all of a tiny span is deleted.
		if order := len(s.written) - 1 - s.random.IntN(max(span, 1)); s.written[order] != 0 {
			return order
		}
	}
}

func (s *Source) apply(batch []byte, op byte, order int) []byte {
	s.events++
	if order == len(s.written) {
		s.written = append(s.written, 0)
	}
	if op == 'd' {
		defer func() { s.written[order] = 0 }()
	} else {
		s.written[order] = s.events
	}
	return s.appendEvent(batch, op, s.row(order))
}

// Digest sums up the rows that the table should hold now.
func (s *Source) Digest() (d Digest) {
	for order, event := range s.written {
		if event != 0 {
			d.Add(s.row(order))
		}
	}
	return d
}
