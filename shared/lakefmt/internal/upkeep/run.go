// Package upkeep holds the table services. Each task is a plan, which is a pure function of
// a state and a time, and then an execution that ends in a journal entry. The entry is
// checked against the head that it follows, so tasks may overlap, stall or die at any point.
package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// run is one call of a service on one table.
type run struct {
	*table.Table
	*Services
	lakefmt.RunOptions
	// planBytes caps a compaction plan. A plan is never abandoned, so it is kept small.
	planBytes int64
	// splits means that the run will split the groups that have outgrown their size, so they need no compaction.
	splits bool
	// author means that the run has begun the rebuild that it works on.
	author bool
	// sweptViews means that it has deleted versions of Iceberg or Delta, and perhaps their hint.
	sweptViews bool
	// acted means that the table may have changed by the run's own doing, since it was last read.
	acted     bool
	report    lakefmt.Report
	start     time.Time
	committed bool
	// turnEnds is when, since start, the present task has to make way.
	turnEnds time.Duration
}

type task = func(context.Context, *state.State) error

// errBudget ends a task's turn between two steps.
var errBudget = errors.New("the time budget is spent")

func (sv *Services) newRun(opts lakefmt.RunOptions) *run {
	return &run{
		Table: sv.table, Services: sv, RunOptions: opts, planBytes: 256 << 20,
		start: time.Now(), report: lakefmt.Report{Steps: []lakefmt.Step{}, Idle: []lakefmt.Step{}},
	}
}

// perform gives each task the state as it then stands. One that fails does not keep the others from running,
// and nor does one with a backlog: each may use half of the time that is left, and then goes to the back of the queue.
func (r *run) perform(ctx context.Context, tasks ...task) (lakefmt.Report, error) {
	var (
		failures []error
		s        *state.State
	)
	for ; len(tasks) > 0 && !r.report.More; tasks = tasks[1:] {
		if s == nil || r.acted {
			var err error
			if s, err = r.current(ctx); err != nil {
				return r.report, errors.Join(append(failures, r.Explain(ctx, err))...)
			}
		}
		r.acted, r.turnEnds = false, r.Budget
		if len(tasks) > 1 {
			r.turnEnds -= max(r.Budget-time.Since(r.start), 0) / 2
		}
		metered, leave := r.Account.Enter(ctx, account.Tending)
		err := tasks[0](metered, s)
		leave()
		switch {
		case errors.Is(err, errLater):
			tasks = append(tasks, tasks[0])
		case errors.Is(err, errBudget):
			tasks, r.report.More = append(tasks, tasks[0]), r.report.More || time.Since(r.start) >= r.Budget
		case err != nil:
			failures = append(failures, r.Explain(ctx, err))
		}
	}
	if r.needsCheckpoint() {
		failures = append(failures, r.Journal.Checkpoint(ctx))
	}
	return r.report, errors.Join(failures...)
}

// tryEach goes on after a failure, so that one item which cannot be read holds up no other. It stops when the task's turn ends.
func tryEach[T any](ctx context.Context, items []T, try func(T) error) error {
	var failures []error
	for _, item := range items {
		err := try(item)
		if errors.Is(err, errBudget) || ctx.Err() != nil {
			return cmp.Or(errors.Join(failures...), err)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// busy reports whether writers are at work on a table. They write its checkpoints and merge its newest
// index runs anyway, so the services leave those to them, which spares most of a small table's bill.
func (r *run) busy(s *state.State) bool {
	return !r.Force && r.Now().Sub(s.LastWrite.Time()).Abs() < r.grace()
}

// needsCheckpoint is asked after the run. Until a checkpoint follows a service's entry, the journal before it cannot be trimmed.
func (r *run) needsCheckpoint() bool {
	if r.DryRun {
		return false
	}
	return !r.Journal.HasFloor() || r.committed && (!r.busy(r.Journal.Known()) || r.Journal.Lag() >= r.Limits.CheckpointEvery)
}

// current returns the head. Unless the run is dry, all that is decided has been published.
func (r *run) current(ctx context.Context) (*state.State, error) {
	if r.DryRun {
		return r.publisher.Observe(ctx)
	}
	return r.publisher.Settle(ctx)
}

func (r *run) overBudget() bool { return r.Budget > 0 && time.Since(r.start) >= r.turnEnds }

// proceed says whether another step may begin. The first always may, so that every run gets somewhere.
func (r *run) proceed() error {
	if len(r.report.Steps) > 0 && r.overBudget() {
		return errBudget
	}
	return nil
}

// do carries out a step, or in a dry run only reports it. act returns false if another run got there first.
func (r *run) do(step lakefmt.Step, act func(step *lakefmt.Step) (bool, error)) error {
	if r.DryRun {
		r.did(step)
		return nil
	}
	if err := r.proceed(); err != nil {
		return err
	}
	r.acted = true
	done, err := act(&step)
	if err != nil {
		return fmt.Errorf("%s: %w", step.Task, err)
	}
	if done {
		r.did(step)
	} else {
		r.idle(step.Task, "the table changed while this step was prepared; the next run plans it anew")
	}
	return nil
}

func (r *run) did(step lakefmt.Step) {
	r.report.Steps = append(r.report.Steps, step)
	if r.Progress != nil {
		r.Progress(step)
	}
}

func (r *run) idle(task, format string, args ...any) {
	r.report.Idle = append(r.report.Idle, lakefmt.Step{Task: task, Reason: fmt.Sprintf(format, args...)})
}

// commit appends what was planned on basis, if that still holds for the head and its uploads are not fenced.
// It returns the entry's instant, or zero if there is none.
func (r *run) commit(ctx context.Context, basis *state.State, body state.Body, holds func(head *state.State) bool) (lakefmt.Instant, error) {
	entry, err := r.publisher.Commit(ctx, func(head *state.State) (state.Body, error) {
		if head.Table != basis.Table || head.Fence > basis.Version || !holds(head) {
			return nil, nil
		}
		return body, nil
	})
	if entry == nil {
		return 0, err
	}
	r.committed = true
	return entry.Instant, err
}

// happened is for a step that wants to know of commit only whether there was an entry.
func happened(instant lakefmt.Instant, err error) (bool, error) { return instant != 0, err }

// before returns the instant that lies a duration before a time.
func before(now time.Time, d time.Duration) lakefmt.Instant { return lakefmt.InstantAt(now.Add(-d)) }

func age(now time.Time, instant lakefmt.Instant) time.Duration {
	return max(now.Sub(instant.Time()), 0).Truncate(time.Second)
}
