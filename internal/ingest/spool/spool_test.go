package spool_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// table is the strictest one: all records of a partition have one key, so any that is overtaken is lost.
type table struct {
	mu      sync.Mutex
	offsets map[string][]int64
	commits int
	refuse  string
	// most, unless it is zero, bounds the records of a batch.
	most int
}

func (tb *table) Records(_ context.Context, _ ingest.Request, records []ingest.Record) (ingest.Answer, error) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if records[0].Topic == tb.refuse {
		return ingest.Answer{}, ingest.ErrSetting
	}
	if tb.most > 0 && len(records) > tb.most {
		return ingest.Answer{}, lakefmt.ErrTooLarge
	}
	tb.commits++
	for _, r := range records {
		name := fmt.Sprint(r.Topic, "/", r.Partition)
		if taken := tb.offsets[name]; len(taken) == 0 || r.Offset > taken[len(taken)-1] {
			tb.offsets[name] = append(taken, r.Offset)
		}
	}
	return ingest.Answer{}, nil
}

func (tb *table) expect(t *testing.T, partition string, n int) {
	t.Helper()
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if got := tb.offsets[partition]; len(got) != n {
		t.Errorf("%s has the offsets %v, want %d of them", partition, got, n)
	}
}

// store calls before ahead of each request. Its listings take time and are no snapshot, like a directory's.
type store struct {
	storage.Store
	before func() error
}

func (s *store) Create(ctx context.Context, key string, body []byte) error {
	if err := s.before(); err != nil {
		return err
	}
	return errors.Join(s.Store.Create(ctx, key, body), s.before())
}

func (s *store) Get(ctx context.Context, key string) ([]byte, error) {
	if err := s.before(); err != nil {
		return nil, err
	}
	return s.Store.Get(ctx, key)
}

func (s *store) Delete(ctx context.Context, key string) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.Store.Delete(ctx, key)
}

func (s *store) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	early, _ := s.Store.List(ctx, q)
	if err := s.before(); err != nil {
		return nil, err
	}
	late, err := s.Store.List(ctx, q)
	if first := slices.IndexFunc(late, func(o storage.Object) bool { return !slices.Contains(early, o) }); first >= 0 {
		late = slices.Delete(late, first, first+1)
	}
	return late, err
}

type world struct {
	*store
	table *table
}

func newWorld() *world {
	return &world{&store{memory.New(nil), func() error { return nil }}, &table{offsets: map[string][]int64{}}}
}

func (w *world) replica(configured bool) *spool.Spool {
	return spool.New(w.store, w.table, spool.Options{BatchBytes: 2000, Configured: configured, Drained: func(string, error) {}})
}

func put(t *testing.T, s *spool.Spool, topic string, partition int32, offset int64) {
	t.Helper()
	record := ingest.Record{Topic: topic, Partition: partition, Offset: offset, Value: []byte("{}")}
	if err := s.Put(t.Context(), spool.Entry{Record: record}); err != nil {
		t.Error(err)
	}
}

// run starts a replica's drains, and returns the function that stops them.
func run(t *testing.T, s *spool.Spool) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	return func() { cancel(); running.Wait() }
}

func TestReplicasThatRaceOnAFailingStoreLoseNothing(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { race(t, seed) }) })
	}
}

func race(t *testing.T, seed uint64) {
	t.Helper()
	const partitions, records = 3, 60
	var mu sync.Mutex
	random, w := rand.New(rand.NewPCG(seed, 0)), newWorld()
	w.before = func() error {
		mu.Lock()
		pause, fail := time.Duration(random.ExpFloat64()*float64(50*time.Millisecond)), random.IntN(100) == 0
		mu.Unlock()
		time.Sleep(pause)
		if fail {
			return storage.ErrUnavailable
		}
		return nil
	}
	replicas := []*spool.Spool{w.replica(false), w.replica(false), w.replica(false)}
	for _, replica := range replicas {
		defer run(t, replica)()
	}
	var senders sync.WaitGroup
	for partition := range int32(partitions) {
		senders.Go(func() {
			for offset := range int64(records) {
				put(t, replicas[offset%3], "t", partition, offset)
			}
			put(t, replicas[0], "t", partition, 7) // sent again, after a rebalance
		})
	}
	senders.Wait()
	time.Sleep(5 * time.Minute)
	for partition := range partitions {
		w.table.expect(t, fmt.Sprint("t/", partition), records)
	}
	if left, _ := w.Store.List(t.Context(), storage.Listing{}); len(left) > 0 {
		t.Errorf("the spool still has %v", left)
	}
}

func TestRunCommitsOnceASecondRestsWhenIdleAndFlushesAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		var requests atomic.Int64
		w.before = func() error { requests.Add(1); return nil }
		s := w.replica(false)
		stop := run(t, s)
		for offset := range int64(30) {
			time.Sleep(99 * time.Millisecond)
			put(t, s, "t", 0, offset)
		}
		time.Sleep(2 * time.Second)
		w.table.expect(t, "t/0", 30)
		busy := requests.Load()
		time.Sleep(time.Hour)
		if idle := requests.Load() - busy; idle > 0 || w.table.commits != 3 {
			t.Errorf("three seconds took %d commits, and an idle hour %d requests", w.table.commits, idle)
		}
		put(t, s, "t", 0, 30)
		synctest.Wait()
		put(t, s, "t", 0, 31)
		stop()
		w.table.expect(t, "t/0", 32)
	})
}

func TestATopicThatNeedsASettingWaitsAlone(t *testing.T) {
	w := newWorld()
	w.table.refuse = "broken"
	s := w.replica(false)
	for offset := range int64(50) {
		put(t, s, "broken", 0, offset)
		put(t, s, "sound", 0, offset)
	}
	if n, err := s.Adopt(t.Context()); n != 50 || !errors.Is(err, ingest.ErrSetting) {
		t.Errorf("drained %d: %v", n, err)
	}
	if backlogs, err := s.Backlogs(t.Context()); err != nil || len(backlogs) != 1 || backlogs[0].Topic != "broken" || backlogs[0].Records != 50 {
		t.Errorf("backlogs are %v: %v", backlogs, err)
	}
	w.table.refuse = ""
	if _, err := s.Adopt(t.Context()); err != nil {
		t.Error(err)
	}
	w.table.expect(t, "broken/0", 50)
}

func TestOnlyAProcessWithSettingsAdoptsRecordsThatHadThem(t *testing.T) {
	w := newWorld()
	put(t, w.replica(true), "t", 0, 0)
	if n, err := w.replica(false).Adopt(t.Context()); n != 0 || err == nil || !strings.Contains(err.Error(), "LAKE_TABLES") {
		t.Errorf("without settings, drained %d: %v", n, err)
	}
	if n, err := w.replica(true).Adopt(t.Context()); n != 1 || err != nil {
		t.Errorf("with settings, drained %d: %v", n, err)
	}
}

func TestADamagedEntryIsNamedAndNotOvertaken(t *testing.T) {
	w := newWorld()
	s := w.replica(false)
	put(t, s, "t", 0, 0)
	put(t, s, "t", 0, 1)
	objects, _ := w.List(t.Context(), storage.Listing{})
	key := objects[0].Key
	if err := errors.Join(w.Delete(t.Context(), key), w.Create(t.Context(), key, []byte(`{"Topic":"t"}`))); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Adopt(t.Context()); err == nil || !strings.Contains(err.Error(), key) {
		t.Errorf("got %v", err)
	}
	w.table.expect(t, "t/0", 0)
}

func TestPutTriesUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		w.before = func() error { return storage.ErrFull }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := w.replica(false).Put(ctx, spool.Entry{Record: ingest.Record{Topic: "t"}})
		if !errors.Is(err, storage.ErrFull) || ctx.Err() == nil {
			t.Errorf("got %v, with the context at %v", err, ctx.Err())
		}
	})
}

func TestABacklogPastTheLimitsOfARequestIsSplit(t *testing.T) {
	w := newWorld()
	w.table.most = 2
	replica := w.replica(false)
	for offset := range int64(11) {
		put(t, replica, "orders", 0, offset)
	}
	if n, err := replica.Adopt(t.Context()); n != 11 || err != nil {
		t.Errorf("drained %d records, %v", n, err)
	}
	w.table.expect(t, "orders/0", 11)
}
