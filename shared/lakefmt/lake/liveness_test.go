package lake_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func TestRangesThatFallDueTogetherAndFillTheMemoryArePublished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		l := lake.Open(f.store, lake.Options{Memory: 4 << 20, Background: true})
		defer func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_ = l.Close(ctx)
		}()
		var writing sync.WaitGroup
		tables := make([]*lake.Table, 24)
		for i := range tables {
			tables[i], _ = l.Table(fmt.Sprint("notes", i))
			f.write(tables[i], put(0, "first", 0))
		}
		time.Sleep(time.Hour)
		for _, table := range tables {
			writing.Go(func() {
				// That is nearly a full range.
				batch := &lakefmt.Batch{Events: puts(1, 12, strings.Repeat("n", 10_000)), PublishLater: true}
				if _, err := table.Write(t.Context(), batch); err != nil {
					t.Error(err)
				}
			})
		}
		writing.Wait()
		time.Sleep(2 * f.config.Publish.Interval())
		for _, table := range tables {
			view, err := table.View(t.Context())
			f.must(err)
			for _, format := range view.Status().Publishing {
				if format.Behind > 0 {
					t.Fatalf("%s is not published: %+v", table.Name(), format)
				}
			}
		}
	})
}

func TestAChangeOfTypeDoesNotWaitForTheRequestsThatWaitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		l := lake.Open(f.store, lake.Options{})
		table, _ := l.Table("notes")
		day := func(typ string) lakefmt.Event {
			shape := &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "day "+typ), Whole: true}
			return lakefmt.Event{Shape: shape, Row: schema.Row{}.AppendInt(1).AppendInt(1)}
		}
		f.write(table, day("date"))

		// This stands for the bodies of requests to the same table, which stay until they are committed.
		queued := l.Account().Open(account.Receiving)
		queued.Count(l.Account().Limit(account.Receiving))
		ctx, leave := l.Account().Enter(t.Context(), account.Receiving)
		defer leave()
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_, err := table.Write(ctx, &lakefmt.Batch{Events: []lakefmt.Event{day("timestamptz")}})
		f.must(err)
	})
}

func TestViewsThatArePublishedAtOnceDoNotWaitForTheRequestsThatWaitForThem(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Publish.Every = new(time.Duration(0))
		l := lake.Open(f.store, lake.Options{})
		table, _ := l.Table("notes")
		// This stands for the bodies of requests that are committed, and wait for their turn to publish.
		queued := l.Account().Open(account.Receiving)
		queued.Count(l.Account().Limit(account.Receiving))
		ctx, leave := l.Account().Enter(f.Context(), account.Receiving)
		defer leave()
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		_, err := table.Write(ctx, &lakefmt.Batch{Config: &f.config, Events: []lakefmt.Event{put(1, "a", 1)}})
		f.must(err)
		f.expectViewsBehind(0)
	})
}

func TestAWriteThatCannotSpillMayBeSentAgain(t *testing.T) {
	// A row of the first size spills only once it is encoded, and one of the second as soon as it is built.
	for _, size := range []int{100, 10_000} {
		bubble(t, func(f *fixture) {
			f.options.Scratch, f.options.Tuning.SortBytes = t.TempDir()+"/missing", 1000
			table, batch := f.replica(), &lakefmt.Batch{Config: &f.config, Events: puts(0, 200, strings.Repeat("n", size))}
			if _, err := table.Write(f.Context(), batch); !errors.Is(err, lakefmt.ErrRetry) || !strings.Contains(err.Error(), "TMPDIR") {
				f.Errorf("rows of %d bytes give %v", size, err)
			}
			f.must(os.Mkdir(f.options.Scratch, 0o700))
			f.write(table, batch.Events...)
			if rows := len(f.rows()); rows != 200 {
				f.Errorf("the table has %d rows", rows)
			}
		})
	}
}

func TestDeletesWhoseRowsSpillAreOneCommit(t *testing.T) {
	bubble(t, func(f *fixture) {
		const memory, rows = 64 << 20, 200
		f.options.Memory, f.config.Publish.Formats = memory, []lakefmt.Format{lakefmt.Hudi}
		table := f.replica()
		f.write(table, puts(0, rows, strings.Repeat("n", memory/3/rows))...)
		var deletes []lakefmt.Event
		for id := range rows {
			deletes = append(deletes, remove(id, 0))
		}
		if result := f.write(table, deletes...); result.Deleted != rows {
			f.Errorf("got %+v", result)
		}
	})
}
