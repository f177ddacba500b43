//go:build sql

package sql_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/app/apptest"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

// clock stands still until a test moves it.
type clock struct{ atomic.Int64 }

func (c *clock) now() time.Time          { return time.UnixMilli(c.Load()) }
func (c *clock) advance(d time.Duration) { c.Add(d.Milliseconds()) }

// rig is one replica on a lake in memory.
type rig struct {
	testing.TB
	clock  *clock
	store  storage.Store
	app    *app.App
	engine *sql.Engine
}

const withDisk = "LAKE_DISK_CACHE=1GiB"

func newRig(t testing.TB, variables ...string) *rig {
	r := &rig{TB: t, clock: &clock{}}
	r.clock.Store(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).UnixMilli())
	r.store = memory.New(r.clock.now)
	return r.replica(r.store, variables...)
}

// replica returns another replica, which reaches the lake through store.
func (r *rig) replica(store storage.Store, variables ...string) *rig {
	other := *r
	other.app = apptest.With(r.TB, app.Options{Store: store, Now: r.clock.now}, variables...)
	other.engine = sql.New(other.app)
	return &other
}

// try returns the last statement's rows, as lines of JSON.
func (r *rig) try(script string) (string, error) {
	statements, err := syntax.Parse(script)
	if err != nil {
		return "", err
	}
	var lines []byte
	err = r.engine.Exec(r.Context(), statements, func(_ *syntax.Statement, answer *sql.Answer) error {
		rows, err := render.NewRows(answer.Schema)
		lines = lines[:0]
		if err != nil {
			return err
		}
		for row, err := range answer.Rows {
			if err == nil {
				lines, err = rows.AppendJSON(lines, row)
			}
			lines = append(lines, '\n')
			if err != nil {
				return err
			}
		}
		return nil
	})
	return strings.TrimSpace(string(lines)), err
}

func (r *rig) exec(script string) string {
	r.Helper()
	rows, err := r.try(script)
	if err != nil {
		r.Fatal(err)
	}
	return rows
}

func (r *rig) execf(format string, args ...any) { r.Helper(); r.exec(fmt.Sprintf(format, args...)) }

func (r *rig) expect(script, want string) {
	r.Helper()
	if got := r.exec(script); got != want {
		r.Errorf("%s\n got %s\nwant %s", script, got, want)
	}
}

func (r *rig) example(name string) string {
	r.Helper()
	if !strings.Contains(name, "/") {
		name = "../../examples/" + name
	}
	script, err := os.ReadFile(name + ".sql")
	if err != nil {
		r.Fatal(err)
	}
	return string(script)
}

// catchUp runs the streams, which must all succeed.
func (r *rig) catchUp() sql.Run {
	r.Helper()
	run, err := r.engine.RunStreams(r.Context(), nil)
	if err != nil {
		r.Fatal(err)
	}
	for _, p := range run {
		if !p.CaughtUp {
			r.Fatalf("stream %s: %v", p.Stream, p.Err)
		}
	}
	return run
}

func (r *rig) table(name string) *lake.Table {
	r.Helper()
	table, err := r.app.Lake.Table(name)
	if err != nil {
		r.Fatal(err)
	}
	return table
}

// hooked passes each call to a store through a function.
type hooked struct {
	storage.Store
	around func(method, key string, call func() error) error
}

func hook(store storage.Store, around func(method, key string, call func() error) error) *hooked {
	return &hooked{Store: store, around: around}
}

func (h *hooked) Get(ctx context.Context, key string) (body []byte, err error) {
	err = h.around("Get", key, func() error { body, err = h.Store.Get(ctx, key); return err })
	return body, err
}

func (h *hooked) GetRange(ctx context.Context, key string, offset, length int64) (body []byte, err error) {
	err = h.around("Get", key, func() error { body, err = h.Store.GetRange(ctx, key, offset, length); return err })
	return body, err
}

func (h *hooked) Create(ctx context.Context, key string, body []byte) error {
	return h.around("Create", key, func() error { return h.Store.Create(ctx, key, body) })
}

func isCommit(method, key, table string) bool {
	return method == "Create" && strings.HasPrefix(key, table+"/") && strings.Contains(key, "journal")
}

// beforeCommit returns a replica that calls meddle once, just before it first writes to a table's journal.
func (r *rig) beforeCommit(table string, meddle func()) *rig {
	var done atomic.Bool
	return r.replica(hook(r.store, func(method, key string, call func() error) error {
		if isCommit(method, key, table) && !done.Swap(true) {
			meddle()
		}
		return call()
	}))
}
