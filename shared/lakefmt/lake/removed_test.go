package lake_test

import (
	"errors"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func (f *fixture) deleteFolder() {
	objects, err := f.store.Store.List(f.Context(), storage.Listing{})
	f.must(err)
	for _, object := range objects {
		f.must(f.store.Delete(f.Context(), object.Key))
	}
}

func TestAWarmWriterNoticesThatItsTableWasDeleted(t *testing.T) {
	for name, batch := range map[string]lakefmt.Batch{
		"a commit":       {Events: []lakefmt.Event{put(2, "new", 9)}},
		"a later commit": {Events: []lakefmt.Event{put(2, "new", 9)}, PublishLater: true},
		"an update":      {Events: []lakefmt.Event{put(1, "new", 9)}},
		"a replay":       {Events: []lakefmt.Event{put(1, "old", 2)}},
	} {
		// Another replica may have made the table anew, with fewer entries or just as many.
		for remade := range 3 {
			t.Run(name, func(t *testing.T) {
				bubble(t, func(f *fixture) {
					warm := f.replica()
					f.write(warm, put(1, "old", 1))
					f.write(warm, put(1, "old", 2))
					f.deleteFolder()
					for i := range remade {
						f.write(f.replica(), put(7, "other", uint64(i+1)))
					}
					batch.Config = &f.config
					if _, err := warm.Write(f.Context(), &batch); !errors.Is(err, lakefmt.ErrRetry) {
						f.Errorf("with %d commits in a new table, the write gave %v", remade, err)
					}
					if result, err := warm.Write(f.Context(), &batch); result.Inserted != 1 || err != nil {
						f.Errorf("the next try gave %+v and %v", result, err)
					}
					if rows := f.rows(); len(rows) != 1+min(remade, 1) {
						f.Errorf("the new table has the rows %q", rows)
					}
				})
			})
		}
	}
}

func TestAPollingReaderNoticesThatItsTableWasMadeAnew(t *testing.T) {
	bubble(t, func(f *fixture) {
		follower := f.replica()
		for i := range 5 {
			f.write(f.replica(), put(i, "old", 1))
		}
		_, err := follower.View(f.Context())
		f.must(err)
		f.deleteFolder()
		f.write(f.replica(), put(7, "new", 1))
		var view *lake.View
		for range 360 {
			time.Sleep(10 * time.Second)
			view, err = follower.View(f.Context())
			f.must(err)
		}
		if rows := view.Status().Rows; rows != 1 {
			f.Errorf("an hour later the status has %d rows, want 1", rows)
		}
	})
}

// A recursive delete lists first, and so misses what a busy writer adds meanwhile.
func TestNoWriteIsAcknowledgedIntoTheRemainsOfATable(t *testing.T) {
	bubble(t, func(f *fixture) {
		warm := f.replica()
		f.write(warm, put(1, "a", 1))
		objects, err := f.store.Store.List(f.Context(), storage.Listing{})
		f.must(err)
		f.later(warm, put(2, "a", 2))
		for _, object := range objects {
			f.must(f.store.Delete(f.Context(), object.Key))
		}
		for i := range 3 {
			if _, err := f.writeLater(warm, put(10+i, "a", 3)); err == nil {
				f.Errorf("write %d was acknowledged", i)
			}
		}
	})
}

func TestAnEntryInADeletedFolderIsWithdrawnThoughItsAnswerWasLost(t *testing.T) {
	bubble(t, func(f *fixture) {
		loseAnswer := false
		warm, err := lake.Open(hooked{f.store, func(verb, _ string) error {
			if verb == "created" && loseAnswer {
				return storage.ErrUnavailable
			}
			return nil
		}}, f.options).Table("notes")
		f.must(err)
		f.write(warm, put(1, "a", 1))
		f.deleteFolder()
		loseAnswer = true
		if _, err := f.writeLater(warm, put(2, "a", 2)); err == nil {
			f.Error("the write was acknowledged")
		}
		loseAnswer = false
		f.later(warm, put(2, "a", 2))
		f.expectRows("2:a")
	})
}
