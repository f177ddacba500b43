package cron_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

func TestAThousandTablesAreMeasuredAndTendedThoughFiftyHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New(nil)
		loader := apptest.With(t, app.Options{Store: store}, "LAKE_TABLES=defaults: {key: [id], publish: {formats: [hudi]}}")
		for i := range 1000 {
			name := fmt.Sprintf("t%03d", i)
			apptest.Write(t, loader, name, `{"id":1,"n":1}`)
			apptest.Write(t, loader, name, `{"id":1,"n":2}`)
		}
		hangs := func(key string) bool { return "t950" <= key && key < "u" }
		cold := func() *app.App {
			return apptest.With(t, app.Options{Store: apptest.Remote{Store: store, Latency: 30 * time.Millisecond, Hangs: hangs}}, "LAKE_MEMORY=256MiB")
		}

		a, start := cold(), time.Now()
		apptest.Call(t, server.Metrics(a.Metrics, a.Settings.Tokens), "GET /metrics", "").Expect(200,
			"cdclake_lake_readable 1", `cdclake_table_rows{table="t949"} 1`, `cdclake_warnings{code="slow",table="t950"} 1`,
			`!cdclake_table_rows{table="t950"}`, "!lag_unknown")
		status, err := cold().Status.Report(t.Context(), "")
		if err != nil || time.Since(start) > 2*8*time.Second {
			t.Fatalf("a scrape and a report took %s, and gave %v", time.Since(start), err)
		}
		for _, table := range status.Tables {
			if table.Healthy == hangs(table.Table) {
				t.Errorf("table %s has the warnings %v", table.Table, table.Warnings)
			}
		}

		for _, service := range []cron.Service{cron.Compactor, cron.Cleaner} {
			time.Sleep(2 * time.Hour)
			start, last := time.Now(), time.Time{}
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
			report, err := service.Run(ctx, cold(), cron.Options{Until: start.Add(33 * time.Second), Progress: func(string, lakefmt.Step) { last = time.Now() }})
			cancel()
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("the %s took %d steps in %s", service.Name, report.Steps, last.Sub(start))
			for _, table := range report.Tables {
				if done := len(table.Steps) > 0 && !table.More && table.Error == ""; done == hangs(table.Table) {
					t.Fatalf("the %s: %+v", service.Name, table)
				}
			}
		}
	})
}

// filled takes no create while it is full. A delete of a data file makes room.
type filled struct {
	storage.Store
	full atomic.Bool
}

func (f *filled) Create(ctx context.Context, key string, body []byte) error {
	if f.full.Load() {
		return storage.ErrFull
	}
	return f.Store.Create(ctx, key, body)
}

func (f *filled) Delete(ctx context.Context, key string) error {
	if strings.HasSuffix(key, ".parquet") {
		time.Sleep(time.Second)
		f.full.Store(false)
	}
	return f.Store.Delete(ctx, key)
}

func TestOneTablesGarbageMakesRoomForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &filled{Store: memory.New(nil)}
		a := apptest.With(t, app.Options{Store: store}, "LAKE_TABLES=defaults: {key: [id]}")
		run := func(s cron.Service, table string) *cron.Report {
			report, err := s.Run(t.Context(), a, cron.Options{Table: table, Force: true, Until: time.Now().Add(30 * time.Second)})
			if err != nil {
				t.Fatal(err)
			}
			return report
		}
		for _, name := range []string{"garbage", "needy"} {
			apptest.Write(t, a, name, `{"id":1,"n":1}`)
			apptest.Write(t, a, name, `{"id":1,"n":2}`)
		}
		run(cron.Compactor, "garbage")
		time.Sleep(time.Hour)
		run(cron.Cleaner, "garbage")
		time.Sleep(time.Hour)
		store.full.Store(true)
		if report := run(cron.Cleaner, ""); report.Failed > 0 || len(report.Tables[1].Steps) == 0 || store.full.Load() {
			t.Errorf("got %+v", report)
		}
	})
}
