package connect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/sleep"
)

const (
	// grace is how long a rebalance or a shutdown waits for a batch in flight.
	grace      = 10 * time.Second
	maxBackoff = 15 * time.Second
	// persistent is the count of failures in a row from which a topic is reported as stopped.
	persistent = 5
)

// lane sends one topic. Its partitions share a batch, which then makes one commit and not several that race.
type lane struct {
	*consumer
	topic      string
	partitions map[int32]*partition
	// queue starts with the batch in flight. The records after that began to arrive at waiting.
	queue   []*kgo.Record
	bytes   int
	waiting time.Time
	paused  bool
	// limit is the most records of a batch. It halves when the sink refuses one, and grows back slowly.
	limit int
	// failures counts the attempts since the last success, and failure describes the latest.
	failures int
	failure  string

	arrived chan struct{}
	stop    func()
}

func newLane(c *consumer, topic string) *lane {
	l := &lane{consumer: c, topic: topic, partitions: map[int32]*partition{}, limit: c.BatchRecords, arrived: make(chan struct{}, 1)}
	l.start()
	return l
}

func (l *lane) start() {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	l.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		for batch := l.next(ctx); batch != nil; batch = l.next(ctx) {
			if pause := l.deliver(ctx, batch); pause > 0 {
				sleep.For(ctx, pause)
			}
		}
	}()
}

// release forgets some partitions, and ends the lane with its last.
func (l *lane) release(ids []int32) {
	l.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		delete(l.partitions, id)
		l.Metrics.forget(place{l.topic, id})
	}
	before := l.bytes
	l.queue = slices.DeleteFunc(l.queue, func(r *kgo.Record) bool { return l.partitions[r.Partition] == nil })
	l.growLocked(sizeOf(l.queue...) - before)
	if len(l.partitions) == 0 {
		delete(l.lanes, l.topic)
		return
	}
	l.failures = 0
	l.start()
}

func (l *lane) addLocked(fetched kgo.FetchPartition) {
	p := l.partitions[fetched.Partition]
	if p == nil || p.stopped != "" {
		return
	}
	if p.fetchErr = fetched.Err; len(fetched.Records) == 0 {
		return
	}
	// The client can move an offset up to the start of the log, with no error, when it first meets a partition.
	if fetched.Records[0].Offset > p.fetched && fetched.LogStartOffset > p.fetched {
		l.haltLocked(p, p.fetched, span{fetched.LogStartOffset, fetched.HighWatermark})
		return
	}
	p.fetched = fetched.Records[len(fetched.Records)-1].Offset + 1
	if l.waiting.IsZero() {
		l.waiting = time.Now()
	}
	l.queue = append(l.queue, fetched.Records...)
	l.growLocked(sizeOf(fetched.Records...))
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

// growLocked fetches no further than the batch after the one in flight, so a topic that is stuck holds little memory.
func (l *lane) growLocked(bytes int) {
	l.bytes += bytes
	l.buffered += bytes
	full := l.bytes >= 2*l.BatchBytes || l.bytes > 0 && l.buffered >= l.Buffer
	if full && !l.paused {
		l.client.PauseFetchTopics(l.topic)
	} else if !full && l.paused {
		l.client.ResumeFetchTopics(l.topic)
	}
	l.paused = full
}

// next waits until a batch is due. It returns nil once ctx is done.
func (l *lane) next(ctx context.Context) []*kgo.Record {
	for ctx.Err() == nil {
		batch, wait := l.head()
		var due <-chan time.Time
		if len(batch) > 0 {
			if wait <= 0 {
				return batch
			}
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-l.arrived:
		case <-ctx.Done():
		}
	}
	return nil
}

// head returns the batch that would go now, and how long it may still wait to fill.
func (l *lane) head() ([]*kgo.Record, time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for bytes := 0; n < min(len(l.queue), l.limit); n++ {
		if bytes += sizeOf(l.queue[n]); bytes > l.BatchBytes && n > 0 {
			break
		}
	}
	var wait time.Duration
	if n == len(l.queue) {
		if n < l.limit && !l.paused && l.failures == 0 {
			wait = l.BatchWait - time.Since(l.waiting)
		}
		if wait <= 0 {
			l.waiting = time.Time{}
		}
	}
	return l.queue[:n:n], wait
}

// deliver makes one attempt, and returns the pause before the next.
func (l *lane) deliver(ctx context.Context, batch []*kgo.Record) time.Duration {
	records := slices.DeleteFunc(slices.Clone(batch), func(r *kgo.Record) bool { return r.Attrs.IsControl() })
	var err error
	if len(records) > 0 {
		err = l.send(ctx, records)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.acknowledgeLocked(batch)
	} else if ctx.Err() == nil {
		return l.failLocked(batch, records, err)
	}
	return 0
}

func (l *lane) send(ctx context.Context, records []*kgo.Record) error {
	if err := l.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.slots.Release(1)
	attempt, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { sleep.For(attempt, grace); cancel() })()
	began := time.Now()
	err := l.sink.Send(attempt, records)
	l.Metrics.observe(l.topic, len(records), time.Since(began), err)
	return err
}

func (l *lane) acknowledgeLocked(batch []*kgo.Record) {
	l.client.MarkCommitRecords(slices.Clone(batch)...) // it sorts them
	for _, r := range batch {
		l.partitions[r.Partition].taken = r.Offset + 1
	}
	if l.failures > 0 {
		l.Log.Info("sending again", "topic", l.topic)
	}
	l.failures = 0
	if len(batch) == l.limit {
		l.limit = min(l.limit+l.limit/8+1, l.BatchRecords)
	}
	l.growLocked(-sizeOf(batch...))
	l.queue = slices.Delete(l.queue, 0, len(batch))
}

// failLocked splits a batch that was refused for its size or content. That lets through
// all that comes before a bad record, and in the end names it. Anything else is waited out.
func (l *lane) failLocked(batch, records []*kgo.Record, err error) time.Duration {
	e := httpapi.Classify(err)
	refused := e.Status == http.StatusRequestEntityTooLarge || e.Status == http.StatusBadRequest || e.Status == http.StatusConflict
	if refused && len(records) > 1 {
		l.limit = len(batch) / 2
		l.Log.Debug("splitting a batch", "topic", l.topic, "records", len(records), "code", e.Code)
		return 0
	}
	first := records[0]
	l.failures++
	waits := fmt.Sprintf("the topic waits at partition %d, offset %d: ", first.Partition, first.Offset)
	l.failure = waits + err.Error()
	logged := l.failure
	if refused {
		// A refusal can quote the record, so only the status has its text.
		logged = waits + "the lake refuses that record (" + e.Code + "), and cdclake status says why"
		l.failure += fmt.Sprintf("; mend that, or give the record up with --from-offset %s=%d", place{l.topic, first.Partition}, first.Offset+1)
	}
	if refused || l.failures >= persistent { // a batch that keeps running out of time may be too large as well
		l.limit = max(len(batch)/2, 1)
	}
	pause := min(l.Backoff<<min(l.failures-1, 16), maxBackoff)
	pause -= rand.N(pause/4 + 1)
	if asked, ok := errors.AsType[*retryAfter](err); ok {
		pause = max(pause, min(asked.pause, maxBackoff))
	}
	l.Log.Warn("a batch failed", "topic", l.topic, "error", logged, "attempts", l.failures, "retry_in", pause.Round(time.Millisecond).String())
	return pause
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
