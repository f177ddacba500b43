package lake_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func TestAnUnusedReservationIsSatOutOnce(t *testing.T) {
	bubble(t, func(f *fixture) {
		const term = 5 * time.Second
		f.write(f.replica(), put(1, "row", 10))
		folder := storage.Sub(f.store, "notes/")
		rival := &table.Replica{
			Lease: time.Minute, Now: time.Now, Random: rand.Uint64, Limits: tuning.Limits{}.OrDefaults(1 << 20),
			Caches: blob.Caches{Objects: cache.NewObjects(nil, 1<<20)},
		}
		_, err := table.Open(rival, "notes", folder, hudi.Format{Store: folder}.PublishedAfter).Append(f.Context(), func(*state.State) (state.Body, error) {
			return &state.Reservation{Holder: 1, Millis: term.Milliseconds()}, nil
		})
		f.must(err)
		replica, start := f.replica(), time.Now()
		for range 5 {
			f.write(replica, put(1, "row", 10))
		}
		if took := time.Since(start); took < term || took >= 2*term {
			f.Errorf("five replays take %s", took)
		}
	})
}
