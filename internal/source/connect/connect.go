// Package connect moves records from Kafka into a lake, at least once.
//
// It keeps three invariants:
//
//   - A partition's records are sent in offset order, and a topic has one batch in flight.
//   - An offset is committed only after the sink has taken every record before it.
//   - No offset is passed over, unless [Skips] says so.
//
// A crash or a rebalance can therefore only repeat records, and the tables drop those as replays.
package connect

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/sleep"
)

// Sink is where the records go.
type Sink interface {
	// Send returns nil once all the records, which are of one topic, are durable.
	// After an error they may or may not be.
	Send(ctx context.Context, records []*kgo.Record) error
	// Note passes lags on to the lake's status.
	Note(ctx context.Context, lags []status.Lag) error
}

// Config describes a connector. Start from [Defaults].
type Config struct {
	Kafka Kafka
	Group string
	// Topics holds names, in which * is a wildcard, and Pattern is a regular expression for whole names.
	Topics  []string
	Pattern string
	// Discover is asked for the topics, again and again, if neither of those is set.
	Discover func(context.Context) ([]string, error)
	Skips    Skips

	// A batch goes once it has BatchRecords or BatchBytes, or its first record has waited for BatchWait.
	BatchRecords, BatchBytes int
	BatchWait                time.Duration
	// Concurrency caps the batches in flight.
	Concurrency int
	// Buffer is the bytes of all queues at which a topic fetches only when its own is empty.
	Buffer int
	// Timeout ends an attempt to send, and Backoff is the pause after the first that fails.
	Timeout, Backoff time.Duration
	// Refresh is how often lag is measured and new topics are looked for.
	Refresh time.Duration

	Log     *slog.Logger
	Metrics *Metrics
}

// Defaults lacks only brokers, topics, a log and metrics.
func Defaults() Config {
	return Config{
		Group:        "cdclake",
		BatchRecords: 10_000, BatchBytes: 8 << 20, BatchWait: 200 * time.Millisecond,
		Concurrency: 4, Buffer: 128 << 20,
		Timeout: 2 * time.Minute, Backoff: 100 * time.Millisecond, Refresh: 10 * time.Second,
	}
}

// Run sends records to the sink until ctx is done, then lets the batches in flight end and commits.
// It fails only if it cannot start: later trouble is logged, reported and tried again.
func Run(ctx context.Context, cfg Config, sink Sink) error {
	dial, err := cfg.Kafka.options()
	if err != nil {
		return err
	}
	if len(cfg.Topics) > 0 || cfg.Pattern != "" {
		return consume(ctx, cfg, dial, sink)
	}
	if cfg.Discover == nil {
		return errors.New("no topics are named: give --topics or --topic-pattern")
	}
	topics, err := cfg.Discover(ctx)
	// A Kafka client cannot change its patterns, so each set of topics gets a new one.
	for err == nil && ctx.Err() == nil {
		cfg.Topics = topics
		current, end := context.WithCancel(ctx)
		next := make(chan []string)
		go func() {
			changed := awaitChange(current, cfg)
			end()
			next <- changed
		}()
		err = consume(current, cfg, dial, sink)
		end()
		topics = <-next
	}
	return err
}

// awaitChange returns the topics once they differ from cfg's, or nil once ctx is done.
func awaitChange(ctx context.Context, cfg Config) []string {
	for sleep.For(ctx, cfg.Refresh) {
		topics, err := cfg.Discover(ctx)
		if err == nil && !slices.Equal(topics, cfg.Topics) {
			return topics
		}
		if err != nil && ctx.Err() == nil {
			cfg.Log.Warn("keeping the present topics", "error", err)
		}
	}
	return nil
}
