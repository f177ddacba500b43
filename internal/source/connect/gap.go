package connect

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// topicPartition names a partition. In [Skips], an empty topic or a negative id stands for any.
type topicPartition struct {
	topic string
	id    int32
}

func (p topicPartition) String() string { return fmt.Sprintf("%s:%d", p.topic, p.id) }

// partition is this member's progress in one.
type partition struct {
	topicPartition
	// taken is the first offset that the sink has not taken, and fetched the first that is not yet queued.
	taken, fetched int64
	// stopped describes the gap at which it has stopped.
	stopped string
	// fetchErr is what Kafka said to the latest fetch.
	fetchErr error
}

// offsetRange is the offsets that Kafka holds, from start up to end.
type offsetRange struct{ start, end int64 }

func (s offsetRange) includes(offset int64) bool { return s.start <= offset && offset <= s.end }

// Skips says where partitions go on after a gap. It never repeats records, so it can stay in place across restarts.
type Skips map[topicPartition]int64

const earliest = -1

var skipSyntax = regexp.MustCompile(`^(?:([A-Za-z0-9._-]+)(?::(\d{1,9}))?=)?(earliest|\d{1,18})$`)

// ParseSkips reads values of the form [TOPIC[:PARTITION]=]OFFSET, where the offset can be "earliest".
func ParseSkips(values ...string) (Skips, error) {
	skips := Skips{}
	for _, value := range values {
		parts := skipSyntax.FindStringSubmatch(strings.TrimSpace(value))
		if parts == nil {
			return nil, fmt.Errorf("--from-offset is %q: write earliest, TOPIC=earliest or TOPIC:PARTITION=OFFSET", value)
		}
		at, offset := topicPartition{parts[1], -1}, int64(earliest)
		if id, err := strconv.ParseInt(parts[2], 10, 32); err == nil {
			at.id = int32(id)
		}
		if n, err := strconv.ParseInt(parts[3], 10, 64); err == nil {
			offset = n
		}
		skips[at] = offset
	}
	return skips, nil
}

// resume returns the offset to read in place of next. Only an offset that is given
// for this very partition passes over records that Kafka still holds.
func (s Skips) resume(at topicPartition, next int64, log offsetRange) int64 {
	if offset, ok := s[at]; ok && log.includes(offset) && (offset > next || !log.includes(next)) {
		return offset
	}
	for _, scope := range []topicPartition{at, {at.topic, -1}, {"", -1}} {
		if offset, ok := s[scope]; ok && !log.includes(next) && (offset == earliest || offset == log.start) {
			return log.start
		}
	}
	return next
}

// beginLocked moves a newly assigned partition as the skips say, and reports whether it did.
// If that leaves it at a gap, it stops.
func (c *consumer) beginLocked(p *partition, logs map[topicPartition]offsetRange) bool {
	log, known := logs[p.topicPartition]
	if !known {
		return false // the first fetch will tell
	}
	from := p.taken
	p.taken = c.Skips.resume(p.topicPartition, from, log)
	if p.taken != from {
		c.Log.Warn("going on as --from-offset says", "topic", p.topic, "partition", p.id, "from", from, "to", p.taken)
	}
	if !log.includes(p.taken) {
		c.haltLocked(p, p.taken, log)
	}
	return p.taken != from
}

// outOfRange stops a partition whose next offset Kafka refused. If Kafka cannot say what it holds, the next fetch leads here again.
func (c *consumer) outOfRange(ctx context.Context, topic string, id int32) {
	log, known := c.logRanges(ctx, topic)[topicPartition{topic, id}]
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.lanes[topic]; l != nil && known {
		if p := l.partitions[id]; p != nil && p.stopped == "" && !log.includes(p.fetched) {
			c.haltLocked(p, p.fetched, log)
		}
	}
}

func (c *consumer) haltLocked(p *partition, next int64, log offsetRange) {
	gap := fmt.Sprintf("the next offset is %d but Kafka's earliest is %d, so offsets %d to %d were dropped unread",
		next, log.start, next, log.start-1)
	if next > log.end {
		gap = fmt.Sprintf("the next offset is %d but Kafka's log ends at %d, so the topic was made anew or lost its tail", next, log.end)
	}
	p.stopped = fmt.Sprintf("%s; to go on, restart with --from-offset %s=%d, and have Debezium take a snapshot of what is missing",
		gap, p.topicPartition, log.start)
	c.client.PauseFetchPartitions(map[string][]int32{p.topic: {p.id}})
	c.Log.Error("a partition has stopped", "topic", p.topic, "partition", p.id, "error", p.stopped)
}
