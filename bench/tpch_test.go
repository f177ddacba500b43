//go:build sql

package main

import (
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/cdclake/cdclake/internal/testbed"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/folder"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/s3"
)

var (
	tpchSuiteScale = flag.Float64("tpch.scale", 1, "the scale factor of TestTPCH")
	tpchFigures    = flag.String("tpch.figures", "", "the file for its figures, beside which it keeps its tables")
)

var tpchKeys = map[string]string{
	"lineitem": "l_orderkey l_linenumber", "orders": "o_orderkey", "partsupp": "ps_partkey ps_suppkey", "part": "p_partkey",
	"customer": "c_custkey", "supplier": "s_suppkey", "nation": "n_nationkey", "region": "r_regionkey",
}

// tpchRun has the queries and their answers from DuckDB's tpch extension, which is linked in.
type tpchRun struct {
	*testing.T
	dir, binary string
	queries     []string
	answers     [][][]string
}

// A tpchTime is the least of some runs.
type tpchTime struct{ wall, cpu float64 }

const tpchRepeats = 3

func TestTPCH(t *testing.T) {
	if *tpchFigures == "" {
		t.Skip("this is the suite tpch of make bench")
	}
	r := &tpchRun{T: t, dir: filepath.Dir(*tpchFigures)}
	r.binary = must(testbed.Build(r.dir, "sql"))
	local := filepath.Join(r.dir, "lake")
	r.generate(local)
	theirs := r.timeDuckDB()
	mine, peak := r.timeWarm(tpchRepeats, "LAKE_URL="+local, "LAKE_MEMORY=1GiB")
	tight, tightPeak := r.timeWarm(1, "LAKE_URL="+local, "LAKE_MEMORY=512MiB")

	wall, cpu := func(t tpchTime) float64 { return t.wall }, func(t tpchTime) float64 { return t.cpu }
	beside := func(name string, mine, theirs float64) figure {
		return figure{Name: name, Value: mine, Unit: seconds, Peers: map[string]float64{duckDB: theirs}}
	}
	figures := []figure{
		beside("warm, in a folder, geometric mean", geometricMean(mine, wall), geometricMean(theirs, wall)),
		{Name: "that as a multiple of DuckDB's", Value: geometricMean(mine, wall) / geometricMean(theirs, wall), Goal: &goal{AtMost: 1.5}},
		beside("the same in CPU time", geometricMean(mine, cpu), geometricMean(theirs, cpu)),
		{Name: "peak memory of the replica and its DuckDB", Value: peak, Unit: mebibytes, Goal: &goal{AtMost: 1024}},
		{Name: "with LAKE_MEMORY=512MiB, geometric mean", Value: geometricMean(tight, wall), Unit: seconds},
		{Name: "peak memory with that", Value: tightPeak, Unit: mebibytes, Goal: &goal{AtMost: 512}},
	}
	figures = append(figures, r.onMinIO(local)...)
	for i := range r.queries {
		figures = append(figures, beside(fmt.Sprint("query ", i+1), mine[i].wall, theirs[i].wall))
		t.Logf("query %d: %.0f ms of CPU, and DuckDB %.0f", i+1, 1000*mine[i].cpu, 1000*theirs[i].cpu)
	}
	if err := os.WriteFile(*tpchFigures, must(json.Marshal(figures)), 0o600); err != nil {
		t.Fatal(err)
	}
}

func geometricMean[T any](items []T, value func(T) float64) float64 {
	var sum float64
	for _, item := range items {
		sum += math.Log(value(item))
	}
	return math.Exp(sum / float64(len(items)))
}

func (r *tpchRun) reference(table string) string {
	return quote(filepath.Join(r.dir, table+".parquet"))
}

// generate writes DuckDB's files and the lake. A scattered twentieth of lineitem is loaded wrong, and mended after the compaction.
func (r *tpchRun) generate(local string) {
	const late, batchRows = "hash(l_orderkey, l_linenumber) % 20 = 0", 500_000
	ctx, db := r.Context(), must(sql.Open("duckdb", ""))
	defer db.Close()
	must(db.ExecContext(ctx, fmt.Sprintf("CALL dbgen(sf = %g)", *tpchSuiteScale)))
	l := lake.Open(must(folder.Open(local)), lake.Options{Memory: 4 << 30})
	for name, key := range tpchKeys {
		must(db.ExecContext(ctx, fmt.Sprintf("COPY %s TO %s (FORMAT parquet, COMPRESSION zstd)", name, r.reference(name))))
		table, config, columns := must(l.Table(name)), lakefmt.DefaultConfig(), "*"
		config.Key = strings.Fields(key)
		if name == "lineitem" {
			columns = "* REPLACE (if(" + late + ", l_tax, l_quantity) AS l_quantity, if(" + late + ", l_commitdate, l_shipdate) AS l_shipdate)"
		}
		for from := 0; ; from += batchRows {
			events := readEvents(r.T, db, fmt.Sprintf("(SELECT %s FROM %s WHERE rowid BETWEEN %d AND %d)", columns, name, from, from+batchRows-1))
			if events == nil {
				break
			}
			must(table.Write(ctx, &lakefmt.Batch{Config: &config, Events: events}))
		}
		must(table.Compact(ctx, lakefmt.RunOptions{Force: true}))
	}
	table := must(l.Table("lineitem"))
	result := must(table.Write(ctx, &lakefmt.Batch{Events: readEvents(r.T, db, "lineitem WHERE "+late)}))
	status := must(table.View(ctx)).Status()
	if result.Updated < status.Rows/21 {
		r.Fatalf("only %d of %d rows are in logs", result.Updated, status.Rows)
	}
	for _, row := range r.texts(db, "SELECT query FROM tpch_queries() ORDER BY query_nr") {
		r.queries = append(r.queries, strings.TrimRight(row[0], "; \n"))
	}
}

func (r *tpchRun) texts(db *sql.DB, query string) (all [][]string) {
	rows := must(db.QueryContext(r.Context(), "SELECT coalesce(COLUMNS(*)::VARCHAR, '<nil>') FROM ("+query+")"))
	defer rows.Close()
	for rows.Next() {
		row, targets := make([]string, len(must(rows.Columns()))), []any(nil)
		for i := range row {
			targets = append(targets, &row[i])
		}
		must(0, rows.Scan(targets...))
		all = append(all, row)
	}
	return must(all, rows.Err())
}

// timeDuckDB gives it all the memory that it wants, and lets it keep the files' metadata.
func (r *tpchRun) timeDuckDB() (times []tpchTime) {
	db := must(sql.Open("duckdb", ""))
	defer db.Close()
	must(db.ExecContext(r.Context(), "SET GLOBAL parquet_metadata_cache = true"))
	for name := range tpchKeys {
		must(db.ExecContext(r.Context(), fmt.Sprintf("CREATE VIEW %s AS FROM %s", name, r.reference(name))))
	}
	ownCPU := func() float64 {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	for _, query := range r.queries {
		r.answers = append(r.answers, r.texts(db, query))
		times = append(times, least(tpchRepeats, ownCPU, func() { must(db.ExecContext(r.Context(), query)) }))
	}
	return times
}

func least(repeats int, cpu func() float64, run func()) tpchTime {
	best := tpchTime{math.Inf(1), math.Inf(1)}
	for range repeats {
		before, start := cpu(), time.Now()
		run()
		best = tpchTime{wall: min(best.wall, time.Since(start).Seconds()), cpu: min(best.cpu, cpu()-before)}
	}
	return best
}

func (r *tpchRun) serve(env ...string) *testbed.Server {
	server := must(testbed.Serve(r.binary, append(env, "TMPDIR="+r.dir, "LAKE_TIME_BUDGET=10m"), "--no-cron"))
	r.Cleanup(server.Kill)
	return server
}

// timeWarm runs each query once before it times it. It also returns the sum of the processes' peaks of memory, in MiB.
func (r *tpchRun) timeWarm(repeats int, env ...string) (times []tpchTime, peak float64) {
	server := r.serve(env...)
	defer server.Stop()
	for i := range r.queries {
		r.check(i, r.ask(server, i))
		var answer []byte
		times = append(times, least(repeats, func() float64 { return familyCPU(server.Pid()) }, func() { answer = r.ask(server, i) }))
		r.check(i, answer)
		var sum float64
		for _, pid := range family(server.Pid()) {
			own, _ := takePeak(pid) // A DuckDB that was idle may have ended.
			sum += own
		}
		peak = max(peak, sum)
	}
	return times, peak
}

// family lists a process and its children. It needs Linux.
func family(pid int) []int {
	pids := []int{pid}
	for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
		text, _ := os.ReadFile(file)
		for child := range strings.FieldsSeq(string(text)) {
			pids = append(pids, must(strconv.Atoi(child)))
		}
	}
	return pids
}

func familyCPU(pid int) float64 {
	var total time.Duration
	for _, member := range family(pid) {
		for _, file := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", member))) {
			var ran time.Duration
			text, _ := os.ReadFile(file)
			_, _ = fmt.Sscan(string(text), &ran)
			total += ran
		}
	}
	return total.Seconds()
}

func (r *tpchRun) ask(server *testbed.Server, i int) []byte {
	body, err := server.Open(http.MethodPost, "cdc-sql", []byte(r.queries[i]))
	if err != nil {
		r.Fatalf("query %d: %v", i+1, err)
	}
	defer body.Close()
	return must(io.ReadAll(body))
}

// check lets a DOUBLE differ in its last digits, which depend on the order of a sum.
func (r *tpchRun) check(i int, body []byte) {
	var answer struct {
		Columns []struct{ Name, Type string }
		Rows    []map[string]any
	}
	decoder := json.NewDecoder(strings.NewReader(string(body)))
	decoder.UseNumber()
	if err := decoder.Decode(&answer); err != nil || len(answer.Rows) != len(r.answers[i]) {
		r.Fatalf("query %d gives %d rows and %v, want %d", i+1, len(answer.Rows), err, len(r.answers[i]))
	}
	for n, row := range r.answers[i] {
		for c, want := range row {
			got := fmt.Sprint(answer.Rows[n][answer.Columns[c].Name])
			if got == want {
				continue
			}
			if answer.Columns[c].Type != "DOUBLE" || math.Abs(must(strconv.ParseFloat(got, 64))/must(strconv.ParseFloat(want, 64))-1) > 1e-12 {
				r.Fatalf("query %d, row %d: %s is %s, want %s", i+1, n+1, answer.Columns[c].Name, got, want)
			}
		}
	}
}

// onMinIO copies the lake there. A cold query is the first of a new replica.
func (r *tpchRun) onMinIO(local string) []figure {
	ctx, bucket := r.Context(), must(testbed.StartMinIO(r.dir))
	defer bucket.Kill()
	from, to := must(folder.Open(local)), must(s3.Open(bucket.Config(ours)))
	for _, object := range must(from.List(ctx, storage.Listing{})) {
		must(0, to.Create(ctx, object.Key, must(from.Get(ctx, object.Key))))
	}
	var bytes, requests atomic.Int64
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(bucket.Endpoint)))
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		bytes.Add(httpsnoop.CaptureMetrics(forward, w, request).Written)
	}))
	defer proxy.Close()
	env := append(bucket.Env(ours), "S3_ENDPOINT_URL="+proxy.URL, "LAKE_MEMORY=1GiB")
	pass := func(name string, timed func(i int) float64) []figure {
		bytes.Store(0)
		requests.Store(0)
		var times []float64
		for i := range r.queries {
			times = append(times, timed(i))
		}
		return []figure{
			{Name: "MinIO, " + name + ", geometric mean", Value: geometricMean(times, func(t float64) float64 { return t }), Unit: seconds},
			{Name: "fetched by all 22", Value: float64(bytes.Load()) / (1 << 20), Unit: mebibytes},
			{Name: "requests of all 22", Value: float64(requests.Load())},
		}
	}
	once := func(server *testbed.Server, i int) float64 {
		start := time.Now()
		answer := r.ask(server, i)
		defer r.check(i, answer)
		return time.Since(start).Seconds()
	}
	figures := pass("cold", func(i int) float64 {
		server := r.serve(env...)
		defer server.Stop()
		return once(server, i)
	})
	server := r.serve(env...)
	defer server.Stop()
	for _, name := range []string{"first pass of one replica", "warm"} {
		figures = append(figures, pass(name, func(i int) float64 { return once(server, i) })...)
	}
	return figures
}
