// Package upkeep holds the table services. Each task is a plan, which is a pure function of
// a state and a time, and then an execution that ends in a journal entry. The entry is
// checked against the head that it follows, so tasks may overlap, stall or die at any point.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// run is one call of a service on one table.
type run struct {
	*table.Table
	lakefmt.RunOptions
	report    lakefmt.Report
	start     time.Time
	committed bool
	// turnEnds is when, since start, the present task has to make way.
	turnEnds time.Duration
}

type task = func(context.Context, *state.State) error

// errBudget ends a task's turn between two steps.
var errBudget = errors.New("the time budget is spent")

func newRun(t *table.Table, opts lakefmt.RunOptions) *run {
	return &run{Table: t, RunOptions: opts, start: time.Now(), report: lakefmt.Report{Steps: []lakefmt.Step{}, Idle: []lakefmt.Step{}}}
}

// perform gives each task the state as it then stands. One that fails does not keep the others from running,
// and nor does one with a backlog: each may use half of the time that is left, and then goes to the back of the queue.
func (r *run) perform(ctx context.Context, tasks ...task) (lakefmt.Report, error) {
	var failures []error
	for ; len(tasks) > 0 && !r.report.More; tasks = tasks[1:] {
		s, err := r.current(ctx)
		if err != nil {
			return r.report, errors.Join(append(failures, err)...)
		}
		if r.turnEnds = r.Budget; len(tasks) > 1 {
			r.turnEnds -= max(r.Budget-time.Since(r.start), 0) / 2
		}
		switch err := tasks[0](ctx, s); {
		case errors.Is(err, errBudget):
			tasks, r.report.More = append(tasks, tasks[0]), time.Since(r.start) >= r.Budget
		case err != nil:
			failures = append(failures, r.Explain(ctx, err))
		}
	}
	if r.committed {
		failures = append(failures, r.Journal.Checkpoint(ctx))
	}
	return r.report, errors.Join(failures...)
}

// current returns a state whose files all exist.
func (r *run) current(ctx context.Context) (*state.State, error) {
	if r.DryRun {
		s, _, err := r.Visible(ctx)
		return s, err
	}
	return r.Settle(ctx)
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
	if r.report.Steps = append(r.report.Steps, step); r.Progress != nil {
		r.Progress(step)
	}
}

func (r *run) idle(task, format string, args ...any) {
	r.report.Idle = append(r.report.Idle, lakefmt.Step{Task: task, Reason: fmt.Sprintf(format, args...)})
}

// commit appends an entry that was planned on basis, if that still holds for the head and its uploads are not fenced.
func (r *run) commit(ctx context.Context, basis *state.State, entry *state.Entry, holds func(head *state.State) bool) (bool, error) {
	entry, err := r.Commit(ctx, func(head *state.State) (*state.Entry, error) {
		if head.Table != basis.Table || head.Fence > basis.Version || !holds(head) {
			return nil, nil
		}
		return entry, nil
	})
	r.committed = r.committed || entry != nil
	return entry != nil, err
}

// before returns the instant that lies a duration before a time.
func before(now time.Time, d time.Duration) lakefmt.Instant { return lakefmt.InstantAt(now.Add(-d)) }

func age(now time.Time, instant lakefmt.Instant) time.Duration {
	return max(now.Sub(instant.Time()), 0).Truncate(time.Second)
}
