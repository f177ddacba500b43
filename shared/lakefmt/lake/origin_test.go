package lake_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// onShard places events in a shard's own table, log and topic, from an offset on.
func onShard(shard string, offset int64, events ...lakefmt.Event) []lakefmt.Event {
	origin := &lakefmt.Origin{Table: shard + ".notes", Server: shard}
	for i := range events {
		events[i].Position.Origin, events[i].Place = origin, lakefmt.Place{Topic: shard, Offset: offset + int64(i)}
	}
	return events
}

// unnamed takes the origins off events, as format 1 kept none.
func unnamed(events []lakefmt.Event) []lakefmt.Event {
	for i := range events {
		events[i].Position.Origin = nil
	}
	return events
}

func TestATruncateInStepsSparesOtherShards(t *testing.T) {
	for name, stored := range map[string]func([]lakefmt.Event) []lakefmt.Event{
		"named": func(events []lakefmt.Event) []lakefmt.Event { return events }, "unnamed": unnamed,
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(f *fixture) {
				f.options.Tuning.TruncateRows, f.config.Compact.GroupSize = 1, 1
				table := f.replica()
				f.write(table, stored(onShard("east", 0, put(1, "east", 10), put(2, "east", 20)))...)
				f.write(table, stored(onShard("west", 0, put(3, "west", 5)))...)
				f.write(table, onShard("east", 2, truncate(100))...)
				f.write(table, onShard("west", 1, put(4, "west", 6))...)
				f.expectRows("3:west", "4:west")
			})
		})
	}
}

func TestKeysWithNoOriginKnowTheirReplays(t *testing.T) {
	bubble(t, func(f *fixture) {
		sent := func(offset int64) []lakefmt.Event {
			return onShard("east", offset, put(1, "a", 10), truncate(20), put(2, "a", 30), put(2, "b", 40), put(3, "a", 50), remove(3, 60))
		}
		f.write(f.replica(), unnamed(sent(0))...)
		for _, offset := range []int64{0, 100} {
			if again := f.write(f.replica(), sent(offset)...); again.Total() != 0 {
				f.Errorf("from offset %d, a replay gives %+v", offset, again)
			}
		}
		f.expectRows("2:b")
		if notices := f.view().Status().Notices; len(notices) > 0 {
			f.Errorf("got %+v", notices)
		}
	})
}

func TestKeysWithNoPositionKnowTheirReplays(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), unnamed(onShard("east", 0, onDay(1, put(1, "a", 0)), onDay(2, put(1, "b", 0))))...)
		f.write(f.replica(), onShard("east", 1, onDay(2, put(1, "b", 20)), onDay(1, put(1, "a", 10)))...)
		if got := f.view().Status().Totals.Counts; got != (lakefmt.Counts{Inserted: 1, Updated: 1}) {
			f.Errorf("got %+v", got)
		}
	})
}

func TestAChangedKeyTakesNoValuesFromAnotherShard(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), onShard("east", 0, put(1, "east", 10), remove(1, 20))...)
		f.write(f.replica(), onShard("west", 0, put(2, "west", 10), rekeyed(3, 20), remove(2, 20))...)
		f.expectRows("3:west")
	})
}

func TestTheTombstoneOfATruncatedDeleteSparesALaterRow(t *testing.T) {
	bubble(t, func(f *fixture) {
		read := put(1, "read", 30)
		read.Position.Snapshot = true
		f.write(f.replica(), truncate(20), read, remove(1, 10), tombstone(1))
		f.expectRows("1:read")
	})
}

func TestAChangedKeyWithNoOriginFindsItsOldRow(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), put(1, "kept", 10), rekeyed(2, 20))
		f.write(f.replica(), onShard("east", 0, remove(1, 20))...)
		f.expectRows("2:kept")
	})
}

// A file orders keys by their bytes, and the index by their length first.
func TestATruncateInStepsJudgesEachRowByItsOwnKey(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.TruncateRows = 1
		f.write(f.replica(), put(9, "old", 10), put(10, "new", 30))
		f.write(f.replica(), truncate(20))
		f.expectRows("10:new")
	})
}

func TestAWarningOutlastsAFloodOfAdviceButNotAnOverwrite(t *testing.T) {
	bubble(t, func(f *fixture) {
		table, advice := f.replica(), make([]lakefmt.Notice, 150)
		for i := range advice {
			advice[i] = lakefmt.Notice{Code: "advice", Subject: strconv.Itoa(i)}
		}
		warns := func(batch lakefmt.Batch) bool {
			batch.Config = &f.config
			_, err := table.Write(f.Context(), &batch)
			f.must(err)
			return slices.ContainsFunc(f.view().Status().Notices, func(n lakefmt.Notice) bool { return n.Urgent })
		}
		warns(lakefmt.Batch{Events: onShard("east", 0, put(1, "a", 30)), Notices: advice})
		if !warns(lakefmt.Batch{Events: onShard("east", 1, put(1, "never sent before", 20))}) || !warns(lakefmt.Batch{Notices: advice}) {
			f.Error("advice has taken the warning's place")
		}
		if warns(lakefmt.Batch{Operation: lakefmt.OpInsertOverwriteTable, Events: puts(1, 1, "b")}) {
			f.Error("the warning stays, though all rows are new")
		}
	})
}

func TestASnapshotIsNotFinishedWhereServersShareAName(t *testing.T) {
	bubble(t, func(f *fixture) {
		var events []lakefmt.Event
		for id := range 8 {
			e := put(id, "a", []uint64{90 << 30, 3 << 30}[id%2]+uint64(id))
			e.Position.Time = int64(1+id) * 60_000
			events = append(events, e)
		}
		for id := range 6 {
			e := put(id, "a", 91<<30)
			e.Position.Time, e.Position.Snapshot, e.Position.Last = 600_000, true, id == 5
			events = append(events, e)
		}
		events = onShard("both", 0, events...)
		f.write(f.replica(), events[:8]...)
		f.write(f.replica(), events[8:]...)
		reports, err := f.replica().FinishSnapshots(f.Context(), lakefmt.FinishOptions{})
		if err != nil || len(reports) != 1 || reports[0].Finished || !strings.Contains(strings.Join(reports[0].Doubts, ""), "several servers") {
			f.Errorf("got %+v, %v", reports, err)
		}
	})
}
