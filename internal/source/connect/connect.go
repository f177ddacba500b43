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
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// Sink is where the records go.
type Sink interface {
	// Send succeeds once all the records, which are of one topic, are durable.
	// After an error they may or may not be.
	Send(ctx context.Context, records []*kgo.Record) (Receipt, error)
	// ReportLag passes lags on to the lake's status.
	ReportLag(ctx context.Context, lags []status.Lag) error
}

// ErrRefused marks a batch that a [Sink] will never take as it is, because of its size or one of its records.
var ErrRefused = errors.New("the batch is refused")

// Receipt is what a [Sink] says of a batch that it took.
type Receipt struct {
	// Commits counts the tables that the batch changed.
	Commits int
	// Immediate means that one of its tables has publish.every of zero, which exempts the topic from CommitRate.
	Immediate bool
}

// Config describes a connector. Start from [Defaults].
type Config struct {
	Kafka Kafka
	Group string
	// Topics holds names, in which * is a wildcard, and Pattern is a regular expression for whole names.
	Topics  []string
	Pattern string
	// Discover is asked for the topics at each Refresh, if neither of those is set.
	Discover func(context.Context) ([]string, error)
	Skips    Skips

	// A batch is full with BatchRecords or BatchBytes, and goes at once. Any other waits for BatchWait, and then for its turn.
	BatchRecords, BatchBytes int
	BatchWait                time.Duration
	// CommitRate is the turns a second, which all topics share. Zero means no limit.
	CommitRate float64
	// Concurrency caps the batches in flight.
	Concurrency int
	// Buffer is the bytes of all queues together above which only topics with nearly empty queues are fetched.
	Buffer int
	// Share, if set, is told what the queues hold.
	Share *account.Share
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
		CommitRate: 4, Concurrency: 4, Buffer: 128 << 20,
		Timeout: 2 * time.Minute, Backoff: 100 * time.Millisecond, Refresh: 10 * time.Second,
	}
}

// Run sends records to the sink until ctx is done, then sends what it has fetched and commits the offsets.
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
