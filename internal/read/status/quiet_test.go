package status_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const keyed = "LAKE_TABLES=defaults: {key: [id], publish: {formats: [hudi]}}"

func (w *world) scrape(a *app.App, after time.Duration, texts ...string) {
	w.Helper()
	w.now = w.now.Add(after)
	apptest.Call(w, server.Metrics(a.Metrics, a.Settings.Tokens), "GET /metrics", "").Expect(http.StatusOK, texts...)
}

// quietReplica returns a replica that has seen one table stay the same for five minutes.
func (w *world) quietReplica() *app.App {
	a := w.replica(keyed)
	apptest.Write(w, a, "things", `{"id":1}`)
	w.scrape(a, 0)
	w.scrape(a, 5*time.Minute)
	return a
}

func TestAQuietReplicaSeesOthersWithinFiveMinutes(t *testing.T) {
	w := newWorld(t)
	a, other := w.quietReplica(), w.replica(keyed)
	apptest.Write(t, other, "things", `{"id":2} {"no":"key"}`)
	apptest.Write(t, other, "new", `{"id":1}`)
	w.setLags(kafka("t/0", 3, "gap"))
	w.scrape(a, time.Minute, `cdclake_table_rows{table="things"} 1`, "!cdclake_warnings{")
	if report, err := a.Status.Report(t.Context(), ""); err != nil || len(report.Tables) != 2 || report.Tables[1].Rows != 2 || len(report.Lags) != 1 {
		t.Errorf("a report must never be reused: %+v, %v", report, err)
	}
	w.scrape(a, 4*time.Minute, `cdclake_table_rows{table="things"} 2`, `table="new"`, `code="dead_letters"`, `code="kafka_stopped"`)

	w.scrape(a, 10*time.Minute)
	if _, err := other.Ingest.Discard(t.Context(), "things", nil); err != nil {
		t.Fatal(err)
	}
	w.setLags(kafka("t/0", 0, ""))
	w.scrape(a, time.Second, "!cdclake_warnings{")
}

func TestAQuietReplicaSeesItsOwnWorkAtOnce(t *testing.T) {
	w := newWorld(t)
	a := w.quietReplica()
	apptest.Write(t, a, "things", `{"id":2}`)
	apptest.Write(t, a, "new", `{"id":1}`)
	a.Status.SetLags(kafka("t/0", 3, "gap"))
	w.scrape(a, time.Second, `cdclake_table_rows{table="things"} 2`, `cdclake_table_rows{table="new"} 1`, `code="kafka_stopped"`)
}

// unlistable fails every listing while it is down.
type unlistable struct {
	storage.Store
	down bool
}

func (s *unlistable) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	if s.down {
		return nil, storage.ErrUnavailable
	}
	return s.Store.List(ctx, q)
}

func TestAFailureIsNeverReused(t *testing.T) {
	w := newWorld(t)
	store := &unlistable{Store: w.opts.Store}
	w.opts.Store = store
	a := w.quietReplica()
	store.down = true
	w.scrape(a, 5*time.Minute, "cdclake_lake_readable 0")
	w.scrape(a, time.Second, "cdclake_lake_readable 0")
	store.down = false
	w.scrape(a, time.Second, "cdclake_lake_readable 1", `table="things"`)
}
