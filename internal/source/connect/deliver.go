package connect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/host/httpapi"
)

const (
	maxBackoff = 15 * time.Second
	// failuresToStop is the count of failures in a row from which a topic is reported as stopped.
	failuresToStop = 5
)

// deliver makes one attempt to send a batch, and returns the pause before the next.
func (l *lane) deliver(ctx context.Context, tookTurn bool) time.Duration {
	batch := l.cut()
	records := slices.DeleteFunc(slices.Clone(batch), func(r *kgo.Record) bool { return r.Attrs.IsControl() })
	receipt, err := l.send(ctx, records)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		return l.failLocked(batch, records, err)
	}
	if tookTurn && receipt.Commits > 1 {
		l.pacer.charge(receipt.Commits - 1)
	}
	if len(records) > 0 {
		l.immediate = receipt.Immediate
	}
	l.acknowledgeLocked(batch)
	return 0
}

func (l *lane) send(ctx context.Context, records []*kgo.Record) (Receipt, error) {
	if len(records) == 0 {
		return Receipt{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	began := time.Now()
	receipt, err := l.sink.Send(ctx, records)
	l.Metrics.observe(l.topic, len(records), time.Since(began), err)
	return receipt, err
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
	l.pauses.Reset()
	if len(batch) == l.limit {
		l.limit = min(l.limit+l.limit/8+1, l.BatchRecords)
	}
	l.growLocked(-sizeOf(batch...))
	l.queue = slices.Delete(l.queue, 0, len(batch))
}

// failLocked halves a batch that was refused. Repeated halving delivers every record before
// the bad one, and ends with that record alone. After any other error it returns a pause.
func (l *lane) failLocked(batch, records []*kgo.Record, err error) time.Duration {
	refused, code := errors.Is(err, ErrRefused), httpapi.Classify(err).Code
	if refused && len(records) > 1 {
		l.limit = len(batch) / 2
		l.Log.Debug("splitting a batch", "topic", l.topic, "records", len(records), "code", code)
		return 0
	}
	first := records[0]
	l.failures++
	waits := fmt.Sprintf("the topic waits at partition %d, offset %d: ", first.Partition, first.Offset)
	l.failure = waits + err.Error()
	logged := l.failure
	if refused {
		// A refusal can quote the record, so only the status has its text.
		logged = waits + "the lake refuses that record (" + code + "), and cdclake status says why"
		l.failure += fmt.Sprintf("; mend that, or give the record up with --from-offset %s=%d", topicPartition{l.topic, first.Partition}, first.Offset+1)
	}
	if refused || l.failures >= failuresToStop { // a batch that keeps running out of time may be too large as well
		l.limit = max(len(batch)/2, 1)
	}
	pause := l.pauses.NextBackOff()
	if asked, ok := errors.AsType[*retryAfter](err); ok {
		pause = max(pause, asked.pause)
	}
	pause = min(pause, maxBackoff)
	l.Log.Warn("a batch failed", "topic", l.topic, "error", logged, "attempts", l.failures, "retry_in", pause.Round(time.Millisecond).String())
	return pause
}
