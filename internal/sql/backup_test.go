//go:build sql

package sql_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/backup"
	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// copyTo does what cdclake copy does, with --table if a table is named.
func (r *rig) copyTo(target storage.Store, table string) {
	r.Helper()
	opts := backup.Options{Table: table, Progress: func(string) {}, MayRemove: func([]string) error { return nil }}
	if _, err := backup.Run(r.Context(), r.app.Lake, target, opts); err != nil {
		r.Fatal(err)
	}
}

const shop = `CREATE TABLE t (k INT PRIMARY KEY, g INT, n INT); INSERT INTO t SELECT range, range % 3, range FROM range(9);
	CREATE TABLE u (g INT PRIMARY KEY, name TEXT); INSERT INTO u SELECT range, 'name ' || range FROM range(3)`

var shopViews = []string{
	"joined", "SELECT k, name, n FROM t JOIN u USING (g)",
	"sums", "SELECT name, sum(n) AS total, max(n) AS most FROM joined GROUP BY name",
	"first", "FROM t ORDER BY n, k LIMIT 2",
}

// The source's views move by single steps between the copy's reads, so the copy takes them amid their rounds.
func TestTheViewsOfALiveLakesCopyCatchUp(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, random := newRig(t), rand.New(rand.NewPCG(seed, 0))
			r.exec(shop)
			r.views(shopViews...)
			r.engine.Step.Changes = 3
			step := r.keepChanging()
			var turn sync.Mutex
			live := r.replica(hook(r.store, func(_, _ string, call func() error) error {
				turn.Lock()
				if random.IntN(12) == 0 {
					step()
				}
				turn.Unlock()
				return call()
			}))
			target := memory.New(r.clock.now)
			live.copyTo(target, "")
			live.copyTo(target, "")
			copied := r.replica(target)
			copied.expectViews(shopViews...)
			copied.exec("DELETE FROM t WHERE k % 2 = 0; UPDATE u SET name = 'last' WHERE g = 1")
			copied.expectViews(shopViews...)
			for _, lag := range copied.lags() {
				if lag.Records > 0 || lag.Error != "" {
					t.Errorf("%+v", lag)
				}
			}
		})
	}
}

// keepChanging returns a function that lets the shop's writer or its views take one step, and waits for that.
func (r *rig) keepChanging() (step func()) {
	turn, done := make(chan struct{}), make(chan struct{})
	var running sync.WaitGroup
	r.Cleanup(func() {
		close(turn)
		running.Wait()
	})
	running.Go(func() {
		defer close(done)
		_, goesOn := <-turn
		pause := func(*sql.Progress) {
			if goesOn {
				done <- struct{}{}
				_, goesOn = <-turn
			}
		}
		for i := 0; goesOn; i++ {
			r.clock.advance(time.Second)
			_, err := r.try(fmt.Sprintf(`UPDATE t SET n = n + 1, g = (g + 1) %% 3 WHERE k %% 2 = %d %% 2; INSERT INTO t VALUES (100 + %[1]d, 0, 1);
				DELETE FROM t WHERE k = 98 + %[1]d; UPDATE u SET name = 'name %[1]d' WHERE g = %[1]d %% 3`, i))
			pause(nil)
			if err == nil && goesOn {
				_, err = r.engine.RunStreams(r.Context(), pause)
			}
			if err != nil && goesOn {
				r.Error(err)
				return
			}
		}
	})
	return func() {
		select {
		case turn <- struct{}{}:
			<-done
		case <-done:
		}
	}
}

func TestAViewIsFilledAnewWhenItsInputIsBroughtBackFromACopy(t *testing.T) {
	r := newRig(t)
	r.exec(shop)
	r.views(shopViews...)
	saved := r.replica(memory.New(r.clock.now))
	r.copyTo(saved.app.Lake.Store(), "")
	r.clock.advance(time.Minute)
	r.exec("UPDATE t SET n = 50 WHERE k < 4; RUN STREAMS")

	objects, err := r.store.List(t.Context(), storage.Listing{Folder: "t/"})
	for i := 0; err == nil && i < len(objects); i++ {
		err = r.store.Delete(t.Context(), objects[i].Key)
	}
	if err != nil {
		t.Fatal(err)
	}
	saved.copyTo(r.store, "t")
	// A writer comes before the views, so their cursors no longer lie past the table's end.
	r = r.replica(r.store)
	r.clock.advance(time.Minute)
	r.exec("INSERT INTO t VALUES (20, 0, 20)")
	r.expectViews(shopViews...)
}

func TestATableThatIsCopiedAloneWaitsForNoView(t *testing.T) {
	r := newRig(t)
	r.exec(shop)
	r.views(shopViews...)
	r.clock.advance(time.Minute)
	r.exec("UPDATE t SET n = 50")
	target := memory.New(r.clock.now)
	r.copyTo(target, "t")
	r.copyTo(target, "sums")
	alone := r.replica(target)
	if got, want := alone.sorted("FROM sums"), r.sorted("FROM sums"); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	alone.clean(10, "t")
	view, err := alone.table("t").View(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if oldest, _ := view.Earliest(); oldest == lakefmt.Beginning || oldest < view.Instant() {
		t.Errorf("the feed is kept from %s, and the last commit is %s", oldest, view.Instant())
	}
	alone.expect("DROP MATERIALIZED VIEW sums; SHOW TABLES", `{"name":"t"}`)
}
