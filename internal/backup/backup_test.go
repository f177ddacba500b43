package backup_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/internal/backup"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

const tables = "LAKE_TABLES=tables: {a: {key: [id], retain: {changes: 0s, snapshots: 0s, timeline: 0s}}, b: {key: [id]}}\n"

// watched tells of each write and delete before it happens, and fails it with the answer.
type watched struct {
	*memory.Store
	before func(key string) error
}

func (s watched) Create(ctx context.Context, key string, body []byte) error {
	if err := s.before(key); err != nil {
		return err
	}
	return s.Store.Create(ctx, key, body)
}

func (s watched) Delete(ctx context.Context, key string) error {
	if err := s.before(key); err != nil {
		return err
	}
	return s.Store.Delete(ctx, key)
}

// listed tells of each listing before it happens.
type listed struct {
	*memory.Store
	before func(folder string)
}

func (s listed) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	s.before(q.Folder)
	return s.Store.List(ctx, q)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, source *app.App, target storage.Store) error {
	_, err := backup.Run(t.Context(), source.Lake, target, backup.Options{Progress: func(string) {}, MayRemove: func([]string) error { return nil }})
	return err
}

// rowsIn reads a table with nothing cached, and counts its rows.
func rowsIn(t *testing.T, store storage.Store, name string) int64 {
	t.Helper()
	table, err := apptest.With(t, app.Options{Store: store}).Lake.Table(name)
	must(t, err)
	view, err := table.View(t.Context())
	must(t, err)
	var rows int64
	for _, err := range view.Rows(t.Context(), lakefmt.RowQuery{}) {
		must(t, err)
		rows++
	}
	return rows
}

func expectSound(t *testing.T, store storage.Store, name string) {
	t.Helper()
	table, err := apptest.With(t, app.Options{Store: store}).Lake.Table(name)
	must(t, err)
	if verdict, err := table.Verify(t.Context()); err != nil || len(verdict.Problems) > 0 {
		t.Fatalf("verify finds %v in %s: %v", verdict.Problems, name, err)
	}
}

// tend removes all of a's history.
func tend(t *testing.T, a *app.App) {
	table, err := a.Lake.Table("a")
	must(t, err)
	for range 3 {
		time.Sleep(time.Hour)
		_, compacted := table.Compact(t.Context(), lakefmt.RunOptions{Force: true})
		_, cleaned := table.Clean(t.Context(), lakefmt.RunOptions{Force: true})
		must(t, errors.Join(compacted, cleaned))
	}
}

func keysOf(t *testing.T, store storage.Store) (keys []string) {
	objects, err := store.List(t.Context(), storage.Listing{})
	must(t, err)
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

// addStream makes b the target of a stream over a. The tests write b's rows themselves, each after a's.
func addStream(t *testing.T, a *app.App) {
	must(t, catalog.Update(t.Context(), a.Lake.Store(), func(c *catalog.Catalog) error {
		feed := catalog.Scan{Name: "feed", Table: "a", Streaming: true}
		return errors.Join(c.AddScan(feed), c.AddStream(catalog.Stream{Name: "s", ID: "1", Feed: feed, Target: "b", Tables: []string{"a"}}))
	}))
}

func writeBoth(t *testing.T, a *app.App, id int) {
	for _, table := range []string{"a", "b"} {
		apptest.Write(t, a, table, fmt.Sprintf(`{"id":%d}`, id))
	}
}

func TestARunThatIsCutShortLeavesAGoodCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, first := apptest.New(t, tables), memory.New(nil)
		writeBoth(t, source, 1)
		addStream(t, source)
		must(t, run(t, source, first))
		writeBoth(t, source, 2)
		tend(t, source)
		for limit, cut := int64(0), true; cut; limit += 3 {
			target := memory.New(nil)
			for _, key := range keysOf(t, first) {
				body, err := first.Get(t.Context(), key)
				must(t, errors.Join(err, target.Create(t.Context(), key, body)))
			}
			var writes atomic.Int64
			cut = run(t, source, watched{target, func(string) error {
				if writes.Add(1) > limit {
					return storage.ErrUnavailable
				}
				return nil
			}}) != nil
			if a, b := rowsIn(t, target, "a"), rowsIn(t, target, "b"); b < 1 || a < b {
				t.Fatalf("after %d writes the input has %d rows, and the stream's table %d", limit, a, b)
			}
			must(t, run(t, source, target))
			expectSound(t, target, "a")
			if rows := rowsIn(t, target, "b"); rows != 2 {
				t.Fatalf("after %d writes and another run, there are %d rows", limit, rows)
			}
		}
	})
}

func TestASourceThatMovesOnIsCopiedWithoutItsGarbage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := apptest.New(t, tables), memory.New(nil)
		writeBoth(t, source, 1)
		addStream(t, source)
		must(t, run(t, source, target))
		writeBoth(t, source, 2)
		var moved atomic.Bool
		// The run lists a table's copy between its plan and its first read.
		must(t, run(t, source, listed{target, func(folder string) {
			if folder == "a/" && !moved.Swap(true) {
				writeBoth(t, source, 3)
				tend(t, source)
			}
		}}))
		expectSound(t, target, "a")
		if rows := rowsIn(t, target, "a"); rows != 3 {
			t.Errorf("the copy has %d rows", rows)
		}
		kept := keysOf(t, source.Lake.Store())
		for _, key := range keysOf(t, target) {
			if strings.HasPrefix(key, "a/") && !strings.Contains(key, "/cdclake/") && !slices.Contains(kept, key) {
				t.Errorf("the copy still has %s", key)
			}
		}
		if definitions, err := catalog.Load(t.Context(), target); err != nil || definitions.Stream("s") == nil {
			t.Errorf("the copy's definitions are %v: %v", definitions, err)
		}
	})
}

func TestDamageDoesNotReachTheCopy(t *testing.T) {
	source, target := apptest.New(t, tables), memory.New(nil)
	writeBoth(t, source, 1)
	must(t, run(t, source, target))
	writeBoth(t, source, 2)
	store := source.Lake.Store()
	for _, key := range keysOf(t, store) {
		if strings.HasSuffix(key, ".parquet") && !strings.Contains(key, ".hoodie") {
			must(t, errors.Join(store.Delete(t.Context(), key), store.Create(t.Context(), key, []byte("rot"))))
		}
	}
	if err := run(t, source, target); !errors.Is(err, lakefmt.ErrCorrupt) {
		t.Errorf("the run gave %v", err)
	}
	expectSound(t, target, "a")
}

func TestSpooledRecordsAreCopiedAndNeverDestroyed(t *testing.T) {
	source, target := apptest.New(t, tables), memory.New(nil)
	copied := apptest.With(t, app.Options{Store: target}, tables)
	spoolOne := func(a *app.App, id int) {
		record := ingest.Record{Topic: "topic", Offset: int64(id), Value: fmt.Appendf(nil, `{"id":%d}`, id)}
		must(t, a.Spool.Put(t.Context(), spool.Entry{Record: record, Table: "a", Input: "rows"}))
	}
	expectSpooled := func(topics int) {
		t.Helper()
		must(t, run(t, source, target))
		if backlogs, err := copied.Spool.Backlogs(t.Context()); err != nil || len(backlogs) != topics {
			t.Errorf("the copy's spool has %v: %v", backlogs, err)
		}
	}
	writeBoth(t, source, 1)
	spoolOne(source, 2)
	expectSpooled(1)
	_, err := source.Spool.Adopt(t.Context())
	must(t, err)
	expectSpooled(0)
	spoolOne(copied, 3)
	if err := run(t, source, target); !errors.Is(err, lakefmt.ErrConflict) {
		t.Errorf("a target with a record of its own gave %v", err)
	}
}

func TestATableThatIsCopiedAloneLeavesItsReadersHoldsBehind(t *testing.T) {
	source := apptest.New(t, tables)
	writeBoth(t, source, 1)
	table, err := source.Lake.Table("a")
	must(t, errors.Join(err, table.Hold(t.Context(), "reader", lakefmt.Beginning)))
	for only, want := range map[string]bool{"": true, "a": false} {
		target := memory.New(nil)
		_, err := backup.Run(t.Context(), source.Lake, target, backup.Options{Table: only, Progress: func(string) {}})
		must(t, err)
		view, err := apptest.With(t, app.Options{Store: target}).View(t.Context(), "a")
		must(t, err)
		if _, held := view.Held("reader"); held != want {
			t.Errorf("with the table %q, the hold is there: %t", only, held)
		}
	}
}

func TestATableThatIsCopiedAloneLosesOnlyItsSyncsPin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := apptest.New(t, tables)
		writeBoth(t, source, 1)
		first, err := source.View(t.Context(), "a")
		must(t, err)
		writeBoth(t, source, 2)
		second, err := source.View(t.Context(), "a")
		must(t, err)
		table, err := source.Lake.Table("a")
		must(t, err)
		_, err = table.Write(t.Context(), &lakefmt.Batch{Pin: &lakefmt.Pin{Name: lakefmt.SyncMark, At: first.Instant()}})
		must(t, err)
		_, err = table.Write(t.Context(), &lakefmt.Batch{Pin: &lakefmt.Pin{Name: "another", At: second.Instant()}})
		must(t, err)
		writeBoth(t, source, 3)
		for only, want := range map[string]lakefmt.Instant{"": first.Instant(), "a": second.Instant()} {
			target := memory.New(nil)
			_, err := backup.Run(t.Context(), source.Lake, target, backup.Options{Table: only, Progress: func(string) {}})
			must(t, err)
			copied := apptest.With(t, app.Options{Store: target}, tables)
			tend(t, copied)
			view, err := copied.View(t.Context(), "a")
			must(t, err)
			if oldest, _ := view.Earliest(); oldest != want {
				t.Errorf("with the table %q, the feed is kept from %s, and not from %s", only, oldest, want)
			}
		}
	})
}
