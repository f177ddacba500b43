package storetest

import (
	"strconv"
	"sync"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func noUpdateIsLost(t *testing.T, store storage.Store) {
	if !storage.CanUpdate(store) {
		t.Skip("the store is no Updater")
	}
	const key, updaters, each = "a/counter", 4, 5
	expect(t, "update to nothing", storage.Update(t.Context(), store, key, func([]byte) []byte { return nil }), nil)
	_, err := store.Stat(t.Context(), key)
	expect(t, "stat", err, storage.ErrNotFound)

	increment := func(present []byte) []byte {
		n, _ := strconv.Atoi(string(present))
		return []byte(strconv.Itoa(n + 1))
	}
	var running sync.WaitGroup
	for range updaters {
		running.Go(func() {
			for range each {
				if err := storage.Update(t.Context(), store, key, increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	if got, err := store.Get(t.Context(), key); string(got) != strconv.Itoa(updaters*each) {
		t.Fatalf("the counter is %q (%v) after %d increments", got, err, updaters*each)
	}
}
