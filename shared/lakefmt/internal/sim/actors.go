package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// maxSkew bounds how far a replica's clock is off, either way.
const maxSkew = 10 * time.Minute

// tolerate fails the run unless an error is one that faults, or an early caller, can bring about.
func (w *world) tolerate(err error) {
	for _, kind := range []error{storage.ErrUnavailable, storage.ErrFull, lakefmt.ErrRetry, context.Canceled, context.DeadlineExceeded, lakefmt.ErrNoTable} {
		if errors.Is(err, kind) {
			w.count("error: " + kind.Error())
			return
		}
	}
	if errors.Is(err, lakefmt.ErrUnsupported) && w.mixed {
		w.count("upgrade: an old replica is refused")
		return
	}
	w.check(err)
}

// write sends a request once, and keeps the attempt for the model.
func (w *world) write(ctx context.Context, to *replica, r *request, config *lakefmt.Config) *attempt {
	earlier := w.ledger.newest().instant
	a := &attempt{request: r, start: time.Now(), before: w.ledger.total}
	w.mu.Lock()
	w.attempts = append(w.attempts, a)
	w.mu.Unlock()
	batch := r.batch(config)
	if w.garble != nil {
		w.garble(batch)
	}
	a.result, a.err = to.table.Write(ctx, batch)
	w.mu.Lock() // A timer may have ended the call, not the scheduler.
	a.end, a.after = time.Now(), w.ledger.total
	w.mu.Unlock()
	if a.err == nil {
		to.acknowledge(a.result.Instant)
		if !r.later {
			w.expectPublished(max(earlier, a.result.Instant), "a write that was to be published at once")
		}
	}
	switch {
	case errors.Is(a.err, lakefmt.ErrNoTable) && a.before > 0:
		w.check(fmt.Errorf("a write missed the table: %w", a.err))
	case !a.certain():
		w.tolerate(describe(a.err, "write %v", r))
	case a.result.Total() > 0:
		if a.result.Instant > w.ledger.published {
			w.count("publish: a commit is left for later")
		}
		w.count("commit: " + string(r.op) + ", " + string(config.Logging))
	case a.result.Replays > 0:
		w.count("replay")
	}
	return a
}

// view opens a view, which must hold all that was committed before and nothing that is not yet. It may return nil.
func (w *world) view(r *replica, retain lakefmt.Retention) *lake.View {
	floor := w.ledger.newest().instant
	view, err := r.table.View(r.ctx)
	if err != nil {
		w.tolerate(describe(err, "view"))
		if errors.Is(err, lakefmt.ErrNoTable) && floor > 0 {
			w.check(fmt.Errorf("a reader missed the table: %w", err))
		}
		return nil
	}
	if at, newest := view.Instant(), w.ledger.newest().instant; at < floor || at > newest {
		w.check(fmt.Errorf("a view is at %s, though the table went from %s to %s while it was opened", at, floor, newest))
	}
	changes, snapshots := view.Earliest()
	if changes <= w.ledger.rekeyed {
		changes = lakefmt.Beginning
	}
	if latest := time.Now().Add(maxSkew); changes.Time().After(latest.Add(-retain.Changes)) || snapshots.Time().After(latest.Add(-retain.Snapshots)) {
		w.check(fmt.Errorf("changes up to %s and rows before %s are cleaned, despite retention %+v", changes, snapshots, retain))
	}
	return view
}

// upkeep runs a table service once.
func (w *world) upkeep(r *replica, run service, opts lakefmt.RunOptions) error {
	report, err := run(r.table, r.ctx, opts)
	for _, step := range report.Steps {
		w.count("task: " + step.Task)
		if w.ledger.hudi.CopyOnWrite {
			w.count("copy on write: " + step.Task)
		}
		if (step.Task == "split" || step.Task == "order") && step.Instant == 0 {
			w.count(step.Task + ": saved")
		}
	}
	w.tolerate(describe(err, "table service"))
	return err
}

// verify fails the run if the engine's own check finds anything.
func (w *world) verify(ctx context.Context, table *lake.Table) error {
	verdict, err := table.Verify(ctx)
	if len(verdict.Problems) > 0 {
		w.check(fmt.Errorf("verify: %+v", verdict.Problems))
	}
	return describe(err, "verify")
}
