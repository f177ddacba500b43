//go:build sql

// Package sql runs statements and streams on a lake. DuckDB evaluates the SQL,
// and the lake reads and writes every table: nothing stays in DuckDB between statements.
package sql

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/stream"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const (
	// The lake takes half of the memory budget, and this many databases share the rest.
	databases = 2
	// minMemory is what DuckDB needs for a small write.
	minMemory = 32 << 20
	// threadMemory is what each of its threads needs to join and group.
	threadMemory = 48 << 20
	stepChanges  = 50_000
)

// Engine is safe for concurrent use.
type Engine struct {
	// Step bounds each step of a stream.
	Step stream.Limits
	// FileRows is the least rows of a table that is scanned as files.
	FileRows int64

	app    *app.App
	memory int64
	pool   *duck.Pool
	copies map[string]copies
	// running lets one run of the streams go at a time, so that they leave a database to queries.
	running chan struct{}
	// plans has a plannedView for each materialized view, by its name.
	plans sync.Map
}

// New makes no request, and starts no DuckDB.
func New(a *app.App) *Engine {
	memory := max(minMemory, a.Settings.Memory/2/databases)
	e := &Engine{
		Step: stream.Limits{Changes: stepChanges, Bytes: memory / 8}, FileRows: fileRows,
		app: a, memory: memory, copies: newCopies(a), running: make(chan struct{}, 1),
	}
	limits := duck.Limits{Memory: memory, Threads: min(runtime.GOMAXPROCS(0), int(memory/threadMemory))}
	limits.Spill = a.Settings.DiskCache / databases
	e.pool = duck.NewPool(databases, limits)
	return e
}

// Exec runs statements in order, each within the time budget and each its own commit, and stops at
// the first that fails. It hands each one's answer to show; the rows are valid until that returns.
func (e *Engine) Exec(ctx context.Context, statements []*syntax.Statement, show func(*syntax.Statement, *Answer) error) error {
	s := &session{Engine: e}
	for _, statement := range statements {
		if _, shared := ctx.Deadline(); !shared {
			s.worked = 0
		}
		budget, cancel := context.WithTimeout(ctx, e.app.Settings.TimeBudget)
		err := s.overTime(s.exec(budget, statement, func(a *Answer) error { return show(statement, a) }))
		cancel()
		if _, located := errors.AsType[*syntax.Error](err); err != nil && !located {
			return statement.At(statement.Start(), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// overTime turns a passed deadline into an error that names the time limit. It blames the statement only
// if DuckDB had most of that time. It leaves an ErrRetry, which says more.
func (s *session) overTime(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, lakefmt.ErrRetry) {
		return err
	}
	limit := s.app.Settings.TimeBudget.Round(time.Millisecond)
	if s.worked < limit/2 {
		return lakefmt.Errorf(lakefmt.ErrRetry, "%w, with a time limit of %v (%w): check the store and try again, "+
			"or if the store is well, read fewer rows at once or raise LAKE_TIME_BUDGET", stream.ErrSlowReads, limit, err)
	}
	return lakefmt.Errorf(lakefmt.ErrTooLarge, "the statement passed the time limit of %v: touch fewer rows at once, or raise LAKE_TIME_BUDGET", limit)
}

// session is one caller's use of the engine.
type session struct {
	*Engine
	// db and mirror are valid within scratch. The latter is nil if there is no folder for it.
	db     *duck.DB
	mirror *lake.Mirror
	// worked is how much of the present time budget DuckDB has had.
	worked time.Duration
}

func (s *session) exec(ctx context.Context, statement *syntax.Statement, show func(*Answer) error) error {
	ctx, err := s.authorize(ctx, statement)
	if err != nil {
		return err
	}
	if statement.Kind == syntax.Query {
		return s.evaluate(ctx, statement, nil, func(x *evaluation) error { return x.query(ctx, show) })
	}
	answer, err := actions[statement.Kind](s, ctx, statement)
	if err != nil {
		return err
	}
	return show(answer)
}

var actions = map[syntax.Kind]func(*session, context.Context, *syntax.Statement) (*Answer, error){
	syntax.Explain:             (*session).explain,
	syntax.ShowTables:          (*session).showTables,
	syntax.ShowScans:           (*session).showScans,
	syntax.ShowStreams:         (*session).showStreams,
	syntax.Write:               (*session).write,
	syntax.RunStreams:          (*session).runStreams,
	syntax.CreateTable:         (*session).createTable,
	syntax.CreateScan:          (*session).createScan,
	syntax.CreateStream:        (*session).createStream,
	syntax.CreateTableAs:       (*session).createTableAs,
	syntax.CreateView:          (*session).createView,
	syntax.DropView:            (*session).dropView,
	syntax.ShowViews:           (*session).showViews,
	syntax.CreateMaterialized:  (*session).createMaterialized,
	syntax.DropMaterialized:    (*session).dropMaterialized,
	syntax.RefreshMaterialized: (*session).refreshMaterialized,
	syntax.ExplainMaterialized: (*session).explainMaterialized,
	syntax.DropScan:            (*session).dropScan,
	syntax.DropStream:          (*session).dropStream,
}

// scratch runs work on an empty database.
func (s *session) scratch(ctx context.Context, work func() error) (err error) {
	own := s.copiesFor(ctx)
	s.mirror = own.mirror
	if s.db, err = s.pool.Take(ctx, own.folder); err != nil {
		return err
	}
	defer s.pool.Return(s.db)
	defer s.app.LendMemory(s.memory)()
	err = s.db.Scratch(ctx, work)
	s.worked += s.db.Worked
	return err
}

func invalid(format string, args ...any) error {
	return lakefmt.Errorf(lakefmt.ErrInvalid, format, args...)
}
