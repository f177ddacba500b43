package connect

import (
	"context"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/sleep"
)

// grace is how long a rebalance waits for the batch in flight, and a shutdown for all that is queued.
const grace = 10 * time.Second

// lane is one topic's queue, and the goroutine that sends it.
// The topic's partitions share a batch, which then makes one commit and not several that race.
type lane struct {
	*consumer
	topic      string
	partitions map[int32]*partition
	// queue starts with the batch in flight.
	queue []*kgo.Record
	bytes int
	// next is the batch after that one. It keeps its age until a batch empties the queue.
	next waiter
	// paused means that the queue is full, so the topic is not fetched.
	paused bool
	// immediate is what the sink last said in [Receipt.Immediate].
	immediate bool
	// limit is the most records of a batch. It halves when the sink refuses one, and grows back slowly.
	limit int
	// failures counts the attempts since the last success, and failure describes the latest.
	failures int
	failure  string
	pauses   backoff.ExponentialBackOff

	// stop ends the goroutine and waits for it.
	stop func()
}

func newLane(c *consumer, topic string) *lane {
	l := &lane{
		consumer: c, topic: topic, partitions: map[int32]*partition{}, limit: c.BatchRecords,
		next:   waiter{wakeup: make(chan struct{}, 1)},
		pauses: backoff.ExponentialBackOff{InitialInterval: c.Backoff, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: maxBackoff},
	}
	l.start()
	return l
}

func (l *lane) start() {
	sending, abort := context.WithCancel(context.Background())
	running, stop := context.WithCancel(sending)
	done := make(chan struct{})
	l.stop = func() {
		defer abort()
		defer time.AfterFunc(grace, abort).Stop()
		stop()
		<-done
	}
	go func() {
		defer close(done)
		l.run(running, sending)
	}()
}

// run sends batches as they fall due, until running is done. Sending outlives it by the grace period.
func (l *lane) run(running, sending context.Context) {
	for {
		tookTurn := l.await(running)
		if running.Err() != nil || l.slots.Acquire(running, 1) != nil {
			break
		}
		pause := l.deliver(sending, tookTurn)
		l.slots.Release(1)
		sleep.For(running, pause)
	}
	for l.mustFlush() && l.slots.Acquire(sending, 1) == nil {
		l.deliver(sending, false)
		l.slots.Release(1)
	}
}

// mustFlush reports records that should go before the process ends. A topic that is failing
// leaves them in Kafka, and so does a rebalance, after which their next owner reads them.
func (l *lane) mustFlush() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopping.Err() != nil && len(l.queue) > 0 && l.failures == 0
}

// release forgets some partitions, and ends the lane with its last.
func (l *lane) release(ids []int32) {
	l.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		delete(l.partitions, id)
		l.Metrics.forget(topicPartition{l.topic, id})
	}
	before := l.bytes
	l.queue = slices.DeleteFunc(l.queue, func(r *kgo.Record) bool { return l.partitions[r.Partition] == nil })
	l.growLocked(sizeOf(l.queue...) - before)
	if len(l.partitions) == 0 {
		delete(l.lanes, l.topic)
		return
	}
	if len(l.queue) == 0 {
		l.next.since = time.Time{}
	}
	l.failures = 0
	l.pauses.Reset()
	l.start()
}

func (l *lane) addLocked(fetched kgo.FetchPartition) {
	p := l.partitions[fetched.Partition]
	if p == nil || p.stopped != "" {
		return
	}
	p.fetchErr = fetched.Err
	if len(fetched.Records) == 0 {
		return
	}
	// The client can move an offset up to the start of the log, with no error, when it first meets a partition.
	if fetched.Records[0].Offset > p.fetched && fetched.LogStartOffset > p.fetched {
		l.haltLocked(p, p.fetched, offsetRange{fetched.LogStartOffset, fetched.HighWatermark})
		return
	}
	p.fetched = fetched.Records[len(fetched.Records)-1].Offset + 1
	if l.next.since.IsZero() {
		l.next.since = time.Now()
	}
	l.queue = append(l.queue, fetched.Records...)
	l.growLocked(sizeOf(fetched.Records...))
	l.next.wake()
}

// growLocked fetches no further than the batch after the one in flight, so a topic that is stuck holds little memory.
// Even when the shared buffer is full, each topic may hold a little. Otherwise a few stuck
// topics would make every other's batch count as full at one record, and escape the rate.
func (l *lane) growLocked(bytes int) {
	l.bytes += bytes
	l.buffered += bytes
	l.Share.Count(int64(bytes))
	reserve := l.Buffer / 4 / len(l.lanes)
	full := l.bytes >= 2*l.BatchBytes || l.buffered >= l.Buffer && l.bytes > reserve
	if full && !l.paused {
		l.client.PauseFetchTopics(l.topic)
	} else if !full && l.paused {
		l.client.ResumeFetchTopics(l.topic)
	}
	l.paused = full
}

// await returns once a batch is due or ctx is done. It reports whether the batch took a turn from the pacer.
func (l *lane) await(ctx context.Context) (tookTurn bool) {
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pacer.leave(&l.next)
	}()
	for {
		wait, tookTurn := l.untilDue()
		if wait <= 0 {
			return tookTurn
		}
		select {
		case <-time.After(wait):
		case <-l.next.wakeup:
		case <-ctx.Done():
			return false
		}
	}
}

// untilDue returns how long the next batch must wait, unless the lane is woken first.
func (l *lane) untilDue() (wait time.Duration, tookTurn bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	age := time.Since(l.next.since)
	full := len(l.queue) >= l.limit || l.bytes >= l.BatchBytes || l.paused
	switch {
	case len(l.queue) == 0:
		return time.Hour, false
	case full:
		return 0, false
	case l.failures > 0:
		// Backoff paces a retry. As the oldest batch it would take the turns of the healthy topics.
		return 0, false
	case age < l.BatchWait:
		return l.BatchWait - age, false
	case l.immediate || age >= maxPacedWait:
		return 0, false
	}
	tookTurn, wait = l.pacer.take(&l.next)
	return min(wait, maxPacedWait-age), tookTurn
}

// cut returns as much of the queue as fits in a batch.
func (l *lane) cut() []*kgo.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for bytes := 0; n < min(len(l.queue), l.limit); n++ {
		bytes += sizeOf(l.queue[n])
		if bytes > l.BatchBytes && n > 0 {
			break
		}
	}
	if n == len(l.queue) {
		l.next.since = time.Time{}
	}
	return l.queue[:n:n]
}

// sizeOf counts what records take in memory, and roughly in a request.
func sizeOf(records ...*kgo.Record) (bytes int) {
	const overhead = 200
	for _, r := range records {
		bytes += overhead + len(r.Key) + len(r.Value)
		for _, header := range r.Headers {
			bytes += len(header.Key) + len(header.Value)
		}
	}
	return bytes
}
