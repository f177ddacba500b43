package lake_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/rowtest"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// shortKeys refuses long keys as S3 does. If failAt is set, it also fails that Create, after storing the object if late is set.
type shortKeys struct {
	storage.Store
	failAt  int64
	late    bool
	creates atomic.Int64
}

func (s *shortKeys) Create(ctx context.Context, key string, body []byte) error {
	if len(key) > storage.MaxKey {
		return storage.ErrBadKey
	}
	if s.creates.Add(1) != s.failAt {
		return s.Store.Create(ctx, key, body)
	}
	if s.late {
		_ = s.Store.Create(ctx, key, body)
	}
	return storage.ErrUnavailable
}

func (s *shortKeys) Get(ctx context.Context, key string) ([]byte, error) {
	if len(key) > storage.MaxKey {
		return nil, storage.ErrBadKey
	}
	return s.Store.Get(ctx, key)
}

// longKeys stands for a folder, in which a writer of format 1 could create a long partition.
type longKeys struct{ storage.Store }

func (longKeys) KeyLimit() int { return 4096 }

var fourLevels = &lakefmt.Shape{Schema: *rowtest.Schema("id bigint", "note string", "a string", "b string", "c string", "d string"), Whole: true}

func putIn(id int, note, folder string) lakefmt.Event {
	row := put(id, note, 0).Row
	return lakefmt.Event{Shape: fourLevels, Raw: fmt.Append(nil, id), Row: append(row, slices.Repeat(schema.Row{}.AppendString(folder), 4)...)}
}

func (f *fixture) partitionByFour() *shortKeys {
	f.config.Partition = []lakefmt.PartitionField{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}}
	store := &shortKeys{Store: f.store.Store}
	f.store.Store = store
	return store
}

func TestPartitionsThatAStoreWouldRefuseAreDeadLetters(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.partitionByFour()
		result := f.write(f.replica(),
			putIn(1, "too long", strings.Repeat("x", 240)), putIn(2, "too long in the attic", strings.Repeat("x", 232)),
			putIn(3, "too long once escaped", strings.Repeat("/", 80)), putIn(4, "not UTF-8", "\xff"), putIn(5, "fits", strings.Repeat("x", 190)))
		if result.DeadLettered != 4 || len(f.rows()) != 1 {
			f.Errorf("got %+v", result)
		}
	})
}

func TestALongPartitionThatWorksGoesOn(t *testing.T) {
	bubble(t, func(f *fixture) {
		folder, long := f.store.Store, strings.Repeat("x", 250)
		f.partitionByFour()
		f.store.Store = folder
		table, err := lake.Open(longKeys{folder}, f.options).Table("notes")
		f.must(err)
		f.write(table, putIn(1, "old", long))
		if result := f.write(f.replica(), putIn(1, "changed", long), putIn(2, "new", long)); result.Total() != 2 || len(f.rows()) != 2 {
			f.Errorf("got %+v", result)
		}
	})
}

// The first release wrote the sample through shortKeys. Of its six commits only the first is published. Rows 2, 5
// and 6 lie in two partitions that are too long, and row 7 in a third, which the last commit drops.
func (f *fixture) openBlocked() *shortKeys {
	f.unzip("testdata/long-partition.zip")
	return f.partitionByFour()
}

func (f *fixture) expectMended(store storage.Store) {
	f.Helper()
	f.expectRows("1:changed:p:p:p:p", "3:beside:p:p:p:p", "4:after:q:q:q:q")
	view := f.view()
	var ids []int
	for letter, err := range view.DeadLetters(f.Context()) {
		f.must(err)
		var row struct{ ID int }
		f.must(json.Unmarshal(letter.Raw, &row))
		ids = append(ids, row.ID)
	}
	slices.Sort(ids)
	if status := view.Status(); !slices.Equal(ids, []int{2, 5, 6}) || status.Unpublished != 0 || len(status.Notices) != 1 {
		f.Errorf("the dead letters are %v, and the status %+v", ids, status)
	}
	objects, err := store.List(f.Context(), storage.Listing{Folder: "notes/"})
	f.must(err)
	hudi := hudiread.New()
	for _, object := range objects {
		body, err := store.Get(f.Context(), object.Key)
		f.must(err)
		f.must(hudi.Put(strings.TrimPrefix(object.Key, "notes/"), body))
	}
	f.must(hudi.Timeline().CheckFiles())
	rows, err := hudi.Timeline().Rows(lakefmt.InstantAt(time.Now().Add(time.Hour)).String())
	if err != nil || !slices.Equal(slices.Sorted(maps.Keys(rows)), []string{"1", "3", "4"}) {
		f.Errorf("Hudi's readers see %.60q: %v", rows, err)
	}
}

func TestATableBlockedByALongPartitionIsMended(t *testing.T) {
	compact := func(f *fixture) error {
		_, err := f.replica().Compact(f.Context(), lakefmt.RunOptions{Force: true})
		return err
	}
	write := func(f *fixture) error {
		_, err := f.replica().Write(f.Context(), &lakefmt.Batch{Events: []lakefmt.Event{putIn(4, "after", "q")}, PublishLater: true})
		return err
	}
	for _, racers := range [][]func(*fixture) error{{write}, {compact}, {write, write, compact, write}} {
		bubble(t, func(f *fixture) {
			store := f.openBlocked()
			f.store.jitter = true
			var running sync.WaitGroup
			for _, racer := range racers {
				running.Go(func() {
					if err := racer(f); err != nil {
						f.Error(err)
					}
				})
			}
			running.Wait()
			f.expectMended(store)
			for range 3 {
				time.Sleep(time.Hour)
				_, err := f.replica().Clean(f.Context(), lakefmt.RunOptions{Force: true})
				f.must(err)
			}
			f.expectMended(store)
		})
	}
}

func TestTheMendSurvivesAFailureAtEachWrite(t *testing.T) {
	for step, reached := int64(2), true; reached; step++ {
		bubble(t, func(f *fixture) {
			store := f.openBlocked()
			store.failAt, store.late = step/2, step%2 == 1
			_, _ = f.replica().Publish(f.Context())
			reached, store.failAt = store.creates.Load() >= store.failAt, 0
			_, err := f.replica().Publish(f.Context())
			f.must(err)
			f.expectMended(store)
		})
	}
}

// The first release wrote the sample, with the partition week(at) as w.
func TestATableBlockedByAnUnknownTransformSaysWhy(t *testing.T) {
	bubble(t, func(f *fixture) {
		f.unzip("testdata/week.zip")
		_, writeErr := f.replica().Write(f.Context(), &lakefmt.Batch{Events: puts(1, 1, "note")})
		_, configuredErr := f.replica().Write(f.Context(), &lakefmt.Batch{Config: &f.config, Events: puts(1, 1, "note")})
		_, compactErr := f.replica().Compact(f.Context(), lakefmt.RunOptions{})
		for _, err := range []error{writeErr, configuredErr, compactErr} {
			if !errors.Is(err, lakefmt.ErrConflict) || !strings.Contains(err.Error(), `no transform "week"`) {
				f.Errorf("got %v", err)
			}
		}
	})
}
