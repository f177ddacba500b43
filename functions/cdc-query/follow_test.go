package cdcquery_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// followed is a table with one row, a replica that writes it, and one that is followed. All time is a bubble's.
type followed struct {
	*testing.T
	writer, reader *app.App
	handler        http.Handler
	store          *hookedStore
	bill           apptest.Bill
}

func follow(t *testing.T, test func(f *followed)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &followed{T: t, store: &hookedStore{Store: memory.New(nil)}}
		f.writer = apptest.With(t, app.Options{Store: f.store}, keyedByID)
		f.reader = apptest.With(t, app.Options{Store: storage.Counted(f.store, &f.bill)}, keyedByID)
		f.handler = cdcquery.New(f.reader)
		apptest.Write(t, f.writer, "t", `{"id":0}`)
		test(f)
	})
}

func (f *followed) longPoll(wait string, headers ...string) apptest.Answer {
	return apptest.Call(f, f.handler, "GET /?table=t&from=latest&wait="+wait, "", headers...)
}

// delay is how long after a commit the last of three waiting followers has it.
func (f *followed) delay(writer *app.App, id int, quiet time.Duration) time.Duration {
	var followers sync.WaitGroup
	for range 3 {
		followers.Go(func() { f.longPoll("45s").Expect(200, fmt.Sprintf(`"id":%d`, id)) })
	}
	time.Sleep(quiet)
	apptest.Write(f, writer, "t", fmt.Sprintf(`{"id":%d}`, id))
	committed := time.Now()
	followers.Wait()
	return time.Since(committed)
}

func TestTwentyFollowersOfAQuietTableShareASlowPoll(t *testing.T) {
	follow(t, func(f *followed) {
		const warmUp, period = 2 * time.Minute, 10 * time.Minute
		var followers sync.WaitGroup
		end := time.Now().Add(warmUp + period)
		for i := range 20 {
			followers.Go(func() {
				time.Sleep(time.Duration(i) * 777 * time.Millisecond)
				for time.Now().Before(end) {
					f.longPoll("20s", "Accept: "+[]string{events, ndjson}[i%2]).Expect(200, `"more":false`)
				}
			})
		}
		time.Sleep(warmUp)
		f.bill.Take(warmUp)
		time.Sleep(period)
		requests, dollars := f.bill.Take(period)
		followers.Wait()
		f.Logf("$%.2f a month: %v", dollars, requests)
		if dollars > 2 || requests[storage.Get] < int(period.Seconds()) {
			f.Errorf("got $%.2f a month for %v, want a poll each second and little more", dollars, requests)
		}

		f.bill.Take(period)
		time.Sleep(period)
		if requests, _ := f.bill.Take(period); len(requests) > 0 {
			f.Errorf("with no follower there were %v", requests)
		}
	})
}

func TestHowSoonFollowersSeeACommit(t *testing.T) {
	follow(t, func(f *followed) {
		f.longPoll("1s")
		time.Sleep(time.Hour)
		for id, step := range []struct {
			name        string
			writer      *app.App
			quiet, most time.Duration
		}{
			{"a quiet table", f.writer, 30001 * time.Millisecond, time.Second},
			{"a busy table", f.writer, 101 * time.Millisecond, 100 * time.Millisecond},
			{"a pause of a busy table", f.writer, 9001 * time.Millisecond, 100 * time.Millisecond},
			{"the replica's own write", f.reader, 40001 * time.Millisecond, 0},
		} {
			if got := f.delay(step.writer, id+1, step.quiet); got > step.most {
				f.Errorf("%s: took %s, want at most %s", step.name, got, step.most)
			}
		}
	})
}

func TestAFollowerThatHangsUpLeavesThePollToTheOthers(t *testing.T) {
	follow(t, func(f *followed) {
		ctx, hangUp := context.WithTimeout(f.Context(), time.Second)
		defer hangUp()
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() {
			f.handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/?table=t&from=latest&wait=1m", nil))
		})
		synctest.Wait()
		if got := f.delay(f.writer, 1, 2*time.Second); got > 100*time.Millisecond {
			f.Errorf("took %s", got)
		}
	})
}

func TestEveryFollowerHearsOfAFailedPoll(t *testing.T) {
	follow(t, func(f *followed) {
		var followers sync.WaitGroup
		for range 3 {
			followers.Go(func() { f.longPoll("30s").Expect(503, "unavailable") })
		}
		synctest.Wait()
		f.store.setHook(func(bool, string) error { return storage.ErrUnavailable })
		followers.Wait()
	})
}
