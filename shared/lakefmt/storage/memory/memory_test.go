package memory_test

import (
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) storage.Store { return memory.New(nil) })
}

func TestObjectsAreStampedByTheGivenClock(t *testing.T) {
	then := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	store := memory.New(func() time.Time { return then })
	if err := store.Create(t.Context(), "a", nil); err != nil {
		t.Fatal(err)
	}
	if object, err := store.Stat(t.Context(), "a"); err != nil || !object.Modified.Equal(then) {
		t.Errorf("got %+v, error %v; want it modified at %v", object, err, then)
	}
}
