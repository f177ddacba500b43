//go:build e2e

// Package sync tests the binary's verb sync against real PostgreSQL servers.
package sync

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	gosync "sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/testbed"
)

var (
	binary   string
	versions = []string{"postgres", "postgres18"}
	// shared holds a server of each version, for the tests that leave it running and hold no transaction open.
	shared = map[string]*testbed.Postgres{}
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "cdclake-sync-")
	if err == nil {
		binary, err = testbed.Build(dir, "sql")
	}
	for i := 0; err == nil && i < len(versions); i++ {
		shared[versions[i]], err = testbed.StartPostgres(versions[i], "max_replication_slots=100", "max_wal_senders=30", "max_connections=200", "fsync=off", "wal_writer_delay=10ms")
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	for _, server := range shared {
		err = errors.Join(err, server.Close())
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// rig is one database and one lake.
type rig struct {
	*testing.T
	server *testbed.Postgres
	url    string
	db     *pgxpool.Pool
	lake   string
	env    []string
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

var notInName = regexp.MustCompile(`\W`)

func newRig(t *testing.T, server *testbed.Postgres) *rig {
	name := strings.ToLower(notInName.ReplaceAllString(t.Name(), "_"))
	name = "db" + name[max(len(name)-60, 0):]
	r := &rig{T: t, server: server, url: server.URL(name), lake: t.TempDir()}
	r.run(server.Client("createdb", "--maintenance-db="+server.URL("postgres"), name))
	var err error
	r.db, err = pgxpool.New(t.Context(), r.url+"&TimeZone=UTC")
	r.check(err)
	t.Cleanup(r.db.Close)
	return r
}

// ownServer is for a test that stops its server, or holds a transaction open, which every copy on that server would wait for.
func ownServer(t *testing.T, version string, settings ...string) *testbed.Postgres {
	server, err := testbed.StartPostgres(version, settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func eachVersion(t *testing.T, test func(t *testing.T, version string)) {
	t.Helper()
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

func (r *rig) run(cmd *exec.Cmd) {
	r.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		r.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// exec runs a script, each statement in its own transaction unless it says otherwise.
func (r *rig) exec(script string) {
	r.Helper()
	cmd := r.server.Client("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", r.url)
	cmd.Stdin = strings.NewReader(script)
	r.run(cmd)
}

func (r *rig) value(query string, args ...any) (value string) {
	r.Helper()
	r.check(r.db.QueryRow(r.Context(), "SELECT coalesce(("+query+")::text, '')", args...).Scan(&value))
	return value
}

func (r *rig) command(args ...string) *exec.Cmd {
	return testbed.Command(append([]string{"LAKE_URL=" + r.lake}, r.env...), binary, args...)
}

func (r *rig) try(args ...string) (out []byte, messages string, err error) {
	var stderr strings.Builder
	cmd := r.command(args...)
	cmd.Stderr = &stderr
	out, err = cmd.Output()
	return out, stderr.String(), err
}

func (r *rig) cdclake(args ...string) []byte {
	r.Helper()
	out, messages, err := r.try(args...)
	if err != nil {
		r.Fatalf("cdclake %v: %v\n%s%s", args, err, out, messages)
	}
	return out
}

// fails runs the sync once, and returns its messages.
func (r *rig) fails(url string, wants ...string) string {
	r.Helper()
	out, messages, err := r.try("sync", url, "--once")
	for _, want := range wants {
		if err == nil || !strings.Contains(string(out)+messages, want) {
			r.Fatalf("want a failure with %q, got %v\n%s%s", want, err, out, messages)
		}
	}
	return messages
}

type report struct{ Changes, Copied int }

func (r *rig) once(flags ...string) (did report) {
	r.Helper()
	r.check(json.Unmarshal(r.cdclake(append([]string{"sync", r.url, "--once"}, flags...)...), &did))
	return did
}

func (r *rig) start(cmd *exec.Cmd) *testbed.Process {
	p, err := testbed.Start(cmd)
	r.check(err)
	r.Cleanup(func() {
		p.Kill()
		if r.Failed() {
			r.Log(p.Errorf("log"))
		}
	})
	return p
}

func (r *rig) follow(flags ...string) *testbed.Process {
	return r.start(r.command(append([]string{"sync", r.url, "--commit-rate=50"}, flags...)...))
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// status has no source until the sync has stored one.
func (r *rig) status() (report status.Report, source status.Source) {
	r.Helper()
	out, messages, _ := r.try("status") // It fails if there is a warning.
	if err := json.Unmarshal(out, &report); err != nil {
		r.Fatal(err, messages)
	}
	if len(report.Sources) > 0 {
		source = report.Sources[0]
	}
	return report, source
}

func (r *rig) codes() (codes []string) {
	report, _ := r.status()
	for _, t := range append(report.Tables, status.Table{Warnings: report.Warnings}) {
		for _, warning := range t.Warnings {
			codes = append(codes, warning.Code)
		}
	}
	return codes
}

func (r *rig) expectCode(code string, healthy bool) {
	r.Helper()
	if report, _ := r.status(); !slices.Contains(r.codes(), code) || report.Healthy != healthy {
		r.Errorf("the status has %v and healthy: %v, want %s and %v", r.codes(), report.Healthy, code, healthy)
	}
}

func (r *rig) awaitCut(tables ...string) {
	r.Helper()
	r.await(fmt.Sprint("the cut has ", tables), func() bool {
		_, source := r.status()
		return !slices.ContainsFunc(tables, func(t string) bool { return !slices.Contains(source.Tables, t) }) && len(source.Copies) == 0
	})
}

type row = map[string]any

func decodeLines[T any](r *rig, text []byte) (items []T) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for {
		var item T
		err := decoder.Decode(&item)
		if errors.Is(err, io.EOF) {
			return items
		}
		r.check(err)
		items = append(items, item)
	}
}

func (r *rig) sql(statement string) string {
	r.Helper()
	return strings.TrimSpace(string(r.cdclake("sql", statement)))
}

// background runs a job again and again, until the function that it returns is called.
func (r *rig) background(job func()) (stop func()) {
	var running gosync.WaitGroup
	done := make(chan struct{})
	running.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
				job()
			}
		}
	})
	stop = gosync.OnceFunc(func() { close(done); running.Wait() })
	r.Cleanup(stop)
	return stop
}
