package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/cdclake/cdclake/internal/testbed"
)

const (
	syncRows, syncChanges = 10_000_000, 1_000_000
	syncMemory            = 512
	latencySamples        = 101
)

// The standard workload's table, and its mix of changes in transactions of ten: two inserts, seven updates and a delete.
const (
	ordersTable = `CREATE TABLE orders (order_id bigint PRIMARY KEY, customer_id bigint, product_id int, quantity int, order_total numeric(12,2),
		currency text, status text, city text, note text, gift bool, created_at timestamp, updated_at timestamp);
	CREATE FUNCTION an_order(n bigint) RETURNS SETOF orders LANGUAGE sql STABLE AS $$ SELECT n, abs(hashint8(n)) % 100000, (n * 7919 % 5000)::int, (1 + n % 9)::int,
		abs(hashint8(-n) % 100000) / 100.0, ('{EUR,USD,GBP,JPY}'::text[])[1 + n % 4], 'new', ('{Lisbon,Osaka,Nairobi,Toronto,Lima,Oslo,Jakarta}'::text[])[1 + n % 7],
		CASE WHEN n % 5 = 0 THEN 'leave at the door' END, n % 11 = 0, '2026-11-01'::timestamp + n * interval '0.251 s', '2026-11-01'::timestamp + n * interval '0.251 s' $$`
	ordersChanges = `DO $$ DECLARE k bigint; BEGIN PERFORM setseed(0.5); FOR t IN 1..%[2]d / 10 LOOP
		INSERT INTO orders SELECT o.* FROM generate_series(%[1]d + 2 * t - 1, %[1]d + 2 * t) n, an_order(n) o;
		FOR i IN 1..7 LOOP
			k := 1 + floor(%[1]d * CASE WHEN random() < 0.8 THEN 0.9 + 0.1 * random() ELSE random() END);
			UPDATE orders SET status = 'paid', updated_at = localtimestamp WHERE order_id = k + (k %% 10 = 0)::int;
		END LOOP;
		DELETE FROM orders WHERE order_id = %[1]d - 10 * (t - 1);
		COMMIT; END LOOP; END $$`
)

// syncRun is one database with the orders table, and the first error.
type syncRun struct {
	*bench
	server *testbed.Postgres
	conn   *pgx.Conn
	lake   string
	err    error
}

func (b *bench) withOrders(rows int, work func(*syncRun) []figure) (_ []figure, err error) {
	r := &syncRun{bench: b, lake: filepath.Join(b.dir, ours)}
	if r.server, err = testbed.StartPostgres("postgres", "shared_buffers=1GB", "max_wal_size=10GB"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.server.Close()) }()
	if r.conn, err = pgx.Connect(context.Background(), r.url()); err != nil {
		return nil, err
	}
	r.exec(ordersTable, fmt.Sprintf("INSERT INTO orders SELECT o.* FROM generate_series(1, %d) n, an_order(n) o", rows), "VACUUM (FREEZE, ANALYZE) orders", "CHECKPOINT")
	figures := work(r)
	return figures, r.err
}

func (r *syncRun) url() string { return r.server.URL("postgres") }

func (r *syncRun) exec(statements ...string) {
	for i := 0; i < len(statements) && r.err == nil; i++ {
		_, r.err = r.conn.Exec(context.Background(), statements[i])
	}
}

func (r *syncRun) value(query string) (value string) {
	if r.err == nil {
		r.err = r.conn.QueryRow(context.Background(), query).Scan(&value)
	}
	return value
}

// time runs a program to its end, and returns its seconds and its peak of resident memory.
func (r *syncRun) time(cmd *exec.Cmd) (seconds, peak float64) {
	if r.err != nil {
		return 0, 0
	}
	var messages bytes.Buffer
	cmd.Stderr = &messages
	took, err := timed(cmd.Run)
	if err != nil {
		r.err = fmt.Errorf("%s: %w\n%s", cmd, err, &messages)
		return 0, 0
	}
	return took.Seconds(), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

func (r *syncRun) cdclake(lake string, args ...string) *exec.Cmd {
	return testbed.Command([]string{"LAKE_URL=" + lake, fmt.Sprintf("LAKE_MEMORY=%dMiB", syncMemory)}, r.binary, args...)
}

func (r *syncRun) once() (seconds, peak float64) {
	return r.time(r.cdclake(r.lake, "sync", r.url(), "--once"))
}

// totals returns the rows of a lake's one table, and the changes in its life.
func (r *syncRun) totals(lake string) (rows, changes int) {
	var report struct {
		Tables []struct {
			Rows   int
			Totals struct{ Inserted, Updated, Deleted int }
		}
	}
	out, _ := r.cdclake(lake, "status").Output() // It fails if there is a warning.
	if json.Unmarshal(out, &report) != nil || len(report.Tables) == 0 {
		return 0, 0
	}
	t := report.Tables[0]
	return t.Rows, t.Totals.Inserted + t.Totals.Updated + t.Totals.Deleted
}

func (r *syncRun) expect(rows, changes int) {
	if gotRows, gotChanges := r.totals(r.lake); r.err == nil && (gotRows != rows || gotChanges != changes) {
		r.err = fmt.Errorf("the lake has %d rows after %d changes, and not %d after %d", gotRows, gotChanges, rows, changes)
	}
}

func beside(name string, ours, peak, theirs, target float64, peer string) []figure {
	return []figure{
		{Name: name, Value: ours, Unit: seconds},
		{Name: "its peak of memory", Value: peak, Unit: mebibytes, Goal: &goal{AtMost: syncMemory}},
		{Name: peer, Value: theirs, Unit: seconds},
		{Name: "the one over the other", Value: ours / theirs, Goal: &goal{AtMost: target}},
	}
}

func (b *bench) syncCopy() ([]figure, error) {
	rows := b.scaled(syncRows)
	return b.withOrders(rows, func(r *syncRun) []figure {
		plain := func() (took float64) {
			took, _ = r.time(r.server.Client("psql", "--no-psqlrc", "--command=COPY orders TO STDOUT", "--output="+os.DevNull, r.url()))
			return took
		}
		theirs := min(plain(), plain())
		took, peak := r.once()
		r.expect(rows, rows)
		return beside("the copy of "+number(rows)+" rows", took, peak, theirs, 3, "COPY TO STDOUT")
	})
}

func (b *bench) syncBacklog() ([]figure, error) {
	rows, changes := b.scaled(tableRows), b.scaled(syncChanges)
	return b.withOrders(rows, func(r *syncRun) []figure {
		r.once()
		publication := r.value("SELECT pubname::text FROM pg_publication WHERE pubupdate")
		pipeline := r.startPipeline(publication, rows)
		defer pipeline.stop()
		r.exec("SELECT pg_create_logical_replication_slot('plain', 'pgoutput')", "SET synchronous_commit = off", fmt.Sprintf(ordersChanges, rows, changes), "CHECKPOINT")
		theirs, _ := r.time(r.server.Client("pg_recvlogical", "--dbname="+r.url(), "--slot=plain", "--start", "--file="+os.DevNull, "--fsync-interval=0", "--no-loop",
			"--endpos="+r.value("SELECT pg_current_wal_flush_lsn()::text"), "--option=proto_version=1", "--option=publication_names="+publication))
		took, peak := r.once()
		r.expect(rows+changes/10, rows+changes)
		kafka := pipeline.drain(rows + changes)
		return append(beside("a backlog of "+number(changes)+" changes", took, peak, theirs, 2, "pg_recvlogical"),
			figure{Name: "Debezium, Kafka and cdclake connect", Value: kafka, Unit: seconds},
			figure{Name: "the sync over those", Value: took / kafka, Goal: &goal{AtMost: 1.0 / 3}})
	})
}

// syncLatency times single commits, from just before each until a waiting request of the feed has it.
func (b *bench) syncLatency() ([]figure, error) {
	return b.withOrders(b.scaled(tableRows)/10, func(r *syncRun) []figure {
		r.once()
		server := r.listen()
		if r.err != nil {
			return nil
		}
		defer server.Stop()
		var page struct {
			Cursor  string
			Changes []json.RawMessage
		}
		r.err = server.Call(&page, http.MethodGet, "cdc-query?table=orders&from=latest", nil)
		times := make([]time.Duration, latencySamples)
		for i := 0; i < len(times) && r.err == nil; i++ {
			time.Sleep(time.Duration(20+i%7*9) * time.Millisecond)
			began := time.Now()
			r.exec(fmt.Sprintf("UPDATE orders SET quantity = quantity + 1 WHERE order_id = %d", i+1))
			r.err = errors.Join(r.err, server.Call(&page, http.MethodGet, "cdc-query?wait=30s&cursor="+page.Cursor, nil))
			times[i] = time.Since(began)
			if r.err == nil && len(page.Changes) != 1 {
				r.err = fmt.Errorf("commit %d gave %d changes", i, len(page.Changes))
			}
		}
		return []figure{{Name: "from a commit to the feed, at the median", Value: median(times).Seconds(), Unit: seconds, Goal: &goal{AtMost: 0.5}}}
	})
}

func (r *syncRun) listen() *testbed.Server {
	address, err := testbed.FreeAddress()
	server := &testbed.Server{URL: "http://" + address}
	if r.err = errors.Join(r.err, err); r.err == nil {
		server.Process, r.err = testbed.Start(r.cdclake(r.lake, "sync", r.url(), "--commit-rate=0", "--listen="+address))
	}
	if r.err == nil {
		r.err = server.Await(func() bool { return strings.Contains(server.Log(), "reading the slot") })
	}
	return server
}
