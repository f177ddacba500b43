package status_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/source/demo"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// world is replicas that share a store and a clock.
type world struct {
	*testing.T
	now  time.Time
	opts app.Options
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, now: time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)}
	w.opts.Now = func() time.Time { return w.now }
	w.opts.Store = memory.New(w.opts.Now)
	return w
}

func (w *world) replica(variables ...string) *app.App { return apptest.With(w, w.opts, variables...) }

func (w *world) setLags(lags ...status.Lag) {
	w.Helper()
	monitor := w.replica().Status
	monitor.SetLags(lags...)
	if err := monitor.Flush(w.Context()); err != nil {
		w.Fatal(err)
	}
}

// expect checks the health and the codes of the warnings, as another replica reports them.
func (w *world) expect(want string) *status.Report {
	w.Helper()
	report, err := w.replica().Status.Report(w.Context(), "")
	if err != nil {
		w.Fatal(err)
	}
	got, warnings := fmt.Sprint(report.Healthy), report.Warnings
	for _, table := range report.Tables {
		warnings = append(warnings, table.Warnings...)
	}
	for _, warning := range warnings {
		got += " " + warning.Code
	}
	if got != want {
		w.Errorf("got %q, want %q: %+v", got, want, warnings)
	}
	return report
}

func (w *world) objects() string {
	objects, err := w.opts.Store.List(w.Context(), storage.Listing{})
	return fmt.Sprint(objects, err)
}

func kafka(name string, records int64, problem string) status.Lag {
	return status.Lag{Kind: status.KafkaLag, Name: name, Records: records, Error: problem}
}

func TestKafkaLagReachesOtherReplicas(t *testing.T) {
	w := newWorld(t)
	w.setLags(kafka("t/0", 0, ""))
	if objects := w.objects(); objects != "[] <nil>" {
		t.Errorf("no lag wrote %s", objects)
	}
	w.setLags(kafka("t/0", 40, ""))
	w.setLags(kafka("t/1", 2, ""))
	if lags := w.expect("true").Lags; len(lags) != 2 || lags[0].Records != 40 {
		t.Errorf("lags are %+v", lags)
	}

	before := w.objects()
	w.now = w.now.Add(10 * time.Minute)
	w.setLags(kafka("t/0", 40, ""))
	if after := w.objects(); after != before || strings.Count(after, "lags/") != 1 {
		t.Errorf("an unchanged lag turned %s into %s", before, after)
	}
	w.expect("false kafka_behind kafka_behind")

	w.setLags(kafka("t/0", 0, ""), kafka("t/1", 2, "offsets <100> to 149 are gone"))
	w.expect("false kafka_stopped")
	w.now = w.now.Add(25 * time.Hour)
	w.expect("true")
}

func TestAStuckSpoolShowsUntilItIsMended(t *testing.T) {
	w := newWorld(t)
	keyless := w.replica()
	record := ingest.Record{Topic: "things", Value: []byte(`{"id":1}`)}
	if err := keyless.Spool.Put(t.Context(), spool.Entry{Record: record, Input: "rows"}); err != nil {
		t.Fatal(err)
	}
	w.expect("true")
	w.now = w.now.Add(10 * time.Minute)
	if got := w.expect("false spool_behind").Spool; got != (status.Spool{Depth: 1, OldestSeconds: 600}) {
		t.Errorf("the spool is %+v", got)
	}

	if _, err := keyless.Spool.Adopt(t.Context()); !errors.Is(err, ingest.ErrSetting) || keyless.Status.Flush(t.Context()) != nil {
		t.Fatalf("a row with no key gave %v", err)
	}
	w.expect("false spool_stopped")
	if _, err := w.replica("LAKE_TABLES=defaults: {key: [id]}").Spool.Adopt(t.Context()); err != nil {
		t.Fatal(err)
	}
	if report := w.expect("true"); report.Spool.Depth != 0 || report.Tables[0].Rows != 1 {
		t.Errorf("after the drain: %+v", report)
	}
}

func TestATableFallsBehindAndRecovers(t *testing.T) {
	w := newWorld(t)
	a := w.replica(keyed)
	apptest.Write(t, a, "things", `{"id":1,"n":1} {"id":2,"n":1}`)
	apptest.Write(t, a, "things", `{"id":1,"n":2}`)
	if got := w.expect("true").Tables[0]; got.Files != 2 || got.ChangesPerSecond != 3.0/60 || got.FreshnessSeconds != nil {
		t.Errorf("the table is %+v", got)
	}
	w.now = w.now.Add(4 * time.Hour)
	w.expect("false compaction_behind")
	if _, err := cron.Compactor.Run(t.Context(), a, cron.Options{}); err != nil {
		t.Fatal(err)
	}
	w.expect("true")
	apptest.Write(t, a, "things", `{"id":3,"n":1} {"n":1}`)
	w.expect("false dead_letters")
}

func TestFreshness(t *testing.T) {
	w := newWorld(t)
	a := w.replica("HUDI_TABLE_NAME=shop")
	if _, err := a.Ingest.Records(t.Context(), ingest.Request{}, demo.Batches(w.now.Add(-3 * time.Second))[1]); err != nil {
		t.Fatal(err)
	}
	report, err := a.Status.Report(t.Context(), "shop")
	if err != nil || int(*report.Tables[0].FreshnessSeconds) != 3 || !report.Healthy || len(report.Tables[0].Warnings) == 0 {
		t.Errorf("want three seconds, and advice on undeclared columns that leaves it healthy: %+v, %v", report, err)
	}
}

func TestFormat1IsReadUnlessDamaged(t *testing.T) {
	const edition = `{"format":1,"crc32":2613877675,"lags":[{"kind":"kafka","name":"t/0","records":5,"seconds":2,"error":"gap","reported":"2026-12-01T00:00:00Z"}]}`
	for body, want := range map[string]string{edition: "false kafka_stopped", strings.Replace(edition, "gap", "gas", 1): "true"} {
		w := newWorld(t)
		if err := w.opts.Store.Create(t.Context(), ".cdclake/lags/00000000000000000001", []byte(body)); err != nil {
			t.Fatal(err)
		}
		w.expect(want)
	}
}
