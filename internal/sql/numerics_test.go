//go:build sql

package sql_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

func TestANumericWithNoPrecisionIsNeverComparedAsText(t *testing.T) {
	r, config := newRig(t), lakefmt.DefaultConfig()
	config.Key = []string{"k"}
	shape := &lakefmt.Shape{Schema: schema.Schema{Columns: []schema.Column{
		{Name: "k", Type: schema.Type{Kind: schema.Int32}},
		{Name: "n", Type: schema.Type{Kind: schema.String}, Semantic: "io.debezium.data.VariableScaleDecimal"},
	}}}
	_, err := r.table("t").Write(t.Context(), &lakefmt.Batch{Config: &config, Events: []lakefmt.Event{
		{Shape: shape, Row: schema.Row{}.AppendInt(1).AppendString("99")}, {Shape: shape, Row: schema.Row{}.AppendInt(2).AppendString("300")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	r.exec("CREATE TABLE u (k INT PRIMARY KEY, n VARCHAR); INSERT INTO u VALUES (1, 'a')")
	r.exec("CREATE VIEW v (a, b) AS FROM t; CREATE TABLE copied AS SELECT b AS n FROM v")
	for _, query := range []string{
		"SELECT max(b) FROM v",
		"SELECT max(n) FROM copied",
		"SELECT max(n) FROM t",
		"SELECT k FROM t ORDER BY N DESC",
		"SELECT k, n FROM t ORDER BY 2",
		"FROM t ORDER BY ALL",
		"SELECT n AS m FROM t ORDER BY m",
		"FROM t WHERE n > '100'",
		"FROM t WHERE n BETWEEN '1' AND '500'",
		"FROM t a JOIN t b ON a.n <= b.n",
		"SELECT arg_max(k, n) FROM t",
		"SELECT list(k ORDER BY n) FROM t",
		"SELECT rank() OVER (ORDER BY n) FROM t",
		"SELECT min(m) FROM (SELECT coalesce(n, '0') FROM t) s(m)",
		"SELECT greatest(CASE WHEN k = 1 THEN n END, '5') FROM t",
		"WITH w(a, b) AS (FROM t) SELECT median(b) FROM w",
		"SELECT n FROM u UNION ALL SELECT n FROM t ORDER BY n",
		"SELECT (SELECT max(t.n) FROM t) FROM u",
		"SELECT k FROM t GROUP BY k HAVING min(n) = '1'",
		"SELECT max(n) FROM table_changes('t', 'earliest')",
		"DELETE FROM t WHERE n < '100'",
		"UPDATE t SET n = greatest(n, '100')",
		"INSERT INTO t VALUES (1, '5') ON CONFLICT DO UPDATE SET n = '5' WHERE n < '5'",
		"MERGE INTO t USING u USING (k) WHEN MATCHED AND t.n > '100' THEN DELETE",
		"MERGE INTO u USING t USING (k) WHEN MATCHED THEN UPDATE SET n = CASE WHEN t.n > '100' THEN 'high' END",
		"MERGE INTO u USING t USING (k) WHEN NOT MATCHED THEN INSERT VALUES (t.k, least(t.n, '5'))",
		"PIVOT t ON k IN (1, 2) USING max(n)",
		"FROM (PIVOT t ON k IN (1, 2) USING count(*)) ORDER BY n",
		"SELECT max(v) FROM (UNPIVOT t ON n INTO NAME c VALUE v)",
		"SUMMARIZE t",
		"FROM t WHERE n = 99.4",
		"FROM t WHERE n IN (99, 5)",
	} {
		if _, err := r.try(query); !errors.Is(err, lakefmt.ErrInvalid) || !strings.Contains(err.Error(), "n::DECIMAL") {
			t.Errorf("%s gives %v", query, err)
		}
	}
	for query, want := range map[string]string{
		"SELECT max(n::DECIMAL(38,1)) AS n FROM t ORDER BY n":                `{"n":"300.0"}`,
		"SELECT n::INT AS n FROM t ORDER BY n LIMIT 1":                       `{"n":99}`,
		"SELECT n FROM t ORDER BY n::INT LIMIT 1":                            `{"n":"99"}`,
		"SELECT max(n) AS n FROM (SELECT * REPLACE (n::INT AS n) FROM t)":    `{"n":300}`,
		"FROM (PIVOT t ON k IN (2) USING max(n::INT)) ORDER BY ALL":          `{"2":300}`,
		"SELECT * EXCLUDE (n) FROM t ORDER BY ALL LIMIT 1":                   `{"k":1}`,
		"SELECT max(u.n) AS n FROM t JOIN u USING (k)":                       `{"n":"a"}`,
		"SELECT arg_max(n, k) AS n, count(DISTINCT n) AS c FROM t":           `{"n":"300","c":2}`,
		"SELECT max(CASE WHEN n = '99' THEN k END) AS k FROM t":              `{"k":1}`,
		"UPDATE t SET n = '7' WHERE n::INT > 100; SELECT n FROM t WHERE k=2": `{"n":"7"}`,
	} {
		r.expect(query, want)
		r.exec("UPDATE t SET n = '300' WHERE k = 2")
	}
	// The check parses a write's clauses apart from the statement, and must take all that they can hold.
	r.exec("UPDATE u SET n = DEFAULT; UPDATE u SET k = k, n = [n, {a: '8', b: 1}.a][2]")
	r.exec("MERGE INTO u USING t USING (k) WHEN NOT MATCHED AND t.n::INT > 100 THEN INSERT (k, n) VALUES (t.k, DEFAULT)")
	r.expect("SELECT count(*) AS c, max(n) AS n FROM u", `{"c":2,"n":"8"}`)
}

func TestAStreamStopsWhenItsSourceIsRebuilt(t *testing.T) {
	r := newRig(t)
	r.exec(tally + "; INSERT INTO src VALUES (1, 5); RUN STREAMS")
	before := r.exec("FROM steps")
	store := r.app.Lake.Store()
	objects, err := store.List(t.Context(), storage.Listing{Folder: "src/"})
	for _, object := range objects {
		err = errors.Join(err, store.Delete(t.Context(), object.Key))
	}
	if err != nil {
		t.Fatal(err)
	}
	r.clock.advance(time.Minute)
	r = r.replica(store)
	r.exec("CREATE TABLE src (k INT PRIMARY KEY, n INT); INSERT INTO src VALUES (1, 5)")
	if run := r.exec("RUN STREAMS"); !strings.Contains(run, "rebuilt") || !strings.Contains(r.exec("SHOW STREAMS"), "rebuilt") {
		t.Errorf("the run gives %s", run)
	}
	r.expect("FROM steps", before)
	r.exec("DROP STREAM tally")
}
