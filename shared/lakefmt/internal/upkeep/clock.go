package upkeep

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// StoreClock is a lower bound of a store's clock, for when the store takes no write. It is a time
// that the store has shown, plus what has passed since by the monotonic clock, which never jumps.
// The tables of one store share it. The zero value is ready for use.
type StoreClock struct {
	mu        sync.Mutex
	shown, at time.Time
}

// maxDrift is the share, as one in so many, by which our monotonic clock may outrun the store's.
const maxDrift = 100

func (c *StoreClock) atLeast() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.atLeastLocked()
}

func (c *StoreClock) atLeastLocked() time.Time {
	if c.at.IsZero() {
		return time.Time{}
	}
	passed := time.Since(c.at)
	return c.shown.Add(passed - passed/maxDrift)
}

// set takes a fresh reading. It may lower the bound, since the store's clock may have been set back.
func (c *StoreClock) set(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shown, c.at = now, time.Now()
}

// raise learns from a table's listing. Only the journal counts: a file that somebody copied in may bear any time.
func (c *StoreClock) raise(objects []storage.Object) {
	var newest time.Time
	for _, object := range objects {
		_, isEntry := journal.ParseEntryKey(object.Key)
		_, isCheckpoint := journal.ParseCheckpointKey(object.Key)
		if (isEntry || isCheckpoint) && object.Modified.After(newest) {
			newest = object.Modified
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if newest.After(c.atLeastLocked()) {
		c.shown, c.at = newest, time.Now()
	}
}

const clockFolder = blob.Private + "clock/"

func clockKey(unique uint64) string { return fmt.Sprintf("%s%016x", clockFolder, unique) }

// storeTime reads the store's clock, the only one that all replicas share, by writing an object.
func (r *run) storeTime(ctx context.Context) (time.Time, error) {
	key := clockKey(r.Random())
	if err := r.Blobs.Put(ctx, key, nil); err != nil {
		return time.Time{}, err
	}
	object, err := r.Blobs.Stat(ctx, key)
	if err != nil {
		return time.Time{}, blob.ReadFailure(key, err)
	}
	r.clock.set(object.Modified)
	return object.Modified, r.Blobs.Delete(ctx, key)
}
