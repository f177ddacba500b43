//go:build sql

package sql_test

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// rot changes a text in the copies as a failing disk would, which leaves their sizes and times alone.
func (r *rig) rot(from, to string) {
	r.Helper()
	changed := false
	for _, file := range r.copies() {
		info, statErr := os.Stat(file)
		body, err := os.ReadFile(file)
		if err = errors.Join(err, statErr); err == nil && bytes.Contains(body, []byte(from)) {
			changed, body = true, bytes.ReplaceAll(body, []byte(from), []byte(to))
			err = errors.Join(os.WriteFile(file, body, 0o600), os.Chtimes(file, info.ModTime(), info.ModTime()))
		}
		if err != nil {
			r.Fatal(err)
		}
	}
	if !changed {
		r.Fatalf("no copy has %q", from)
	}
}

func TestADamagedCopyIsMadeAgain(t *testing.T) {
	r := newRig(t, withDisk)
	r.fourGroups()
	r.exec("UPDATE t SET name = 'newer' WHERE k = 1")
	const query = "SELECT sum(hash(name)) AS digest, max(name) AS last FROM t"
	want := r.exec(query)
	for from, to := range map[string]string{"01234": "01243", "newer": "never", "live": "dead"} {
		r.rot(from, to)
		r.clock.advance(time.Minute)
		r.expect(query, want)
	}
	// A copy that gains a column does not vouch for its others.
	r.rot("01234", "01243")
	r.clock.advance(time.Minute)
	r.exec("SELECT sum(len(wide)) FROM t")
	r.expect(query, want)
}

func (r *rig) objects(table string) []storage.Object {
	r.Helper()
	objects, err := r.store.List(r.Context(), storage.Listing{Folder: table + "/"})
	if err != nil {
		r.Fatal(err)
	}
	return objects
}

// The two have one identity and the same files. Here they also get their next commits in the same millisecond.
func TestATableAndItsDuplicateShareNoCopies(t *testing.T) {
	r := newRig(t, withDisk)
	r.fourGroups()
	for _, object := range r.objects("t") {
		body, err := r.store.Get(t.Context(), object.Key)
		if err = errors.Join(err, r.store.Create(t.Context(), "u"+strings.TrimPrefix(object.Key, "t"), body)); err != nil {
			t.Fatal(err)
		}
	}
	r.clock.advance(time.Second)
	r.exec("DELETE FROM t WHERE k = 1; DELETE FROM u WHERE k = 2")
	r.expect("SELECT sum(n) AS n FROM t", `{"n":31995999}`)
	r.expect("SELECT sum(n) AS n FROM u", `{"n":31995998}`)
}

func TestCopiesDoNotOutliveTheirTable(t *testing.T) {
	r := newRig(t, withDisk)
	for _, value := range []string{"'a'", "7"} {
		r.execf("CREATE TABLE t (PRIMARY KEY (k)) AS SELECT i AS k, %s AS v, sha256(i::TEXT) AS wide FROM range(3000) r(i)", value)
		r.expect("SELECT count(*) AS n FROM t WHERE v = "+value, `{"n":3000}`)
		for _, object := range r.objects("t") {
			if err := r.store.Delete(t.Context(), object.Key); err != nil {
				t.Fatal(err)
			}
		}
		r.clock.advance(time.Hour)
	}
}

func TestBoundsSkipNoRowThatPassesInAnotherType(t *testing.T) {
	r := newRig(t)
	r.fourGroups()
	r.exec("UPDATE t SET n = n + 20_000_000 WHERE true")
	r.compact("t")
	for _, query := range []string{
		"SELECT count(*) AS n FROM t WHERE n BETWEEN 20_002_000 AND 20_002_000::FLOAT",
		"SELECT count(*) AS n FROM t WHERE n BETWEEN 20_001_999::FLOAT AND 20_001_999",
		"SELECT count(*) AS n FROM range(8000) r(name) JOIN t USING (name) WHERE name > '999'",
	} {
		r.replica(r.store, withDisk).agree(r.byRows(), query)
	}
}

// This rests on DuckDB, which must apply the mask before any test that can fail.
func TestAMaskedRowFailsNoQuery(t *testing.T) {
	r := newRig(t, withDisk)
	r.fourGroups()
	r.exec("UPDATE t SET name = 'bad' WHERE k = 7")
	r.compact("t")
	r.exec("DELETE FROM t WHERE k = 7")
	r.expect("SELECT count(*) AS n FROM t WHERE name::INT < 9", `{"n":8}`)
}
