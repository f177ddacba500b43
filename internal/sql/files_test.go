//go:build sql

package sql_test

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// byRows returns a replica that has no disk, and so scans no files.
func (r *rig) byRows() *rig { return r.replica(r.store, "LAKE_DISK_CACHE=0") }

func (r *rig) agree(reference *rig, queries ...string) {
	r.Helper()
	for _, query := range queries {
		r.expect(query, reference.exec(query))
	}
}

func (r *rig) copies() []string {
	files, _ := filepath.Glob(filepath.Join(r.app.Scratch.Path, "*.parquet"))
	return files
}

func (r *rig) compact(table string) {
	r.Helper()
	if _, err := r.table(table).Compact(r.Context(), lakefmt.RunOptions{Force: true}); err != nil {
		r.Fatal(err)
	}
}

// metered counts the bytes that are read from base files, and lets a test change them.
type metered struct {
	storage.Store
	bytes atomic.Int64
	alter func(offset int64, body []byte)
}

func (m *metered) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	body, err := m.Store.GetRange(ctx, key, offset, length)
	if strings.HasSuffix(key, ".parquet") {
		m.bytes.Add(int64(len(body)))
		if m.alter != nil {
			body = append([]byte{}, body...)
			m.alter(offset, body)
		}
	}
	return body, err
}

// Each column is null now and then. few has a dictionary, some has one of over 256 entries in all, and mixed outgrows its own.
const everyType = `
	CREATE TABLE v (k INT PRIMARY KEY, b BOOLEAN, l BIGINT, f FLOAT, d DOUBLE, zero DOUBLE, tiny DECIMAL(3,1), small DECIMAL(9,2), medium DECIMAL(18,4),
		wide DECIMAL(38,10), few TEXT, "some" TEXT, mixed TEXT, long TEXT, bytes BLOB, day DATE, clock TIME, ts TIMESTAMP, tz TIMESTAMPTZ, j JSON,
		ints INT[], flags BOOLEAN[], days DATE[], times TIMESTAMPTZ[], clocks TIME[], amounts DECIMAL(12,2)[], docs JSON[], blank TEXT);
	INSERT INTO v SELECT i, COLUMNS(* EXCLUDE i) FROM (SELECT i, if(hash(i) % 11 = 0, NULL, COLUMNS(* EXCLUDE i)) FROM (SELECT i,
		i % 3 = 0, if(i = 5, -9223372036854775808, i * 1000003), i / 7, if(i = 9, 'nan'::DOUBLE, i / 3), (i % 2)::DOUBLE, i % 199 / 2 - 49, i - 3000.25, (i - 3000) * 1e10,
		(i - 3000) * 1e20, ['a', '', 'é'][i % 3 + 1], 'v' || i // 20, if(i::TEXT < '3', 'same', md5(i::TEXT)), repeat('é', 40) || i, (i::TEXT || '\x00')::BLOB,
		CASE i % 500 WHEN 1 THEN '-infinity' WHEN 2 THEN 'infinity' ELSE DATE '1969-01-01' + i::INT END, if(i = 3, TIME '24:00', TIME '00:00' + to_seconds(i)),
		CASE i % 500 WHEN 1 THEN '-infinity' WHEN 2 THEN 'infinity' ELSE TIMESTAMP '1500-01-01' + to_days(i * 50) END,
		if(i % 2 = 0, '-infinity', TIMESTAMPTZ '2026-01-01'), json_object('n', i), if(i % 4 = 0, [], [i, NULL]), [i % 2 = 0, NULL, true],
		['-infinity', DATE '2026-01-01' + i::INT], ['-infinity'::TIMESTAMPTZ, NULL], [TIME '01:00'], [-i, NULL], [json_object('n', i)], NULL
		FROM range(6000) t(i)))`

var everyTypeQueries = []string{
	"SELECT count(*) AS n FROM v",
	"SELECT sum(hash(COLUMNS(*)::TEXT, k)), any_value(typeof(COLUMNS(*))), count(COLUMNS(*)) FROM v",
	"SELECT min(COLUMNS(* EXCLUDE (j, docs)))::TEXT, max(COLUMNS(* EXCLUDE (j, docs)))::TEXT FROM v",
	"SELECT min(zero)::TEXT AS zero, min(day) AS day, max(l) AS l, min(medium) AS medium FROM v",
	"SELECT max(long) AS long FROM v",
	"SELECT count(*) AS n FROM v WHERE d > 1e9",
	"SELECT count(*) AS n FROM v WHERE day = '-infinity' AND ts < '0001-01-01'",
	"SELECT count(*) AS n FROM v WHERE few = '' AND small < -2990 AND blank IS NULL",
	"SELECT count(*) AS n FROM v WHERE mixed > 'f' AND long >= repeat('é', 40) || '9'",
	"SELECT count(*) AS n, sum(a.k) AS ks FROM v a JOIN v b ON a.l = b.k * 1000003::BIGINT AND b.b",
	"FROM v WHERE k % 1000 < 4 ORDER BY k",
}

func TestFilesGiveWhatRowsGiveForEveryType(t *testing.T) {
	r := newRig(t, withDisk)
	r.exec(everyType)
	reference := r.byRows()
	r.agree(reference, everyTypeQueries...)
	r.exec("UPDATE v SET few = 'new', l = -l - 1 WHERE k % 7 = 1; DELETE FROM v WHERE k % 9 = 0; INSERT INTO v (k) VALUES (-1)")
	r.agree(reference, everyTypeQueries[:3]...)
	r.compact("v")
	r.agree(reference, everyTypeQueries[:4]...)
	if len(r.copies()) == 0 || len(reference.copies()) > 0 {
		t.Errorf("%d copies with a disk, and %d without", len(r.copies()), len(reference.copies()))
	}
}

// One warm replica follows a table through commits, publications, compactions and changes of schema.
func TestFilesFollowATableAndItsPast(t *testing.T) { followTable(t, lakefmt.DefaultConfig()) }

func TestFilesFollowAClusteredCopyOnWriteTable(t *testing.T) {
	config := lakefmt.DefaultConfig()
	config.Type, config.ClusterBy = lakefmt.CopyOnWrite, []string{"n"}
	followTable(t, config)
}

func followTable(t *testing.T, config lakefmt.Config) {
	r, rng := newRig(t, withDisk), rand.New(rand.NewPCG(1, 19))
	reference := r.byRows()
	config.Key, config.Compact.GroupSize, config.Publish.Every = []string{"k"}, 200<<10, new(time.Hour)
	column := func(name string, kind schema.Kind) schema.Column {
		return schema.Column{Name: name, Type: schema.Type{Kind: kind}}
	}
	columns := []schema.Column{column("k", schema.Int32), column("text", schema.String), column("n", schema.Int32)}
	const digest = "SELECT count(*) AS rows, sum(hash(COLUMNS(*), k)), any_value(typeof(n)) AS type FROM t"
	var moments []lakefmt.Instant
	for step := range 12 {
		switch step {
		case 4:
			columns = append(columns, column("added", schema.Int64))
		case 6:
			columns[2].Type.Kind = schema.Int64
		case 9:
			r.compact("t")
		}
		batch := &lakefmt.Batch{Config: &config, PublishLater: step%4 > 0}
		shape := &lakefmt.Shape{Schema: *(&schema.Schema{Columns: columns}).Clone()}
		for _, k := range rng.Perm(6000)[:max(40, 5000-5000*step)] {
			event := lakefmt.Event{Shape: shape, Row: schema.Row{}.AppendInt(int64(k)).AppendString(fmt.Sprintf("%090d", rng.Int()))}
			for range columns[2:] {
				event.Row = event.Row.AppendInt(rng.Int64N(1000))
			}
			if step > 0 && rng.IntN(3) == 0 {
				event.Kind = lakefmt.Delete
			}
			batch.Events = append(batch.Events, event)
		}
		result, err := r.table("t").Write(t.Context(), batch)
		if err != nil {
			t.Fatal(err)
		}
		moments = append(moments, result.Instant)
		r.agree(reference, digest, fmt.Sprintf("%s AT (VERSION => '%s')", digest, moments[rng.IntN(len(moments))]))
		r.clock.advance(time.Second)
	}
}

// The first release wrote the sample: 2,500 rows in a base file, and a log that changes row 7.
func TestABaseFileOfFormat1IsScannedByColumns(t *testing.T) {
	r := newRig(t)
	sample, err := zip.OpenReader("testdata/format1.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer sample.Close()
	for _, file := range sample.File {
		body, err := fs.ReadFile(sample, file.Name)
		if err = errors.Join(err, r.store.Create(t.Context(), file.Name, body)); err != nil {
			t.Fatal(err)
		}
	}
	old := r.replica(r.store, withDisk)
	old.expect("SELECT id FROM t WHERE note = 'changed' AND id < 8", `{"id":7}`)
	old.agree(r.byRows(), "SELECT count(*) AS n, sum(hash(t)) AS digest FROM t", "SELECT count(*) AS n FROM t WHERE price > 600 AND odd")
	if len(old.copies()) != 2 {
		t.Errorf("there are %d copies, want the base file's and the log's", len(old.copies()))
	}
}

// fourGroups has a narrow column that rises from one file group to the next, and a wide one.
func (r *rig) fourGroups() {
	r.exec(`CREATE TABLE t (k INT PRIMARY KEY, part INT, n INT, seen TIMESTAMP, name TEXT, wide TEXT) PARTITIONED BY (part);
		INSERT INTO t SELECT i, i // 2000, i, TIMESTAMP '2020-01-01' + to_hours(i * 4), printf('%05d', i), sha256(i::TEXT) || sha256((-i)::TEXT) || md5(i::TEXT)
		FROM range(8000) r(i)`)
}

func TestAScanFetchesOnlyWhatItNeedsAndOnlyOnce(t *testing.T) {
	r := newRig(t, withDisk)
	r.fourGroups()
	store := &metered{Store: r.store}
	fetched := func(replica *rig, query, want string) int64 {
		t.Helper()
		replica.expect(query, want)
		return store.bytes.Swap(0)
	}
	warm := r.replica(store, withDisk)
	heads := fetched(warm, "SELECT count(*) AS n FROM t", `{"n":8000}`)
	narrow := fetched(warm, "SELECT sum(n) AS n FROM t", `{"n":31996000}`)
	wide := fetched(warm, "SELECT sum(len(wide)) AS n FROM t", `{"n":1280000}`)
	if again := fetched(warm, "SELECT max(n + len(wide)) AS n FROM t", `{"n":8159}`); narrow == 0 || narrow > wide/20 || again > 0 {
		t.Errorf("fetched %d bytes for a narrow column, %d for a wide one, and %d for both again", narrow, wide, again)
	}
	r.exec("UPDATE t SET n = 7000 WHERE k = 1")
	fetched(warm, "SELECT count(*) AS n FROM t", `{"n":8000}`)
	r.exec("DELETE FROM t WHERE k = 2")
	if again := fetched(warm, "SELECT sum(len(wide)) AS n FROM t", `{"n":1279840}`); again > 0 {
		t.Errorf("fetched %d bytes after a second commit", again)
	}
	reference := r.byRows()
	for condition, groups := range map[string]int64{
		"n = 7000": 1, "n BETWEEN 1999 AND 2000": 2, "n IN (3, 7999)": 2, "8000 < n": 0, "name >= '06000'": 1, "year(seen) = 2023 AND n > 0": 1,
		"name = 7": 4, "n = 3 OR n = 4": 4, "n::TEXT < '2'": 4, "name::DATE > '2020-01-01' AND false": 0,
	} {
		query := "SELECT sum(len(wide)) AS n FROM t WHERE " + condition
		if got := fetched(r.replica(store, withDisk), query, reference.exec(query)); (got-heads+wide/8)/(wide/4) != groups {
			t.Errorf("%s fetched %d bytes, where a group has %d: want %d groups", condition, got-heads, wide/4, groups)
		}
	}
	for _, query := range []string{"SELECT nothing FROM t", "FROM t LIMIT 'x'", "SELECT sum(n) FROM t WHERE n > 'x'"} {
		_, got := r.replica(store, withDisk).try(query)
		if _, want := reference.try(query); got == nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s fails with %v, want %v", query, got, want)
		}
	}
	cold := r.replica(store, withDisk)
	cold.exec("FROM t LIMIT 3")
	if len(cold.copies()) > 0 {
		t.Error("a table was copied for its first rows")
	}
}

func TestAWriteFindsItsRowsInFiles(t *testing.T) {
	r := newRig(t, withDisk)
	r.fourGroups()
	r.exec("UPDATE t SET name = 'x' WHERE n >= 7998")
	if _, err := r.try("UPDATE t SET k = 1 WHERE n = 7999"); !errors.Is(err, lakefmt.ErrConflict) {
		t.Errorf("a clash with a row in a file that was skipped: %v", err)
	}
	// The probe and the statement must pick the same one of many equal rows.
	r.exec("CREATE TABLE u (k INT PRIMARY KEY, n INT); INSERT INTO u SELECT k, 0 FROM t; UPDATE t SET name = 'y' WHERE k % 2000 = 0")
	r.exec("UPDATE u SET n = 1 WHERE k IN (SELECT first(k) FROM t GROUP BY part)")
	r.expect("SELECT sum(n) AS n FROM u", `{"n":4}`)
}

func TestDamageToABaseFileIsNeverAWrongAnswer(t *testing.T) {
	r := newRig(t, withDisk)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY, v TEXT); INSERT INTO t SELECT i, sha256(i::TEXT) FROM range(4000) r(i); DELETE FROM t WHERE k % 100 = 1")
	const query = "SELECT sum(hash(k, v)) AS n FROM t"
	whole, refused := &metered{Store: r.store}, 0
	want := r.replica(whole, withDisk).exec(query)
	for i := range int64(8) {
		at := 40 + i*whole.bytes.Load()/8
		damaged := &metered{Store: r.store, alter: func(offset int64, body []byte) {
			if at >= offset && at < offset+int64(len(body)) {
				body[at-offset] ^= 4
			}
		}}
		got, err := r.replica(damaged, withDisk).try(query)
		if errors.Is(err, lakefmt.ErrCorrupt) && strings.Contains(err.Error(), ".parquet") {
			refused++
		} else if err != nil || got != want {
			t.Errorf("damage at %d gives %s, %v", at, got, err)
		}
	}
	if refused < 5 {
		t.Errorf("only %d of 8 were refused", refused)
	}
}

func TestCopiesKeepToTheirBudgetAndMayBeLost(t *testing.T) {
	r := newRig(t)
	r.fourGroups()
	const budget = 800 << 10
	tight, reference := r.replica(r.store, fmt.Sprint("LAKE_DISK_CACHE=", budget)), r.byRows()
	queries := []string{"SELECT sum(hash(t)) AS n FROM t", "SELECT max(wide) AS w FROM t WHERE part > 1", "SELECT sum(n) AS n FROM t"}
	var callers sync.WaitGroup
	for _, query := range queries {
		want := reference.exec(query)
		callers.Go(func() {
			for range 3 {
				if got, err := tight.try(query); err != nil || got != want {
					t.Errorf("%s: got %s, %v", query, got, err)
				}
			}
		})
	}
	callers.Wait()
	var size int64
	for _, file := range tight.copies() {
		info, err := os.Stat(file)
		if err = errors.Join(err, os.Remove(file)); err != nil {
			t.Fatal(err)
		}
		size += info.Size()
	}
	if size == 0 || size > budget {
		t.Errorf("the copies take %d bytes", size)
	}
	tight.agree(reference, queries...)
	if err := os.RemoveAll(tight.app.Scratch.Path); err != nil {
		t.Fatal(err)
	}
	tight.agree(reference, queries...)
	if len(tight.copies()) == 0 {
		t.Error("nothing is copied once the folder has been removed")
	}
}

func TestAStatementSpillsWithinItsLimit(t *testing.T) {
	const query = "SELECT count(*) AS n FROM (SELECT DISTINCT repeat('x', 100) || i FROM range(600_000) t(i))"
	newRig(t, "LAKE_MEMORY=192MiB", withDisk).expect(query, `{"n":600000}`)
	for disk, want := range map[string]string{"0": "48 MiB of memory:", "1MiB": "512 KiB of disk"} {
		r := newRig(t, "LAKE_MEMORY=192MiB", "LAKE_DISK_CACHE="+disk)
		if _, err := r.try(query); !errors.Is(err, lakefmt.ErrTooLarge) || !strings.Contains(err.Error(), want) {
			t.Errorf("with a disk of %s: %v", disk, err)
		}
		if left, _ := filepath.Glob(filepath.Join(r.app.Scratch.Path, "spill*")); len(left) > 0 {
			t.Errorf("%s is left", left)
		}
	}
}
