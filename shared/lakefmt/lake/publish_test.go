package lake_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func (f *fixture) writeLater(table *lake.Table, events ...lakefmt.Event) (lakefmt.Result, error) {
	return table.Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: events, PublishLater: true})
}

func (f *fixture) later(table *lake.Table, events ...lakefmt.Event) lakefmt.Result {
	f.Helper()
	result, err := f.writeLater(table, events...)
	f.must(err)
	return result
}

// process opens the table as a long-lived replica does.
func (f *fixture) process(store storage.Store) (*lake.Lake, *lake.Table) {
	options := f.options
	options.Background = true
	l := lake.Open(store, options)
	table, err := l.Table("notes")
	f.must(err)
	return l, table
}

func (f *fixture) expectBehind(want int) {
	f.Helper()
	if got := f.view().Status().Publishing[0]; got.Behind != want || (got.Oldest != 0) != (want > 0) {
		f.Errorf("Hudi is at %+v, want %d commits behind", got, want)
	}
}

func TestALaterCommitIsOneWriteWhateverItTouches(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Partition = []lakefmt.PartitionField{{Name: "note"}}
		warm := f.replica()
		f.write(warm, put(1, "a", 1), put(2, "b", 1), put(3, "c", 1))
		f.store.reset()
		start := time.Now()
		f.later(warm, put(1, "b", 2), put(2, "new", 2), remove(3, 2), put(4, "newer", 2))
		if took := time.Since(start); f.store.count("create") != 1 || f.store.count("list") != 0 || took != roundTrip {
			f.Errorf("the commit took %s and %q", took, f.store.calls)
		}
		f.expectRows("1:b", "2:new", "4:newer")
		f.expectBehind(1)
	})
}

func TestARangeIsOneDeltacommit(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Publish.Formats = []lakefmt.Format{lakefmt.Hudi}
		warm := f.replica()
		f.write(warm, put(1, "a", 1))
		first, second := f.later(warm, put(1, "b", 2)), f.later(warm, put(1, "c", 3), put(2, "c", 3))
		states := func() (lines []string) {
			for entry, err := range f.view().Timeline(f.Context(), first.Instant-1) {
				f.must(err)
				lines = append(lines, fmt.Sprint(entry.State, " ", entry.Total(), " ", entry.Published == second.Instant))
			}
			return lines
		}
		if got := states(); !slices.Equal(got, []string{"committed 1 false", "committed 2 false"}) {
			f.Errorf("the open range is listed as %q", got)
		}
		f.store.reset()
		commits, err := warm.Publish(f.Context())
		if commits != 2 || err != nil || f.store.count("create") != 4 || f.store.count("create", second.Instant.String()) != 3 {
			f.Errorf("publishing gave %d and %v, with %q", commits, err, f.store.calls)
		}
		if got := states(); !slices.Equal(got, []string{"completed 1 true", "completed 2 false"}) {
			f.Errorf("the published range is listed as %q", got)
		}
		f.expectRows("1:c", "2:c")
		f.expectBehind(0)
	})
}

func TestAWriterPublishesWithinTheInterval(t *testing.T) {
	for _, gap := range []time.Duration{time.Second, 13 * time.Second, 10 * time.Minute} {
		bubble(t, func(f *fixture) {
			l, table := f.process(f.store)
			f.write(table, put(0, "first", 1))
			f.store.reset()
			const watched = 20 * time.Minute
			for start, next, id := time.Now(), time.Now(), 1; time.Since(start) < watched; time.Sleep(time.Second) {
				if !time.Now().Before(next) {
					f.later(table, put(id, "row", 1))
					next, id = next.Add(gap), id+1
				}
				view, err := table.View(f.Context())
				f.must(err)
				if hudi := view.Status().Publishing[0]; hudi.Behind > 0 && time.Since(hudi.Oldest.Time()) > time.Minute {
					f.Fatalf("with a commit every %s, Hudi is at %+v at %s", gap, hudi, time.Now())
				}
			}
			if n := f.store.count("create", ".deltacommit"); n > int(watched/(50*time.Second)) {
				f.Errorf("with a commit every %s, there were %d publications", gap, n)
			}
			f.later(table, put(0, "last", 2))
			f.must(l.Close(f.Context()))
			f.expectBehind(0)
		})
	}
}

func TestAnIntervalOfZeroPublishesAtOnce(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Publish.Every = new(time.Duration(0))
		f.later(f.replica(), put(1, "a", 1))
		// Settings that do not name the interval keep it.
		f.config.Publish = lakefmt.PublishPolicy{}
		f.later(f.replica(), put(1, "b", 2))
		f.expectBehind(0)
	})
}

func TestAShorterIntervalHoldsForCommitsThatWait(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.later(f.replica(), put(1, "a", 1))
		f.config.Publish.Every = new(time.Second)
		_, err := f.replica().Configure(f.Context(), &f.config, false)
		f.must(err)
		f.expectBehind(0)
	})
}

func TestAPublicationThatStaysUnfinishedShowsAsFailing(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Publish.Every = new(time.Hour)
		f.later(f.replica(), put(1, "a", 1))
		table, err := lake.Open(refusing{f.store, ".deltacommit"}, f.options).Table("notes")
		f.must(err)
		if _, err := table.Publish(f.Context()); err == nil {
			f.Fatal("it was published")
		}
		for _, failing := range []bool{false, true} {
			if hudi := f.view().Status().Publishing[0]; hudi.Failing != failing {
				f.Errorf("at %s the status has %+v", time.Now(), hudi)
			}
			time.Sleep(3 * time.Minute)
		}
	})
}

func TestAReplayThatAsksForPublicationGetsIt(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.later(f.replica(), put(1, "a", 1))
		f.expectBehind(1)
		if result := f.write(f.replica(), put(1, "a", 1)); result.Replays != 1 {
			f.Errorf("the resend gave %+v", result)
		}
		f.expectBehind(0)
	})
}

func TestTheCompactorPublishesForADeadWriter(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.later(f.replica(), put(1, "a", 1))
		for _, behind := range []int{1, 0} {
			_, err := f.replica().Compact(f.Context(), lakefmt.RunOptions{})
			f.must(err)
			f.expectBehind(behind)
			time.Sleep(time.Minute)
		}
	})
}

// logBuffer collects what a lake logs.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (f *fixture) captureLog() *logBuffer {
	log := &logBuffer{}
	f.options.Log = slog.New(slog.NewTextHandler(log, nil))
	return log
}

func TestWritesStopOnlyOnceAFailingPublisherHasFilledTheOverlay(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.RangeWrites = 3
		f.write(f.replica(), put(0, "first", 1))
		log := f.captureLog()
		l, table := f.process(refusing{f.store, ".deltacommit"})
		accepted := 0
		_, err := f.writeLater(table, put(1, "row", 1))
		for ; err == nil && accepted < 100; accepted++ {
			_, err = f.writeLater(table, put(accepted+2, "row", 1))
		}
		if accepted != 6 || !errors.Is(err, lakefmt.ErrRetry) || !errors.Is(err, storage.ErrUnavailable) {
			f.Errorf("after %d commits: %v", accepted, err)
		}
		if l.Close(f.Context()) == nil || !strings.Contains(log.text.String(), "could not be published") {
			f.Errorf("the failure is not reported. The log has %q", log.text.String())
		}
		if rows := f.rows(); len(rows) != 7 {
			f.Errorf("the rows are %q", rows)
		}
		f.expectBehind(6)
		if hudi := f.view().Status().Publishing[0]; !hudi.Failing {
			f.Errorf("the status has %+v", hudi)
		}
		f.later(f.replica(), put(0, "mended", 2))
		f.expectBehind(1)
	})
}

func TestChoresDelayNoAnswerAndTheirFailuresAreLogged(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.CheckpointEvery, f.config.Compact.MaxLogs = 4, 1
		f.config.Publish.Formats = []lakefmt.Format{lakefmt.Hudi}
		f.write(f.replica(), put(1, "first", 1))
		log := f.captureLog()
		l, table := f.process(refusing{f.store, ".parquet"})
		f.write(table, put(1, "warm", 2))
		for position := uint64(3); position < 30; position++ {
			time.Sleep(5 * time.Second)
			start := time.Now()
			f.write(table, put(1, "row", position))
			// One that meets a chore's entry takes two more.
			if took := time.Since(start); took > 5*roundTrip {
				f.Errorf("commit %d took %s", position, took)
			}
		}
		f.must(l.Close(f.Context()))
		if !strings.Contains(log.text.String(), "upkeep failed") {
			f.Errorf("the log has %q", log.text.String())
		}
	})
}

func TestAnIdleTableCostsTwoReads(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), put(1, "a", 1))
		l := lake.Open(f.store, f.options)
		table, err := l.Table("notes")
		f.must(err)
		calls := map[string]func() error{
			"compactor": func() error { _, err := table.Compact(f.Context(), lakefmt.RunOptions{}); return err },
			"cleaner":   func() error { _, err := table.Clean(f.Context(), lakefmt.RunOptions{}); return err },
			"view":      func() error { _, err := table.View(f.Context()); return err },
		}
		for range 8 {
			time.Sleep(time.Hour)
			f.must(errors.Join(calls["compactor"](), calls["cleaner"]()))
		}
		for name, call := range calls {
			time.Sleep(5 * time.Minute)
			f.store.reset()
			f.must(call())
			if f.store.count() != 2 || f.store.count("get") != 2 {
				f.Errorf("an idle %s makes the calls %q", name, f.store.calls)
			}
		}
		f.store.reset()
		if names, err := l.Tables(f.Context()); len(names) != 1 || err != nil || f.store.count() != 1 {
			f.Errorf("the tables are %q, %v, after the calls %q", names, err, f.store.calls)
		}
	})
}
