//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/cdclake/cdclake/internal/pgcheck"
	"github.com/cdclake/cdclake/internal/testbed"
)

// checkRig is a database, and a lake in a folder.
type checkRig struct {
	world
	server      *testbed.Postgres
	binary, url string
	conn        *pgx.Conn
	// variables are given to every verb.
	variables []string
}

func TestCheck(t *testing.T) {
	w := world{t, t.TempDir()}
	binary, server := must(testbed.Build(w.dir))(w), must(testbed.StartPostgres("postgres", "fsync=off"))(w)
	t.Cleanup(func() { w.check(server.Close()) })
	for name, test := range map[string]func(checkRig){
		"traffic": checkUnderTraffic, "stopped": checkWithNoSync, "many": checkManyDifferences, "types": checkDebeziumTypes, "debezium": checkDebeziumRepair,
		"reader": checkReadOnlyRole, "masks": checkMasks,
	} {
		t.Run(name, func(t *testing.T) {
			r := checkRig{world: world{t, t.TempDir()}, server: server, binary: binary, url: server.URL(name)}
			r.run(server.Client("psql", "--no-psqlrc", "--command=CREATE DATABASE "+name, server.URL("postgres")))
			r.conn = must(pgx.Connect(t.Context(), r.url))(r.world)
			test(r)
		})
	}
}

func (r checkRig) sql(statement string, args ...any) {
	r.Helper()
	must(r.conn.Exec(r.Context(), statement, args...))(r.world)
}

func (r checkRig) env() []string {
	return append([]string{"LAKE_URL=" + filepath.Join(r.dir, "lake"), "LAKE_SOURCE_URL=" + r.url}, r.variables...)
}

func (r checkRig) cdclake(args ...string) {
	r.Helper()
	r.run(testbed.Command(r.env(), r.binary, args...))
}

// plant writes rows to the lake alone.
func (r checkRig) plant(table, rows string, flags ...string) {
	r.Helper()
	r.cdclake(append([]string{"ingest", table, r.write("planted.jsonl", rows)}, flags...)...)
}

// compare runs a check, and expects its status and a summary of each table that is not simply equal.
func (r checkRig) compare(status int, want string, args ...string) map[string]pgcheck.Report {
	r.Helper()
	var out, log bytes.Buffer
	cmd := testbed.Command(r.env(), r.binary, append([]string{"check"}, args...)...)
	cmd.Stdout, cmd.Stderr = &out, &log
	_ = cmd.Run() // The status is compared.
	reports, got := map[string]pgcheck.Report{}, []string{}
	for line := range strings.Lines(out.String()) {
		var report pgcheck.Report
		r.check(json.Unmarshal([]byte(line), &report))
		reports[report.Table] = report
		if report.Outcome != pgcheck.Equal {
			got = append(got, fmt.Sprintf("%s %s -%d +%d ~%d lag %d repaired %d", report.Source, report.Outcome,
				report.Missing, report.Extra, report.Changed, report.MaybeLag, report.Repaired))
		}
	}
	if cmd.ProcessState.ExitCode() != status || strings.Join(got, "; ") != want {
		r.Fatalf("check %q: status %d and %q, want %d and %q\n%.6000s%s", args, cmd.ProcessState.ExitCode(), got, status, want, &out, &log)
	}
	return reports
}

func (r checkRig) same(got, want any) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func checkUnderTraffic(r checkRig) {
	r.run(r.server.Client("pgbench", "--initialize", "--init-steps=dtp", "--partitions=3", r.url))
	r.sql(`INSERT INTO pgbench_branches VALUES (1, 0); INSERT INTO pgbench_tellers SELECT n, 1, 0 FROM generate_series(1, 10) n;
		INSERT INTO pgbench_accounts SELECT n, 1, 0 FROM generate_series(0, 100000, 5) n; INSERT INTO pgbench_accounts VALUES (-1, 1, 7), (-2, 1, 7);
		CREATE ROLE reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader`)
	r.cdclake("sync", "--once")
	r.start(testbed.Command(r.env(), r.binary, "sync", "--commit-rate=0"))
	// Rows also come and go, and return to their old values.
	flicker := r.write("flicker.sql", `\set id random(200000, 200020)
		INSERT INTO pgbench_accounts VALUES (:id, 1, 0) ON CONFLICT DO NOTHING;
		UPDATE pgbench_accounts SET abalance = 1 - abalance WHERE aid = :id;
		DELETE FROM pgbench_accounts WHERE aid = 400020 - :id;`)
	r.start(r.server.Client("pgbench", "--no-vacuum", "--time=300", "--client=2", "--rate=400", "--builtin=tpcb-like", "--file="+flicker, r.url))
	reader := "--source=" + strings.Replace(r.url, "postgres@", "reader@", 1)
	for range 2 {
		r.compare(0, "", reader)
	}
	r.plant("pgbench_accounts", `{"aid":-1,"bid":1,"abalance":8}`+"\n"+`{"aid":-3,"bid":1,"abalance":0}`+"\n"+`{"aid":-2,"__deleted":true}`)
	r.plant("pgbench_history", strings.Repeat(`{"tid":-1,"delta":5}`+"\n", 2))
	found := r.compare(1, "public.pgbench_accounts differs -1 +1 ~1 lag 0 repaired 0; public.pgbench_history differs -0 +2 ~0 lag 0 repaired 0", reader)
	r.same(found["pgbench_accounts"].Differences, []pgcheck.Difference{
		{Kind: "extra", Row: "aid=-3", Count: 1}, {Kind: "missing", Row: "aid=-2", Count: 1},
		{Kind: "changed", Row: "aid=-1", Count: 1, Columns: []pgcheck.Mismatch{{Name: "abalance", Lake: "8", Database: "7"}}},
	})
	r.compare(0, "public.pgbench_accounts repaired -1 +1 ~1 lag 0 repaired 3; public.pgbench_history repaired -0 +2 ~0 lag 0 repaired 2", reader, "--repair")
	r.sql("UPDATE pgbench_accounts SET abalance = 9 WHERE aid < 0")
	r.compare(0, "", reader)
}

func checkWithNoSync(r checkRig) {
	r.sql(`CREATE TABLE items (region text COLLATE "und-x-icu", id uuid, price numeric, old int, PRIMARY KEY (id, region));
		INSERT INTO items SELECT region, '00000000-0000-0000-0000-000000000001', 1.50, 1 FROM unnest('{a,B,c}'::text[]) region;
		CREATE TABLE log (line text); ALTER TABLE log REPLICA IDENTITY FULL; INSERT INTO log VALUES ('x'), ('x'), (NULL)`)
	r.cdclake("sync", "--once")
	r.sql("ALTER TABLE items DROP old; ALTER TABLE items RENAME region TO area")
	r.cdclake("sync", "--once")
	r.compare(0, "")

	// The slot holds nothing for these tables, so the differences are certain.
	r.plant("items", `{"id":"no uuid","region":"a"}`+"\n"+`{"id":"00000000-0000-0000-0000-000000000001","region":"B","area":"B"}`)
	r.plant("log", `{"line":"x"}`)
	r.compare(0, "public.items repaired -0 +1 ~1 lag 0 repaired 2; public.log repaired -0 +1 ~0 lag 0 repaired 1", "--repair")

	r.sql("UPDATE items SET price = 3 WHERE area = 'a'; UPDATE items SET price = 4 WHERE area = 'a'; INSERT INTO log VALUES ('x'); CREATE TABLE late (id int)")
	const late = "public.late only-in-database -0 +0 ~0 lag 0 repaired 0"
	found := r.compare(1, "public.items behind -0 +0 ~1 lag 1 repaired 0; public.log behind -1 +0 ~0 lag 1 repaired 0; "+late, "--repair")
	if log := found["log"]; !strings.Contains(log.Note, "No sync is running") || !strings.Contains(log.Refusal, "catch up") {
		r.Fatalf("the report does not say why: %+v", log)
	}
	r.cdclake("sync", "--once")
	r.compare(0, "")

	// A row that is older than all that the slot holds can have no change on its way.
	for isOlder, tries := false, 0; !isOlder && tries < 10; tries++ {
		r.sql("CHECKPOINT") // This lets the slot move on.
		r.cdclake("sync", "--once")
		r.check(r.conn.QueryRow(r.Context(), `SELECT bool_and(age(items.xmin) > age(catalog_xmin))
			FROM items, pg_replication_slots WHERE database = current_database()`).Scan(&isOlder))
	}
	r.plant("items", `{"id":"00000000-0000-0000-0000-000000000001","region":"B","area":"B"}`)
	r.sql("UPDATE items SET price = 5 WHERE area = 'a'")
	r.compare(1, "public.items differs -0 +0 ~2 lag 1 repaired 1", "items", "--repair")

	// No event tells of this, so the slot looks drained.
	r.sql("ALTER TABLE items ALTER price TYPE numeric USING price * 2")
	r.compare(1, "public.items behind -0 +0 ~3 lag 3 repaired 0", "items", "--repair")
	r.compare(1, "", "items", "--repair", "--source="+r.server.URL("postgres"))
}

func checkManyDifferences(r checkRig) {
	r.sql(`CREATE TABLE wide (id bigint PRIMARY KEY, n int, secret text); INSERT INTO wide SELECT n, n FROM generate_series(1, 60000) n`)
	var rows strings.Builder
	for id := 10001; id <= 70000; id++ {
		fmt.Fprintf(&rows, `{"id":%d,"n":%d,"own":true}`+"\n", id, id-id%2)
	}
	r.plant("copy", rows.String(), "--key=id")
	r.compare(1, "", "copy")
	flags := []string{"copy", "--source-table=wide", "--wait=1s", "--memory=128MiB", "--show=3"}
	found := r.compare(0, "public.wide repaired -10000 +10000 ~25000 lag 0 repaired 45000", append(flags, "--repair")...)["copy"]
	r.same(len(found.Differences), 3)
	r.same(found.Uncompared, []pgcheck.Uncompared{{Column: "secret", Reason: "the lake has no such column"}, {Column: "own", Reason: "the database has no such column"}})
	r.compare(0, "", flags...)
}

func checkCapture(name string) string {
	return filepath.Join(testbed.Root(), "internal", "ingest", "testdata", "captures", name+".jsonl.gz")
}

// load fills a table with the rows that a capture's source had at the end. The columns give the values that JSON spells otherwise.
func (r checkRig) load(table, capture, columns string) {
	file := must(os.Open(checkCapture(capture + ".expected")))(r.world)
	defer file.Close()
	rows := json.NewDecoder(must(gzip.NewReader(file))(r.world))
	for rows.More() {
		var row json.RawMessage
		r.check(rows.Decode(&row))
		r.sql(fmt.Sprintf("INSERT INTO %s SELECT (jsonb_populate_record(NULL::%[1]s, j || jsonb_build_object(%s))).* FROM (SELECT $1::jsonb) t(j)", table, columns), row)
	}
}

func checkDebeziumTypes(r checkRig) {
	r.sql(`CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('calm', 'busy', 'on hold');
		CREATE TABLE samples (id integer PRIMARY KEY, c_smallint smallint, c_integer integer, c_bigint bigint, c_real real, c_double float8, c_bool boolean,
		c_numeric numeric(12,2), c_numeric38 numeric(38,10), c_numeric0 numeric(20,0), c_numeric_free numeric, c_money money, c_text text,
		c_varchar varchar(20), c_char char(5), c_citext citext, c_bytea bytea, c_uuid uuid, c_json text, c_jsonb text, c_xml xml, c_enum mood,
		c_date date, c_time time, c_time3 time(3), c_timetz timetz, c_timestamp timestamp, c_timestamp3 timestamp(3), c_timestamptz timestamptz,
		c_interval interval, c_bit bit(1), c_bits bit(12), c_varbit bit varying(20), c_inet inet, c_cidr cidr, c_macaddr macaddr, c_range int4range,
		c_hstore hstore, a_int integer[], a_bigint bigint[], a_text text[], a_bool boolean[], a_double float8[], a_numeric numeric(8,2)[],
		a_uuid uuid[], a_date date[], a_timestamptz timestamptz[], a_enum mood[], d_text text, d_int integer, d_now timestamptz)`)
	r.load("samples", "types", `'c_bytea', decode(j ->> 'c_bytea', 'base64'), 'c_bit', (j ->> 'c_bit')::bool::int, 'c_hstore',
		(SELECT coalesce(hstore(array_agg(key), array_agg(value)), '')::text FROM jsonb_each_text((j ->> 'c_hstore')::jsonb) HAVING j ->> 'c_hstore' IS NOT NULL)`)
	r.sql("ALTER TABLE samples ALTER c_json TYPE json USING c_json::json, ALTER c_jsonb TYPE jsonb USING c_jsonb::jsonb")
	r.cdclake("ingest", "samples", checkCapture("types"))
	found := r.compare(0, "", "--wait=1s")["samples"]
	r.same(found, pgcheck.Report{Table: "samples", Source: "public.samples", Outcome: pgcheck.Equal, Rows: 53})

	r.sql(`UPDATE samples SET c_numeric_free = 1.501, c_interval = '1 microsecond', c_varbit = '10', c_hstore = 'a=>1', c_timetz = '12:00+01', a_enum = '{calm}' WHERE id = 3;
		INSERT INTO samples SELECT (jsonb_populate_record(s, '{"id": 1000}')).* FROM samples s WHERE id = 1`)
	found = r.compare(0, "public.samples repaired -1 +0 ~1 lag 0 repaired 2", "samples", "--wait=1s", "--repair")["samples"]
	var names []string
	for _, column := range found.Differences[0].Columns {
		names = append(names, column.Name)
	}
	r.same(names, strings.Fields("c_numeric_free c_timetz c_interval c_varbit c_hstore a_enum"))
}

func checkDebeziumRepair(r checkRig) {
	r.sql("CREATE TABLE orders (order_id bigint PRIMARY KEY, customer_id bigint, order_total numeric(12,2), status text, updated_at timestamp)")
	r.load("orders", "orders", "")
	r.sql("SELECT pg_create_logical_replication_slot('debezium', 'pgoutput')")
	r.cdclake("ingest", "raw", checkCapture("orders"))
	var names []string
	for _, column := range r.compare(0, "", "raw", "--source-table=orders")["raw"].Uncompared {
		names = append(names, column.Column)
	}
	slices.Sort(names)
	r.same(names, []string{"order_total", "updated_at"})

	r.cdclake("ingest", "orders", checkCapture("orders"), "--column=order_total=decimal(12,2)", "--column=updated_at=timestamp")
	r.compare(0, "", "orders")
	r.sql("UPDATE orders SET status = 'lost' WHERE order_id = 2")
	r.compare(1, "public.orders behind -0 +0 ~1 lag 1 repaired 0", "orders", "--wait=300ms", "--repair")
	r.compare(0, "public.orders repaired -0 +0 ~1 lag 0 repaired 1", "orders", "--wait=1s", "--repair", "--caught-up")

	// The connector's next changes of the row are not taken for replays, and they prove that it has caught up.
	r.sql("UPDATE orders SET status = 'found', order_total = NULL, updated_at = NULL WHERE order_id = 2; DELETE FROM orders WHERE order_id = (SELECT max(order_id) FROM orders)")
	var feed sync.WaitGroup
	feeding, stop := context.WithCancel(r.Context())
	defer feed.Wait()
	defer stop()
	feed.Go(func() {
		for lsn := int64(1) << 32; feeding.Err() == nil; lsn++ {
			cmd := testbed.Command(r.env(), r.binary, "ingest", "orders", "-")
			cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"op":"u","after":{"order_id":2,"customer_id":306,"order_total":null,"status":"found","updated_at":null},`+
				`"source":{"connector":"postgresql","name":"postgres","db":"postgres","schema":"public","table":"orders","lsn":%d,"ts_ms":%d}}`, lsn, time.Now().UnixMilli()))
			if out, err := cmd.CombinedOutput(); err != nil {
				r.Errorf("%v\n%s", err, out)
				return
			}
		}
	})
	r.compare(0, "public.orders repaired -0 +1 ~0 lag 0 repaired 1", "orders", "--wait=10s", "--repair")
}
