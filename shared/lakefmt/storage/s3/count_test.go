package s3_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

type tally struct {
	mu     sync.Mutex
	counts map[storage.Request]int
}

func (c *tally) Count(kind storage.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[kind]++
}

func (c *tally) expect(t *testing.T, want map[storage.Request]int) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !maps.Equal(c.counts, want) {
		t.Errorf("counted %v, want %v", c.counts, want)
	}
}

func counted(t *testing.T, config s3.Config) (*s3.Store, *tally) {
	counter := &tally{counts: map[storage.Request]int{}}
	config.Counter = counter
	return open(t, config), counter
}

func TestRetriesAreCounted(t *testing.T) {
	store, counter := counted(t, fake(t, inTurn(refuse(503, "SlowDown"), pass)))
	ctx := t.Context()
	created := store.Create(ctx, "a", []byte("body"))
	_, got := store.Get(ctx, "a")
	_, ranged := store.GetRange(ctx, "a", 1, 2)
	_, stated := store.Stat(ctx, "a")
	if err := errors.Join(created, got, ranged, stated, list(t, store), store.Delete(ctx, "a")); err != nil {
		t.Fatal(err)
	}
	counter.expect(t, map[storage.Request]int{storage.Put: 2, storage.Get: 4, storage.Head: 2, storage.List: 2, storage.Delete: 2})
}

func TestEachPageIsCounted(t *testing.T) {
	store, counter := counted(t, fake(t, func(w http.ResponseWriter, r *http.Request, bucket http.Handler) {
		if r.Method == http.MethodGet {
			r.URL.RawQuery += "&max-keys=2"
		}
		bucket.ServeHTTP(w, r)
	}))
	for i := range 5 {
		if err := store.Create(t.Context(), fmt.Sprint(i), []byte("body")); err != nil {
			t.Fatal(err)
		}
	}
	if err := list(t, store); err != nil {
		t.Fatal(err)
	}
	counter.expect(t, map[storage.Request]int{storage.Put: 5, storage.List: 3})
}

func TestRequestsForKeysAreNotCounted(t *testing.T) {
	config := fake(t, pass)
	config.Credentials = s3.Credentials{
		WebIdentityTokenFile: write(t, t.TempDir()+"/token", "token"), RoleARN: "role",
		STSEndpoint: serve(t, func(w http.ResponseWriter, r *http.Request) { refuse(403, "AccessDenied")(w, r, nil) }),
	}
	config.Patience = time.Millisecond
	store, counter := counted(t, config)
	expectError(t, list(t, store), nil, "get S3 credentials")
	counter.expect(t, nil)
}
