package rowtest

import (
	"math/rand/v2"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Uncached returns a store's blobs, of which every read reaches the store.
func Uncached(store storage.Store) *blob.Store {
	return blob.NewStore(store, blob.Caches{Objects: cache.NewObjects(nil, 0), Sections: cache.NewObjects(nil, 0)}, time.Minute, rand.Uint64)
}
