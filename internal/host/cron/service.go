// Package cron runs a table service, the compactor or the cleaner, over a whole lake.
package cron

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Service is what a table service does.
type Service struct {
	Name string
	// Tend runs it on one table.
	Tend func(*lake.Table, context.Context, lakefmt.RunOptions) (lakefmt.Report, error)
	// Drains makes a run begin with the records that are left in the spool, and take in the names that a drop or a rename is at work on.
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
	// Progress, if set, hears of each step as it ends, one at a time.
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
	if s.Drains && !opts.DryRun && !access.From(ctx).Restricted() {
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
		if s.Drains && !access.From(ctx).Restricted() {
			names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, a.Lake.Leaving()))))
		}
	}
	report.Tables = s.tendAll(ctx, a, names, opts)
	for i, table := range report.Tables {
		switch {
		case table.err != nil && opts.Table != "":
			return nil, a.Suggest(ctx, opts.Table, table.err)
		case errors.Is(table.err, lakefmt.ErrNoTable):
			report.Tables[i].Error = "" // It has been dropped or renamed since it was listed.
		case table.err != nil:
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
