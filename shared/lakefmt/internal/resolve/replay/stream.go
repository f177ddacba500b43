package replay

import (
	"bytes"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Streams names topic partitions by a hash, which the index stores. It remembers the last, since neighbouring records mostly share one.
type Streams struct {
	last lakefmt.Place
	hash uint64
}

// Of returns the hash of a record's topic partition, or zero if it has none.
func (s *Streams) Of(place *lakefmt.Place) uint64 {
	if place.Topic == "" {
		return 0
	}
	if place.Topic != s.last.Topic || place.Partition != s.last.Partition {
		s.last, s.hash = *place, xxhash.Sum64String(place.Topic)&^0xffffff|1<<23|uint64(place.Partition)
	}
	return s.hash
}

// SurelyAfter reports whether an event cannot be a resend of another of its key, or of one before that.
func (e *Event) SurelyAfter(other *Event) bool {
	if e.Position.Log != 0 {
		return other.Position.Log != 0 && e.Position.Log > other.Position.Log
	}
	return e.Stream == 0 || e.Stream == other.Stream && e.Place.Offset > other.Place.Offset
}

// Repeats reports whether an event is the same record as another of its key.
func (e *Event) Repeats(other *Event) bool {
	return other.Action == e.Action && other.Position.Log == e.Position.Log && bytes.Equal(other.Row, e.Row) &&
		(e.Position.Log != 0 || other.Stream == e.Stream && other.Place.Offset == e.Place.Offset)
}
