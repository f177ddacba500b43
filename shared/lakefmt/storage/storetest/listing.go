package storetest

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func list(t *testing.T, store storage.Store, q storage.Listing) (keys []string) {
	t.Helper()
	objects, err := store.List(t.Context(), q)
	expect(t, fmt.Sprintf("list %+v", q), err, nil)
	for _, object := range objects {
		keys = append(keys, object.Key)
	}
	return keys
}

func expectList(t *testing.T, store storage.Store, q storage.Listing, want ...string) {
	t.Helper()
	if got := list(t, store, q); !slices.Equal(got, want) {
		t.Errorf("list %+v:\n got %q\nwant %q", q, got, want)
	}
}

func listings(t *testing.T, store storage.Store) {
	expectList(t, store, storage.Listing{})
	// '-' sorts before the slash and '0' after it, so the order of keys is not that of file names.
	all := []string{"t-x", "t/.h/1", "t/.h/2", "t/a-b", "t/a/1", "t/a/z/2", "t/a0", "t/b", "t0/1"}
	create(t, store, all...)
	type q = storage.Listing
	for query, want := range map[q][]string{
		{}:                                     all,
		{Folder: "t/"}:                         all[1:8],
		{Folder: "t/a/"}:                       {"t/a/1", "t/a/z/2"},
		{Folder: "none/"}:                      nil,
		{Folder: "t/b/"}:                       nil,
		{Folder: "t/", Limit: 3}:               all[1:4],
		{Folder: "t/", After: "t/a/1"}:         all[5:8],
		{Folder: "t/", After: "t/a", Limit: 2}: all[3:5],
		{Folder: "t/", After: "s"}:             all[1:8],
		{Folder: "t/", After: "u"}:             nil,

		{Shallow: true}:                               {"t-x", "t/", "t0/"},
		{Shallow: true, Folder: "t/"}:                 {"t/.h/", "t/a-b", "t/a/", "t/a0", "t/b"},
		{Shallow: true, Folder: "t/", Limit: 3}:       {"t/.h/", "t/a-b", "t/a/"},
		{Shallow: true, Folder: "t/", After: "t/a/"}:  {"t/a0", "t/b"},
		{Shallow: true, Folder: "t/", After: "t/a-b"}: {"t/a/", "t/a0", "t/b"},
	} {
		expectList(t, store, query, want...)
	}
	expectList(t, storage.Sub(store, "t/"), q{Folder: "a/", After: "a/1"}, "a/z/2")

	objects, err := store.List(t.Context(), q{Folder: "t0/"})
	if err != nil || len(objects) != 1 || objects[0].Size != int64(len("t0/1")) || objects[0].Modified.IsZero() {
		t.Errorf("list t0/: %+v, error %v; want one object with its size and time", objects, err)
	}
}

// longListing passes S3's page of a thousand.
func longListing(t *testing.T, store storage.Store) {
	keys := make([]string, 1040)
	for i := range keys {
		keys[i] = fmt.Sprintf("journal/%05d", i)
	}
	var writers sync.WaitGroup
	for share := range slices.Chunk(keys, 40) {
		writers.Go(func() {
			for _, key := range share {
				if err := store.Create(t.Context(), key, nil); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	expectList(t, store, storage.Listing{Folder: "journal/"}, keys...)
	expectList(t, store, storage.Listing{Folder: "journal/", After: keys[9], Limit: 1010}, keys[10:1020]...)
}
