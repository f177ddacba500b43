//go:build e2e

package sync

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheSyncFollowsARenamedTableAndWinsOverARestore(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0)")
	r.follow("--no-cron")
	r.awaitCut("t")
	r.cdclake("savepoint", "t", "first")
	r.exec("UPDATE t SET n = 1")
	r.cdclake("rename", "t", "u", "--no-wait")
	r.exec("INSERT INTO t VALUES (3, 1)")
	sum := func(want string) func() bool {
		return func() bool { return r.sql("SELECT sum(n)::INT AS n FROM u") == `{"n":`+want+`}` }
	}
	r.await("the changes have followed the table", sum("3"))
	if changes := len(r.feed("u")); changes != 5 {
		t.Errorf("the feed has %d changes", changes)
	}

	r.cdclake("restore", "u", "--to", "savepoint:first")
	r.await("the restore shows", sum("0"))
	r.exec("UPDATE t SET n = 7 WHERE id = 3")
	r.await("the database's next change has won", sum("7"))

	backup := filepath.Join(t.TempDir(), "backup")
	r.cdclake("copy", r.lake, backup)
	if records, err := os.ReadDir(filepath.Join(backup, ".cdclake", "sources")); err != nil || len(records) != 1 {
		t.Errorf("the copy has the sources %v: %v", records, err)
	}
}
