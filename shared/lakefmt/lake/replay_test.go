package lake_test

import (
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// at places events in one topic partition, from an offset on.
func at(offset int64, events ...lakefmt.Event) []lakefmt.Event {
	for i := range events {
		events[i].Place = lakefmt.Place{Topic: "notes", Offset: offset + int64(i)}
	}
	return events
}

// onDay gives an event a database time.
func onDay(day int64, e lakefmt.Event) lakefmt.Event {
	e.Position.Time = day * 24 * time.Hour.Milliseconds()
	return e
}

func tombstone(id int) lakefmt.Event {
	e := put(id, "", 0)
	e.Kind = lakefmt.Tombstone
	return e
}

func truncate(log uint64) lakefmt.Event {
	return lakefmt.Event{Kind: lakefmt.Truncate, Position: lakefmt.Position{Log: log}}
}

func TestAResentTombstoneLosesNoRow(t *testing.T) {
	// Unwrapped rows have positions, and the tombstones that are their deletes have none.
	sent := func() []lakefmt.Event {
		return []lakefmt.Event{put(1, "a", 10), tombstone(1), put(1, "b", 30), put(1, "c", 40), put(2, "a", 50), tombstone(2)}
	}
	for from := range sent() {
		bubble(t, func(f *fixture) {
			table := f.replica()
			f.write(table, at(0, sent()...)...)
			f.write(table, at(100, sent()[from:]...)...)
			if retry := f.write(table, at(100, sent()[from:]...)...); retry.Total() != 0 {
				f.Errorf("from %d, a retry gives %+v", from, retry)
			}
			f.write(table, at(200, put(2, "a", 50))...)
			f.expectRows("1:c")
		})
	}
}

func TestARetryOfAPartlyResentPositionChangesNothing(t *testing.T) {
	bubble(t, func(f *fixture) {
		shared := func(digest uint64) lakefmt.Event {
			e := put(1, strings.Repeat("x", int(digest)), 10)
			e.Position.Digest = digest
			return e
		}
		table := f.replica()
		f.write(table, at(0, shared(1), shared(2), shared(3))...)
		for _, digest := range []uint64{1, 2, 2, 3} {
			if result := f.write(table, at(10+int64(digest), shared(digest))...); result.Total() != 0 {
				f.Errorf("change %d gives %+v", digest, result)
			}
		}
		f.expectRows("1:xxx")
	})
}

func TestARetryAcrossARestoreChangesNothing(t *testing.T) {
	bubble(t, func(f *fixture) {
		batch := at(0, onDay(1, put(1, "old", 1000)), onDay(2, put(1, "restored", 10)))
		f.write(f.replica(), batch...)
		if retry := f.write(f.replica(), batch...); retry.Replays != 2 {
			f.Errorf("a retry gives %+v", retry)
		}
		f.expectRows("1:restored")
	})
}

func TestATruncateAfterARestoreRemovesOlderRows(t *testing.T) {
	for _, rows := range []int{1, 10} {
		bubble(t, func(f *fixture) {
			f.options.Tuning.TruncateRows = rows
			f.write(f.replica(), onDay(1, put(1, "old", 1000)), onDay(2, put(2, "new", 30)))
			f.write(f.replica(), onDay(2, truncate(20)))
			f.expectRows("2:new")
		})
	}
}

func TestARepeatedRequestTruncatesNoLargeTable(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.TruncateRows = 1
		batch := &lakefmt.Batch{Config: &f.config, IdempotencyKey: "reload", Events: append([]lakefmt.Event{truncate(0)}, puts(1, 2, "row")...)}
		for range 2 {
			_, err := f.replica().Write(f.Context(), batch)
			f.must(err)
			f.expectRows("1:row", "2:row")
		}
	})
}

func TestATruncateDoesNotLoadWideRows(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Memory = 1 << 20
		f.write(f.replica(), puts(0, 10, strings.Repeat("wide", 10_000))...)
		f.store.reset()
		if result := f.write(f.replica(), truncate(10)); result.Deleted != 10 || f.store.count("get", ".parquet") > 0 {
			f.Errorf("%+v takes %d reads of base files", result, f.store.count("get", ".parquet"))
		}
		f.expectRows()
	})
}

func TestADeletedKeyIsFoundAsLongAsSnapshotsAreKept(t *testing.T) {
	bubble(t, func(f *fixture) {
		const day = 24 * time.Hour
		f.config.Retain.Changes, f.config.Retain.Snapshots = day, 30*day
		table, force := f.replica(), lakefmt.RunOptions{Force: true}
		written := f.write(table, put(1, "row", 10))
		f.write(table, remove(1, 20))
		time.Sleep(10 * day)
		_, err := table.Clean(f.Context(), force)
		f.must(err)
		_, err = table.Compact(f.Context(), force)
		f.must(err)
		found := 0
		for _, err := range f.view().Rows(f.Context(), lakefmt.RowQuery{AsOf: written.Instant, Keys: [][]string{{"1"}}}) {
			f.must(err)
			found++
		}
		if found != 1 {
			f.Errorf("found %d rows", found)
		}
	})
}
