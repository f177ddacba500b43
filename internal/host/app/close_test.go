package app_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// hanging answers no write while it is down.
type hanging struct {
	storage.Store
	down atomic.Bool
}

func (s *hanging) Create(ctx context.Context, key string, body []byte) error {
	if s.down.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	return s.Store.Create(ctx, key, body)
}

// withWaitingCommit returns a long-lived replica with one commit that is not published.
func withWaitingCommit(t *testing.T, store storage.Store) *app.App {
	t.Helper()
	a := apptest.With(t, app.Options{Store: store, Background: true}, "LAKE_TABLES=defaults: {key: [id]}")
	apptest.Write(t, a, "t", `{"id":1}`)
	apptest.WriteLater(t, a, "t", `{"id":2}`)
	if behind := apptest.Behind(t, a, "t"); behind != 1 {
		t.Fatalf("%d commits wait", behind)
	}
	return a
}

func TestAReplicaPublishesWithNoFurtherWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := withWaitingCommit(t, memory.New(nil))
		time.Sleep(61 * time.Second)
		if behind, err := apptest.Behind(t, a, "t"), a.Close(); behind != 0 || err != nil {
			t.Errorf("%d commits wait after publish.every, and Close gives %v", behind, err)
		}
	})
}

func TestAStoppingReplicaGivesUpInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &hanging{Store: memory.New(nil)}
		a := withWaitingCommit(t, store)
		stopped := make(chan struct{})
		close(stopped)
		a.Stopping = stopped
		store.down.Store(true)
		began := time.Now()
		err := a.Close()
		if took := time.Since(began); err == nil || !strings.Contains(err.Error(), "cdclake publish") || took > 20*time.Second {
			t.Errorf("got %v after %s", err, took)
		}

		store.down.Store(false)
		if err := a.Close(); err != nil || apptest.Behind(t, a, "t") != 0 {
			t.Errorf("a second Close did not publish: %v", err)
		}
	})
}
