// Package storetest holds a store to the contract of [storage.Store].
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Run runs the suite. Open must return an empty store each time.
func Run(t *testing.T, open func(*testing.T) storage.Store) {
	for name, test := range map[string]func(*testing.T, storage.Store){
		"objects come back whole":      roundTrip,
		"objects may be streamed":      streamed,
		"ranges":                       ranges,
		"missing objects":              missing,
		"one create wins":              oneWinner,
		"no update is lost":            noUpdateIsLost,
		"deletes":                      deletes,
		"listings":                     listings,
		"long listings":                longListing,
		"keys stay inside":             badKeys,
		"nothing starts once ctx ends": cancelled,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func create(t *testing.T, store storage.Store, keys ...string) {
	t.Helper()
	for _, key := range keys {
		expect(t, "create "+key, store.Create(t.Context(), key, []byte(key)), nil)
	}
}

func expect(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

// reads returns the error of each way to read a key.
func reads(ctx context.Context, store storage.Store, key string) map[string]error {
	errs := map[string]error{}
	_, errs["get"] = store.Get(ctx, key)
	_, errs["get range"] = store.GetRange(ctx, key, 0, 1)
	_, errs["get empty range"] = store.GetRange(ctx, key, 0, 0)
	_, errs["stat"] = store.Stat(ctx, key)
	return errs
}

func roundTrip(t *testing.T, store storage.Store) {
	for key, size := range map[string]int{
		"empty": 0, "t/.hoodie/timeline/1_2.deltacommit": 1, "t/city=a%2Fb c+é#?&/.f.log.1": 1000, "past/multipart/size": 17 << 20,
	} {
		want := bytes.Repeat([]byte{0, 1, 0xff}, size)[:size]
		sent := bytes.Clone(want)
		expect(t, "create "+key, store.Create(t.Context(), key, sent), nil)
		for range 2 {
			clear(sent) // The store keeps neither the slice that it took nor one that it gave.
			var err error
			if sent, err = store.Get(t.Context(), key); err != nil || !bytes.Equal(sent, want) {
				t.Fatalf("get %s: %d bytes, error %v; want the %d stored", key, len(sent), err, size)
			}
		}
		object, err := store.Stat(t.Context(), key)
		if err != nil || object.Key != key || object.Size != int64(size) || time.Since(object.Modified).Abs() > time.Hour {
			t.Errorf("stat %s: %+v, error %v", key, object, err)
		}
		if listed := list(t, store, storage.Listing{}); !slices.Contains(listed, key) {
			t.Errorf("%q is not among %q", key, listed)
		}
	}
}

func ranges(t *testing.T, store storage.Store) {
	const digits = "0123456789"
	create(t, store, digits)
	for span, want := range map[[2]int64]string{
		{0, 1}: "0", {3, 4}: "3456", {0, 10}: digits, {8, 5}: "89", {4, 0}: "", {10, 1}: "", {99, 1}: "", {7, math.MaxInt64}: "789",
	} {
		if got, err := store.GetRange(t.Context(), digits, span[0], span[1]); err != nil || string(got) != want {
			t.Errorf("%d bytes at %d: %q, error %v; want %q", span[1], span[0], got, err, want)
		}
	}
	if gatherer, ok := store.(storage.Gatherer); ok {
		var got []byte
		wanted := []storage.Range{{Offset: 1, Length: 3}, {Offset: 5, Length: 1}, {Offset: 8, Length: 5}, {Offset: 99, Length: 1}}
		err := gatherer.Gather(t.Context(), digits, wanted, func(i int, b []byte) error {
			got = append(append(got, 'a'+byte(i)), b...)
			return nil
		})
		if err != nil || string(got) != "a123b5c89d" {
			t.Errorf("gathered %q, error %v", got, err)
		}
	}
	for _, span := range [][2]int64{{-1, 1}, {0, -1}} {
		if got, err := store.GetRange(t.Context(), digits, span[0], span[1]); err == nil {
			t.Errorf("%d bytes at %d: %q, want an error", span[1], span[0], got)
		}
	}
}

func missing(t *testing.T, store storage.Store) {
	create(t, store, "a/b")
	for _, key := range []string{"x", "x/y", "a", "a/b/c"} {
		for verb, err := range reads(t.Context(), store, key) {
			expect(t, verb+" "+key, err, storage.ErrNotFound)
		}
		expect(t, "delete "+key, store.Delete(t.Context(), key), nil)
	}
	expectList(t, store, storage.Listing{}, "a/b")
}

func oneWinner(t *testing.T, store storage.Store) {
	expect(t, "first proof", storage.Prove(t.Context(), store, "proof"), nil)
	for round := range 5 {
		key := fmt.Sprintf("race/%d/entry", round)
		errs := make([]error, 8)
		var racers sync.WaitGroup
		for i := range errs {
			racers.Go(func() { errs[i] = store.Create(t.Context(), key, []byte{byte(i)}) })
		}
		racers.Wait()
		stored, err := store.Get(t.Context(), key)
		expect(t, "get "+key, err, nil)
		for i, err := range errs {
			want := storage.ErrExists
			if bytes.Equal(stored, []byte{byte(i)}) {
				want = nil
			}
			expect(t, fmt.Sprintf("racer %d, where %v is stored", i, stored), err, want)
		}
	}
}

func deletes(t *testing.T, store storage.Store) {
	create(t, store, "a/b/c", "d/e", "d/f")
	for _, key := range []string{"a/b/c", "d/e"} {
		expect(t, "delete "+key, store.Delete(t.Context(), key), nil)
		_, err := store.Get(t.Context(), key)
		expect(t, "get "+key, err, storage.ErrNotFound)
	}
	expectList(t, store, storage.Listing{Shallow: true}, "d/")
	create(t, store, "a/b/c")
	expectList(t, store, storage.Listing{}, "a/b/c", "d/f")
}

func badKeys(t *testing.T, store storage.Store) {
	for _, key := range []string{"", ".", "..", "../x", "a/../../x", "/x", "x/", "a//b", `..\x`, "a\x00", "\xff"} {
		errs := reads(t.Context(), store, key)
		errs["create"] = store.Create(t.Context(), key, nil)
		errs["delete"] = store.Delete(t.Context(), key)
		_, errs["list"] = store.List(t.Context(), storage.Listing{Folder: key + "/"})
		for verb, err := range errs {
			expect(t, fmt.Sprintf("%s %q", verb, key), err, storage.ErrBadKey)
		}
	}
	expectList(t, store, storage.Listing{})
}

func cancelled(t *testing.T, store storage.Store) {
	create(t, store, "kept")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	errs := reads(ctx, store, "kept")
	errs["create"] = store.Create(ctx, "late", nil)
	errs["delete"] = store.Delete(ctx, "kept")
	_, errs["list"] = store.List(ctx, storage.Listing{})
	for verb, err := range errs {
		expect(t, verb, err, context.Canceled)
	}
	expectList(t, store, storage.Listing{}, "kept")
}

func streamed(t *testing.T, store storage.Store) {
	want := bytes.Repeat([]byte("a body of 23 bytes each"), 30_000)
	for _, wantErr := range []error{nil, storage.ErrExists} {
		expect(t, "create from a body", storage.CreateFrom(t.Context(), storage.Sub(store, "in/"), "a", bytes.NewReader(want)), wantErr)
	}
	if got, err := store.Get(t.Context(), "in/a"); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes, error %v; want the %d stored", len(got), err, len(want))
	}
}
