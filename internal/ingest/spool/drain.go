package spool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const (
	batchRecords = 10_000
	// Topics is how many topics a drain holds in memory at once.
	Topics = 4
	// transfers is how many objects of one topic are read or deleted at once.
	transfers = 32
	// bytesPerEntry is what a record takes beside its key and value.
	bytesPerEntry = 512
)

var errUnconfigured = lakefmt.Errorf(lakefmt.ErrConflict,
	"the ingestor spooled these records under settings for tables, and this process has none: give it the same LAKE_TABLES or HUDI_* settings")

// Adopt drains what any replica has left, and returns the number of records. It refuses
// records that need the ingestor's settings if it has none. A topic that fails stops no other.
func (s *Spool) Adopt(ctx context.Context) (int, error) {
	topics, err := s.topics(ctx)
	if err != nil {
		return 0, err
	}
	return s.drain(ctx, topics, !s.opts.Configured)
}

// drain takes a batch from each topic in turn, until none has a full one left.
func (s *Spool) drain(ctx context.Context, topics []string, refuseConfigured bool) (total int, failures error) {
	for len(topics) > 0 {
		var (
			mu    sync.Mutex
			again []string
			group errgroup.Group
		)
		group.SetLimit(Topics)
		for _, topic := range topics {
			group.Go(func() error {
				n, full, err := s.drainBatch(ctx, topic, refuseConfigured)
				s.finished(ctx, topic, err)
				mu.Lock()
				defer mu.Unlock()
				total += n
				if err != nil {
					failures = errors.Join(failures, fmt.Errorf("drain the spool of %s: %w", topic, err))
				} else if full {
					again = append(again, topic)
				}
				return nil
			})
		}
		_ = group.Wait() // failures has the errors
		topics = again
	}
	return total, failures
}

func (s *Spool) drainBatch(ctx context.Context, topic string, refuseConfigured bool) (drained int, full bool, err error) {
	objects, full, err := s.settled(ctx, topic)
	if err != nil {
		return 0, false, err
	}
	ctx, leave := s.opts.Account.Enter(ctx, account.Receiving)
	defer leave()
	var size int64
	for _, object := range objects {
		size += 2*object.Size + bytesPerEntry // An object and its entry.
	}
	if err := account.From(ctx).Hold(ctx, size); err != nil {
		return 0, false, err
	}
	entries, err := s.read(ctx, objects)
	if err != nil {
		return 0, false, err
	}
	if refuseConfigured && slices.ContainsFunc(entries, func(e *Entry) bool { return e != nil && e.Configured }) {
		return 0, false, errUnconfigured
	}
	drained, err = s.take(ctx, objects, entries)
	return drained, full, err
}

// take commits the objects' entries and deletes them. It halves a batch that passes a limit, since every later drain
// would make the same one. Each part is deleted at once, so that a drain which runs out of time is not begun anew.
func (s *Spool) take(ctx context.Context, objects []storage.Object, entries []*Entry) (int, error) {
	present := slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return e == nil })
	err := s.commit(ctx, present)
	if err == nil {
		return len(present), each(ctx, objects, func(ctx context.Context, _ int, key string) error { return s.store.Delete(ctx, key) })
	}
	half := len(entries) / 2
	if half == 0 || !errors.Is(err, lakefmt.ErrTooLarge) {
		return 0, err
	}
	first, err := s.take(ctx, objects[:half], entries[:half])
	if err != nil {
		return first, err
	}
	second, err := s.take(ctx, objects[half:], entries[half:])
	return first + second, err
}

// settled returns a batch that skips no record of any partition, and whether more may be waiting.
//
// A listing is no snapshot: it can miss a record that is stored while it runs, and yet see the next.
// But all records before one that a first listing saw were stored before a second listing began.
func (s *Spool) settled(ctx context.Context, topic string) (objects []storage.Object, full bool, err error) {
	first, err := s.list(ctx, topic)
	if err != nil || len(first) == 0 {
		return nil, false, err
	}
	last := map[string]string{}
	for _, object := range first {
		last[partitionOf(object.Key)] = object.Key
	}
	if objects, err = s.list(ctx, topic); err != nil {
		return nil, false, err
	}
	objects = byArrival(slices.DeleteFunc(objects, func(o storage.Object) bool { return o.Key > last[partitionOf(o.Key)] }))
	var size int64
	for i, object := range objects {
		size += object.Size
		if size > s.opts.BatchBytes && i > 0 {
			return objects[:i], true, nil
		}
	}
	return objects, len(first) == batchRecords, nil
}

// list returns a topic's first entries, by partition and offset.
func (s *Spool) list(ctx context.Context, topic string) ([]storage.Object, error) {
	objects, err := s.store.List(ctx, storage.Listing{Folder: folder + topic + "/", Limit: batchRecords})
	return slices.DeleteFunc(objects, func(o storage.Object) bool { return !entryName.MatchString(o.Key) }), err
}

// byArrival interleaves the partitions of a listing as their records came, and keeps the order of each.
// A truncate then follows the rows of other partitions that it removes, so the feed shows those too.
func byArrival(objects []storage.Object) []storage.Object {
	for i := 1; i < len(objects); i++ {
		if previous := objects[i-1]; partitionOf(previous.Key) == partitionOf(objects[i].Key) && previous.Modified.After(objects[i].Modified) {
			objects[i].Modified = previous.Modified
		}
	}
	slices.SortStableFunc(objects, func(a, b storage.Object) int { return a.Modified.Compare(b.Modified) })
	return objects
}

// read leaves nil the entries that another drain has committed meanwhile.
func (s *Spool) read(ctx context.Context, objects []storage.Object) ([]*Entry, error) {
	entries := make([]*Entry, len(objects))
	err := each(ctx, objects, func(ctx context.Context, i int, key string) error {
		body, err := s.store.Get(ctx, key)
		if errors.Is(err, storage.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		entries[i], err = decode(key, body)
		return err
	})
	return entries, err
}

// commit ingests each run of entries that came with the same parameters as one batch.
func (s *Spool) commit(ctx context.Context, entries []*Entry) error {
	for len(entries) > 0 {
		request := ingest.Request{Table: entries[0].Table, Input: entries[0].Input, Acknowledged: true, PublishLater: s.opts.PublishLater}
		token := entries[0].Token
		var records []ingest.Record
		for len(entries) > 0 && entries[0].Table == request.Table && entries[0].Input == request.Input && entries[0].Token == token {
			records, entries = append(records, entries[0].Record), entries[1:]
		}
		if _, err := s.ingester.Records(s.asSender(ctx, token), request, records); err != nil {
			return &TableError{err, request.Table}
		}
	}
	return nil
}

// asSender takes on the rights that a named token has now. One that is no longer listed has none, so its records wait.
func (s *Spool) asSender(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	grant := &access.Grant{Name: token}
	if i := slices.IndexFunc(s.opts.Grants, func(g *access.Grant) bool { return g.Name == token }); i >= 0 {
		grant = s.opts.Grants[i]
	}
	return access.With(ctx, access.Caller{Grant: grant, Token: token})
}

// TableError is a failure to commit records. Table is the one that their request named, if any.
type TableError struct {
	error
	Table string
}

func (e *TableError) Unwrap() error { return e.error }

func each(ctx context.Context, objects []storage.Object, do func(ctx context.Context, i int, key string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i, object := range objects {
		group.Go(func() error { return do(ctx, i, object.Key) })
	}
	return group.Wait()
}
