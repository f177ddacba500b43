//go:build e2e

package sync

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const ourSlots = "FROM pg_replication_slots WHERE database = current_database() AND slot_name LIKE 'cdclake%'"

func (r *rig) awaitRelease() {
	r.await("the slot is free", func() bool { return r.value("SELECT bool_or(active) "+ourSlots) != "true" })
}

func (r *rig) dropSlot() {
	r.awaitRelease()
	r.value("SELECT pg_drop_replication_slot(slot_name) " + ourSlots)
}

// printedSQL returns the statements of an error that asks for some.
func printedSQL(messages string) string {
	_, statements, _ := strings.Cut(messages, "try again:\n")
	return statements
}

func TestThePrintedSQLIsAllThatASetUpNeeds(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		const password = "hunter2-hunter2"
		r := newRig(t, ownServer(t, version, "wal_level=replica"))
		r.exec(`CREATE ROLE "the reader" LOGIN; CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY); INSERT INTO s.t VALUES (1);
			CREATE TABLE hidden (id int PRIMARY KEY); INSERT INTO hidden VALUES (1); ALTER TABLE hidden ENABLE ROW LEVEL SECURITY`)
		url := strings.Replace(r.url, "postgres@", "the%20reader:"+password+"@", 1)
		said := r.fails(url, "wal_level = logical", `ALTER ROLE "the reader" REPLICATION`)
		r.exec(printedSQL(said))
		r.check(r.server.Shutdown("fast"))
		r.check(r.server.Start("wal_level=logical"))
		r.db.Reset()
		next := r.fails(url, "CREATE PUBLICATION", "GRANT SELECT", "BYPASSRLS")
		if slots := r.value("SELECT count(*) " + ourSlots); slots != "0" {
			t.Errorf("a set-up that failed leaves %s slots", slots)
		}
		r.exec(printedSQL(next))
		_, logged, err := r.try("sync", url, "--once")
		r.check(err)
		r.expectEqual("s.t", "hidden")

		r.exec("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO s.t VALUES (2)")
		said += next + logged + r.fails(url, `ADD TABLE ONLY \"public\".\"later\"`) + r.fails(url+"&sslmode=wrong", "URL cannot be read") +
			r.fails(strings.Replace(url, "@", "%@", 1), "URL cannot be read") + r.fails("postgres://"+r.server.Address+"/"+password+"@db/shop", "URL cannot be read")
		r.expectEqual("s.t")
		r.check(fs.WalkDir(os.DirFS(r.lake), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				content, _ := os.ReadFile(filepath.Join(r.lake, name))
				said += string(content)
			}
			return err
		}))
		if strings.Contains(said, password) {
			t.Error("the password is in a message or in the lake")
		}

		r.awaitRelease()
		r.cdclake("sync", url, "--remove")
		if left := r.value("SELECT (SELECT count(*) FROM pg_replication_slots) + (SELECT count(*) FROM pg_publication)"); left != "0" {
			t.Errorf("--remove leaves %s objects", left)
		}
		r.expectCode("sync_removed", true)
		r.fails(url, "--resync")
	})
}

func TestNoStatementOfTheApplicationEverFails(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r := newRig(t, shared[version])
		r.exec(`CREATE TABLE bare (id int); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
			CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
			CREATE TABLE parted (id int) PARTITION BY RANGE (id); ALTER TABLE parted REPLICA IDENTITY FULL;
			CREATE TABLE whole (id int, body text); ALTER TABLE whole REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
			CREATE TABLE indexed (id int NOT NULL); CREATE UNIQUE INDEX i ON indexed (id); ALTER TABLE indexed REPLICA IDENTITY USING INDEX i;
			CREATE TABLE computed (id int, twice int GENERATED ALWAYS AS (2 * id) STORED); ALTER TABLE computed REPLICA IDENTITY FULL;
			INSERT INTO whole SELECT 1, repeat('x', 9000) FROM generate_series(1, 3)`)
		unidentified := []string{"bare", "deferred", "nothing", "parted"}
		if version == "postgres18" {
			r.exec("CREATE TABLE virtual (id int, twice int GENERATED ALWAYS AS (2 * id)); ALTER TABLE virtual REPLICA IDENTITY FULL")
			unidentified = append(unidentified, "virtual")
		}
		r.once()
		r.exec("CREATE TABLE part PARTITION OF parted DEFAULT")
		all := append([]string{"whole", "indexed", "computed"}, unidentified...)
		for _, table := range all {
			r.exec("INSERT INTO " + table + " VALUES (1), (2), (3)")
		}
		r.once()
		r.expectEqual(all...)
		for _, table := range all {
			r.exec("UPDATE " + table + " SET id = id + 10; DELETE FROM " + table + " WHERE id = 12")
		}
		r.once()
		r.expectEqual(all[:3]...)
		_, source := r.status()
		var advised []string
		for _, note := range source.Notes {
			if note.Code == "inserts-only" {
				advised = append(advised, note.Table)
			}
		}
		if !slices.Equal(advised, unidentified) {
			t.Errorf("the status says inserts only of %v", advised)
		}
		r.exec("ALTER TABLE bare REPLICA IDENTITY FULL")
		r.once()
		r.expectEqual("bare")
	})
}

func TestATableThatBecomesAPartitionLeavesThePublications(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part (id int PRIMARY KEY); INSERT INTO part VALUES (1)")
	r.once()
	r.exec("ALTER TABLE t ATTACH PARTITION part DEFAULT")
	r.once()
	r.exec("UPDATE part SET id = 2")
	r.once()
	r.expectEqual("t")
	r.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	r.fails(r.url, "its key is now ()")
	r.exec("UPDATE t SET id = 3")
}

func TestAnIdleSlotKeepsMoving(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE quiet (id int PRIMARY KEY); CREATE TABLE busy (body text)")
	r.follow("--include", "quiet")
	r.awaitCut("quiet")
	from := r.value("SELECT pg_current_wal_lsn()")
	r.exec("INSERT INTO busy SELECT repeat(md5(n::text), 30) FROM generate_series(1, 40000) n")
	r.await("the slot has moved", func() bool {
		return r.value("SELECT confirmed_flush_lsn - $1::pg_lsn > 16e6 "+ourSlots, from) == "true"
	})
}

func TestAGapStopsTheSyncAndItsRemedyMendsAll(t *testing.T) {
	gaps := map[string]func(*rig){
		"dropped": (*rig).dropSlot,
		"ahead": func(r *rig) {
			r.value("SELECT pg_replication_slot_advance(slot_name, pg_current_wal_flush_lsn()) " + ourSlots)
		},
		"invalidated": func(r *rig) {
			r.exec("ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf();" +
				strings.Repeat("SELECT pg_logical_emit_message(true, 'x', 'x'); SELECT pg_switch_wal(); CHECKPOINT;", 3) +
				"ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf();")
		},
	}
	eachVersion(t, func(t *testing.T, version string) {
		server := ownServer(t, version)
		for name, gap := range gaps {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, server)
				r.exec(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT n, 0 FROM generate_series(1, 100) n;
					CREATE TABLE log AS SELECT n % 3 AS n FROM generate_series(1, 9) n; CREATE TABLE emptied AS SELECT 1 AS n`)
				r.once()
				r.awaitRelease()
				r.exec("DELETE FROM t WHERE id > 90; UPDATE t SET n = 1 WHERE id < 6; INSERT INTO log VALUES (7); TRUNCATE emptied")
				gap(r)
				r.fails(r.url, "changes may be missing", "--resync")
				r.expectCode("sync_stopped", false)
				r.once("--resync")
				r.expectEqual("t", "log", "emptied")
				if report, _ := r.status(); !report.Healthy || len(r.feed("t")) != 115 || r.value("SELECT count(*) "+ourSlots) != "1" {
					t.Errorf("the status has %v, and the feed %d changes", r.codes(), len(r.feed("t")))
				}
			})
		}
	})
}

func TestAnotherDatabaseIsNeverTakenForTheSource(t *testing.T) {
	r, other := newRig(t, shared["postgres"]), newRig(t, shared["postgres18"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	other.exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2), (3)")
	other.lake = r.lake
	r.once()
	other.fails(other.url, "is another database", "--name")
	if _, messages, err := other.try("sync", other.url, "--remove"); err == nil {
		t.Errorf("--remove passes on the wrong server: %s", messages)
	}
	other.env = []string{"LAKE_SOURCE_NAME=second"}
	other.fails(other.url, "holds another source's rows")
	r.expectEqual("t")
	other.env = nil
	other.once("--resync")
	other.exec("UPDATE t SET id = 4 WHERE id = 2")
	other.once()
	other.expectEqual("t")
}

func TestTheSyncNeverBecomesASynchronousStandby(t *testing.T) {
	r := newRig(t, ownServer(t, "postgres", "synchronous_standby_names=ANY 1 (near, *)", "synchronous_commit=local"))
	r.fails(r.url, "name the real standbys")
}
