package cron

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/fanout"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

const (
	// tablesAtOnce is set by the store's latency, not by processors: most of a table's turn is waiting.
	tablesAtOnce = 32
	// turns is into how many parts the time is cut, so that tables with a backlog take turns at the memory.
	turns = 4
)

// tendAll returns a report for each table. One that the time did not reach has More.
func (s Service) tendAll(ctx context.Context, a *app.App, names []string, opts Options) []TableReport {
	reports, all := make([]TableReport, len(names)), make([]*TableReport, len(names))
	for i, name := range names {
		reports[i] = TableReport{Table: name, Report: lakefmt.Report{Steps: []lakefmt.Step{}, Idle: []lakefmt.Step{}, More: true}}
		all[i] = &reports[i]
	}
	if progress := opts.Progress; progress != nil {
		var one sync.Mutex
		opts.Progress = func(table string, step lakefmt.Step) {
			one.Lock()
			defer one.Unlock()
			progress(table, step)
		}
	}
	s.tendEach(ctx, a, all, opts)
	// What one table has freed may be the room that another lacked.
	if len(all) > 1 && slices.ContainsFunc(all, func(r *TableReport) bool { return len(r.Steps) > 0 }) {
		s.tendEach(ctx, a, slices.DeleteFunc(all, func(r *TableReport) bool { return !errors.Is(r.err, storage.ErrFull) }), opts)
	}
	return reports
}

func (s Service) tendEach(ctx context.Context, a *app.App, reports []*TableReport, opts Options) {
	turn := time.Until(opts.Until) / time.Duration(min(max(len(reports), 1), turns))
	fanout.Each(len(reports), tablesAtOnce, func(i int) {
		report := reports[i]
		run := lakefmt.RunOptions{DryRun: opts.DryRun, Force: opts.Force}
		if opts.Progress != nil {
			run.Progress = func(step lakefmt.Step) { opts.Progress(report.Table, step) }
		}
		for again := true; again && ctx.Err() == nil; {
			if !opts.Until.IsZero() {
				run.Budget = min(turn, time.Until(opts.Until))
				if run.Budget <= 0 {
					return
				}
			}
			again = s.tend(ctx, a, report, run)
		}
	})
}

// tend gives a table one turn, and reports whether another would get further.
func (s Service) tend(ctx context.Context, a *app.App, report *TableReport, run lakefmt.RunOptions) (again bool) {
	var turn lakefmt.Report
	table, err := a.Lake.Table(report.Table)
	if err == nil {
		turn, err = s.Tend(table, ctx, run)
	}
	report.Steps = append(report.Steps, turn.Steps...)
	report.Idle, report.More = append(report.Idle[:0], turn.Idle...), turn.More
	report.err, report.Error = err, ""
	if err != nil {
		report.Error = err.Error()
	}
	return err == nil && turn.More && !run.DryRun && (len(turn.Steps) > 0 || run.Budget > 0)
}
