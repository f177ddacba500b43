//go:build sql

package cdcsql_test

import (
	"strings"
	"sync"
	"testing"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// DuckDB is a process of its own, so this takes a real clock.
func TestTimeSpentWaitingForTheStoreIsNotBlamedOnTheStatement(t *testing.T) {
	store := memory.New(nil)
	call := func(a *app.App, script string, status int) {
		handler, err := cdcsql.Function.New(a)
		if err != nil {
			t.Error(err)
			return
		}
		apptest.Call(t, handler, "POST /", script).Expect(status)
	}
	call(apptest.With(t, app.Options{Store: store}), "CREATE TABLE t (k INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)", 200)
	for _, outage := range []struct {
		hanging string
		scripts []string
	}{
		{"", []string{"", "FROM t", "SHOW TABLES", "SHOW STREAMS", "CREATE TABLE u (k INT PRIMARY KEY)", "DROP SCAN s"}},
		{".parquet", []string{"SELECT sum(n) FROM t", "UPDATE t SET n = n + 1"}},
	} {
		down := apptest.Remote{Store: store, Hangs: func(key string) bool { return strings.HasSuffix(key, outage.hanging) }}
		var calls sync.WaitGroup
		for _, script := range outage.scripts {
			a := apptest.With(t, app.Options{Store: down}, "LAKE_TIME_BUDGET=3s")
			calls.Go(func() { call(a, script, 503) })
		}
		calls.Wait()
	}
}
