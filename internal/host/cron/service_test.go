package cron_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const writer = "Authorization: Bearer w"

// withTables returns an app whose tables each have a log to compact.
func withTables(t *testing.T, names ...string) *app.App {
	t.Helper()
	a := apptest.New(t, "LAKE_TABLES=defaults: {key: [id], compact: {max_log_share: 100}}", "LAKE_WRITE_TOKEN=w", "LAKE_READ_TOKEN=r")
	for _, name := range names {
		apptest.Write(t, a, name, `{"id":1,"n":1}`)
		apptest.Write(t, a, name, `{"id":1,"n":2}`)
	}
	return a
}

func handler(t *testing.T, s cron.Service, a *app.App) http.Handler {
	t.Helper()
	h, err := s.Handler(a)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// backlog is a service with so many steps of a second to take on each table. It fails on any other.
func backlog(steps map[string]*int) cron.Service {
	return cron.Service{Name: "test", Tend: func(table *lake.Table, _ context.Context, opts lakefmt.RunOptions) (report lakefmt.Report, _ error) {
		if steps[table.Name()] == nil {
			return report, fmt.Errorf("%s: %w", table.Name(), lakefmt.ErrCorrupt)
		}
		left := steps[table.Name()]
		for began := time.Now(); *left > 0 && time.Since(began) < opts.Budget; *left-- {
			time.Sleep(time.Second)
			report.Steps = append(report.Steps, lakefmt.Step{Task: "compact"})
		}
		report.More = *left > 0
		return report, nil
	}}
}

func TestTablesShareTheTimeAndABrokenOneStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := withTables(t, "big", "broken", "huge", "small")
		left := map[string]*int{"big": new(1000), "huge": new(1000), "small": new(2)}
		report, err := backlog(left).Run(t.Context(), a, cron.Options{Until: time.Now().Add(40 * time.Second)})
		if err != nil || report.Steps != 82 || report.Failed != 1 || !report.More {
			t.Fatalf("got %+v, %v; want all of the time used, and one failure", report, err)
		}
		if *left["small"] > 0 || *left["big"] != *left["huge"] {
			t.Errorf("a table got less than its share: %+v", report)
		}
	})
}

func TestOnlyATokenRevealsNamesOrSteers(t *testing.T) {
	h := handler(t, backlog(map[string]*int{"payroll": new(0)}), withTables(t, "payroll", "payslips"))
	apptest.Call(t, h, "POST /", "").Expect(200, `"failed":1`, "!pay")
	apptest.Call(t, h, "POST /", "", "Authorization: Bearer r").Expect(200, `"table":"payroll"`, `"error":"payslips: table is damaged"`)
	apptest.Call(t, h, "POST /", "", "Authorization: Bearer old").Expect(401)
	apptest.Call(t, h, "POST /?table=payrol", "").Expect(401, "!payroll")
	apptest.Call(t, h, "POST /?force=true", "", "Authorization: Bearer r").Expect(401)
	apptest.Call(t, h, "POST /?table=payslips", "", writer).Expect(500, "table_damaged")
	apptest.Call(t, h, "POST /?dryrun=true", "", writer).Expect(400, "dry_run")
	apptest.Call(t, h, "POST /?table=", "", writer).Expect(400)
	apptest.Call(t, h, "GET /", "", writer).Expect(405)
}

func TestIdleAndDryRunsWriteNothing(t *testing.T) {
	a := withTables(t, "orders")
	compactor, cleaner := handler(t, cron.Compactor, a), handler(t, cron.Cleaner, a)
	objects := func() string { return fmt.Sprint(a.Lake.Store().List(t.Context(), storage.Listing{})) }
	before := objects()
	apptest.Call(t, compactor, "POST /", "").Expect(200, `"steps":0`)
	apptest.Call(t, cleaner, "POST /", "").Expect(200, `"steps":0`)
	apptest.Call(t, compactor, "POST /?force=true&dry_run=true", "", writer).Expect(200, `"task":"compact"`)
	if err := a.Status.Flush(t.Context()); err != nil || objects() != before {
		t.Errorf("the store went from %s to %s: %v", before, objects(), err)
	}
	apptest.Call(t, compactor, "POST /?force=true&table=ordres", "", writer).Expect(404, `did you mean \"orders\"`)
	apptest.Call(t, compactor, "POST /?force=true&table=orders", "", writer).Expect(200, `"steps":[{"task":"pack"`, `"steps":4,`)
	if objects() == before {
		t.Error("a forced run wrote nothing")
	}
}

func TestTheCompactorDrainsWhatADeadReplicaLeft(t *testing.T) {
	a := withTables(t)
	if err := a.Spool.Put(t.Context(), spool.Entry{Input: "rows", Record: ingest.Record{Topic: "left", Value: []byte(`{"id":1}`)}}); err != nil {
		t.Fatal(err)
	}
	apptest.Call(t, handler(t, cron.Compactor, a), "POST /", "", writer).Expect(200, `"drained":1`, `"table":"left"`)
}
