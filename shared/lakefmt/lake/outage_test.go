package lake_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func TestACheckpointThatLandsLateIsNoFloor(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.CheckpointEvery = 4
		other := f.replica()
		f.write(other, put(1, "a", 1))
		f.write(other, put(1, "b", 2))
		wake := make(chan struct{})
		l, sleeper := f.process(hooked{f.store, func(verb, key string) error {
			if verb == "create" && strings.HasSuffix(key, journal.CheckpointKey(4)) {
				<-wake
			}
			return nil
		}})
		f.write(sleeper, put(1, "c", 3)) // entry 4: its checkpoint is written after the answer
		time.Sleep(time.Second)
		for i := range 3 { // entries that nothing refers to, as any are once packed
			f.must(other.Hold(f.Context(), "reader", lakefmt.Instant(i+1)))
		}
		for i := range 6 {
			f.write(other, put(1, "d", uint64(4+i)))
		}
		time.Sleep(5 * time.Minute)
		_, err := other.Clean(f.Context(), lakefmt.RunOptions{})
		f.must(err)
		close(wake)
		time.Sleep(time.Second)
		_, err = sleeper.Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: []lakefmt.Event{put(2, "acknowledged", 99)}, PublishLater: true})
		f.must(err)
		f.expectRows("1:d", "2:acknowledged")
		_ = l.Close(f.Context())
	})
}

func TestCatchingUpAfterAnOutageTakesFewProbes(t *testing.T) {
	bubble(t, func(f *fixture) {
		const n = 200
		f.write(f.replica(), put(0, "first", 1))
		broken, err := lake.Open(refusing{f.store, ".cdc"}, f.options).Table("notes")
		f.must(err)
		for i := range n {
			_, _ = broken.Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: []lakefmt.Event{put(1+i, "row", 1)}})
		}
		table := f.replica()
		_, err = table.View(f.Context())
		f.must(err)
		f.store.reset()
		_, err = table.View(f.Context())
		f.must(err)
		if heads := f.store.count("stat"); heads > 3 {
			f.Errorf("a warm view took %d HEADs", heads)
		}
		f.store.reset()
		start := time.Now()
		f.write(table, put(0, "mended", 2))
		if heads := f.store.count("stat", ".deltacommit"); heads > n/2 {
			f.Errorf("%d pending publications took %d HEADs and %s", n, heads, time.Since(start))
		}
	})
}

func TestAReadNeedsNoTimeline(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), put(1, "a", 1))
		f.write(f.replica(), put(1, "b", 2))
		table, err := lake.Open(hooked{f.store, func(verb, key string) error {
			if verb == "stat" && strings.Contains(key, ".hoodie/timeline/") {
				return storage.ErrUnavailable
			}
			return nil
		}}, f.options).Table("notes")
		f.must(err)
		_, err = table.View(f.Context())
		f.must(err)
	})
}

func TestLongChoresHoldUpNoPublication(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.CheckpointEvery, f.config.Compact.MaxLogs, f.options.Background = 8, 1, true
		slow := make(chan struct{})
		var armed atomic.Bool
		l := lake.Open(hooked{f.store, func(verb, key string) error {
			if armed.Load() && verb == "stat" && strings.HasSuffix(key, ".parquet") {
				<-slow // a long compaction
			}
			return nil
		}}, f.options)
		armed.Store(true)
		for i := range 8 {
			table, _ := l.Table(fmt.Sprint("busy", i))
			for position := range 7 {
				f.write(table, put(1, "row", uint64(position+1)))
			}
		}
		table, _ := l.Table("notes")
		f.later(table, put(1, "a", 1))
		time.Sleep(5 * time.Minute)
		f.expectBehind(0)
		close(slow)
		synctest.Wait()
		_ = l.Close(f.Context())
	})
}
