package lake_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const imageBytes = 100_000

var largeNote = strings.Repeat("n", imageBytes/20)

// touches are updates of one row that leave out its note as unchanged.
func touches(id, count int, log uint64) (events []lakefmt.Event) {
	for i := range count {
		e := put(id, "", log+uint64(i))
		e.Row, e.Unavailable = schema.Row{}.AppendInt(int64(id)).AppendNull(schema.String), []int{1}
		events = append(events, e)
	}
	return events
}

func TestImagesThatFarOutweighTheirInputAreRefused(t *testing.T) {
	var deletes, rekeys []lakefmt.Event
	for id := range 40 {
		insert := touches(100+id, 1, uint64(10+id))[0]
		insert.Fresh = true
		deletes, rekeys = append(deletes, remove(id, uint64(10+id))), append(rekeys, remove(id, uint64(10+id)), insert)
	}
	columns := []string{"id bigint", "note string"}
	for i := range 500 {
		columns = append(columns, fmt.Sprintf("c%d string", i))
	}
	for name, batch := range map[string]lakefmt.Batch{
		"unchanged values": {Events: touches(0, 40, 10)},
		"deletes":          {Events: deletes},
		"updates":          {Events: puts(0, 40, "short")},
		"changes of key":   {Events: rekeys},
		"many columns":     {Events: puts(100, 400, ""), Declare: &lakefmt.Shape{Schema: *rowtest.Schema(columns...)}},
		"a truncate":       {Events: append(puts(100, 2, ""), truncate(10))},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(f *fixture) {
				f.options.Tuning.MaxImageBytes = imageBytes
				warm := f.replica()
				f.write(warm, puts(0, 40, largeNote)...)
				for _, table := range []*lake.Table{warm, f.replica()} {
					f.store.reset()
					_, err := table.Write(f.Context(), &batch)
					if !errors.Is(err, lakefmt.ErrTooLarge) || !strings.Contains(err.Error(), "send fewer") || f.store.count("create") > 0 {
						f.Errorf("got %v after %d writes, want a refusal and none", err, f.store.count("create"))
					}
				}
				if result := f.write(warm, touches(0, 5, 100)...); result.Updated != 5 {
					f.Errorf("a smaller batch gives %+v", result)
				}
			})
		})
	}
}

func TestOneRecordAndLargeInputPassTheLimitOfImages(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.MaxImageBytes = imageBytes
		table, huge := f.replica(), strings.Repeat("n", 2*imageBytes)
		f.write(table, puts(0, 3, huge)...)
		f.write(table, puts(0, 3, huge+"!")...)
		f.write(table, touches(0, 1, 10)...)
		f.write(table, truncate(20))
		f.expectRows()
	})
}

func TestRequestsThatShareACommitAreJudgedApart(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.MaxImageBytes = imageBytes
		table := f.replica()
		f.write(table, puts(0, 6, largeNote)...)
		var writers sync.WaitGroup
		for id, count := range []int{8, 8, 8, 40, 8, 1} {
			writers.Go(func() {
				time.Sleep(time.Duration(id) * time.Millisecond)
				result, err := table.Write(f.Context(), &lakefmt.Batch{Events: touches(id, count, 10)})
				if count == 40 && !errors.Is(err, lakefmt.ErrTooLarge) || count < 40 && result.Updated != int64(count) {
					f.Errorf("%d updates give %+v, %v", count, result, err)
				}
			})
		}
		writers.Wait()
	})
}

func TestWaitingEventsAreReleasedOverSeveralCommits(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.options.Tuning.ImageBytes = imageBytes
		table, waiting := f.replica(), touches(2, 40, 10)
		waiting[0].Fresh = true
		f.write(table, put(1, largeNote, 1))
		f.write(table, waiting...)
		if result := f.write(table, remove(1, 10)); result.Total() != 41 {
			f.Errorf("the delete gives %+v", result)
		}
		for entry, err := range f.view().Timeline(f.Context(), lakefmt.Beginning) {
			f.must(err)
			if entry.Total() > 10 {
				f.Errorf("one commit has %d changes", entry.Total())
			}
		}
		f.expectRows("2:" + largeNote)
	})
}
