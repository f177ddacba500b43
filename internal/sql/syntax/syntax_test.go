package syntax_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func one(t *testing.T, script string) *syntax.Statement {
	t.Helper()
	statements, err := syntax.Parse(script)
	if err != nil || len(statements) != 1 {
		t.Fatalf("Parse(%q) = %d statements, %v", script, len(statements), err)
	}
	return statements[0]
}

func TestOnlyASemicolonInCodeEndsAStatement(t *testing.T) {
	want := []string{`SELECT ';', 'it''s;', "a;""b"`, `SELECT e'\';', 'a\'`, `SELECT $$;$$, $x$ $$; $x$, a$b`, `SELECT /* ; /* ; */ ; */ 1`}
	statements, err := syntax.Parse("\ufeff-- ;\n" + strings.Join(want, " ;;\r\n") + " -- the end;")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range statements {
		got = append(got, s.String())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDefinitions(t *testing.T) {
	scan := one(t, `create scan if not exists "my-scan" on Orders using stream options (NET = 'true')`)
	if scan.Kind != syntax.CreateScan || scan.Name.Text != "my-scan" || scan.On.Text != "Orders" || !scan.Conditional || !scan.Streaming || !scan.Net {
		t.Errorf("scan = %+v", scan)
	}
	stream := one(t, "CREATE STREAM s AS WITH x AS (FROM c) INSERT OR REPLACE INTO t FROM x")
	if body := stream.Body; body.Name.Text != "t" || !body.Inserts || !strings.HasPrefix(body.String(), "WITH") {
		t.Errorf("body = %+v", body)
	}
	table := one(t, `CREATE TABLE t (k INT PRIMARY KEY) PARTITIONED BY ("the region", DAY(seen) AS d)`)
	want := []lakefmt.PartitionField{{Name: "the region"}, {Name: "d", Transform: lakefmt.Day, Source: "seen"}}
	if !slices.Equal(table.Partition, want) || table.Edited("").String() != "CREATE TABLE t (k INT PRIMARY KEY) " {
		t.Errorf("partition %v, text %q", table.Partition, table.Edited(""))
	}
}

func TestAWriteReadsWhatItsStandInReads(t *testing.T) {
	for write, want := range map[string]string{
		"INSERT INTO t AS x (a, b) VALUES (1, 2) ON CONFLICT DO UPDATE SET b = (FROM u)":                 "SELECT 1, ((FROM u)) FROM t",
		"INSERT INTO t BY NAME (FROM a) UNION (FROM b)":                                                  "SELECT 1 FROM ((FROM a) UNION (FROM b)), t",
		"UPDATE t x SET a = b IS DISTINCT FROM f((FROM u)) FROM v WHERE x.k = v.k":                       "SELECT 1, (b IS DISTINCT FROM f((FROM u))) FROM t x, v WHERE x.k = v.k",
		"WITH c AS (FROM u) DELETE FROM t USING c WHERE t.k = c.k":                                       "WITH c AS (FROM u) SELECT 1 FROM t, c WHERE t.k = c.k",
		"MERGE INTO t USING a JOIN b ON x ON CASE WHEN y THEN z END WHEN MATCHED THEN DELETE":            "SELECT 1 FROM a JOIN b ON x LEFT JOIN t ON CASE WHEN y THEN z END",
		"MERGE INTO t USING s USING (k) WHEN NOT MATCHED BY SOURCE THEN DELETE":                          "SELECT 1 FROM s FULL JOIN t USING (k)",
		"MERGE INTO t USING s ON x WHEN MATCHED AND CASE WHEN a THEN b END THEN UPDATE SET c = d, e = 1": "SELECT 1, (CASE WHEN a THEN b END), (d), (1) FROM s LEFT JOIN t ON x",
	} {
		if got := strings.TrimSpace(one(t, write).Reads().String()); got != want {
			t.Errorf("%s\n got %s\nwant %s", write, got, want)
		}
	}
}

func TestOffsetsLeadBackThroughEdits(t *testing.T) {
	const script = "  SELECT a FROM t WHERE b"
	table := strings.Index(script, "t W")
	text := one(t, script).Edited("CREATE TABLE r AS ", syntax.Edit{Start: table, End: table, With: "s1."})
	for _, word := range []string{"SELECT", "t W", "b"} {
		if got, want := text.Origin(strings.Index(text.String(), word)), strings.Index(script, word); got != want {
			t.Errorf("%q leads to %d, want %d", word, got, want)
		}
	}
	if got := text.Origin(strings.Index(text.String(), "1.")); got != table {
		t.Errorf("an edit leads to %d, want %d", got, table)
	}
}

func TestErrorsPointAtTheirPlace(t *testing.T) {
	// The bar marks the place.
	for marked, want := range map[string]string{
		"SELECT 'é';\nCREATE SCAN s ON t USING |FEED":            "STREAM or BATCH",
		"CREATE SCAN s ON t USING STREAM OPTIONS (|nett = true)": "unknown option",
		"CREATE SCAN s ON t USING STREAM OPTIONS (net = |1)":     "true or false",
		"CREATE SCAN s ON t USING BATCH OPTIONS (|net = true)":   "no options",
		`CREATE SCAN |"a/b" ON t USING BATCH`:                    "a name is",
		"CREATE STREAM s |SELECT 1":                              "expected INSERT INTO",
		"CREATE STREAM s|":                                       "expected INSERT INTO",
		"CREATE TABLE t |SELECT 1":                               "AS and a query",
		"CREATE TABLE t AS |DELETE FROM u":                       "expected a query",
		"CREATE VIEW v (a, |b INT) AS SELECT 1":                  "name alone",
		"CREATE TABLE t (k INT) PARTITIONED BY (|week(k))":       "year, month, day or hour",
		"DROP STREAM a |b":                                       "end of the statement",
		"DELETE FROM t |RETURNING *":                             "RETURNING",
		"INSERT INTO main|.t VALUES (1)":                         "write this one alone",
		"|CREATE OR REPLACE TABLE t AS SELECT 1":                 "DELETE its rows",
		"|CREATE TEMP TABLE t AS SELECT 1":                       "WITH",
		"|ATTACH 'x.db'":                                         "not supported",
		"SELECT 'é', |'open":                                     "never closed",
		"SELECT |(1]":                                            "never closed",
		"SELECT 1|)":                                             "closes nothing",
		"SELECT |current_setting('threads')":                     "settings",
		"SELECT " + strings.Repeat("(", 100) + "|(":              "more than 100 deep",
	} {
		before, after, _ := strings.Cut(marked, "|")
		lines := strings.Split(before, "\n")
		_, err := syntax.Parse(before + after)
		placed, ok := errors.AsType[*syntax.Error](err)
		if !ok || !errors.Is(err, lakefmt.ErrInvalid) || !strings.Contains(err.Error(), want) ||
			placed.Line != len(lines) || placed.Column != len([]rune(lines[len(lines)-1]))+1 {
			t.Errorf("%s: got %v, want %q at the bar", marked, err, want)
		}
	}
	if _, err := syntax.Parse(strings.Repeat(" ", syntax.MaxBytes+1)); !errors.Is(err, lakefmt.ErrTooLarge) {
		t.Errorf("a long script: %v", err)
	}
}

func TestComplete(t *testing.T) {
	for script, want := range map[string]bool{"SELECT 1; -- done": true, "SELECT 1": false, "SELECT ';": false, "SELECT (1;": false, "1)": true} {
		if got := syntax.Complete(script); got != want {
			t.Errorf("Complete(%q) = %v", script, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("CREATE STREAM s MERGE INTO t USING (FROM c) s ON a WHEN MATCHED THEN UPDATE SET b = (FROM u); DESCRIBE t")
	f.Add(`CREATE TABLE t (k INT) PARTITIONED BY (day("k") AS d); INSERT INTO t (k) VALUES (e'\''); UPDATE t SET`)
	f.Fuzz(func(t *testing.T, script string) {
		statements, _ := syntax.Parse(script)
		for _, s := range statements {
			text := s.Reads()
			if origin := text.Origin(len(text.String()) / 2); origin < 0 || origin > len(script) {
				t.Errorf("offset %d lies outside the script", origin)
			}
		}
	})
}

func TestOneLine(t *testing.T) {
	if got, want := syntax.OneLine("SELECT f('a  --'), -- why\n  2;\n"), "SELECT f('a  --'), 2;"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
