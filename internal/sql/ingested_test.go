//go:build sql

package sql_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// ingest writes rows to table t as a source does. The table has key k and precombine n.
func (r *rig) ingest(policy lakefmt.SchemaPolicy, columns []string, rows ...schema.Row) {
	r.Helper()
	config, shape := lakefmt.DefaultConfig(), &lakefmt.Shape{Whole: true}
	config.Key, config.Precombine, config.Source, config.Schema = []string{"k"}, "n", "db.t", policy
	for _, column := range columns {
		name, typeName, _ := strings.Cut(column, " ")
		t, err := schema.ParseType(typeName)
		if err != nil {
			r.Fatal(err)
		}
		shape.Columns = append(shape.Columns, schema.Column{Name: name, Type: t})
	}
	batch := &lakefmt.Batch{Config: &config}
	for _, row := range rows {
		batch.Events = append(batch.Events, lakefmt.Event{Shape: shape, Row: row})
	}
	if _, err := r.table("t").Write(r.Context(), batch); err != nil {
		r.Fatal(err)
	}
}

func TestAWriteIsNeverTakenForAReplayOrSetAside(t *testing.T) {
	r := newRig(t)
	r.ingest(lakefmt.Evolve, []string{"k string", "n int"}, schema.Row{}.AppendString("a").AppendInt(9), schema.Row{}.AppendString("b").AppendInt(9))
	r.exec("UPDATE t SET n = 1 WHERE k = 'a'; DELETE FROM t WHERE k = 'b'; INSERT INTO t VALUES ('b', 2)")
	if _, err := r.try("INSERT INTO t VALUES ('c', 3), (repeat('k', 100000), 4)"); !errors.Is(err, lakefmt.ErrInvalid) {
		t.Errorf("a key that is too long: %v", err)
	}
	r.expect("SELECT list(n ORDER BY k) AS ns FROM t", `{"ns":[1,2]}`)
}

func TestColumnsThatWereDroppedOrHaveNoType(t *testing.T) {
	r := newRig(t)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int", "old string"}, schema.Row{}.AppendInt(1).AppendInt(1).AppendString("kept"))
	r.ingest(lakefmt.Evolve, []string{"k int", "n int", "blank unknown"}, schema.Row{}.AppendInt(2).AppendInt(1))
	r.ingest(lakefmt.Enforce, nil)
	r.expect("UPDATE t SET n = 5; FROM t WHERE k = 1 AND coalesce(blank, 0) = 0", `{"k":1,"n":5,"old":"kept","blank":null}`)
	if _, err := r.try("UPDATE t SET blank = 'x'"); err == nil || !strings.Contains(err.Error(), "no type yet") {
		t.Errorf("got %v", err)
	}
}

func TestATimeThatSQLCannotHoldIsAnErrorAndNotWrappedAround(t *testing.T) {
	r := newRig(t)
	r.ingest(lakefmt.Evolve, []string{"k int", "n int", "span time"}, schema.Row{}.AppendInt(1).AppendInt(1).AppendInt(-1))
	r.expect("SELECT k FROM t", `{"k":1}`)
	if _, err := r.try("UPDATE t SET n = 2"); err == nil || !strings.Contains(err.Error(), "outside 00:00 to 24:00") {
		t.Errorf("got %v", err)
	}
}

func TestATableWithNoColumnsSaysSo(t *testing.T) {
	r, config := newRig(t), lakefmt.DefaultConfig()
	if _, err := r.table("t").Write(t.Context(), &lakefmt.Batch{Config: &config, Bad: []lakefmt.DeadLetter{{Reason: "bad"}}}); err != nil {
		t.Fatal(err)
	}
	if _, err := r.try("FROM t"); err == nil || !strings.Contains(err.Error(), "no columns") {
		t.Errorf("got %v", err)
	}
}

func TestChangesGiveTheirSourceOnRequest(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY); INSERT INTO t VALUES (0)")
	batch, shape := &lakefmt.Batch{}, &lakefmt.Shape{Schema: schema.Schema{Columns: []schema.Column{{Name: "k", Type: schema.Type{Kind: schema.Int32}}}}}
	for i, source := range []string{`{"ts_ms":1500,"txId":812}`, `{"ts_ms":0,"gtid":"a-b:7"}`, `{"txId":null,"pos":4}`} {
		batch.Events = append(batch.Events, lakefmt.Event{Shape: shape, Row: schema.Row{}.AppendInt(int64(i + 1)), Source: []byte(source)})
	}
	if _, err := r.table("t").Write(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	r.expect("SELECT count(*) AS n FROM (DESCRIBE FROM table_changes('t', 'earliest'))", `{"n":5}`)
	r.expect("SELECT _source_transaction AS tx, _source_timestamp AS time, _source.pos AS pos FROM table_changes('t', 'earliest', source := true, net := true) ORDER BY k",
		`{"tx":null,"time":null,"pos":null}
{"tx":"812","time":"1970-01-01T00:00:01.500000Z","pos":null}
{"tx":"a-b:7","time":"1970-01-01T00:00:00.000000Z","pos":null}
{"tx":null,"time":null,"pos":4}`)
}

func TestAViewThatCannotBeReadHidesNoOtherColumns(t *testing.T) {
	r := newRig(t)
	r.exec("CREATE TABLE t (k INT PRIMARY KEY); INSERT INTO t VALUES (0); CREATE VIEW early AS FROM table_changes('t', 'earliest', '2026-03-01 12:01')")
	for k := range 3 {
		r.clock.advance(100 * 24 * time.Hour)
		r.execf("INSERT INTO t VALUES (%d)", k+1)
		if _, err := r.table("t").Clean(t.Context(), lakefmt.RunOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := r.try("FROM early"); err == nil || !strings.Contains(err.Error(), "has been cleaned") {
		t.Fatalf("got %v", err)
	}
	r.expect("SELECT table_name, column_name FROM information_schema.columns", `{"table_name":"t","column_name":"k"}`)
}

func TestANewTableHasTheTypeOfTheTablesFile(t *testing.T) {
	r := newRig(t, "LAKE_TABLES=tables: {declared: {type: copy_on_write}, filled: {type: copy_on_write}}")
	r.exec("CREATE TABLE declared (k INT PRIMARY KEY); INSERT INTO declared VALUES (1); CREATE TABLE filled AS SELECT 1 AS k; CREATE TABLE other AS SELECT 1 AS k")
	for _, name := range []string{"declared", "filled", "other"} {
		config, _, err := r.table(name).Describe(r.Context())
		if err != nil || (config.Type == lakefmt.CopyOnWrite) != (name != "other") {
			t.Errorf("%s has %+v, %v", name, config, err)
		}
	}
}
