package lake_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// logMeter counts the bytes that are read of logs.
type logMeter struct {
	storage.Store
	bytes atomic.Int64
}

func (s *logMeter) Get(ctx context.Context, key string) ([]byte, error) {
	return s.GetRange(ctx, key, 0, 1<<30)
}

func (s *logMeter) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	body, err := s.Store.GetRange(ctx, key, offset, length)
	if strings.Contains(key, ".log.") {
		s.bytes.Add(int64(len(body)))
	}
	return body, err
}

// Its keys and rows come to 130 KB, and its file to a megabyte.
func TestALogOfManyTinyRowsIsReadInChunks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		writer := f.replica()
		f.write(writer, puts(0, 12_000, "a")...)
		f.write(writer, puts(0, 12_000, "b")...)
		meter := &logMeter{Store: f.store}
		table, err := lake.Open(meter, f.options).Table("notes")
		f.must(err)
		f.write(table, put(5000, "c", 0))
		if n := meter.bytes.Load(); n == 0 || n > 100<<10 {
			t.Errorf("one old row took %d bytes of the log", n)
		}
	})
}

func TestAWriterSplitsAGrownGroupThatNoCompactorTends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		g.options.Tuning.CheckpointEvery, g.options.Tuning.NeglectedBytes = 4, 1
		g.writer = g.replica()
		for id := range 4 {
			g.set(id, 1, "again")
		}
		g.expectSplit()
	})
}

func TestDeletedRowsAreSoonNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		g.config.Compact.GroupSize = 1 << 20
		_, err := g.writer.Configure(t.Context(), &g.config, false)
		g.must(err)
		compacts := func() bool {
			report, err := g.replica().Compact(t.Context(), lakefmt.RunOptions{})
			g.must(err)
			return slices.ContainsFunc(report.Steps, func(s lakefmt.Step) bool { return s.Task == "compact" })
		}
		compacts()
		g.set(0, 50, "")
		if compacts() {
			t.Error("a group that has lost a quarter of its rows is compacted")
		}
		g.set(50, 100, "")
		if !compacts() {
			t.Error("a group that has lost three quarters of its rows is not compacted")
		}

		before := g.view().Instant()
		g.set(150, 50, "")
		view := g.view()
		count := func(asOf lakefmt.Instant) (rows int) {
			for _, err := range view.Rows(t.Context(), lakefmt.RowQuery{AsOf: asOf}) {
				g.must(err)
				rows++
			}
			return rows
		}
		g.store.reset()
		if rows, reads := count(lakefmt.Latest), g.store.count("get"); rows > 0 || reads > 0 {
			t.Errorf("an empty group gives %d rows in %d reads", rows, reads)
		}
		if rows := count(before); rows != 50 {
			t.Errorf("it had %d rows before", rows)
		}
	})
}

func TestAPackThatKeepsDyingIsTakenSmaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := grow(t)
		g.config.Compact.GroupSize, g.options.Tuning.PackBytes = 1<<20, 64<<10
		_, err := g.writer.Configure(t.Context(), &g.config, false)
		g.must(err)
		time.Sleep(3 * time.Hour)
		ctx, die := context.WithCancel(t.Context())
		defer die()
		_, _ = g.hookedReplica(func(verb, key string) error {
			if verb == "create" && strings.Contains(key, "/uploads/") {
				die()
			}
			return ctx.Err()
		}).Compact(ctx, lakefmt.RunOptions{})

		report, err := g.replica().Compact(t.Context(), lakefmt.RunOptions{})
		g.must(err)
		if packs := slices.DeleteFunc(report.Steps, func(s lakefmt.Step) bool { return s.Task != "pack" }); len(packs) != 2 {
			t.Errorf("the two commits are packed by %+v", packs)
		}
		g.expectModel()
	})
}

func TestAChangeTooLargeToCompressKeepsItsPlaceAmongOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 2200 << 10
		f := newFixture(t)
		f.options.Memory, f.options.Scratch = 64<<20, t.TempDir()
		writer, old, fresh := f.replica(), strings.Repeat("o", size), strings.Repeat("n", size)
		f.write(writer, put(1, old, 0))
		f.write(writer, put(2, "a", 0), put(1, fresh, 0), put(2, "b", 0))
		want := []string{">1:" + old, ">2:a", "1:" + old + ">1:" + fresh, "2:a>2:b"}
		for _, stage := range []string{"committed", "packed"} {
			view, got := f.view(), []string{}
			for change, err := range view.Changes(t.Context(), lakefmt.ChangeQuery{Through: lakefmt.Latest}) {
				f.must(err)
				got = append(got, f.text(view, change.Before)+">"+f.text(view, change.After))
			}
			if !slices.Equal(got, want) {
				t.Errorf("once %s, the changes are %.20q", stage, got)
			}
			_, err := writer.Compact(t.Context(), lakefmt.RunOptions{Force: true})
			f.must(err)
		}
	})
}
