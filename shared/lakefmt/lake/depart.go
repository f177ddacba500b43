package lake

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/depart"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/transfer"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// openFolder returns a handle of its own, with nothing cached.
func (l *Lake) openFolder(name string, lake storage.Store) transfer.Folder {
	t := openTable(l.replica, name, storage.Sub(lake, name+"/"), &upkeep.StoreClock{})
	return transfer.Folder{Table: t.table, Publisher: t.publisher}
}

func (l *Lake) departing(opts lakefmt.DepartOptions) *depart.Lake {
	return &depart.Lake{Replica: l.replica, DepartOptions: opts, Store: l.store, Open: l.openFolder}
}

func (l *Lake) checkMovable(ctx context.Context, names ...string) error {
	for _, name := range names {
		t, err := l.Table(name)
		if err == nil {
			err = t.checkWrite(ctx)
		}
		if err != nil {
			return err
		}
		if _, elsewhere := l.elsewhere[name]; elsewhere {
			return lakefmt.Errorf(lakefmt.ErrInvalid, "table %s has a path of its own: name the folder above it as the lake, and give no HUDI_TABLE_PATH", name)
		}
	}
	return nil
}

// Drop deletes a table with all its history. It is safe beside writers: each write is acknowledged before the drop, or refused.
// The name is free again a little over a lease later. Drop waits for that unless told otherwise, and reports whether it is.
// If it fails after the table has gone, [Table.Compact] finishes the work.
func (l *Lake) Drop(ctx context.Context, name string, opts lakefmt.DepartOptions) (free bool, _ error) {
	if err := l.checkMovable(ctx, name); err != nil {
		return false, err
	}
	defer l.forget(ctx, name)
	return l.departing(opts).Drop(ctx, name)
}

// Rename moves a table with its history to the folder of another name. It takes as long as a copy, and meanwhile
// writers get ErrRetry. The table keeps its ID, its instants and its positions. The old name is freed as by [Lake.Drop].
func (l *Lake) Rename(ctx context.Context, from, to string, opts lakefmt.DepartOptions) (free bool, _ error) {
	if err := l.checkMovable(ctx, from, to); err != nil {
		return false, err
	}
	done := opts.Done
	opts.Done = func() {
		l.publishArrived(ctx, to)
		if done != nil {
			done()
		}
	}
	defer l.forget(ctx, from)
	return l.departing(opts).Rename(ctx, from, to)
}

// publishArrived stands in for the writers of the old name, who can no longer publish what they committed.
func (l *Lake) publishArrived(ctx context.Context, name string) {
	if t, err := l.Table(name); err == nil {
		_, err = t.Publish(ctx)
		t.table.Warn(ctx, "the table is renamed, and its last commits could not be published: the compactor does that", err)
	}
}

// forget brings this replica's own handle up to date. If that fails, its next use does.
func (l *Lake) forget(ctx context.Context, name string) {
	if t, err := l.Table(name); err == nil {
		_, _ = t.table.Journal.Refresh(ctx)
	}
}

// CheckFree follows an ErrNoTable, and makes no request. It fails with ErrRetry if the last table of the name is still leaving.
func (t *Table) CheckFree() error {
	if head := t.table.Journal.Known(); head.Seal != nil {
		return head.CheckWritable()
	}
	return nil
}

// Leaving lists the names that a drop or a rename was still at work on, at the last call of [Lake.Tables]. Each needs a [Table.Compact].
func (l *Lake) Leaving() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.leaving)
}

// withoutSealed notes the names that the lake's root has claims on, and leaves out those that have no table at present.
func (l *Lake) withoutSealed(ctx context.Context, names []string, root []storage.Object) []string {
	var leaving []string
	for _, folder := range root {
		if name, ok := depart.ParseClaimFolder(folder.Key); ok && tableName.MatchString(name) {
			leaving = append(leaving, name)
		}
	}
	l.mu.Lock()
	l.leaving = leaving
	l.mu.Unlock()
	return slices.DeleteFunc(names, func(name string) bool {
		if !slices.Contains(leaving, name) {
			return false
		}
		head, err := l.openFolder(name, l.store).Journal.Refresh(ctx)
		return err == nil && (head.Seal != nil || head.Version == 0)
	})
}

// finishLife follows the compactor's own tasks, whose outcome it takes. It finishes the restore, the drop or the rename of a process that died.
func (t *Table) finishLife(ctx context.Context, opts lakefmt.RunOptions, report lakefmt.Report, failure error) (lakefmt.Report, error) {
	l, head := t.lake, t.table.Journal.Known()
	if head.Seal == nil && !slices.Contains(l.Leaving(), t.Name()) {
		restored, err := t.writer.ResumeRestore(ctx, opts)
		report.Steps, report.More = append(report.Steps, restored.Steps...), report.More || restored.More
		report.Idle = append(report.Idle, restored.Idle...)
		if len(restored.Steps) > 0 && !opts.DryRun {
			t.followWrite(ctx)
		}
		return report, errors.Join(failure, t.table.Explain(ctx, err))
	}
	if head.Seal != nil || head.Version == 0 {
		failure = nil // The compactor found no table.
	}
	step := lakefmt.Step{Task: "depart", Reason: "a drop or a rename was unfinished"}
	d := l.departing(lakefmt.DepartOptions{})
	if opts.Budget > 0 {
		d.Until = time.Now().Add(opts.Budget)
	}
	if !opts.DryRun {
		if finished, err := l.finishBoth(ctx, d, t.Name(), head.Seal); !finished {
			step.Reason = "a drop or a rename is under way, and the next run carries on"
			report.Idle = append(report.Idle, step)
			return report, cmp.Or(err, failure)
		}
	}
	report.Steps = append(report.Steps, step)
	if opts.Progress != nil {
		opts.Progress(step)
	}
	return report, failure
}

// finishBoth goes on from a reservation to the folder that the table came from.
func (l *Lake) finishBoth(ctx context.Context, d *depart.Lake, name string, seal *state.Seal) (bool, error) {
	finished, err := d.Finish(ctx, name)
	if finished && seal != nil && seal.From != "" {
		l.publishArrived(ctx, name)
		finished, err = d.Finish(ctx, seal.From)
	}
	if finished {
		l.mu.Lock()
		l.leaving = slices.DeleteFunc(l.leaving, func(other string) bool { return other == name })
		l.mu.Unlock()
	}
	return finished, err
}

// Departures returns the records of the tables that were dropped from a name or renamed away from it, newest first.
func (l *Lake) Departures(ctx context.Context, name string) ([]lakefmt.Departure, error) {
	t, err := l.Table(name)
	if err == nil {
		err = t.checkRead(ctx)
	}
	if err != nil {
		return nil, err
	}
	return depart.Departures(ctx, l.store, name, 0)
}

// RenamedTo is for a name that has no table. It returns the present name of the table that last had it, or "" if that was dropped.
func (l *Lake) RenamedTo(ctx context.Context, name string) (string, error) {
	// A table that has been renamed more often than this is not followed.
	const maxRenames = 32
	departures, err := depart.Departures(ctx, l.store, name, 1)
	if err != nil || len(departures) == 0 {
		return "", err
	}
	last := departures[0]
	for range maxRenames {
		if last.To == "" {
			break
		}
		t, err := l.Table(last.To)
		if err != nil {
			return "", err
		}
		head, _, err := t.table.Journal.Recent(ctx)
		if err != nil || head.Table.ID == last.ID && (head.Seal == nil || head.Seal.From != "") {
			return last.To, err
		}
		if departures, err = depart.Departures(ctx, l.store, last.To, 0); err != nil {
			return "", err
		}
		i := slices.IndexFunc(departures, func(d lakefmt.Departure) bool { return d.ID == last.ID })
		if i < 0 {
			// It may be sealed, and not yet recorded. Its writers are then told to try again.
			if head.Table.ID == last.ID {
				return last.To, nil
			}
			break
		}
		last = departures[i]
	}
	return "", nil
}
