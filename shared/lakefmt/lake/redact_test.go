package lake_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

var people = &lakefmt.Shape{Schema: *rowtest.Schema("id string", "note string"), Whole: true}

func person(id, note string, log uint64) lakefmt.Event {
	return lakefmt.Event{Shape: people, Row: schema.Row{}.AppendString(id).AppendString(note), Position: lakefmt.Position{Log: log}}
}

// holders lists the objects in which an independent decoder finds a text.
func (f *fixture) holders(text string) (keys []string) {
	f.Helper()
	objects, err := f.store.Store.List(f.Context(), storage.Listing{})
	f.must(err)
	for _, object := range objects {
		body, err := f.store.Store.Get(f.Context(), object.Key)
		f.must(err)
		body, err = hudiread.Plain(body)
		f.must(err)
		// JSON holds bytes as base64, in one of three alignments.
		found := bytes.Contains(body, []byte(text))
		for skip := range 3 {
			encoded := base64.RawStdEncoding.EncodeToString([]byte(text[skip:]))
			found = found || bytes.Contains(body, []byte(encoded[:len(encoded)-1]))
		}
		if found {
			keys = append(keys, object.Key)
		}
	}
	return keys
}

// finishRedactions calls the compactor, each time as a new process.
func (f *fixture) finishRedactions() lakefmt.Receipt {
	f.Helper()
	for range 3 {
		_, err := f.replica().Compact(f.Context(), lakefmt.RunOptions{})
		f.must(err)
		time.Sleep(3 * time.Minute)
	}
	receipts := f.view().Receipts()
	if last := receipts[len(receipts)-1]; last.Stage != lakefmt.Finished {
		f.Fatalf("the receipt is %+v", last)
	}
	return receipts[len(receipts)-1]
}

// history is the feed with its places, and the rows after each commit, without the lines that have a text.
func (f *fixture) history(through lakefmt.Instant, without string) (lines []string) {
	f.Helper()
	view := f.view()
	var instants []lakefmt.Instant
	for c, err := range view.Changes(f.Context(), lakefmt.ChangeQuery{Through: through}) {
		f.must(err)
		lines = append(lines, fmt.Sprint(c.Instant, c.Seq, c.Op, f.text(view, c.Before), " to ", f.text(view, c.After)))
		if !strings.Contains(lines[len(lines)-1], without) {
			instants = append(instants, c.Instant)
		}
	}
	for _, instant := range slices.Compact(instants) {
		for record, err := range view.Rows(f.Context(), lakefmt.RowQuery{AsOf: instant}) {
			f.must(err)
			lines = append(lines, fmt.Sprint("as of ", instant, f.text(view, record.Row)))
		}
	}
	slices.Sort(lines)
	return slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, without) })
}

const victim = "m-victim@example.com"

// live gives the victim a past in a bulk insert, logs, a split, a truncate, a pack and the journal.
func (f *fixture) live(table *lake.Table) (events []lakefmt.Event) {
	log := uint64(0)
	write := func(op lakefmt.Operation, ids ...string) {
		batch := &lakefmt.Batch{Config: &f.config, Operation: op}
		for _, id := range ids {
			log++
			batch.Events = append(batch.Events, person(id, fmt.Sprint("secret of ", id, log), log))
		}
		_, err := table.Write(f.Context(), batch)
		f.must(err)
		events = append(events, batch.Events...)
	}
	write(lakefmt.OpBulkInsert, "a", victim, "z")
	write(lakefmt.OpUpsert, victim, "b")
	write(lakefmt.OpInsertOverwriteTable, "a", "c", victim, "y", "z")
	f.config.Compact.GroupSize = 1
	write(lakefmt.OpUpsert, "a", victim)
	_, err := table.Compact(f.Context(), lakefmt.RunOptions{Force: true})
	f.must(err)
	write(lakefmt.OpUpsert, victim, "y")
	_, err = table.Publish(f.Context())
	f.must(err)
	return events
}

func eachKindOfTable(t *testing.T, test func(*fixture)) {
	for name, set := range map[string]func(*lakefmt.Config){
		"both images":   func(*lakefmt.Config) {},
		"keys only":     func(c *lakefmt.Config) { c.Logging = lakefmt.OpKeyOnly },
		"copy on write": func(c *lakefmt.Config) { c.Type = lakefmt.CopyOnWrite },
		"Delta's feed":  func(c *lakefmt.Config) { c.Publish.DeltaFeed = new(true) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				set(&f.config)
				test(f)
			})
		})
	}
}

func TestAnErasureLeavesNoTraceAndSparesAllElse(t *testing.T) {
	eachKindOfTable(t, func(f *fixture) {
		warm := f.replica()
		events := f.live(warm)
		_, err := warm.Write(f.Context(), &lakefmt.Batch{Bad: []lakefmt.DeadLetter{
			{Raw: []byte(`{"id": "` + victim + `", "note":`)}, {Raw: []byte("\x01" + victim + "\x02")}, {Raw: []byte(`{"id": "a", "note":`)},
		}})
		f.must(err)
		through := f.view().Instant()
		want, rows := f.history(through, victim), slices.DeleteFunc(f.rows(), func(row string) bool { return strings.Contains(row, victim) })
		if n := len(f.holders(victim)); n < 10 {
			f.Fatalf("before the erasure, the search finds only %d objects", n)
		}

		_, err = f.replica().Erase(f.Context(), lakefmt.Erasure{Keys: [][]string{{victim}, {"never there"}}})
		f.must(err)
		f.expectRows(rows...)
		if result := f.write(warm, events...); result.Total() > 0 {
			f.Errorf("a replay during the erasure gives %+v", result)
		}
		receipt := f.finishRedactions()
		if result := f.write(warm, events...); result.Total() > 0 {
			f.Errorf("a replay after the erasure gives %+v", result)
		}
		gone := person(victim, "", 1000)
		gone.Kind = lakefmt.Delete
		f.write(warm, gone)

		if left := f.holders(victim); left != nil {
			f.Errorf("the victim is still in %q", left)
		}
		if got := f.history(through, "nobody"); !slices.Equal(got, want) {
			f.Errorf("history is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		if receipt.Keys != 2 || receipt.Rows != 1 || receipt.Changes != 6 || receipt.DeadLetters != 2 || f.view().Status().DeadLetters != 1 {
			f.Errorf("the receipt is %+v", receipt)
		}
		f.write(warm, person(victim, "before the delete", 999), person("a", "moved on", 1001))
		f.expectRows(append([]string{"a:moved on"}, rows[1:]...)...)
	})
}

func TestAnErasedKeyIsRememberedPastRetentionAndMayComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.write(f.replica(), person(victim, "old", 1), person("other", "old", 2))
		_, err := f.replica().Erase(t.Context(), lakefmt.Erasure{Keys: [][]string{{victim}, {"other"}}})
		f.must(err)
		f.write(f.replica(), person("other", "new", 3))
		f.finishRedactions()
		for range 3 {
			time.Sleep(400 * 24 * time.Hour)
			f.write(f.replica(), person("busy", time.Now().String(), 0))
			for _, run := range []func(*lake.Table, context.Context, lakefmt.RunOptions) (lakefmt.Report, error){(*lake.Table).Clean, (*lake.Table).Compact} {
				_, err = run(f.replica(), t.Context(), lakefmt.RunOptions{Force: true})
				f.must(err)
			}
		}
		f.write(f.replica(), person(victim, "old", 1), person("busy", "done", 0))
		f.expectRows("busy:done", "other:new")
		f.write(f.replica(), person(victim, "new", 4))
		f.expectRows("busy:done", victim+":new", "other:new")
	})
}

func TestAnErasureWaitsForHoldsAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		table := f.replica()
		first := f.write(table, person(victim, "secret", 1))
		f.must(table.Hold(t.Context(), "stream totals", first.Instant))
		_, err := table.Erase(t.Context(), lakefmt.Erasure{Keys: [][]string{{victim}}})
		f.must(err)
		time.Sleep(2 * time.Hour)
		_, err = table.Compact(t.Context(), lakefmt.RunOptions{})
		f.must(err)
		view := f.view()
		named := func(n lakefmt.Notice) bool { return n.Urgent && strings.Contains(n.Message, "stream totals") }
		pending, err := view.Erasures(t.Context())
		if len(f.history(lakefmt.Latest, "as of")) != 2 || !slices.ContainsFunc(view.Status().Notices, named) || len(pending) != 1 || err != nil {
			t.Fatalf("the feed is %q, the notices %v, and pending %v, %v", f.history(lakefmt.Latest, "as of"), view.Status().Notices, pending, err)
		}
		f.must(table.Hold(t.Context(), "stream totals", view.Instant()))
		f.finishRedactions()
		if left := f.holders(victim); left != nil {
			t.Errorf("the victim is still in %q", left)
		}
	})
}

func TestAnErasureThatKeepsRowsTakesOnlyTheirPast(t *testing.T) {
	eachKindOfTable(t, func(f *fixture) {
		table := f.replica()
		f.live(table)
		f.write(table, person(victim, "harmless", 100))
		rows := f.rows()
		_, err := table.Erase(f.Context(), lakefmt.Erasure{RecordKeys: [][]byte{[]byte(victim)}, KeepRows: true})
		f.must(err)
		f.finishRedactions()
		f.expectRows(rows...)
		var ops []lakefmt.ChangeOp
		for c, err := range f.view().Changes(f.Context(), lakefmt.ChangeQuery{Through: lakefmt.Latest, Key: []string{victim}}) {
			f.must(err)
			ops = append(ops, c.Op)
		}
		if left := f.holders("secret of " + victim); left != nil || !slices.Equal(ops, []lakefmt.ChangeOp{lakefmt.Inserted}) {
			f.Errorf("its old values are in %q, and its feed is %q", left, ops)
		}
	})
}

func TestMaskingHistoryLeavesNoClearValue(t *testing.T) {
	eachKindOfTable(t, func(f *fixture) {
		f.options.MaskKey = "a key that is long enough for a test"
		table := f.replica()
		f.live(table)
		through := f.view().Instant()
		lines := len(f.history(through, "nobody"))
		if _, err := table.MaskHistory(f.Context()); !errors.Is(err, lakefmt.ErrInvalid) {
			f.Errorf("with no masks, it gives %v", err)
		}
		f.config.Mask = lakefmt.Masks{"note": lakefmt.MaskHash}
		_, err := table.Configure(f.Context(), &f.config, false)
		f.must(err)
		_, err = table.MaskHistory(f.Context())
		f.must(err)
		receipt := f.finishRedactions()
		f.write(table, person("a", "secret of the future", 100))
		if left := f.holders("secret of "); left != nil {
			f.Errorf("clear values are in %q", left)
		}
		if n := len(f.history(through, "nobody")); n != lines || len(f.rows()) != 5 || receipt.Rows != 5 || len(f.view().Status().Notices) > 0 {
			f.Errorf("history has %d lines for %d; the receipt is %+v, and the notices %v", n, lines, receipt, f.view().Status().Notices)
		}
	})
}

func TestAnUpdateFromBeforeAnErasureIsDroppedThoughItWasNeverApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.write(f.replica(), person(victim, "applied", 1), person("other", "applied", 2))
		late := person(victim, "still in Kafka", 3)
		late.Position.Time = time.Now().UnixMilli()
		_, err := f.replica().Erase(t.Context(), lakefmt.Erasure{Keys: [][]string{{victim}}})
		f.must(err)
		f.write(f.replica(), late)
		f.expectRows("other:applied")
	})
}

func TestAnErasureAfterANewKeyEndsTheOlderHistoryOnlyIfAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		// A new key replaces an object, which the slow store cannot.
		table, err := lake.Open(f.store.Store, f.options).Table("notes")
		f.must(err)
		f.write(table, person("1", victim, 1), person("2", "other", 2))
		f.config.Key = []string{"note"}
		_, err = table.Rewrite(t.Context(), lake.Rewrite{Config: &f.config}, lakefmt.RunOptions{})
		f.must(err)
		f.write(table, person("3", "other", 3))
		_, err = table.Compact(t.Context(), lakefmt.RunOptions{Force: true})
		f.must(err)
		erasure := lakefmt.Erasure{Keys: [][]string{{victim}}}
		if _, err := table.Erase(t.Context(), erasure); !errors.Is(err, lakefmt.ErrConflict) {
			t.Fatalf("unasked, it gives %v", err)
		}
		erasure.EndOldHistory = true
		_, err = table.Erase(t.Context(), erasure)
		f.must(err)
		f.finishRedactions()
		f.expectRows("3:other")
		if left := f.holders(victim); left != nil {
			t.Errorf("the victim is still in %q", left)
		}
	})
}
