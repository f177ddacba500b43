package lake_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func (f *fixture) restore(table *lake.Table, to lakefmt.Instant) lakefmt.Restored {
	f.Helper()
	restored, err := table.Restore(f.Context(), to, lakefmt.RestoreOptions{})
	f.must(err)
	return restored
}

// expectChangesAfter compares the feed, each change as its images.
func (f *fixture) expectChangesAfter(after lakefmt.Instant, want ...string) {
	f.Helper()
	var got []string
	view := f.view()
	for c, err := range view.Changes(f.Context(), lakefmt.ChangeQuery{After: after, Through: lakefmt.Latest}) {
		f.must(err)
		got = append(got, f.text(view, c.Before)+">"+f.text(view, c.After))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		f.Errorf("the changes are %q, want %q", got, want)
	}
}

func TestARestoreChangesOnlyTheRowsThatDiffer(t *testing.T) {
	for _, keepsFeed := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			if !keepsFeed {
				f.config.Retain.Changes = 0
			}
			table := f.replica()
			then := f.write(table, put(1, "a", 1), put(2, "b", 2), put(3, "c", 3), put(4, "d", 4)).Instant
			later := []lakefmt.Event{put(1, "x", 5), remove(2, 6), put(3, "y", 7), put(3, "c", 8), put(5, "e", 9), put(6, "f", 10), remove(6, 11)}
			f.write(table, later...)
			wider := &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "note string", "size int"), Whole: true}
			last := f.write(table, lakefmt.Event{Shape: wider, Row: schema.Row{}.AppendInt(5).AppendString("e").AppendInt(7), Position: lakefmt.Position{Log: 12}}).Instant
			time.Sleep(time.Hour)
			_, err := table.Clean(t.Context(), lakefmt.RunOptions{Force: true})
			f.must(err)
			if changes, _ := f.view().Earliest(); (changes <= then) != keepsFeed {
				t.Fatalf("the feed starts at %s", changes)
			}

			restored := f.restore(table, then)
			if restored.Commits != 1 || restored.Counts != (lakefmt.Counts{Inserted: 1, Updated: 1, Deleted: 1}) {
				t.Errorf("the restore reports %+v", restored)
			}
			f.expectChangesAfter(last, "1:x:>1:a:", "5:e:7>", ">2:b:")
			if again := f.restore(table, then); again.Commits != 0 {
				t.Errorf("a second restore reports %+v", again)
			}
			if replayed := f.write(f.replica(), later...); replayed.Replays != len(later) {
				t.Errorf("the old events did %+v", replayed)
			}
			f.write(table, put(2, "new", 13))
			f.expectRows("1:a:", "2:new:", "3:c:", "4:d:")
		})
	}
}

func TestARestoreKeepsTheCopiesOfATableWithNoKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.config.Key, f.config.Keyless = nil, true
		table, gone := f.replica(), put(1, "a", 4)
		gone.Kind = lakefmt.Delete
		then := f.write(table, put(1, "a", 1), put(1, "a", 2), put(2, "b", 3)).Instant
		last := f.write(table, gone, put(2, "b", 5)).Instant
		f.restore(table, then)
		f.expectChangesAfter(last, "2:b>", ">1:a")
		f.write(table, put(1, "a", 1), put(1, "a", 2), gone, put(2, "b", 5))
		f.expectRows("1:a", "1:a", "2:b")
	})
}

func TestARestoreBringsNoClearValuePastAMask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.options.MaskKey = "a key of some length, for this test"
		table := f.replica()
		then := f.write(table, put(1, "secret", 1), put(2, "secret", 2)).Instant
		f.config.Mask = lakefmt.Masks{"note": lakefmt.MaskHash}
		f.write(table, remove(1, 3), put(2, "secret", 4))
		if restored := f.restore(table, then); restored.Total() != 1 {
			t.Errorf("the restore reports %+v, though row 2 differs only by its mask", restored)
		}
		if rows := f.rows(); len(rows) != 2 || strings.Contains(rows[0], "secret") || rows[0][2:] != rows[1][2:] {
			t.Errorf("the rows are %q", rows)
		}
	})
}

func TestTheCompactorFinishesALargeRestore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.options.Tuning.RestoreRows = 2
		table := f.replica()
		then := f.write(table, puts(1, 5, "old")...).Instant
		f.write(table, puts(1, 6, "new")...)
		ctx, die := context.WithCancel(t.Context())
		defer die()
		if _, err := table.Restore(ctx, then, lakefmt.RestoreOptions{Progress: func(int64, int64) { die() }}); !errors.Is(err, context.Canceled) {
			t.Fatalf("the restore gave %v", err)
		}
		restoring := func(n lakefmt.Notice) bool { return n.Code == "restoring" && n.Urgent }
		if !slices.ContainsFunc(f.view().Status().Notices, restoring) {
			t.Error("the status does not say that only some rows are restored")
		}
		f.write(table, put(1, "since", 0), put(5, "since", 0))
		_, err := f.replica().Compact(t.Context(), lakefmt.RunOptions{})
		f.must(err)
		f.expectRows("1:since", "2:old", "3:old", "4:old", "5:since")
		if slices.ContainsFunc(f.view().Status().Notices, restoring) {
			t.Error("the status still warns")
		}
	})
}

func TestASavepointOutlastsTheRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.config.Retain = lakefmt.Retention{}
		table := f.replica()
		tend := func() {
			for range 3 {
				time.Sleep(time.Hour)
				_, compacted := table.Compact(t.Context(), lakefmt.RunOptions{Force: true})
				_, cleaned := table.Clean(t.Context(), lakefmt.RunOptions{Force: true})
				f.must(errors.Join(compacted, cleaned))
			}
		}
		then := f.write(table, put(1, "a", 1)).Instant
		f.must(table.SetSavepoint(t.Context(), "s", then, false))
		last := f.write(table, put(1, "b", 2)).Instant
		if err := table.SetSavepoint(t.Context(), "s", last, false); !errors.Is(err, lakefmt.ErrConflict) {
			t.Errorf("moving a savepoint gave %v", err)
		}
		tend()
		f.restore(table, then)
		f.expectRows("1:a")
		f.must(table.DropSavepoint(t.Context(), "s"))
		tend()
		_, restoreErr := table.Restore(t.Context(), then, lakefmt.RestoreOptions{})
		for _, err := range []error{restoreErr, table.SetSavepoint(t.Context(), "s", then, false)} {
			if _, cleaned := errors.AsType[*lakefmt.CleanedError](err); !cleaned {
				t.Errorf("a cleaned moment gave %v", err)
			}
		}
	})
}
