package lake_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// rekeyed is the insert half of a change of key, without the note.
func rekeyed(id int, log uint64) lakefmt.Event {
	row := schema.Row{}.AppendInt(int64(id)).AppendNull(schema.String)
	return lakefmt.Event{Shape: notes, Row: row, Fresh: true, Unavailable: []int{1}, Position: lakefmt.Position{Log: log}, Raw: []byte("raw")}
}

func TestAChangedKeyFindsItsOldRowInEitherOrder(t *testing.T) {
	for _, mode := range []lakefmt.LoggingMode{lakefmt.DataBeforeAfter, lakefmt.DataBefore, lakefmt.OpKeyOnly} {
		bubble(t, func(f *fixture) {
			f.config.Logging = mode
			half := func(id int, log uint64) lakefmt.Event {
				e := remove(id, log)
				e.Rekey = true
				return e
			}
			f.write(f.replica(), put(1, "one", 10), put(2, "two", 11))
			f.write(f.replica(), half(1, 20), put(1, "used again", 21))
			_, err := f.replica().Compact(f.Context(), lakefmt.RunOptions{Force: true})
			f.must(err)
			f.write(f.replica(), rekeyed(11, 20))
			if result := f.write(f.replica(), rekeyed(12, 30), half(12, 40), rekeyed(13, 40)); result.Waiting != 3 {
				f.Errorf("%s: %+v", mode, result)
			}
			f.write(f.replica(), half(2, 30))
			f.expectRows("11:one", "13:two", "1:used again")
		})
	}
}

func TestAChangedKeyThatWaitsTooLongIsSetAside(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.write(f.replica(), put(1, "one", 10), rekeyed(2, 20), put(2, "later", 30))
		time.Sleep(f.config.MaxWait + time.Minute)
		_, err := f.replica().Compact(f.Context(), lakefmt.RunOptions{})
		f.must(err)
		if status := f.view().Status(); status.Waiting != 0 || status.DeadLetters != 1 {
			f.Errorf("%d wait, and %d are set aside", status.Waiting, status.DeadLetters)
		}
		f.expectRows("1:one", "2:later")
	})
}

func TestALargeTableIsTruncatedInSteps(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.TruncateRows, f.config.Compact.GroupSize = 10, 50
		table := f.replica()
		for id := range 60 {
			f.write(table, put(id, "old", uint64(1+id)))
		}
		f.write(table, put(3, "newer", 200), put(44, "newer", 201))
		batch := []lakefmt.Event{put(70, "old", 70), {Kind: lakefmt.Truncate, Position: lakefmt.Position{Log: 100}}, put(71, "late", 71), put(72, "new", 202)}
		if result := f.write(table, batch...); result.Deleted != 59 || result.Truncated != 1 {
			f.Errorf("got %+v", result)
		}
		if again := f.write(table, batch...); again.Total() != 0 {
			f.Errorf("a replay gives %+v", again)
		}
		f.expectRows("3:newer", "44:newer", "72:new")
	})
}

func TestALoneTruncateTakesAllItsSteps(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.TruncateRows, f.config.Compact.GroupSize = 2, 1
		table := f.replica()
		for id := range 20 {
			f.write(table, put(id, "old", uint64(1+id)))
		}
		f.write(table, put(3, "newer", 200))
		f.write(table, lakefmt.Event{Kind: lakefmt.Truncate, Position: lakefmt.Position{Log: 100}})
		f.expectRows("3:newer")
	})
}

func TestAWiderDecimalCompactsFirst(t *testing.T) {
	bubble(t, func(f *fixture) {
		price := func(id int, typ string, unscaled int64) lakefmt.Event {
			shape := &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "price "+typ)}
			row, err := schema.Row{}.AppendInt(int64(id)).AppendSmallDecimal(shape.Columns[1].Type, unscaled)
			f.must(err)
			return lakefmt.Event{Shape: shape, Row: row}
		}
		table := f.replica()
		f.write(table, price(1, "decimal(4,2)", 150))
		f.write(table, price(2, "decimal(4,2)", 250))
		widened := f.write(table, price(3, "decimal(20,4)", 35))
		if groups := f.view().Status().Groups; groups[0].OldestLog != widened.Instant {
			f.Errorf("a log of the old type is still current: %+v", groups)
		}
		f.expectRows("1:1.5000", "2:2.5000", "3:0.0035")
	})
}

func TestResentChangesThatShareAPosition(t *testing.T) {
	// Each letter is a note and its own digest. A bar separates requests.
	for sent, want := range map[string]int64{"xy|xy": 2, "xyz|x|y|z": 3, "xyx": 3, "xy|xyz": 3, "xyz|yz": 3, "xy|z": 3} {
		bubble(t, func(f *fixture) {
			table, applied := f.replica(), int64(0)
			for request := range strings.SplitSeq(sent, "|") {
				var events []lakefmt.Event
				for _, letter := range request {
					e := put(1, string(letter), 10)
					e.Position.Digest = uint64(letter)
					events = append(events, e)
				}
				applied += f.write(table, events...).Total()
			}
			if applied != want {
				f.Errorf("%s makes %d changes, want %d", sent, applied, want)
			}
			f.expectRows("1:" + sent[len(sent)-1:])
		})
	}
}

func TestAFolderThatIsNotOursIsLeftAlone(t *testing.T) {
	for key, want := range map[string]error{
		".hoodie/hoodie.properties":                                        lakefmt.ErrConflict,
		".hoodie/timeline/20240101000000000_20240101000000001.deltacommit": lakefmt.ErrCorrupt,
	} {
		bubble(t, func(f *fixture) {
			f.must(f.store.Store.Create(f.Context(), "notes/"+key, []byte("another writer's")))
			_, err := f.replica().Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: puts(0, 1, "row")})
			if writes := f.store.count("create"); !errors.Is(err, want) || writes > 0 {
				f.Errorf("beside %s: %d writes, %v", key, writes, err)
			}
		})
	}
}

func TestDeadLettersAreKeptOnceAndMerged(t *testing.T) {
	bubble(t, func(f *fixture) {
		table := f.replica()
		for i := range 150 {
			_, err := table.Write(f.Context(), &lakefmt.Batch{Config: &f.config, Bad: []lakefmt.DeadLetter{{Raw: fmt.Append(nil, i/2)}}})
			f.must(err)
		}
		var ids []string
		view := f.view()
		f.store.reset()
		for letter, err := range view.DeadLetters(f.Context()) {
			f.must(err)
			if string(letter.Raw) != fmt.Sprint(len(ids)) {
				f.Fatalf("letter %d is %s", len(ids), letter.Raw)
			}
			ids = append(ids, letter.ID)
		}
		if requests := f.store.count(); len(ids) != 75 || requests > 20 {
			f.Errorf("%d letters take %d requests", len(ids), requests)
		}
		_, err := table.Write(f.Context(), &lakefmt.Batch{Events: puts(0, 1, "mended"), Mended: ids[1:]})
		f.must(err)
		if f.view().Status().DeadLetters != 1 {
			f.Errorf("%d letters remain", f.view().Status().DeadLetters)
		}
		f.expectRows("0:mended")
	})
}

func TestAGuessedFractionRoundsNoStoredInteger(t *testing.T) {
	for stored, want := range map[int64][]string{7: {"1:7", "2:1.5"}, 1<<53 + 1: {"1:9007199254740993"}} {
		bubble(t, func(f *fixture) {
			guessed := func(typ string, row schema.Row) lakefmt.Event {
				return lakefmt.Event{Shape: &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "n "+typ), Inferred: true}, Row: row}
			}
			f.write(f.replica(), guessed("bigint", schema.Row{}.AppendInt(1).AppendInt(stored)))
			result := f.write(f.replica(), guessed("double", schema.Row{}.AppendInt(2).AppendFloat64(1.5)))
			f.expectRows(want...)
			if result.DeadLettered != 2-len(want) {
				f.Errorf("beside %d: %+v", stored, result)
			}
		})
	}
}

func TestABacklogOfCompactionLeavesTimeForTheOtherTasks(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.config.Compact.GroupSize = 1
		table := f.replica()
		f.write(table, puts(0, 400, "first")...)
		f.write(table, puts(0, 400, "second")...)
		report, err := table.Compact(f.Context(), lakefmt.RunOptions{Force: true, Budget: 8 * time.Second})
		f.must(err)
		if packed := slices.ContainsFunc(report.Steps, func(s lakefmt.Step) bool { return s.Task == "pack" }); !packed || !report.More {
			f.Errorf("packed: %v, more: %v", packed, report.More)
		}
	})
}
