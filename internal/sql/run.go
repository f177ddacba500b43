//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/internal/sql/stream"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Progress is what one run did for one stream or materialized view.
type Progress struct {
	Stream string
	// Steps counts the commits, Changes what they read, and Written what they wrote.
	Steps, Changes int64
	Written        lakefmt.Counts
	// CaughtUp means that it has applied all that was there when the run began. Err is why it stopped.
	CaughtUp bool
	Err      error

	// One of def and view is set.
	def  *catalog.Stream
	view *matview.Keeper
	// goal is the commit of its source that it must reach: the newest, once the streams that write the source have caught up.
	goal *lakefmt.Instant
}

func (p *Progress) active() bool { return !p.CaughtUp && p.Err == nil }

func (p *Progress) target() string {
	if p.view != nil {
		return p.Stream
	}
	return p.def.Target
}

// Run is one run of all streams and materialized views, in dependency order.
type Run []*Progress

// Behind counts the streams that ran out of time.
func (r Run) Behind() int { return r.count((*Progress).active) }

// Failed counts the streams that stopped.
func (r Run) Failed() int { return r.count(func(p *Progress) bool { return p.Err != nil }) }

func (r Run) count(is func(*Progress) bool) (n int) {
	for _, p := range r {
		if is(p) {
			n++
		}
	}
	return n
}

// Counts returns the run's totals as one row, with no names of streams or tables in it.
func (r Run) Counts() *Answer {
	return newReport("streams BIGINT", "behind BIGINT", "failed BIGINT").add(int64(len(r)), int64(r.Behind()), int64(r.Failed()))
}

// Answer returns the run as a row for each stream.
func (r Run) Answer() *Answer {
	a := newReport("name VARCHAR", "steps BIGINT", "changes BIGINT", "inserted BIGINT", "updated BIGINT", "deleted BIGINT",
		"caught_up BOOLEAN", "error VARCHAR")
	for _, p := range r {
		failure := any(p.Err)
		if p.Err == nil {
			failure = ""
		}
		a.add(p.Stream, p.Steps, p.Changes, p.Written.Inserted, p.Written.Updated, p.Written.Deleted, p.CaughtUp, failure)
	}
	return a.Answer
}

func (s *session) runStreams(ctx context.Context, _ *syntax.Statement) (*Answer, error) {
	run, err := s.RunStreams(ctx, nil)
	return run.Answer(), err
}

// runAll is [Engine.RunStreams] with all rights.
func (e *Engine) runAll(ctx context.Context, stepped func(*Progress)) (Run, error) {
	select {
	case e.running <- struct{}{}:
		defer func() { <-e.running }()
	case <-ctx.Done():
		return nil, lakefmt.Errorf(lakefmt.ErrRetry, "an earlier run of the streams is still going: call again later (%w)", ctx.Err())
	}
	c, err := e.app.Catalog.Load(ctx)
	if err != nil {
		return nil, err
	}
	r := &runner{session: &session{Engine: e}, catalog: c, stepped: stepped}
	if err := r.list(); err != nil {
		return nil, err
	}
	for r.run.Behind() > 0 && r.going(ctx) {
		for _, p := range r.run {
			switch {
			case !p.active() || !r.going(ctx):
			case p.view != nil:
				r.advanceView(ctx, p)
			default:
				r.advance(ctx, p)
			}
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return r.run, ctx.Err()
	}
	return r.run, nil
}

type runner struct {
	*session
	catalog *catalog.Catalog
	run     Run
	stepped func(*Progress)
	cuts    cut.Reader
}

// list fills in the run, in dependency order.
func (r *runner) list() error {
	byID := map[string]*Progress{}
	for i, def := range r.catalog.Streams {
		byID[def.ID] = &Progress{Stream: def.Name, def: &r.catalog.Streams[i]}
	}
	for i, def := range r.catalog.Materialized {
		byID[def.ID] = r.viewProgress(&r.catalog.Materialized[i])
	}
	ids, err := r.catalog.Order()
	for _, id := range ids {
		r.run = append(r.run, byID[id])
	}
	return err
}

// budget limits a step's time. One that is cancelled, or that began with too little time left, is
// interrupted and has not failed: the next run repeats it.
func (r *runner) budget(parent context.Context) (ctx context.Context, interrupted func() bool, cancel func()) {
	ctx, cancel = context.WithTimeout(parent, r.app.Settings.TimeBudget)
	deadline, _ := ctx.Deadline()
	hadTime := time.Until(deadline) > r.app.Settings.TimeBudget/2
	return ctx, func() bool { return ctx.Err() != nil && (!hadTime || errors.Is(ctx.Err(), context.Canceled)) }, cancel
}

func (r *runner) going(ctx context.Context) bool {
	select {
	case <-r.app.Stopping:
		return false
	default:
		return ctx.Err() == nil
	}
}

// advance takes a stream's next step, if it has one.
func (r *runner) advance(ctx context.Context, p *Progress) {
	if slices.ContainsFunc(r.run, func(other *Progress) bool {
		return other.view != nil && other.active() && slices.Contains(p.def.Tables, other.Stream)
	}) {
		return // A view equals its query only between rounds.
	}
	ctx, interrupted, cancel := r.budget(ctx)
	defer cancel()
	state, err := stream.Load(ctx, r.app.Lake, p.def)
	if err == nil {
		err = state.ReleaseRedacted(ctx)
	}
	if err != nil {
		if !interrupted() {
			r.stop(ctx, p, err)
		}
		return
	}
	fed := slices.ContainsFunc(r.run, func(other *Progress) bool { return other.active() && other.target() == p.def.Feed.Table })
	if p.goal == nil && !fed {
		p.goal = new(state.Source.Instant())
	}
	p.CaughtUp = p.goal != nil && state.Reached(*p.goal)
	if p.CaughtUp || state.Reached(state.Source.Instant()) {
		return
	}
	r.worked = 0
	changes, err := r.step(ctx, p, state)
	if err == nil || errors.Is(err, lakefmt.ErrStale) || interrupted() {
		return
	}
	err = r.overTime(err)
	if !state.Fail(ctx, err, changes, r.Step) {
		r.stop(ctx, p, err)
	}
}

func (r *runner) stop(ctx context.Context, p *Progress, err error) {
	p.Err = err
	// The error may quote a row, so it stays out of the log.
	if p.view != nil {
		r.app.Log.WarnContext(ctx, "a materialized view has stopped: SHOW VIEWS says why", "view", p.Stream)
		return
	}
	r.app.Log.WarnContext(ctx, "a stream has stopped: SHOW STREAMS says why", "stream", p.Stream)
}

func (r *runner) step(ctx context.Context, p *Progress, state *stream.State) (changes int64, err error) {
	step, err := state.Next(ctx, r.Step)
	if err != nil {
		return 0, err
	}
	ctx, leave := r.app.Lake.Account().Enter(ctx, account.Receiving)
	defer leave()
	batch := &lakefmt.Batch{}
	if step.Changes > 0 {
		statements, err := syntax.Parse(p.def.SQL)
		if err != nil {
			return 0, fmt.Errorf("read the stream's statement: %w", err)
		}
		snap := &snapshot{
			replica: r.app, catalog: r.catalog, running: p.def, step: step,
			views: map[string]*lake.View{p.def.Target: state.Target, p.def.Feed.Table: state.Source},
		}
		if _, batch, err = r.batch(ctx, statements[0], snap); err != nil {
			return step.Changes, err
		}
	}
	batch.PublishLater = !r.app.Settings.PublishNow
	result, err := state.Commit(ctx, step, batch)
	if err != nil {
		return step.Changes, err
	}
	r.app.Wrote(p.def.Target)
	p.Steps, p.Changes = p.Steps+1, p.Changes+step.Changes
	p.Written.Add(result.Counts)
	if r.stepped != nil {
		r.stepped(p)
	}
	return step.Changes, nil
}
