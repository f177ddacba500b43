package lake_test

import (
	"errors"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt"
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
