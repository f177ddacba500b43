//go:build sql

package sql_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func TestAStatementStopsAtItsLimits(t *testing.T) {
	limits := map[string][]string{
		// The second takes its time in DuckDB's planner.
		"LAKE_TIME_BUDGET=300ms": {"SELECT count(*) FROM range(1e15::BIGINT) t(i) WHERE i % 7 = 9", "SELECT 1" + strings.Repeat(" UNION ALL SELECT 1", 20_000)},
		"LAKE_MEMORY=128MiB":     {"SELECT md5(i::VARCHAR) FROM range(1e8::BIGINT) t(i)"},
	}
	if runtime.GOOS == "linux" {
		// DuckDB's own limit counts neither of these.
		limits["LAKE_MEMORY=129MiB"] = []string{"SELECT len(range(200_000_000))", "SELECT length(repeat('x', 2_000_000_000))"}
	}
	for variable, queries := range limits {
		name, _, _ := strings.Cut(variable, "=")
		r := newRig(t, variable, "LAKE_DISK_CACHE=16MiB")
		// More often than there are databases, so that one left open would show.
		for i := range 3 {
			if _, err := r.try(queries[i%len(queries)]); !errors.Is(err, lakefmt.ErrTooLarge) || !strings.Contains(err.Error(), name) {
				t.Errorf("query %d with %s: %.200v", i, variable, err)
			}
		}
	}
}

func openDuck(t *testing.T) *duck.DB {
	db, err := duck.Open(duck.Limits{Memory: 256 << 20, Folder: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

// The planner refuses all of these first. This is the fence behind it.
func TestDuckDBItselfIsConfined(t *testing.T) {
	db := openDuck(t)
	file := filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(file, []byte("a\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	path := syntax.Literal(file)
	for statement, want := range map[string]string{
		"FROM read_csv(" + path + ")":       "disabled",
		"COPY (SELECT 2) TO " + path:        "disabled",
		"ATTACH " + path + " AS other":      "disabled",
		"LOAD " + path:                      "disabled",
		"SET enable_external_access = true": "locked",
		"SELECT 1; SELECT 2":                "multi",
	} {
		if err := db.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", statement, err, want)
		}
	}
}

func TestAWriteStartsAgainIfItsTargetChanged(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1)")
	r.beforeCommit("t", func() { r.exec("UPDATE t SET n = 10") }).exec("UPDATE t SET n = n + 1")
	r.expect("SELECT n FROM t", `{"n":11}`)

	var writers sync.WaitGroup
	for range 4 {
		replica := r.replica(r.store)
		writers.Go(func() {
			if _, err := replica.try(strings.Repeat("UPDATE t SET n = n + 1 WHERE k = 1;", 5)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	r.expect("SELECT n FROM t", `{"n":31}`)
}

func TestAWriteStartsAgainIfAnInputChanged(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE a (k INT PRIMARY KEY); CREATE TABLE b (k INT PRIMARY KEY); INSERT INTO a VALUES (1)")
	var once sync.Once
	slow := r.replica(hook(r.store, func(_, key string, call func() error) error {
		if strings.HasPrefix(key, "a/") && strings.HasSuffix(key, ".parquet") {
			once.Do(func() { r.exec("INSERT INTO a VALUES (2)") })
		}
		return call()
	}))
	slow.exec("INSERT INTO b FROM a")
	r.expect("SELECT list(k ORDER BY k) AS ks FROM b", `{"ks":[1,2]}`)
}

func TestAFailedReadIsAnErrorAndNeverAShortAnswer(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY) PARTITIONED BY (k); INSERT INTO t FROM range(3)")
	broken := r.replica(hook(r.store, func(_, key string, call func() error) error {
		if strings.Contains(key, "k=2/") {
			return storage.ErrUnavailable
		}
		return call()
	}))
	if rows, err := broken.try("SELECT sum(k) FROM t"); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("got %s, %v", rows, err)
	}
}
