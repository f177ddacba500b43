package lake_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func newCopyOnWrite(t *testing.T) *fixture {
	f := newFixture(t)
	f.config.Type = lakefmt.CopyOnWrite
	return f
}

// dataFiles lists the objects that are not below .hoodie or Delta's log.
func (f *fixture) dataFiles() (keys []string) {
	objects, err := f.store.List(f.Context(), storage.Listing{})
	f.must(err)
	for _, object := range objects {
		if !strings.Contains(object.Key, "/.hoodie") && !strings.Contains(object.Key, "/_delta_log/") {
			keys = append(keys, object.Key)
		}
	}
	return keys
}

func TestACopyOnWriteRangeRewritesOnlyItsGroupsAndKeepsEachCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newCopyOnWrite(t)
		f.config.Compact.GroupSize = 10
		table := f.replica()
		f.write(table, puts(1, 4, "a")...)
		files := len(f.dataFiles())
		var instants []lakefmt.Instant
		for _, event := range []lakefmt.Event{put(1, "b", 0), remove(2, 0), put(1, "c", 0)} {
			result, err := table.Write(t.Context(), &lakefmt.Batch{Events: []lakefmt.Event{event}, PublishLater: true})
			f.must(err)
			instants = append(instants, result.Instant)
		}
		_, err := table.Publish(t.Context())
		f.must(err)
		keys := f.dataFiles()
		if files != 2 || len(keys) != 3 || slices.ContainsFunc(keys, func(key string) bool { return !strings.HasSuffix(key, ".parquet") }) {
			t.Errorf("%d files have become %q", files, keys)
		}
		view := f.view()
		for i, want := range []string{"1:b 2:a 3:a 4:a", "1:b 3:a 4:a", "1:c 3:a 4:a"} {
			var rows []string
			for record, err := range view.Rows(t.Context(), lakefmt.RowQuery{AsOf: instants[i]}) {
				f.must(err)
				rows = append(rows, f.text(view, record.Row))
			}
			if got := strings.Join(rows, " "); got != want {
				t.Errorf("after commit %d the rows are %q, want %q", i, got, want)
			}
		}
		time.Sleep(48 * time.Hour)
		for range 4 {
			time.Sleep(time.Hour)
			_, err = f.replica().Clean(t.Context(), lakefmt.RunOptions{Force: true})
			f.must(err)
		}
		if keys := f.dataFiles(); len(keys) != 2 {
			t.Errorf("the cleaner leaves %q", keys)
		}
		f.expectRows("1:c", "3:a", "4:a")
	})
}

func TestCopiesThatAreNotWrittenAreReadAndFinishedByOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newCopyOnWrite(t)
		f.write(f.replica(), puts(1, 3, "a")...)
		for _, event := range []lakefmt.Event{put(1, "b", 0), remove(2, 0), put(4, "c", 0), put(1, "d", 0)} {
			dying, err := lake.Open(hooked{f.store, func(verb, key string) error {
				if verb == "create" && strings.HasSuffix(key, ".parquet") {
					return storage.ErrUnavailable
				}
				return nil
			}}, f.options).Table("notes")
			f.must(err)
			if _, err := dying.Write(t.Context(), &lakefmt.Batch{Events: []lakefmt.Event{event}}); !errors.Is(err, storage.ErrUnavailable) {
				t.Fatal(err)
			}
		}
		f.expectRows("1:d", "3:a", "4:c")
		f.write(f.replica(), put(3, "e", 0))
		if keys, status := f.dataFiles(), f.view().Status(); len(keys) != 6 || status.Unpublished > 0 {
			t.Errorf("%d publications are unfinished, with the files %q", status.Unpublished, keys)
		}
		f.expectRows("1:d", "3:e", "4:c")
	})
}

func TestATablesTypeStays(t *testing.T) {
	for stored, other := range map[lakefmt.TableType]lakefmt.TableType{"": lakefmt.CopyOnWrite, lakefmt.CopyOnWrite: lakefmt.MergeOnRead} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.config.Type = stored
			f.write(f.replica(), put(1, "a", 0))
			f.config.Type = ""
			f.write(f.replica(), put(1, "b", 0))
			f.config.Type = other
			_, errWrite := f.replica().Write(t.Context(), &lakefmt.Batch{Config: &f.config, Events: puts(1, 1, "c")})
			_, errConfigure := f.replica().Configure(t.Context(), &f.config, false)
			for _, err := range []error{errWrite, errConfigure} {
				if !errors.Is(err, lakefmt.ErrConflict) || !strings.Contains(err.Error(), "setting type is "+string(other)) {
					t.Errorf("a table of type %q gives %v", stored, err)
				}
			}
			if got := f.view().Config().Type; got != stored {
				t.Errorf("type %q has become %q", stored, got)
			}
			f.expectRows("1:b")
		})
	}
}

func TestACopyOnWriteTableRequiresItsFeatureAndFullImages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newCopyOnWrite(t)
		f.write(f.replica(), put(1, "a", 0))
		first, err := f.store.Get(t.Context(), "notes/"+journal.EntryKey(1))
		f.must(err)
		payload, err := frame.Open(first)
		if want := `"requires":{"reader":["copy_on_write"],"writer":["copy_on_write"]}`; err != nil || !strings.Contains(string(payload), want) {
			t.Errorf("the first entry is %s: %v", payload, err)
		}
		f.config.Type, f.config.Logging = "", lakefmt.OpKeyOnly
		if _, err := f.replica().Configure(t.Context(), &f.config, false); !errors.Is(err, lakefmt.ErrInvalid) || !strings.Contains(err.Error(), "data_before_after") {
			t.Errorf("a lean logging mode gives %v", err)
		}
	})
}

func TestAnOrderingOfACopyOnWriteTableCarriesChangesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, uploads := newPlane(t, func(c *lakefmt.Config) { c.Type, c.Compact.QuietFor = lakefmt.CopyOnWrite, 0 }), 0
		_, err := p.hookedReplica(func(verb, key string) error {
			if verb == "create" && strings.Contains(key, blob.Private+"uploads/") && uploads < 5 {
				uploads++
				p.scatter(200*uploads, 2)
				p.erase(200*uploads+1, 2)
			}
			return nil
		}).Compact(t.Context(), lakefmt.RunOptions{})
		if err != nil || uploads < 5 {
			t.Fatalf("after %d uploads: %v", uploads, err)
		}
		p.expectClustered()
	})
}

func TestACopyOnWriteGroupWithAnOldTypeIsRewrittenBesideWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, written := newCopyOnWrite(t), false
		f.config.Compact.GroupSize, f.config.Publish.Formats = 10, []lakefmt.Format{lakefmt.Hudi, lakefmt.Iceberg}
		count := func(id, n int64, as string) lakefmt.Event {
			return lakefmt.Event{Shape: &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "n "+as), Whole: true}, Row: schema.Row{}.AppendInt(id).AppendInt(n)}
		}
		f.write(f.replica(), count(1, 1, "int"), count(2, 1, "int"), count(3, 1, "int"), count(4, 1, "int"))
		f.write(f.replica(), count(4, 2, "bigint"))
		compactor, err := lake.Open(hooked{f.store, func(verb, key string) error {
			if verb == "create" && !written && (strings.HasSuffix(key, ".parquet") || strings.Contains(key, "/uploads/")) {
				written = true
				f.write(f.replica(), count(1, 2, "bigint"))
			}
			return nil
		}}, f.options).Table("notes")
		f.must(err)
		for run, table := range []*lake.Table{compactor, f.replica()} {
			report, err := table.Compact(t.Context(), lakefmt.RunOptions{})
			if rewrote := slices.ContainsFunc(report.Steps, func(s lakefmt.Step) bool { return s.Task == "compact" }); err != nil || rewrote != (run == 0) {
				t.Errorf("run %d: %+v, %v", run, report.Steps, err)
			}
		}
		f.expectRows("1:2", "2:1", "3:1", "4:2")
	})
}
