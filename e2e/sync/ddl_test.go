//go:build e2e

package sync

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Each case has a table of its own, named by @, whose rows 1 to 20 are never touched again.
var alterations = map[string]struct {
	ddl    string
	copies bool
}{
	"added":         {"ALTER TABLE @ ADD extra text; INSERT INTO @ (id, extra) VALUES (100, 'x')", false},
	"backfilled":    {"ALTER TABLE @ ADD extra int; UPDATE @ SET extra = id; ALTER TABLE @ ALTER extra SET NOT NULL, ALTER extra SET DEFAULT 0", false},
	"dropped":       {"ALTER TABLE @ DROP word", false},
	"widened":       {"ALTER TABLE @ ALTER word TYPE text, ALTER price TYPE numeric(12,2)", false},
	"unbounded":     {"ALTER TABLE @ ALTER price TYPE numeric; UPDATE @ SET price = 1 / 3.0 WHERE id = 30", false},
	"vacuumed":      {"VACUUM FULL @", false},
	"truncated":     {"TRUNCATE @; INSERT INTO @ VALUES (1)", false},
	"defaulted":     {"ALTER TABLE @ ADD extra int DEFAULT 3; ALTER TABLE @ ALTER extra DROP DEFAULT", true},
	"volatile":      {"ALTER TABLE @ ADD extra float8 DEFAULT random(); ALTER TABLE @ ALTER extra DROP DEFAULT", true},
	"renamed":       {"ALTER TABLE @ RENAME word TO name; INSERT INTO @ (id, name) VALUES (100, 'x')", true},
	"swapped":       {"ALTER TABLE @ RENAME a TO t; ALTER TABLE @ RENAME b TO a; ALTER TABLE @ RENAME t TO b", true},
	"renamed_back":  {"ALTER TABLE @ RENAME word TO w; UPDATE @ SET w = 'x' WHERE id = 30; ALTER TABLE @ RENAME w TO word", true},
	"key_renamed":   {"ALTER TABLE @ RENAME id TO i; DELETE FROM @ WHERE i = 30; ALTER TABLE @ RENAME i TO k; DELETE FROM @ WHERE k = 31", true},
	"key_widened":   {"ALTER TABLE @ ALTER id TYPE bigint; INSERT INTO @ VALUES (9000000000)", true},
	"key_shifted":   {"ALTER TABLE @ ALTER id TYPE int USING id + 1000", true},
	"recomputed":    {"ALTER TABLE @ ALTER a TYPE int USING a * 2", true},
	"retyped":       {"ALTER TABLE @ ALTER a TYPE date USING '2020-01-01'::date + a; UPDATE @ SET b = 1 WHERE id = 30", true},
	"rescaled":      {"ALTER TABLE @ ALTER price TYPE numeric(8,0)", true},
	"readded":       {"ALTER TABLE @ DROP word; ALTER TABLE @ ADD word varchar(10)", true},
	"label_renamed": {"ALTER TYPE @_mood RENAME VALUE 'calm' TO 'still'", true},
	"field_added":   {"ALTER TYPE @_pair ADD ATTRIBUTE y int", true},
	"label_added":   {"ALTER TYPE @_mood ADD VALUE 'wild' BEFORE 'calm'", false},
	"replaced":      {"CREATE TABLE @_new (LIKE @ INCLUDING ALL); INSERT INTO @_new SELECT * FROM @ WHERE id > 5; BEGIN; DROP TABLE @; ALTER TABLE @_new RENAME TO @; COMMIT", true},
	"moved_back":    {"ALTER TABLE @ RENAME TO @_away; DELETE FROM @_away WHERE id = 30; ALTER TABLE @_away RENAME TO @", true},
	"no_identity":   {"ALTER TABLE @ REPLICA IDENTITY NOTHING", true},
}

func TestDDL(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		for _, mode := range []string{"running", "stopped"} {
			t.Run(mode, func(t *testing.T) {
				r := newRig(t, shared[version])
				var create, alter strings.Builder
				for name, c := range alterations {
					create.WriteString(strings.ReplaceAll(`CREATE TYPE @_mood AS ENUM ('calm'); CREATE TYPE @_pair AS (x int);
						CREATE TABLE @ (id int PRIMARY KEY, a int, b int, word varchar(10), price numeric(8,2), mood @_mood, pair @_pair);
						INSERT INTO @ SELECT n, n, -n, 'w' || n, n / 7.0, 'calm', '(1)' FROM generate_series(1, 40) n;`, "@", "t_"+name))
					alter.WriteString(strings.ReplaceAll("UPDATE @ SET b = 0 WHERE id = 40;"+c.ddl+";\n", "@", "t_"+name))
				}
				r.exec(create.String())
				r.once()
				if mode == "running" {
					following := r.follow()
					r.await("it reads", func() bool { return strings.Contains(following.Log(), "reading the slot") })
					r.exec(alter.String())
					following.Stop()
				} else {
					r.exec(alter.String())
				}
				_, messages, err := r.try("sync", r.url, "--once")
				r.check(err)
				for name, c := range alterations {
					r.expectEqual("t_" + name)
					if copied := strings.Contains(messages, fmt.Sprintf(`"table":"t_%s","reason"`, name)); mode == "stopped" && copied != c.copies {
						t.Errorf("after %s, copied is %v", c.ddl, copied)
					}
				}
				if tables := string(r.cdclake("check", "--source", r.url)); strings.Contains(tables, "word") {
					t.Errorf("the check finds %s", tables)
				}
				if report, _ := r.status(); !report.Healthy || slices.ContainsFunc(r.codes(), func(code string) bool { return strings.HasPrefix(code, "column-") }) {
					t.Errorf("the status has %v", r.codes())
				}
				if again := r.once(); again.Copied > 0 {
					t.Errorf("the next run copies %d rows", again.Copied)
				}
			})
		}
	})
}

func TestTablesComeAndGo(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec(`CREATE SCHEMA sales; CREATE TABLE sales."Q1 ""x""" (id int PRIMARY KEY); CREATE TABLE sales.secret (id int PRIMARY KEY);
		CREATE TABLE old (id int PRIMARY KEY); CREATE TABLE doomed (id int PRIMARY KEY); CREATE TABLE rekeyed (id int PRIMARY KEY, other int NOT NULL);
		CREATE TABLE child (PRIMARY KEY (id)) INHERITS (doomed); CREATE UNLOGGED TABLE cache (id int);
		INSERT INTO old VALUES (1); INSERT INTO child VALUES (9); INSERT INTO rekeyed VALUES (1, 2); INSERT INTO sales."Q1 ""x""" VALUES (1)`)
	r.env = []string{"LAKE_SOURCE_EXCLUDE=*.secret"}
	r.once()
	r.exec(`INSERT INTO doomed VALUES (1), (2); ALTER TABLE child NO INHERIT doomed; DROP TABLE doomed; ALTER TABLE old RENAME TO young; INSERT INTO young VALUES (2);
		CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1); INSERT INTO sales."Q1 ""x""" VALUES (2);
		ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (other); UPDATE rekeyed SET id = 5`)
	r.fails(r.url, "its key is now (other)", "cdclake apply rekeyed --rewrite")
	r.expectCode("table-stopped", false)
	r.expectEqual("young", "fresh", "child")
	r.expectRows(`sales."Q1 ""x"""`, "sales_Q1__x_")
	if got := r.sql("SELECT sum(id)::INT n FROM doomed"); got != `{"n":3}` {
		t.Errorf("the dropped table has %s", got)
	}
	r.env = []string{"LAKE_TABLES=tables: {rekeyed2: {topics: [public.rekeyed]}}"} // The pattern is remembered.
	r.once()
	r.expectRows("rekeyed", "rekeyed2")
	r.expectCode("source-table-gone", true)
	if _, source := r.status(); !slices.Equal(source.Tables, []string{"child", "fresh", "rekeyed2", "sales_Q1__x_", "young"}) {
		t.Errorf("the cut has %v", source.Tables)
	}
}

func TestAPartitionedTableIsOne(t *testing.T) {
	eachVersion(t, func(t *testing.T, version string) {
		r := newRig(t, shared[version])
		r.exec(`CREATE TABLE t (id int, day int, body text, PRIMARY KEY (id, day)) PARTITION BY LIST (day);
			CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE t2 (body text, day int NOT NULL, id int NOT NULL); ALTER TABLE t ATTACH PARTITION t2 FOR VALUES IN (2);
			INSERT INTO t SELECT n, 1 + n % 2, 'x' FROM generate_series(1, 50) n`)
		r.once()
		for _, step := range []struct {
			ddl    string
			copies bool
		}{
			{"UPDATE t SET day = 3 - day WHERE id < 10; DELETE FROM t2 WHERE id > 40", false},
			{"CREATE TABLE t3 PARTITION OF t FOR VALUES IN (3); INSERT INTO t VALUES (1, 3)", false},
			{"CREATE TABLE t4 (LIKE t); INSERT INTO t4 VALUES (1, 4); ALTER TABLE t ATTACH PARTITION t4 FOR VALUES IN (4)", true},
			{"ALTER TABLE t ADD extra int DEFAULT 7; ALTER TABLE t ALTER extra DROP DEFAULT", true},
			{"TRUNCATE t3", true},
			{"ALTER TABLE t DETACH PARTITION t4; UPDATE t4 SET body = 'y'; ALTER TABLE t ATTACH PARTITION t4 FOR VALUES IN (4)", true},
			{"CREATE TABLE t5 PARTITION OF t FOR VALUES IN (5); INSERT INTO t VALUES (1, 5); TRUNCATE t5", true},
			{"CREATE TABLE t6 PARTITION OF t FOR VALUES IN (6); INSERT INTO t VALUES (1, 6); DROP TABLE t6", true},
			{"INSERT INTO t VALUES (2, 5), (2, 4), (2, 3)", false},
			{"DROP TABLE t1", true},
		} {
			r.exec(step.ddl)
			if did := r.once(); (did.Copied > 0) != step.copies {
				t.Errorf("after %s, it copies %d rows", step.ddl, did.Copied)
			}
			r.expectEqual("t")
		}
		r.exec("CREATE UNLOGGED TABLE t7 PARTITION OF t FOR VALUES IN (7)")
		r.fails(r.url, "unlogged")
		r.exec("INSERT INTO t VALUES (1, 7); ALTER TABLE t7 SET LOGGED")
		r.once()
		r.expectEqual("t")
	})
}

// An old row is found by its values, and a large value is taken from the stored row. Both may be older than the DDL.
func TestRowsFromBeforeDDLAreFoundAndCompleted(t *testing.T) {
	r := newRig(t, shared["postgres"])
	var create, alter strings.Builder
	var tables []string
	for _, name := range []string{"added", "backfilled", "dropped", "widened", "unbounded", "defaulted", "renamed", "swapped", "retyped", "readded"} {
		for kind, identity := range map[string]string{"keyless_": "REPLICA IDENTITY FULL", "keyed_": "ADD PRIMARY KEY (id)"} {
			tables = append(tables, kind+name)
			create.WriteString(strings.ReplaceAll(`CREATE TABLE @ (id int, a int, b int, word varchar(10), price numeric(8,2), body text);
				ALTER TABLE @ ALTER body SET STORAGE EXTERNAL, `+identity+`;
				INSERT INTO @ SELECT n, n, -n, 'w' || n, n / 7.0, repeat(md5(n::text), 70) FROM generate_series(1, 40) n;`, "@", kind+name))
			alter.WriteString(strings.ReplaceAll(alterations[name].ddl+"; UPDATE @ SET b = 7 WHERE id = 1; DELETE FROM @ WHERE id = 2;\n", "@", kind+name))
		}
	}
	r.exec(create.String())
	r.once()
	r.exec(alter.String())
	r.once()
	for _, table := range tables {
		r.exec(strings.ReplaceAll("UPDATE @ SET b = 8 WHERE id = 3; DELETE FROM @ WHERE id = 4; UPDATE @ SET id = 500 WHERE id = 5; UPDATE @ SET id = 5 WHERE id = 500", "@", table))
	}
	r.once()
	r.expectEqual(tables...)
	if report, _ := r.status(); !report.Healthy {
		t.Errorf("the status has %v", r.codes())
	}
}

func TestAColumnThatIsNoLongerGeneratedIsCopied(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec("CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED); INSERT INTO t VALUES (1)")
	r.once()
	r.exec("ALTER TABLE t ALTER twice DROP EXPRESSION")
	r.once()
	r.expectEqual("t")
}

func TestASweepRemovesOnlyTheKeysThatHaveGone(t *testing.T) {
	r := newRig(t, shared["postgres"])
	r.exec(`CREATE TYPE mood AS ENUM ('calm', 'wild'); CREATE TABLE moods (k mood PRIMARY KEY); INSERT INTO moods VALUES ('calm'), ('wild');
		CREATE TABLE zoned (k timetz PRIMARY KEY); INSERT INTO zoned VALUES ('12:00+02'), ('13:00+00')`)
	r.once()
	r.exec("ALTER TYPE mood RENAME VALUE 'calm' TO 'still'; ALTER TABLE zoned ADD n int DEFAULT 1")
	r.once()
	r.expectEqual("moods")
	if got := r.sql("SELECT count(*) AS n FROM zoned"); got != `{"n":2}` {
		t.Errorf("the table with a zoned time as its key has %s", got)
	}

	r.exec("CREATE TABLE prices (k numeric(8,2) PRIMARY KEY); INSERT INTO prices VALUES (5)")
	r.once()
	r.exec("ALTER TABLE prices ALTER k TYPE int")
	r.fails(r.url, "table-stopped")
	if got := r.sql("SELECT count(*) AS n FROM prices"); got != `{"n":1}` {
		t.Errorf("the table whose key is spelled differently has %s", got)
	}
}
