//go:build e2e

package sync

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/testbed"
)

func capture(name string) string {
	return filepath.Join(testbed.Root(), "internal", "ingest", "testdata", "captures", name)
}

// workload returns the statements from before and after a capture's snapshot.
func (r *rig) workload(name string) (before, after string) {
	file, err := os.Open(capture(name + ".sql.gz"))
	r.check(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	r.check(err)
	script, err := io.ReadAll(text)
	r.check(err)
	before, after, _ = strings.Cut(string(script), "-- snapshot taken")
	return before, "--" + after
}

func TestTheWorkloadsOfTheCaptures(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		for name, table := range map[string]string{
			"orders": "orders", "types": "samples", "toast": "documents", "evolve": "items", "unwrapped": "tickets",
			"replay": "ledger", "replay-2.4": "ledger", "replay-midtx": "counters", "replay-partitioned": "ledger",
		} {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, shared[version])
				before, after := r.workload(name)
				r.exec(before)
				r.once()
				r.expectEqual(table)
				r.witness()
				following := r.follow()
				r.exec(after)
				following.Kill()
				r.once()
				r.expectEqual(table)
				r.expectFeeds(table)
				r.cdclake("verify", table)
			})
		}
	})
}

func TestColumnsHaveTheTypesThatDebeziumGives(t *testing.T) {
	r := newRig(t, shared["postgres"])
	before, _ := r.workload("types")
	r.exec(before)
	r.once()
	r.cdclake("ingest", "captured", capture("types.jsonl.gz"))
	describe := "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = '%s' AND column_name <> 'c_interval' ORDER BY ordinal_position"
	// The capture has intervals as microseconds, which is not the mode that the manual asks for.
	if ours, theirs := r.sql(fmt.Sprintf(describe, "samples")), r.sql(fmt.Sprintf(describe, "captured")); ours != theirs || strings.Count(ours, "\n") != 49 {
		t.Errorf("the sync gives\n%s\nand Debezium\n%s", ours, theirs)
	}
}

func TestAValueThatDoesNotFitIsAWarningWithARemedy(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY, grid int[], price numeric(8,2)); INSERT INTO t VALUES (1, '{{1,2},{3,4}}', 'NaN'), (2, '[0:1]={5,6}', 1.5)")
	r.once()
	r.expectCode("value-unfit", false)
	r.env = []string{"LAKE_TABLES=tables: {t: {columns: {grid: string, price: string}}}"}
	r.once()
	const want = `{"grid":"{{1,2},{3,4}}","price":"NaN"}` + "\n" + `{"grid":"[0:1]={5,6}","price":"1.50"}`
	if report, _ := r.status(); r.sql("SELECT grid, price FROM t ORDER BY id") != want || !report.Healthy {
		t.Errorf("got %s, and the codes %v", r.sql("FROM t"), r.codes())
	}
}

// The server's order of these keys is not that of their bytes, and some have several spellings.
func TestKeysOfEveryKindAreCopiedInRangesAndSwept(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r := newRig(t, shared[version])
		keys := map[string]string{
			"k_text":    `text COLLATE "und-x-icu" = chr(65 + n % 58) || ' "é\,' || n`,
			"k_citext":  `citext = chr(65 + n % 58) || n`,
			"k_bytes":   `bytea = int4send(n * 65537)`,
			"k_date":    `date = '0010-01-01'::date - n`,
			"k_instant": `timestamptz = '9999-12-01'::timestamptz + n * interval '1000.5 seconds'`,
			"k_numeric": `numeric = n / 8.0`,
			"k_uuid":    `uuid = md5(n::text)::uuid`,
		}
		r.exec("CREATE EXTENSION citext")
		for table, key := range keys {
			typ, value, _ := strings.Cut(key, " = ")
			r.exec(fmt.Sprintf(`CREATE TABLE %s (n int, odd bool, k %s, PRIMARY KEY (k, odd) INCLUDE (n));
				INSERT INTO %[1]s SELECT n, n %% 2 = 1, %[3]s FROM generate_series(1, 5000) n`, table, typ, value))
		}
		r.once()
		r.dropSlot()
		for table := range keys {
			r.expectEqual(table)
			r.exec(fmt.Sprintf("DELETE FROM %s WHERE n %% 7 = 0", table))
		}
		r.exec("UPDATE k_citext SET k = lower(k); UPDATE k_numeric SET k = trim_scale(k)")
		r.once("--resync")
		for table := range keys {
			r.expectEqual(table)
		}
		if changes := len(r.feed("k_date")); changes != 5000+5000/7 {
			t.Errorf("a table in which only rows went has %d changes", changes)
		}
	})
}
