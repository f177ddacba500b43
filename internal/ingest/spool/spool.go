// Package spool makes single Kafka records durable with one write each, and commits them in batches.
//
// A record is an object named by its topic, partition and offset. A drain reads a prefix of each
// partition, ingests it, and only then deletes it. That needs no coordination:
//
//   - A drain that dies leaves its records, and the table drops them as replays when they come again.
//   - Drains that race ingest the same records, and the table takes each once.
//   - A record that vanishes under a drain has been committed by another.
//
// What a drain must never do is skip a record and commit a later one, which would make the first look
// like a replay. The sender spools a partition's records one after another, so [Spool.settled] can rule that out.
package spool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const folder = ".cdclake/spool/"

// Ingester commits records, as [ingest.Service] does.
type Ingester interface {
	Records(context.Context, ingest.Request, []ingest.Record) (ingest.Answer, error)
}

// Options configures a spool.
type Options struct {
	// BatchBytes bounds what a drain holds of one topic, beyond its first record.
	BatchBytes int64
	// Account, if set, lends a drain that memory.
	Account *account.Memory
	// Configured says that this process has settings for tables.
	Configured bool
	// PublishLater lets the commits wait for their table's publish.every.
	PublishLater bool
	// Grants has the rights of the named tokens.
	Grants []*access.Grant
	// Mask, if set, returns a record as it may be stored.
	Mask func(context.Context, ingest.Request, ingest.Record) (ingest.Record, error)
	// Drained hears how each attempt at a topic ended.
	Drained func(topic string, err error)
}

// Spool is one replica's handle on the records of all. It is safe for concurrent use.
type Spool struct {
	store    storage.Store
	ingester Ingester
	opts     Options
	// wake holds a token when there may be something to drain.
	wake chan struct{}

	mu      sync.Mutex
	retries map[string]retry
}

// New returns the spool in a lake's store.
func New(store storage.Store, ingester Ingester, opts Options) *Spool {
	return &Spool{store: store, ingester: ingester, opts: opts, wake: make(chan struct{}, 1), retries: map[string]retry{}}
}

// Put returns once the record is durable. Its sender will not send it again,
// so Put goes on trying until ctx is done.
func (s *Spool) Put(ctx context.Context, entry Entry) error {
	if err := s.mask(ctx, &entry); err != nil {
		return err
	}
	entry.Configured = s.opts.Configured
	if caller := access.From(ctx); caller.Restricted() {
		entry.Token = caller.Name
	}
	key, body, err := entry.encode()
	if err != nil {
		return err
	}
	defer s.signal() // a write that seemed to fail may have been stored
	var cause error
	create := func() (none struct{}, _ error) {
		err := s.store.Create(ctx, key, body)
		if err == nil || errors.Is(err, storage.ErrExists) {
			return none, nil
		}
		if cause == nil || ctx.Err() == nil { // the store's last answer explains more than the deadline
			cause = err
		}
		if errors.Is(err, storage.ErrBadKey) {
			return none, backoff.Permanent(err)
		}
		return none, err
	}
	_, err = backoff.Retry(ctx, create, backoff.WithBackOff(doubling(20*time.Millisecond, time.Second)), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return fmt.Errorf("offset %d of %s, partition %d, was not spooled: %w", entry.Offset, entry.Topic, entry.Partition, cause)
	}
	return nil
}

func doubling(first, longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: longest, Multiplier: 2}
}

// Backlog is what waits in the spool for one topic.
type Backlog struct {
	Topic string
	// Records stops counting at one batch.
	Records int
	// Oldest is by the store's clock.
	Oldest time.Time
}

// Backlogs measures the spool.
func (s *Spool) Backlogs(ctx context.Context) ([]Backlog, error) {
	topics, err := s.topics(ctx)
	if err != nil {
		return nil, err
	}
	var backlogs []Backlog
	for _, topic := range topics {
		objects, err := s.list(ctx, topic)
		if err != nil {
			return nil, err
		}
		if len(objects) > 0 {
			backlogs = append(backlogs, Backlog{Topic: topic, Records: len(objects), Oldest: byArrival(objects)[0].Modified})
		}
	}
	return backlogs, nil
}

func (s *Spool) topics(ctx context.Context) ([]string, error) {
	objects, err := s.store.List(ctx, storage.Listing{Folder: folder, Shallow: true})
	if err != nil {
		return nil, fmt.Errorf("list the spool: %w", err)
	}
	var topics []string
	for _, object := range objects {
		if topic, ok := strings.CutSuffix(strings.TrimPrefix(object.Key, folder), "/"); ok {
			topics = append(topics, topic)
		}
	}
	return topics, nil
}

func (s *Spool) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
