package cdcquery_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// process is some functions that are served together.
type process struct {
	http.Handler
	functions []server.Function
}

var idleAnswers = map[string]string{"compactor": `"failed":0`, "cleaner": `"failed":0`, "cdc-sql": `"rows":[]`}

// idle scrapes every process each 30 seconds, and makes cron's calls, on a bubble's clock.
func idle(t *testing.T, processes []process, span time.Duration) {
	t.Helper()
	const tick, scrapeEvery = 10 * time.Second, 30 * time.Second
	for at := time.Duration(0); at < span; at += tick {
		for _, p := range processes {
			if at%scrapeEvery == 0 {
				apptest.Call(t, p, "GET /readyz", "").Expect(200)
				apptest.Call(t, p, "GET /metrics", "").Expect(200, `cdclake_table_rows{table="t19"} 1`)
			}
			for _, f := range p.functions {
				if f.Every > 0 && at%f.Every == 0 {
					apptest.Call(t, p, "POST /function/"+f.Name, "").Expect(200, idleAnswers[f.Name])
				}
			}
		}
		time.Sleep(tick)
	}
}

// Without the build tag sql, the count lacks cron's calls to cdc-sql, which are a GET each.
func TestTheCostOfAnIdleLake(t *testing.T) {
	const tables, period = 20, 30 * time.Minute
	sqlEachMinute := cdcsql.Function
	sqlEachMinute.Every *= 6
	for name, deployment := range map[string][][]server.Function{
		"serve":     {functions},
		"stack.yml": {{ingestor.Function}, {ingestor.Function}, {cdcquery.Function}, {compactor.Function}, {cleaner.Function}, {sqlEachMinute}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var bill apptest.Bill
			opts := app.Options{Store: storage.Counted(memory.New(nil), &bill)}
			writer := apptest.With(t, opts, "LAKE_TABLES=defaults: {key: [id]}")
			for i := range tables {
				apptest.Write(t, writer, fmt.Sprint("t", i), `{"id":1}`)
			}
			var processes []process
			for _, served := range deployment {
				processes = append(processes, process{must(server.Gateway(apptest.With(t, opts), served...)), served})
			}
			time.Sleep(2 * time.Hour) // so that the services finish with the writes while they warm up
			idle(t, processes, 15*time.Minute)
			bill.Take(period)
			idle(t, processes, period)
			requests, dollars := bill.Take(period)
			t.Logf("%s: $%.3f a table a month: %v", name, dollars/tables, requests)
			if dollars/tables >= 0.15 || requests[storage.Put] > 0 {
				t.Errorf("%s: $%.3f a table a month, for %v in %s", name, dollars/tables, requests, period)
			}
		})
	}
}
