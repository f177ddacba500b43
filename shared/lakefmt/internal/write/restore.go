package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// restoreRun is one call's work on a restore.
//
// Its own commits come after the Basis like anybody's, so a row that it has restored no longer counts as differing.
// That is all the progress that is stored, and any number of runs may share the work.
type restoreRun struct {
	*Writer
	lakefmt.RestoreOptions
	state.Restoring
	result lakefmt.Restored
	// begun means that the journal tells of the restore.
	begun bool
	// until, if not zero, is when the run makes way.
	until time.Time
}

var (
	errPaused    = errors.New("the restore's time is up")
	errRedacting = lakefmt.Errorf(lakefmt.ErrConflict, "an erasure or a masking of the table's history is under way, and a restore could bring back what it removes: "+
		"restore once cdclake receipts shows it finished")
	errRekeyed = lakefmt.Errorf(lakefmt.ErrConflict, "a restore cannot pass a change of key")
)

// Restore returns the rows to an instant. It first finishes a restore that another has begun.
func (w *Writer) Restore(ctx context.Context, to lakefmt.Instant, opts lakefmt.RestoreOptions) (lakefmt.Restored, error) {
	head, err := w.table.Head(ctx)
	if err == nil && !opts.DryRun {
		_, err = w.ResumeRestore(ctx, lakefmt.RunOptions{})
		head = w.table.Journal.Known()
	}
	switch {
	case err != nil:
		return lakefmt.Restored{}, err
	case head.Marks[lakefmt.ViewMark] != "":
		return lakefmt.Restored{}, lakefmt.Errorf(lakefmt.ErrConflict, "table %s holds a materialized view: restore the tables that it reads, and it follows", w.table.Name)
	case to < min(head.Bounds.Snapshots, head.Bounds.Changes):
		return lakefmt.Restored{}, &lakefmt.CleanedError{Asked: to, Earliest: head.Bounds.Kept(), Setting: "retain.snapshots"}
	}
	r := &restoreRun{Writer: w, RestoreOptions: opts, Restoring: state.Restoring{To: min(to, head.LastWrite), Basis: head.LastWrite}}
	r.result.To = r.To
	err = r.run(ctx, head)
	if err != nil && r.begun {
		err = fmt.Errorf("only some rows are restored, and the compactor carries on: %w", err)
	}
	return r.result, err
}

// ResumeRestore carries on with the restore that the known head has unfinished, if there is one.
func (w *Writer) ResumeRestore(ctx context.Context, opts lakefmt.RunOptions) (report lakefmt.Report, err error) {
	head := w.table.Journal.Known()
	restoring, unfinished := head.Restoring()
	if !unfinished {
		return report, nil
	}
	r := &restoreRun{Writer: w, Restoring: restoring, begun: true}
	if opts.Budget > 0 {
		r.until = time.Now().Add(opts.Budget)
	}
	if !opts.DryRun {
		err = r.run(ctx, head)
	}
	step := lakefmt.Step{Task: "restore", Instant: r.result.Instant, Reason: fmt.Sprintf("a restore to %s was unfinished", r.To)}
	switch {
	case errors.Is(err, errPaused):
		report.More = true
	case errors.Is(err, errRedacting):
		step.Reason += ", and waits for an erasure or a masking"
		report.Idle = append(report.Idle, step)
		return report, nil
	case errors.Is(err, errRekeyed):
		step.Reason += ", and is given up: " + err.Error()
	case err != nil:
		return report, fmt.Errorf("finish the restore to %s: %w", r.To, err)
	}
	report.Steps = append(report.Steps, step)
	if opts.Progress != nil {
		opts.Progress(step)
	}
	return report, nil
}

func (r *restoreRun) run(ctx context.Context, head *state.State) error {
	ctx, leave := r.table.Account.Enter(ctx, account.Tending)
	defer leave()
	table, err := head.Table, r.pass(ctx, head)
	for errors.Is(err, lakefmt.ErrStale) {
		if head, err = r.table.Head(ctx); err == nil && head.Table == table {
			err = r.pass(ctx, head)
		}
	}
	end := r.End()
	if errors.Is(err, errRekeyed) {
		end.Notices = []lakefmt.Notice{{Code: "restore-failed", Urgent: true, Message: "only some rows were restored: " + err.Error()}}
	} else if err != nil {
		return err
	}
	if !r.begun {
		return err
	}
	_, ended := r.table.Append(ctx, func(head *state.State) (state.Body, error) {
		if present, ok := head.Restoring(); !ok || present != r.Restoring {
			return nil, nil
		}
		return end, nil
	})
	r.begun = ended != nil
	return cmp.Or(ended, err)
}

// pass restores the rows that differ in one state. It fails with ErrStale if the table's columns change.
func (r *restoreRun) pass(ctx context.Context, s *state.State) error {
	if len(s.Redacting()) > 0 {
		return errRedacting
	}
	if rekeyed := s.Rekeyed(); r.To < rekeyed {
		return fmt.Errorf("%w, and table %s had one at %s: restore to that moment or a later one, or load the older rows with SQL", errRekeyed, r.table.Name, rekeyed)
	}
	difference, err := read.Reader{Table: r.table, State: s}.Difference(ctx, r.To, r.Basis)
	if err != nil {
		return err
	}
	defer difference.Close()
	counts, commits, err := r.measure(difference)
	switch {
	case err != nil:
		return err
	case r.DryRun:
		r.result.Counts, r.result.Commits = counts, commits
		return nil
	case commits > 1 && !r.begun:
		if err := r.begin(ctx, s); err != nil {
			return err
		}
	}
	return r.commitAll(ctx, s, difference, counts.Total())
}

func (r *restoreRun) audit() *lakefmt.Audit {
	return &lakefmt.Audit{Operation: "restore", Detail: "to " + r.To.String()}
}

func (r *restoreRun) begin(ctx context.Context, s *state.State) error {
	_, err := r.table.Append(ctx, func(head *state.State) (state.Body, error) {
		switch present, busy := head.Restoring(); {
		case busy && present == r.Restoring:
			return nil, nil
		case busy || head.Table != s.Table:
			return nil, lakefmt.Errorf(lakefmt.ErrRetry, "another restore of table %s has begun, or the table was replaced: try again", r.table.Name)
		case r.To < head.Bounds.Kept() || r.Basis < head.Bounds.Changes || r.To < head.Bounds.Changes && r.Basis < head.Bounds.Snapshots:
			return nil, &lakefmt.CleanedError{Asked: r.To, Earliest: head.Bounds.Snapshots, Setting: "retain.snapshots"}
		}
		return state.Audited{Body: r.Begin(), Audit: *r.audit()}, nil
	})
	r.begun = err == nil
	return err
}
