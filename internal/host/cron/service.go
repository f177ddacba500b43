// Package cron runs a table service, the compactor or the cleaner, over a whole lake.
package cron

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Service is what a table service does.
type Service struct {
	Name string
	// Tend runs it on one table.
	Tend func(*lake.Table, context.Context, lakefmt.RunOptions) (lakefmt.Report, error)
	// Drains makes a run begin with the records that are left in the spool.
	Drains bool
}

// The table services.
var (
	Compactor = Service{Name: "compactor", Tend: (*lake.Table).Compact, Drains: true}
	Cleaner   = Service{Name: "cleaner", Tend: (*lake.Table).Clean}
)

// Options steers one run.
type Options struct {
	// Table narrows the run to one table, whose failure is then the run's.
	Table         string
	DryRun, Force bool
	// Scheduled marks cron's own call, which may reuse a recent list of the tables.
	Scheduled bool
	// Until, if not zero, is the time after which no new step begins.
	Until time.Time
	// Progress, if set, hears of each step as it ends.
	Progress func(table string, step lakefmt.Step)
}

// Summary is the part of a report that names nothing.
type Summary struct {
	DryRun bool `json:"dry_run,omitempty"`
	Steps  int  `json:"steps"`
	// Drained counts the records that were taken from the spool.
	Drained int `json:"drained,omitempty"`
	// Failed counts the tables that failed, and the spool if it did.
	Failed int `json:"failed"`
	// More means that time ran out, and the next run carries on.
	More bool `json:"more"`
}

// Report says what a run did and why.
type Report struct {
	Summary
	SpoolError string        `json:"spool_error,omitempty"`
	Tables     []TableReport `json:"tables"`
}

// TableReport says what a run did to one table.
type TableReport struct {
	Table string `json:"table"`
	lakefmt.Report
	Error string `json:"error,omitempty"`

	err error
}

// Run applies each table's policy. A table that fails is in the report, and stops no other.
func (s Service) Run(ctx context.Context, a *app.App, opts Options) (*Report, error) {
	report := &Report{Summary: Summary{DryRun: opts.DryRun}}
	if s.Drains && !opts.DryRun {
		drain(ctx, a, opts, report)
	}
	names, list := []string{opts.Table}, a.Lake.Tables
	if opts.Scheduled {
		list = a.Status.TableNames
	}
	if opts.Table == "" {
		var err error
		if names, err = list(ctx); err != nil {
			return nil, err
		}
	}
	report.Tables = s.tendAll(ctx, a, names, opts)
	for _, table := range report.Tables {
		if table.err != nil && opts.Table != "" {
			return nil, a.Suggest(ctx, opts.Table, table.err)
		} else if table.err != nil {
			report.Failed++
		}
		report.Steps += len(table.Steps)
		report.More = report.More || table.More
	}
	return report, nil
}

// drain leaves half of the time to the tables.
func drain(ctx context.Context, a *app.App, opts Options, report *Report) {
	if !opts.Until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(opts.Until)/2)
		defer cancel()
	}
	var err error
	report.Drained, err = a.Spool.Adopt(ctx)
	if ctx.Err() != nil {
		report.More = true
	} else if err != nil {
		report.Failed, report.SpoolError = report.Failed+1, err.Error()
	}
}

// tendAll gives each table an equal share of the time that is left, and goes round again with what
// the quick ones did not use. The order is random, since a step may overrun and cost the last their turn.
func (s Service) tendAll(ctx context.Context, a *app.App, names []string, opts Options) []TableReport {
	reports := make([]TableReport, len(names))
	for i, name := range names {
		reports[i] = TableReport{Table: name, Report: lakefmt.Report{Steps: []lakefmt.Step{}, Idle: []lakefmt.Step{}, More: true}}
	}
	for queue := rand.Perm(len(names)); len(queue) > 0 && ctx.Err() == nil; {
		var share time.Duration
		if !opts.Until.IsZero() {
			share = time.Until(opts.Until) / time.Duration(len(queue))
			if share <= 0 {
				break
			}
		}
		next := queue[0]
		queue = queue[1:]
		if s.tend(ctx, a, &reports[next], share, opts) {
			queue = append(queue, next)
		}
	}
	return reports
}

// tend gives a table one turn, and reports whether another would get further.
func (s Service) tend(ctx context.Context, a *app.App, report *TableReport, share time.Duration, opts Options) (again bool) {
	run := lakefmt.RunOptions{DryRun: opts.DryRun, Force: opts.Force, Budget: share}
	if opts.Progress != nil {
		run.Progress = func(step lakefmt.Step) { opts.Progress(report.Table, step) }
	}
	var turn lakefmt.Report
	table, err := a.Lake.Table(report.Table)
	if err == nil {
		turn, err = s.Tend(table, ctx, run)
	}
	report.Steps = append(report.Steps, turn.Steps...)
	report.Idle, report.More = append(report.Idle[:0], turn.Idle...), turn.More
	if err != nil {
		report.err, report.Error = err, err.Error()
	}
	return err == nil && turn.More && !opts.DryRun && (len(turn.Steps) > 0 || share > 0)
}
