package testbed

import (
	"context"
	"path"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Aged opens a real store as a replica would some time from now, so that table services need not be waited for.
func Aged(store storage.Store, by time.Duration) *lake.Lake {
	return lake.Open(agedStore{store, by}, lake.Options{Now: func() time.Time { return time.Now().Add(by) }})
}

type agedStore struct {
	storage.Store
	by time.Duration
}

// Location and Update pass on what the real stores can do beyond [storage.Store].
func (s agedStore) Location() string { return storage.Location(s.Store) }

func (s agedStore) Update(ctx context.Context, key string, change func([]byte) []byte) error {
	return storage.Update(ctx, s.Store, key, change)
}

// Stat puts the store's clock forward, which the cleaner reads from a probe that it has just written.
func (s agedStore) Stat(ctx context.Context, key string) (storage.Object, error) {
	object, err := s.Store.Stat(ctx, key)
	if path.Base(path.Dir(key)) == "clock" {
		object.Modified = object.Modified.Add(s.by)
	}
	return object, err
}
