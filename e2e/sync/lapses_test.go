//go:build e2e

package sync

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestATableThatWasSentElsewhereForAWhileIsCopiedAgain(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	r.once()
	r.exec("UPDATE t SET id = 3 WHERE id = 1")
	r.env = []string{"LAKE_TABLES=tables: {other: {topics: [public.t]}}"}
	r.once()
	r.env = nil
	r.once()
	r.expectEqual("t")
}

func TestATableThatIsPutBackFromABackupIsCopiedAgain(t *testing.T) {
	r := newRig(t, shared["postgres"])
	folder, backup := filepath.Join(r.lake, "t"), filepath.Join(t.TempDir(), "t")
	r.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	r.once()
	r.check(os.CopyFS(backup, os.DirFS(folder)))
	r.exec("UPDATE t SET id = 3 WHERE id = 1")
	r.once()
	r.check(os.RemoveAll(folder))
	r.check(os.Rename(backup, folder))
	r.once()
	r.expectEqual("t")
}

func TestDeletingATableUnderTheSyncHasItCopiedAnew(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE idle (id int PRIMARY KEY); CREATE TABLE loaded (id int); INSERT INTO idle VALUES (1); INSERT INTO loaded VALUES (1)")
	r.env = []string{"LAKE_LEASE=500ms"}
	r.follow("--no-cron")
	r.awaitCut("idle", "loaded")
	r.exec("ALTER TABLE loaded ADD PRIMARY KEY (id)")
	r.await("the table stops", func() bool { return slices.Contains(r.codes(), "table-stopped") })
	for _, table := range []string{"loaded", "idle"} {
		r.check(os.Rename(filepath.Join(r.lake, table), filepath.Join(t.TempDir(), table)))
		r.await("the table is back", func() bool { return r.rowsOf(table) == 1 })
		r.awaitCut("idle", "loaded")
	}
	r.exec("UPDATE loaded SET id = 2")
	r.await("the update has come", func() bool { return r.sql("FROM loaded") == `{"id":2}` })
}

// The server cannot send a text that is not in the encoding which its database claims.
func TestAFailureThatRepeatsIsInTheStatusAndEndsARunThatIsMeantToEnd(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE DATABASE ascii_text TEMPLATE template0 ENCODING SQL_ASCII")
	r.url = r.server.URL("ascii_text")
	r.exec("CREATE TABLE t (id int PRIMARY KEY, word text); CREATE TABLE filler (id int)")
	r.once()
	r.exec(`INSERT INTO filler SELECT generate_series(1, 20000); INSERT INTO t VALUES (1, E'\xe9')`)
	following := r.follow()
	r.await("the status says so", func() bool { return slices.Contains(r.codes(), "sync-failing") })
	r.expectCode("sync-failing", false)
	following.Kill()
	r.fails(r.url, "invalid byte sequence")
	r.exec("UPDATE t SET word = 'e'")
	r.awaitRelease()
	r.once("--resync")
	if report, _ := r.status(); !report.Healthy {
		t.Errorf("the status has %v", r.codes())
	}
}

func TestASyncNeverDropsTheSlotOfALaterResync(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY)")
	r.follow()
	r.awaitCut("t")
	later := strings.TrimSuffix(r.value("SELECT slot_name "+ourSlots), "1") + "2"
	r.value("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", later)
	r.exec("CREATE TABLE next (id int PRIMARY KEY)")
	r.awaitCut("next")
	if r.value("SELECT count(*) "+ourSlots) != "2" {
		t.Error("the later slot is gone")
	}
}

func TestCutsGoOnDuringABacklog(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.env = []string{"LAKE_MEMORY=64MiB", "LAKE_COMMIT_RATE=0.1"}
	r.exec("CREATE TABLE t (id serial PRIMARY KEY)")
	r.once()
	_, before := r.status()
	r.exec(strings.Repeat("INSERT INTO t SELECT FROM generate_series(1, 1000);\n", 40))
	r.once()
	_, after := r.status()
	sizes := map[int]bool{}
	for number := before.Cut; number <= after.Cut; number++ {
		rows := bytes.Count(r.cdclake("rows", "t", "--as-of", fmt.Sprint("cut:", number)), []byte("\n"))
		sizes[rows] = true
		if rows%1000 != 0 {
			t.Errorf("cut %d has %d rows, and so a part of a transaction", number, rows)
		}
	}
	if len(sizes) < 4 {
		t.Errorf("the cuts have only these sizes: %v", sizes)
	}
}
