//go:build e2e

package sync

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/testbed"
)

var bank = []string{"pgbench_accounts", "pgbench_branches", "pgbench_history", "pgbench_tellers"}

// Each version of a document has a higher n, and its large body is left out of the updates, also those that change its key.
const (
	documents = `CREATE TABLE documents (id int PRIMARY KEY, n int, body text); ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
		INSERT INTO documents SELECT n, 0, repeat(md5(n::text), 70) FROM generate_series(1, 20000, 2) n`
	edits = `\set id random(1, 20000)
\set to random(1, 20000)
SELECT pg_advisory_lock(1);
UPDATE documents SET n = n + 1 WHERE id = :id;
UPDATE documents SET n = n + 1, id = :to WHERE id = :id AND NOT EXISTS (SELECT FROM documents WHERE id = :to);
SELECT pg_advisory_unlock(1);
`
	sums = `SELECT (SELECT sum(abalance) FROM pgbench_accounts)::BIGINT a, (SELECT sum(bbalance) FROM pgbench_branches)::BIGINT b,
		(SELECT sum(tbalance) FROM pgbench_tellers)::BIGINT t, (SELECT coalesce(sum(delta), 0) FROM pgbench_history)::BIGINT h`
)

func (r *rig) pgbench() *testbed.Process {
	script := filepath.Join(r.TempDir(), "edits.sql")
	r.check(os.WriteFile(script, []byte(edits), 0o600))
	return r.start(r.server.Client("pgbench", "--no-vacuum", "--client=4", "--rate=150", "--time=600", "--builtin=tpcb-like", "--file="+script, r.url))
}

func (r *rig) serve() *testbed.Server {
	server, err := testbed.Serve(binary, append([]string{"LAKE_URL=" + r.lake}, r.env...), "--no-cron")
	r.check(err)
	r.Cleanup(server.Stop)
	return server
}

// watchSums queries the four sums until it is stopped, and counts the states that it has seen.
func (r *rig) watchSums() (states *atomic.Int64, stop func()) {
	server, last := r.serve(), ""
	states = new(atomic.Int64)
	return states, r.background(func() {
		var answer struct{ Rows []row }
		if err := server.Call(&answer, http.MethodPost, "cdc-sql", []byte(sums)); err != nil {
			r.Errorf("the sums: %v", err)
			return
		}
		sum := answer.Rows[0]
		if sum["a"] != sum["b"] || sum["a"] != sum["t"] || sum["a"] != sum["h"] {
			r.Errorf("the sums differ: %v", sum)
		}
		if now := fmt.Sprint(sum["a"]); now != last {
			last = now
			states.Add(1)
		}
	})
}

func (r *rig) rowsOf(table string) (rows int64) {
	report, _ := r.status()
	for _, t := range report.Tables {
		if t.Table == table {
			rows = t.Rows
		}
	}
	return rows
}

func TestPgbenchThroughKillsRivalsRestartsAndDDL(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r, random := newRig(t, ownServer(t, version, "fsync=off")), rand.New(rand.NewPCG(20, 1))
		r.env = []string{"LAKE_MEMORY=64MiB"}
		r.run(r.server.Client("pgbench", "--initialize", "--quiet", r.url))
		r.exec(documents)
		load, following := r.pgbench(), r.follow()
		for _, stage := range []struct {
			table string
			rows  int64
		}{{"documents", 1500}, {"documents", 5000}, {"pgbench_accounts", 10_000}, {"pgbench_accounts", 50_000}} {
			r.await("the copy has gone on", func() bool { return r.rowsOf(stage.table) >= stage.rows })
			following.Kill()
			following = r.follow()
		}
		r.awaitCut(append(bank, "documents")...)
		r.witness()
		r.env = []string{"LAKE_MEMORY=256MiB"}
		states, stopWatching := r.watchSums()
		advance := func(what string) {
			t.Helper()
			goal := states.Load() + 3
			r.await("the sums move "+what, func() bool { return states.Load() >= goal })
		}
		for range 5 {
			advance("before a kill")
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			following.Kill()
			following = r.follow()
		}

		// The first stalls with changes in hand, loses the slot to the second, and wakes.
		rival := r.follow()
		advance("with two syncs")
		stalled := following
		if strings.Contains(rival.Log(), "reading the slot\",") {
			stalled = rival
		}
		r.check(syscall.Kill(stalled.Pid(), syscall.SIGSTOP))
		r.value("SELECT pg_terminate_backend(active_pid) " + ourSlots)
		advance("under the second")
		r.check(syscall.Kill(stalled.Pid(), syscall.SIGCONT))
		advance("once the first has woken")

		for _, mode := range []string{"fast", "immediate"} {
			r.check(r.server.Shutdown(mode))
			r.check(r.server.Start())
			r.db.Reset()
			load = r.pgbench()
			advance("after a shutdown that was " + mode)
		}
		r.exec(`ALTER TABLE pgbench_accounts ADD tier int DEFAULT 3; ALTER TABLE pgbench_tellers RENAME filler TO padding;
			ALTER TABLE pgbench_branches ALTER bbalance TYPE bigint; ALTER TABLE pgbench_history ADD note text; ALTER TABLE documents RENAME body TO content`)
		r.await("a copy has begun", func() bool { _, source := r.status(); return len(source.Copies) > 0 })
		rival.Kill()
		r.awaitCut(bank...)
		advance("after DDL")
		load.Kill()
		r.await("pgbench has gone", func() bool {
			return r.value("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'") == "0"
		})
		following.Kill()
		r.once()
		stopWatching()

		r.expectEqual(append(bank, "documents")...)
		r.expectFeeds(append(bank, "documents")...)
		for _, c := range r.feed("documents") {
			if c.Op == "u" && number(c.After["n"]) < number(c.Before["n"]) {
				t.Fatalf("document %v goes back from version %v to %v", c.Key, c.Before["n"], c.After["n"])
			}
		}
		if report, _ := r.status(); !report.Healthy {
			t.Errorf("the status has %v", r.codes())
		}
	})
}

func number(value any) int64 {
	n, _ := value.(json.Number).Int64()
	return n
}

// A commit that waits for a standby is in the log, and so in the stream, while no snapshot sees it.
func TestACommitThatIsNotYetVisibleIsNeitherLostNorOvertaken(t *testing.T) {
	r := newRig(t, ownServer(t, "postgres", "synchronous_standby_names=absent", "synchronous_commit=local"))
	r.env = []string{"LAKE_MEMORY=64MiB"}
	r.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 200000) n")
	first := r.follow()
	r.await("the copy has begun", func() bool { return r.rowsOf("t") > 0 })
	first.Kill()
	r.start(r.server.Client("psql", "--no-psqlrc", "--command=SET synchronous_commit = on; UPDATE t SET n = 1 WHERE id IN (1, 199999)", r.url))
	const waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	r.await("the commit waits", func() bool { return r.value("SELECT count(*) "+waiting) == "1" })
	r.exec("UPDATE t SET n = 2 WHERE id IN (2, 199998)")
	if did := r.once(); did.Copied == 0 || did.Copied == 200_000 {
		t.Fatalf("the second run copies %d rows, so it did not go on from the first", did.Copied)
	}
	r.value("SELECT pg_cancel_backend(pid) " + waiting)
	r.await("the commit is visible", func() bool { return r.value("SELECT n FROM t WHERE id = 1") == "1" })
	r.expectEqual("t")
	streamed := slices.DeleteFunc(r.feed("t"), func(c change) bool { return c.Source == nil })
	if len(streamed) != 4 || number(streamed[0].After["n"]) != 2 {
		t.Errorf("want the visible transaction and then the other, got %v", streamed)
	}
}

func TestACopyWaitsForATransactionFromBeforeItsTableWasPublished(t *testing.T) {
	r := newRig(t, ownServer(t, "postgres"))
	r.exec("CREATE TABLE first (id int PRIMARY KEY); CREATE TABLE late (id int PRIMARY KEY)")
	r.once("--include", "first")
	open, err := r.db.Begin(t.Context())
	r.check(err)
	_, err = open.Exec(t.Context(), "INSERT INTO late VALUES (1)")
	r.check(err)
	r.follow("--include", "*")
	r.await("the copy waits", func() bool { return slices.Contains(r.codes(), "copy-waits") })
	r.check(open.Commit(t.Context()))
	r.awaitCut("late")
	r.expectEqual("late")
}

func TestATransactionLargerThanMemoryAndThanATimeBudget(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.env = []string{"LAKE_MEMORY=64MiB"}
	r.exec("CREATE TABLE t (id int PRIMARY KEY, body text); CREATE TABLE log (n int); INSERT INTO t VALUES (0, 'first')")
	r.once()
	r.exec("BEGIN; INSERT INTO log VALUES (1), (1); INSERT INTO t SELECT n, repeat(md5(n::text), 8) FROM generate_series(1, 400000) n; INSERT INTO log VALUES (1); COMMIT")
	following := r.follow()
	r.await("a part is committed", func() bool {
		return r.sql("SELECT count(*) > 1 AS more FROM t AT (VERSION => 'latest')") == `{"more":true}`
	})
	following.Kill()

	// The cut hides that part, and no other writer's rows, also once the retention has passed.
	r.env = []string{"LAKE_TABLES=defaults: {retain: {changes: 0s, snapshots: 0s, timeline: 0s}}", "LAKE_LEASE=500ms"}
	r.sql("INSERT INTO t VALUES (-1, 'ours')")
	r.cdclake("apply", "--yes")
	r.cdclake("compact", "--force")
	r.cdclake("clean", "--force")
	if got := r.sql("SELECT string_agg(body, ' ' ORDER BY id) AS t, (SELECT count(*) FROM log) AS log FROM t"); got != `{"t":"ours first","log":0}` {
		t.Errorf("at the cut: %.200s", got)
	}
	if got := r.cdclake("rows", "t", "--as-of", "cut"); string(got) != `{"id":0,"body":"first"}`+"\n" {
		t.Errorf("the bound cut gives %.200s", got)
	}
	r.sql("DELETE FROM t WHERE id = -1")

	r.env = []string{"LAKE_SOURCE_URL=" + r.url, "LAKE_TIME_BUDGET=1s", "LAKE_MEMORY=64MiB"}
	server := r.serve()
	r.await("cdc-sync says that the transaction does not fit", func() bool {
		var answer struct{ Notes []cut.Note }
		err := server.Call(&answer, http.MethodPost, "cdc-sync", nil)
		return err == nil && slices.ContainsFunc(answer.Notes, func(n cut.Note) bool { return n.Code == "over-budget" })
	})
	r.expectCode("over-budget", false)
	r.env = []string{"LAKE_MEMORY=128MiB"}
	r.once()
	const want = `{"rows":400001,"right":400000,"log":3}`
	if got := r.sql(`SELECT count(*) AS "rows", count(*) FILTER (body = repeat(md5(id::VARCHAR), 8)) AS "right", (SELECT count(*) FROM log) AS log FROM t`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if report, _ := r.status(); !report.Healthy || report.Tables[1].Totals.Total() != 400_003 {
		t.Errorf("the status has %v, and %+v", r.codes(), report.Tables[1].Totals)
	}
}

// Each of the large rows is far over a 32nd of the budget, and so takes the way round pgx.
func TestVeryLargeRowsAreCopiedAndFollowed(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.env = []string{"LAKE_MEMORY=64MiB"}
	const insert = `INSERT INTO t SELECT n, repeat(md5(n::text), size), convert_to(repeat(md5(n::text), size / 4), 'UTF8')
		FROM generate_series(%d, %[1]d + 5) n, LATERAL (SELECT CASE WHEN n %% 3 = 0 THEN 4 ELSE 300000 END AS size) s`
	r.exec("CREATE TABLE t (id int PRIMARY KEY, body text, blob bytea); ALTER TABLE t REPLICA IDENTITY FULL;" + fmt.Sprintf(insert, 0))
	r.once()
	r.exec(fmt.Sprintf(insert, 6) + "; UPDATE t SET body = body || '!' WHERE id IN (1, 3); DELETE FROM t WHERE id = 2")
	r.once()
	r.expectEqual("t")
}

func TestOneProcessIsAWholeInstallation(t *testing.T) {
	r := newRig(t, shared["postgres18"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	address, err := testbed.FreeAddress()
	r.check(err)
	server := &testbed.Server{Process: r.follow("--listen", address), URL: "http://" + address}
	r.awaitCut("t")
	_, source := r.status()
	r.exec("INSERT INTO t VALUES (2)")
	count := func(bound string) int {
		var answer struct{ Rows []row }
		r.check(server.Call(&answer, http.MethodGet, "cdc-query/rows?table=t&as_of="+bound, nil))
		return len(answer.Rows)
	}
	r.await("the newest cut has the row", func() bool { return count("cut") == 2 })
	if rows := count(fmt.Sprint("cut:", source.Cut)); rows != 1 {
		t.Errorf("the older cut has %d rows", rows)
	}
	server.Stop()

	r.env = []string{"LAKE_SOURCE_URL=" + r.url, "LAKE_TIME_BUDGET=3s"}
	server = r.serve()
	r.exec("INSERT INTO t VALUES (3)")
	r.await("cdc-sync has brought the row", func() bool {
		var answer row
		r.check(server.Call(&answer, http.MethodPost, "cdc-sync", nil))
		return answer["caught_up"] == true
	})
	r.expectEqual("t")
	if log := server.Log(); strings.Contains(log, "reading the slot") {
		t.Errorf("each call logs that it has begun:\n%s", log)
	}
}
