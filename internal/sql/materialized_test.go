//go:build sql

package sql_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/internal/sql/stream"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// views creates one for each name and query, and returns a function that runs them and compares each with its query.
func (r *rig) views(pairs ...string) (check func()) {
	r.Helper()
	for i := 0; i < len(pairs); i += 2 {
		r.execf("CREATE MATERIALIZED VIEW %s AS %s", pairs[i], pairs[i+1])
	}
	return func() {
		r.Helper()
		r.expectViews(pairs...)
	}
}

// expectViews runs the views, and compares each with its query. It takes names and queries in turn.
func (r *rig) expectViews(pairs ...string) {
	r.Helper()
	r.catchUp()
	for i := 0; i < len(pairs); i += 2 {
		if got, want := r.sorted("FROM "+pairs[i]), r.sorted(pairs[i+1]); got != want {
			r.Errorf("%s\n got %s\nwant %s", pairs[i+1], got, want)
		}
	}
}

func (r *rig) lags() []status.Lag {
	r.Helper()
	lags, err := stream.Lags(r.app.Lake, r.app.Catalog, r.clock.now)(r.Context())
	if err != nil {
		r.Fatal(err)
	}
	return lags
}

func ints(values ...int64) (row schema.Row) {
	for _, v := range values {
		row = row.AppendInt(v)
	}
	return row
}

func TestViewsFollowAddedColumnsWiderTypesAndTruncates(t *testing.T) {
	r := newRig(t)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int", "blank unknown"}, ints(1, 1), ints(2, 1))
	check := r.views("copied", "SELECT *, n + 1 AS next FROM t", "counted", "SELECT n, count(*) AS c FROM t GROUP BY n",
		"again", "SELECT DISTINCT * FROM copied", "first", "FROM t ORDER BY k LIMIT 1")
	r.clock.advance(time.Minute)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int", "blank unknown", "added string"}, ints(3, 2).AppendString("new"))
	check()
	for _, view := range []string{"copied", "counted"} {
		r.expect("SELECT list(_change_type) AS changes FROM table_changes('"+view+"', '2026-03-01T12:00:30Z')", `{"changes":["insert"]}`)
	}
	r.ingest(lakefmt.Evolve, []string{"k int", "n bigint", "blank int", "added string"}, ints(1, 1<<40, 7).AppendString("wide"))
	check()
	if _, err := r.table("t").Write(t.Context(), &lakefmt.Batch{Events: []lakefmt.Event{{Kind: lakefmt.Truncate}}}); err != nil {
		t.Fatal(err)
	}
	check()
	r.expect("SELECT count(*) AS n FROM again", `{"n":0}`)
}

func TestViewsFollowARestoreAndANewKey(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY, other INT, n INT); INSERT INTO t SELECT range, -range, range % 2 FROM range(5)")
	check := r.views("copied", "FROM t", "most", "SELECT n, max(k) AS k FROM t GROUP BY n")
	r.clock.advance(time.Minute)
	before := lakefmt.InstantAt(r.clock.now().Add(-time.Second))
	r.exec("DELETE FROM t WHERE k > 2; UPDATE t SET n = 7; RUN STREAMS")
	if _, err := r.table("copied").Restore(t.Context(), before, lakefmt.RestoreOptions{}); !errors.Is(err, lakefmt.ErrConflict) {
		t.Errorf("a restore of the view: %v", err)
	}
	if _, err := r.table("t").Restore(t.Context(), before, lakefmt.RestoreOptions{}); err != nil {
		t.Fatal(err)
	}
	check()
	r.expect("SELECT count(*) AS n FROM copied", `{"n":5}`)
	config, _, err := r.table("t").Describe(t.Context())
	if err == nil {
		config.Key = []string{"other"}
		_, err = r.table("t").Rewrite(t.Context(), lake.Rewrite{Config: config}, lakefmt.RunOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	check()
	r.exec("DELETE FROM t WHERE k = 4")
	check()
}

func TestAViewWhoseInputLosesAColumnStopsAlone(t *testing.T) {
	r := newRig(t)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int", "price int"}, ints(1, 1, 5))
	r.views("prices", "SELECT sum(price) AS total FROM t", "counts", "SELECT count(*) AS n FROM t")
	r.ingest(lakefmt.Evolve, []string{"k int", "n int"}, ints(2, 1))
	r.clock.advance(time.Minute)
	r.expect("RUN STREAMS; SELECT total, n FROM prices, counts", `{"total":5,"n":2}`)
	lags := r.lags()
	if got := lags[0]; got.Kind != status.ViewLag || got.Records != 1 || got.Seconds < 59 || !strings.Contains(got.Error, "t has lost its column price") {
		t.Errorf("prices: %+v", got)
	}
	if got := lags[1]; got.Records != 0 || got.Error != "" {
		t.Errorf("counts: %+v", got)
	}
	r.expect("CREATE MATERIALIZED VIEW old_prices AS SELECT sum(price) AS total FROM t; FROM old_prices", `{"total":5}`)
	r.clock.advance(24 * time.Hour)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int", "price int"}, ints(2, 2, 6))
	r.expect("RUN STREAMS; FROM prices", `{"total":11}`)
}

func TestAViewShowsOnlyCuts(t *testing.T) {
	r, source := newRig(t), &cut.Source{Name: "shop"}
	r.cut(source, map[string]lakefmt.Instant{"t": r.synced(source, "t", 1), "u": r.synced(source, "u", 1)})
	check := r.views("joined", "SELECT t.id AS a, u.id AS b FROM t FULL JOIN u USING (id)", "apart", "FROM t EXCEPT FROM u")
	next := map[string]lakefmt.Instant{"t": r.synced(source, "t", -1, 2)}
	check()
	r.expect("FROM joined", `{"a":1,"b":1}`)
	next["u"] = r.synced(source, "u", -1, 2)
	r.cut(source, next)
	r.synced(source, "t", 3)
	check()
	r.expect("FROM joined", `{"a":2,"b":2}`)
}

// clean lets days pass, and removes what tables no longer keep.
func (r *rig) clean(days int, tables ...string) {
	r.Helper()
	r.clock.advance(time.Duration(days) * 24 * time.Hour)
	for _, table := range tables {
		_, compacted := r.table(table).Compact(r.Context(), lakefmt.RunOptions{Force: true})
		if _, err := r.table(table).Clean(r.Context(), lakefmt.RunOptions{Force: true}); err != nil || compacted != nil {
			r.Fatal(compacted, err)
		}
	}
}

func TestAHistoryOutlivesTheFeed(t *testing.T) {
	r := newRig(t)
	r.engine.Step.Changes = 2
	r.exec("CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t SELECT range, 0 FROM range(7)")
	r.clean(10, "t")
	r.exec("UPDATE t SET v = 1 WHERE k < 2; DELETE FROM t WHERE k IN (1, 2)")
	check := r.views("versions", "FROM table_history('t')")
	r.clock.advance(2 * time.Hour)
	r.exec("INSERT INTO t VALUES (1, 2), (9, 2); UPDATE t SET v = 3 WHERE k IN (0, 1, 3)")
	check()
	all := r.sorted("FROM versions")
	r.clean(10, "t", "versions")
	r.expect("SELECT count(*) AS n FROM table_history('t') WHERE NOT _is_current", `{"n":0}`)
	if got := r.sorted("REFRESH MATERIALIZED VIEW versions; FROM versions"); got != all || !strings.Contains(got, `"_is_current":false`) {
		t.Errorf("got %s\nwant %s", got, all)
	}
	r.expect("UPDATE t SET v = 4 WHERE k = 0; RUN STREAMS; SELECT list(v ORDER BY _valid_to) AS vs FROM versions WHERE k = 0", `{"vs":[0,1,3,4]}`)
}

func TestAViewThatFellBehindTheFeedIsFilledAnew(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
	check := r.views("sums", "SELECT v, sum(k) AS s FROM t GROUP BY v")
	r.exec("UPDATE t SET v = 3 WHERE k = 1")
	r.clean(60, "t")
	check()
	if tables, err := r.app.Lake.Tables(t.Context()); err != nil || len(tables) != 3 {
		t.Errorf("the first fill's table should be gone from %v: %v", tables, err)
	}
}

func TestAViewShowsALargeChangeAllAtOnce(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY, v INT); INSERT INTO t SELECT range, 0 FROM range(12)")
	r.views("rows", "FROM t", "total", "SELECT sum(v) AS v FROM rows")
	r.exec("UPDATE t SET v = 1")
	runner, steps := r.replica(r.store), 0
	runner.engine.Step.Changes = 5
	_, err := runner.engine.RunStreams(t.Context(), func(p *sql.Progress) {
		if p.Stream == "rows" {
			steps++
			r.clean(2, "rows")
			r.expect("SELECT sum(v) AS v FROM rows", fmt.Sprintf(`{"v":%d}`, steps/3*12))
		}
	})
	if err != nil || steps != 3 {
		t.Errorf("%d steps: %v", steps, err)
	}
	r.expect("FROM total", `{"v":12}`)
}

func TestAnIdleViewWritesNothingAndNoOtherWriterMay(t *testing.T) {
	r := newRig(t)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int"}, ints(1, 1))
	r.views("v", "SELECT n, max(k) AS k FROM t GROUP BY n")()
	var writes atomic.Int64
	r.replica(hook(r.store, func(method, _ string, call func() error) error {
		if method == "Create" {
			writes.Add(1)
		}
		return call()
	})).catchUp()
	if writes.Load() > 0 {
		t.Errorf("an idle run wrote %d objects", writes.Load())
	}
	if _, err := r.table("v").Write(t.Context(), &lakefmt.Batch{Operation: lakefmt.OpInsertOverwriteTable}); !errors.Is(err, lakefmt.ErrConflict) {
		t.Errorf("an overwrite of the view: %v", err)
	}
}

func TestQueriesThatTheCompilerCouldMistake(t *testing.T) {
	r := newRig(t)
	r.exec(`CREATE TABLE t (k INT PRIMARY KEY, big DECIMAL(38,0), d DECIMAL(10,2), at_time TIMESTAMP);
		INSERT INTO t VALUES (1, 5, 5.25, NULL), (2, 6, 6, NULL)`)
	r.views("scales", "SELECT a.k FROM t a JOIN t b ON a.big = b.d",
		"unnamed", "SELECT big FROM (SELECT big, count(*) FROM t GROUP BY big) NATURAL JOIN (SELECT big, max(d) FROM t GROUP BY big)",
		"unread", "SELECT count(*) AS n FROM (SELECT geometric_mean(k) FROM t)")()
	if _, err := r.try("CREATE MATERIALIZED VIEW aged AS SELECT at_time.age() FROM t"); !errors.Is(err, lakefmt.ErrInvalid) {
		t.Errorf("a view that reads the clock: %v", err)
	}
}

func TestAStreamJoinsAViewOnlyOnceThatHasCaughtUp(t *testing.T) {
	r := newRig(t)
	r.engine.Step.Changes = 2
	r.exec(`CREATE TABLE t (k INT PRIMARY KEY); CREATE TABLE matched (k INT PRIMARY KEY); CREATE MATERIALIZED VIEW v AS FROM t;
		CREATE TABLE asked (k INT PRIMARY KEY); CREATE SCAN asks ON asked USING STREAM;
		CREATE STREAM s INSERT INTO matched SELECT k FROM asks JOIN v USING (k); RUN STREAMS;
		INSERT INTO t FROM range(8); INSERT INTO asked VALUES (7); RUN STREAMS`)
	r.expect("FROM matched", `{"k":7}`)
}

func TestAViewHidesNoTableThatIsIngestedLater(t *testing.T) {
	r := newRig(t)
	r.exec(`CREATE TABLE a (k INT PRIMARY KEY); CREATE TABLE b (k INT PRIMARY KEY); CREATE VIEW T AS FROM a;
		CREATE VIEW outside AS FROM t; CREATE MATERIALIZED VIEW kept AS FROM t;
		CREATE SCAN feed ON a USING STREAM; CREATE STREAM s INSERT INTO b SELECT k FROM feed JOIN t USING (k)`)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int"}, ints(7, 0))
	for _, statement := range []string{"FROM t", "FROM T", "DELETE FROM t", "CREATE VIEW another AS FROM t"} {
		if _, err := r.try(statement); !errors.Is(err, lakefmt.ErrConflict) || !strings.Contains(err.Error(), "of a view and of a table") {
			t.Errorf("%s: %v", statement, err)
		}
	}
	r.exec("INSERT INTO a VALUES (1)")
	r.catchUp()
	r.expect("FROM outside JOIN kept USING (k) JOIN b USING (k)", `{"k":1}`)
	r.expect("DROP STREAM s; DROP MATERIALIZED VIEW kept; DROP VIEW outside; DROP VIEW t; SELECT k FROM t", `{"k":7}`)
}
