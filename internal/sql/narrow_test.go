//go:build sql

package sql_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/sql/plan"
	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const narrowTables = `
	CREATE TABLE few (id INT PRIMARY KEY, ref INT, "user" VARCHAR);
	INSERT INTO few VALUES (1, 3, '2'), (2, NULL, '01'), (50, 4, 'x');
	CREATE TABLE many (id INT PRIMARY KEY, ref INT);
	INSERT INTO many SELECT i, i + 1 FROM range(20) t(i);
	CREATE TABLE named (name VARCHAR PRIMARY KEY);
	INSERT INTO named VALUES ('1'), ('01'), ('2'), ('3'), ('4');
	CREATE TABLE pair (a INT, b VARCHAR, PRIMARY KEY (a, b));
	INSERT INTO pair FROM range(4), (VALUES ('x'), ('X'), ('2'));
	CREATE TABLE log (id INT PRIMARY KEY, region VARCHAR, seen TIMESTAMP) PARTITIONED BY (region, day(seen) AS day);
	INSERT INTO log SELECT i, ['eu', 'u/s'][i % 2 + 1], TIMESTAMP '2026-01-01' + INTERVAL (i * 6) HOUR FROM range(16) t(i);
	INSERT INTO log VALUES (16, NULL, NULL);
	CREATE TABLE hourly (id INT PRIMARY KEY, seen TIMESTAMPTZ) PARTITIONED BY (year(seen), month(seen), hour(seen));
	INSERT INTO hourly SELECT i, TIMESTAMPTZ '2025-12-31 22:30' + INTERVAL (i) HOUR FROM range(4) t(i)`

// Each query is followed by what it reads of each table, in the order of the text.
var narrowed = [][2]string{
	{"FROM many WHERE id = 3", "keys: 1"},
	{"FROM many m WHERE '3' = m.id AND ref > 0", "keys: 1"},
	{"FROM many WHERE id IN (1, 2.5, NULL, 1e30::DECIMAL(38,0))", "keys: 2"},
	{"FROM many WHERE id = NULL", "keys: 0"},
	{"FROM pair WHERE a IN (1, 2) AND b IN ('x', 'y')", "keys: 4"},
	{"FROM many WHERE id IN (SELECT ref FROM few)", "keys: 2, all rows"},
	{"FROM many JOIN few USING (id)", "keys: 3, all rows"},
	{"FROM few LEFT JOIN many ON many.id = coalesce(few.ref, 7)", "all rows, keys: 3"},
	{"FROM many RIGHT JOIN few ON many.id = few.ref", "keys: 2, all rows"},
	{"FROM few ANTI JOIN many USING (id)", "all rows, keys: 3"},
	{"FROM many a, many b, few WHERE b.id = a.ref AND a.id = few.ref", "keys: 2, keys: 2, all rows"},
	{`FROM few f JOIN pair ON a = f.id AND b = f."user"`, "all rows, keys: 3"},
	{"SELECT (SELECT ref FROM many WHERE id = f.ref) FROM few f", "keys: 2, all rows"},
	{"WITH c AS (SELECT ref + 1 AS id FROM few), d AS (FROM c JOIN many USING (id)) FROM d", "all rows, keys: 2"},
	{"FROM few LEFT JOIN many m ON m.id = few.ref JOIN many n ON n.id = coalesce(m.ref, 9)", "all rows, keys: 2, keys: 3"},
	{"FROM few FULL JOIN (VALUES (9)) v(id) USING (id) JOIN many USING (id)", "all rows, keys: 4"},
	{"FROM few LEFT JOIN (VALUES (9)) v(id) USING (id) JOIN many USING (id)", "all rows, keys: 3"},
	{"FROM (SELECT ref AS id FROM few LIMIT 9) JOIN many USING (id) WHERE id = 3", "all rows, keys: 1"},

	// Here a key would leave out rows that count.
	{"FROM many WHERE id = 3 OR ref = 9", "all rows"},
	{"FROM many WHERE id NOT IN (1, 2)", "all rows"},
	{"FROM many WHERE id = ref - 1", "all rows"},
	{"FROM many m(ref, id) WHERE id = 3", "all rows"},
	{"FROM many LEFT JOIN few ON many.id = few.ref", "all rows, all rows"},
	{"FROM many FULL JOIN few USING (id)", "all rows, all rows"},
	{"FROM many ANTI JOIN few USING (id)", "all rows, all rows"},
	{"FROM few ASOF JOIN many ON few.id >= many.id WHERE many.id = 3", "all rows, all rows"},
	{"SELECT (SELECT count(*) FROM many WHERE id = ref - 1) FROM few", "all rows, all rows"},
	{"FROM named WHERE name = 1", "all rows"},
	{"FROM named, few WHERE name = user", "all rows, all rows"},
	{"FROM pair WHERE a = 1 AND b = 'x' COLLATE nocase", "all rows"},
	{"FROM pair WHERE a = 1", "all rows"},
	{"FROM (VALUES (1)) v(name) JOIN named USING (name) WHERE name = '1'", "all rows"},
	{"FROM (SELECT 'EU' COLLATE nocase AS region) JOIN log USING (region) WHERE region = 'EU'", "all rows"},
	{"FROM many WHERE id = floor(random())::INT", "all rows"},
	{`FROM few JOIN many ON many.id = few."user"::INT WHERE few.id < 3`, "all rows, all rows"},

	// The folder of nulls is always read.
	{"FROM log WHERE region = 'u/s'", "partitions: 5"},
	{"FROM log WHERE region IS NULL", "partitions: 1"},
	{"FROM log l WHERE upper(l.region) LIKE 'E%' AND day IN ('2026-01-02', '2026-01-04')", "partitions: 3"},
	{"FROM log WHERE seen >= '2026-01-02 18:00' AND '2026-01-04' > seen", "partitions: 5"},
	{"FROM log WHERE seen BETWEEN '2026-01-02 03:00' AND '2026-01-02 07:00'", "partitions: 3"},
	{"FROM log WHERE seen = '2026-01-02 06:00'", "partitions: 3"},
	{"FROM log WHERE seen::DATE = '2026-01-02'", "partitions: 3"},
	{"FROM log WHERE date_trunc('hour', seen) = '2026-01-02 06:00' AND day < current_date + 36500", "partitions: 3"},
	{"FROM log AT (VERSION => 'latest') WHERE day > '2027-01-01'", "partitions: 1"},
	{"FROM hourly WHERE seen > '2026-01-01 02:10+01'", "partitions: 1"},
	{"FROM hourly WHERE year(seen) = 2025", "partitions: 2"},
	{"FROM log WHERE hour(seen) = 6", "all rows"},
	{"FROM log WHERE region = 'eu' OR id = 1", "all rows"},
	{"FROM log LEFT JOIN few ON region = 'eu'", "all rows, all rows"},
}

func (r *rig) reads(statement string) string {
	var extents []string
	for line := range strings.Lines(r.exec("EXPLAIN " + statement)) {
		var row struct{ Reads string }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			r.Fatal(err)
		}
		extents = append(extents, row.Reads)
	}
	return strings.Join(extents, ", ")
}

func TestNarrowingLeavesTheAnswerAsItIs(t *testing.T) {
	r := newRig(t)
	r.exec(narrowTables)
	// No condition reaches a table behind WITH.
	const hidden = "WITH few AS (FROM few), many AS (FROM many), named AS (FROM named), pair AS (FROM pair), log AS (FROM log), hourly AS (FROM hourly) "
	if got := r.reads(hidden + "FROM many WHERE id = 3"); strings.Contains(got, ":") {
		t.Fatalf("the reference is narrowed too: %s", got)
	}
	for _, c := range narrowed {
		query, want := "FROM ("+c[0]+") ORDER BY ALL", c[1]
		if got := r.reads(query); got != want {
			t.Errorf("%s\nreads %s, want %s", c[0], got, want)
		}
		r.expect(query, r.exec(hidden+strings.Replace(query, " AT (VERSION => 'latest')", "", 1)))
	}
	for statement, want := range map[string]string{
		"INSERT INTO many SELECT id + 100, ref FROM few":                                  "keys: 0, all rows",
		"UPDATE many SET ref = (SELECT ref FROM few WHERE few.id = many.id) WHERE id = 1": "keys: 1, keys: 1",
		"DELETE FROM log WHERE day = '2026-01-01'":                                        "partitions: 3",
		"MERGE INTO many USING few USING (id) WHEN MATCHED THEN DELETE":                   "keys: 3, all rows",
		"MERGE INTO many USING few USING (id) WHEN NOT MATCHED BY SOURCE THEN DELETE":     "all rows, all rows",
	} {
		if got := r.reads(statement); got != want {
			t.Errorf("%s\nreads %s, want %s", statement, got, want)
		}
	}
}

func TestAQueryFetchesOnlyItsPartitions(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (id INT PRIMARY KEY, part INT) PARTITIONED BY (part); INSERT INTO t SELECT range, range % 4 FROM range(8)")
	r.replica(hook(r.store, func(_, key string, call func() error) error {
		if strings.HasPrefix(key, "t/part=") && !strings.HasPrefix(key, "t/part=1/") {
			t.Errorf("fetched %s", key)
		}
		return call()
	})).expect("SELECT sum(id) AS n FROM t WHERE part = 1", `{"n":6}`)
}

func TestAScanIsAskedOnlyForTheColumnsInUse(t *testing.T) {
	s := &schema.Schema{}
	for _, name := range []string{"a", "b", "c", "d"} {
		s.Columns = append(s.Columns, schema.Column{Name: name, Type: schema.Type{Kind: schema.Timestamp}})
	}
	var asked []string
	src := source.Of(s, nil)
	src.Scan = func(_ context.Context, columns []string) source.Rows {
		asked = columns
		return source.Slice(nil)
	}
	db := openDuck(t)
	schemaName, err := db.Mount(t.Context(), "t", src)
	if err == nil {
		err = db.Exec(t.Context(), "SELECT max(d) FROM (FROM "+schemaName+".t) WHERE b > '2026-01-01'")
	}
	if err != nil || !slices.Equal(asked, []string{"b", "d"}) {
		t.Errorf("asked for %v: %v", asked, err)
	}
}

func TestThePlannerKnowsEveryVolatileFunction(t *testing.T) {
	db := openDuck(t)
	rows, err := db.Values(t.Context(), "SELECT DISTINCT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'")
	if err != nil || len(rows) == 0 {
		t.Fatal(rows, err)
	}
	for _, row := range rows {
		if !slices.Contains(plan.Volatile, row[0].(string)) {
			t.Errorf("add %s to plan.Volatile", row[0])
		}
	}
}
