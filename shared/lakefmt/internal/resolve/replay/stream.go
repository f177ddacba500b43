package replay

import (
	"bytes"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// Names turns an event's names into the hashes that the index stores. It remembers the last, since neighbouring events mostly share them.
type Names struct {
	place  lakefmt.Place
	stream uint64
	life   uint32
	origin *lakefmt.Origin
	hashes index.Origin
}

// partitionBits is the part of a Stream that is not its topic's.
const partitionBits = 24

// Fill sets an event's Stream, Life and Origin. Each is zero where the event has no such name.
func (n *Names) Fill(e *Event) {
	if place := &e.Place; place.Topic != "" {
		if place.Topic != n.place.Topic || place.Partition != n.place.Partition || place.TopicID != n.place.TopicID {
			n.place, n.life = *place, shortHash(place.TopicID)
			n.stream = xxhash.Sum64String(place.Topic)>>partitionBits<<partitionBits | 1<<(partitionBits-1) | uint64(place.Partition)
		}
		e.Stream, e.Life = n.stream, n.life
	}
	if origin := e.Position.Origin; origin != nil {
		if origin != n.origin {
			n.origin, n.hashes = origin, index.Origin{Table: shortHash(origin.Table), Server: shortHash(origin.Server)}
		}
		e.Origin = n.hashes
	}
}

func shortHash(name string) uint32 {
	if name == "" {
		return 0
	}
	return max(uint32(xxhash.Sum64String(name)), 1)
}

func sameTopic(a, b uint64) bool    { return a != 0 && a>>partitionBits == b>>partitionBits }
func topicsDiffer(a, b uint64) bool { return a != 0 && b != 0 && !sameTopic(a, b) }

// SeenOffset reports whether the key has had this record, or a later one of the same topic partition.
func (e *Event) SeenOffset() bool {
	if e.Stream == 0 || e.Stream != e.Key.Stream {
		return false
	}
	order := e.topicOrder()
	return order < 0 || order == 0 && e.Place.Offset <= e.Key.Offset
}

// topicOrder is above zero if a record's topic was made anew since its key's last record, and below zero if it is the other way round.
func (e *Event) topicOrder() int {
	k, sent := e.Key, e.Place.Time
	var later bool
	switch {
	case e.Life != 0 && e.Life == k.Life:
		return 0
	case differ(e.Life, k.Life) && older(sent, k.Sent), k.is(index.Remade) && wellAfter(k.Sent, sent):
		return -1
	case differ(e.Life, k.Life):
		return 1
	case e.Place.Offset > k.Offset:
	case sent != 0 && k.Sent != 0:
		later = wellAfter(sent, k.Sent)
	default:
		// No record is written after it is committed here, though the two clocks may be minutes apart.
		const clocks = 10 * time.Minute
		later = wellAfter(e.Position.Time, k.latest()) || k.Touched > 0 && sent > int64(k.Touched)+clocks.Milliseconds()
	}
	if later {
		return 1
	}
	return 0
}

// isLateFromOtherPartition reports a record that is older than its key's last, which was in another partition of the topic.
// That happens once partitions are added.
func (e *Event) isLateFromOtherPartition() bool {
	p, k := &e.Position, e.Key
	if !sameTopic(e.Stream, k.Stream) {
		return false
	}
	if !p.Snapshot && p.Time != 0 && k.Time != 0 && p.Time != k.Time {
		return p.Time < k.Time
	}
	return older(e.Place.Time, k.Sent)
}

// IsStaleTombstone reports a tombstone that deletes nothing: it follows a delete, or is from where the key no longer is.
func (e *Event) IsStaleTombstone() bool {
	k := e.Key
	switch {
	case !k.Live || k.is(index.AfterDelete) || e.SeenOffset():
		return true
	case e.Stream == 0 || e.Stream == k.Stream:
		return false
	case topicsDiffer(e.Stream, k.Stream):
		return k.Origin.Table != 0 && (sameTopic(e.Stream, k.Left) || older(e.Place.Time, k.Sent))
	case e.Place.Time != 0 && k.Sent != 0 && e.Place.Time != k.Sent:
		return e.Place.Time < k.Sent
	}
	return e.Stream == k.Left && k.Origin.Table != 0
}

// SurelyAfter reports whether an event cannot be a resend of another of its key, or of one before that.
func (e *Event) SurelyAfter(other *Event) bool {
	if e.Position.Log != 0 {
		return other.Position.Log != 0 && e.Position.Log > other.Position.Log && !e.Origin.Differs(other.Origin)
	}
	return e.Stream == 0 || e.Stream == other.Stream && e.Place.Offset > other.Place.Offset
}

// Repeats reports whether an event is the same record as another of its key.
func (e *Event) Repeats(other *Event) bool {
	return other.Action == e.Action && other.Position.Log == e.Position.Log && !e.Origin.Differs(other.Origin) && bytes.Equal(other.Row, e.Row) &&
		(e.Position.Log != 0 || other.Stream == e.Stream && other.Place.Offset == e.Place.Offset)
}

// equalsRow reports whether an event's row is known to be the stored one.
func (e *Event) equalsRow() bool { return e.Key.Row != nil && bytes.Equal(e.NewRow, e.Key.Row) }
