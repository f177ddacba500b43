package lake_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// bubble runs a test on a clock that moves only while all wait, so that durations count round trips exactly.
func bubble(t *testing.T, test func(f *fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t)) })
}

func TestRoundTripsOfACommit(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.InlineBytes = 4 << 10
		warm := f.replica()
		f.write(warm, puts(0, 1000, "first")...)
		trips := func(table *lake.Table, events []lakefmt.Event) int {
			start := time.Now()
			f.write(table, events...)
			return int(time.Since(start) / roundTrip)
		}
		if small, large := trips(warm, puts(0, 10, "small")), trips(warm, puts(0, 1000, "large")); small != 3 || large != 4 {
			f.Errorf("warm commits take %d and %d round trips, want 3 and 4", small, large)
		}
		for i := range 700 {
			f.write(warm, put(i, "again", 0))
		}
		f.store.reset()
		if cold, requests := trips(f.replica(), puts(500, 10, "cold")), f.store.count(); cold > 16 || requests > 100 {
			f.Errorf("a cold commit takes %d round trips and %d requests", cold, requests)
		}
	})
}

func TestConcurrentRequestsShareCommitsAndFailAlone(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.OnBadRecord = lakefmt.Reject
		table := f.replica()
		f.write(table, put(-1, "first", 0))
		f.store.reset()
		var running sync.WaitGroup
		for i := range 20 {
			running.Go(func() {
				events := puts(2*i, 2, "row")
				if i == 7 {
					events[1].Row = events[1].Row[:1]
				}
				result, err := table.Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: events})
				if i == 7 && !errors.Is(err, lakefmt.ErrInvalid) || i != 7 && (err != nil || result.Inserted != 2) {
					f.Errorf("request %d: %+v, %v", i, result, err)
				}
			})
		}
		running.Wait()
		if commits, rows := f.store.count("create", "journal/"), len(f.rows()); commits > 2 || rows != 1+19*2 {
			f.Errorf("%d commits wrote %d rows", commits, rows)
		}
	})
}

func TestALoserKeepsItsUploadUnlessKeysOverlap(t *testing.T) {
	for first, wantUploads := range map[int]int{100: 2, 0: 4} {
		bubble(t, func(f *fixture) {
			f.options.Tuning.InlineBytes = 1
			a, b := f.replica(), f.replica()
			f.write(a, put(-1, "first", 0))
			f.write(b, puts(first, 10, "winner")...)
			f.store.reset()
			result := f.write(a, puts(0, 10, "loser")...)
			if uploads := f.store.count("create", "uploads/"); uploads != wantUploads || result.Updated != int64(10-first/10) {
				f.Errorf("against keys from %d: %d uploads, %+v", first, uploads, result)
			}
		})
	}
}

func TestALargeBatchIsNotStarved(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.InlineBytes = 4 << 10
		f.write(f.replica(), puts(0, 1000, "first")...)
		var stop atomic.Bool
		var running sync.WaitGroup
		start := time.Now()
		for id := range 4 {
			running.Go(func() {
				for table := f.replica(); !stop.Load() && time.Since(start) < time.Minute; {
					f.write(table, put(id, "small", 0))
				}
			})
		}
		time.Sleep(time.Second)
		f.write(f.replica(), puts(0, 1000, "large")...)
		stop.Store(true)
		if time.Since(start) > 8*time.Second {
			f.Errorf("the large batch took until %s", time.Since(start))
		}
		running.Wait()
	})
}

func TestAMarkMovesOnce(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), put(0, "first", 0))
		var stale atomic.Int64
		var running sync.WaitGroup
		for id := range 3 {
			running.Go(func() {
				batch := &lakefmt.Batch{Events: puts(1+id, 1, "marked"), Mark: &lakefmt.Mark{Name: "cursor", To: "1"}}
				if _, err := f.replica().Write(f.Context(), batch); errors.Is(err, lakefmt.ErrStale) {
					stale.Add(1)
				}
			})
		}
		running.Wait()
		if rows := f.rows(); stale.Load() != 2 || len(rows) != 2 || f.view().Mark("cursor") != "1" {
			f.Errorf("%d were stale, and the rows are %q", stale.Load(), rows)
		}
	})
}

func TestMoreReplicasCommitNoLess(t *testing.T) {
	var alone float64
	for _, replicas := range []int{1, 2, 4, 8} {
		bubble(t, func(f *fixture) {
			const commits = 30
			f.store.jitter = true
			f.write(f.replica(), puts(0, 1000, "first")...)
			var running sync.WaitGroup
			start := time.Now()
			f.store.reset()
			for r := range replicas {
				running.Go(func() {
					table := f.replica()
					for i := range commits {
						f.write(table, puts(100*r+3*i, 5, "again")...)
					}
				})
			}
			running.Wait()
			rate := float64(replicas*commits) / time.Since(start).Seconds()
			f.Logf("%d replicas: %.1f commits a second, %d requests each", replicas, rate, f.store.count()/replicas/commits)
			if alone = cmp.Or(alone, rate); rate < alone {
				f.Errorf("%d replicas make %.1f commits a second, and one makes %.1f", replicas, rate, alone)
			}
		})
	}
}

// lateStore carries out a journal write when told to, long after its deadline.
type lateStore struct {
	storage.Store
	resume chan struct{}
}

func (s lateStore) Create(ctx context.Context, key string, body []byte) error {
	if strings.Contains(key, "/journal/") {
		<-s.resume
		ctx = context.WithoutCancel(ctx)
	}
	return s.Store.Create(ctx, key, body)
}

func TestACommitThatTakesATrimmedNumberIsNotAcknowledged(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Retain = lakefmt.Retention{}
		f.write(f.replica(), put(1, "first", 0))
		late := lateStore{f.store, make(chan struct{})}
		sleeper, err := lake.Open(late, f.options).Table("notes")
		f.must(err)
		outcome := make(chan error)
		go func() {
			_, err := sleeper.Write(f.Context(), &lakefmt.Batch{Events: puts(2, 1, "late")})
			outcome <- err
		}()
		time.Sleep(time.Second)
		f.write(f.replica(), put(1, "second", 0))
		for range 3 {
			_, errCompact := f.replica().Compact(f.Context(), lakefmt.RunOptions{Force: true})
			_, errClean := f.replica().Clean(f.Context(), lakefmt.RunOptions{Force: true})
			f.must(errors.Join(errCompact, errClean))
			time.Sleep(time.Hour)
		}
		close(late.resume)
		if !errors.Is(<-outcome, lakefmt.ErrRetry) {
			f.Error("the sleeper was not told to try again")
		}
		f.expectRows("1:second")
	})
}
