package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const (
	rateWindow = time.Minute
	// parallel is how many tables are measured at once.
	parallel = 8
)

// Monitor measures one lake. It is safe for concurrent use.
type Monitor struct {
	Lake    *lake.Lake
	Spool   *spool.Spool
	Sources []LagSource
	Now     func() time.Time

	mu    sync.Mutex
	noted map[lagID]Lag
}

// Report measures one table, or all if table is "". It never writes. A table that cannot be read is a warning.
func (m *Monitor) Report(ctx context.Context, table string) (*Report, error) {
	tables, err := m.measureTables(ctx, table)
	if err != nil {
		return nil, err
	}
	report := &Report{Tables: tables, Lags: []Lag{}, Warnings: []Warning{}}
	if err := m.measureLags(ctx, report); err != nil {
		report.Warnings = append(report.Warnings, Warning{Code: "lag_unknown", Message: fmt.Sprintf("Lag cannot be measured: %v. Check the store and its permissions.", err)})
	}
	if table != "" {
		report.Lags = slices.DeleteFunc(report.Lags, func(lag Lag) bool { return lag.Table != "" && lag.Table != table })
	}
	for _, lag := range report.Lags {
		report.Warnings = append(report.Warnings, lagWarnings(lag, m.Now())...)
	}
	report.Healthy = len(report.Warnings) == 0 && !slices.ContainsFunc(tables, func(t Table) bool { return !t.Healthy })
	return report, ctx.Err()
}

func (m *Monitor) measureTables(ctx context.Context, only string) ([]Table, error) {
	names := []string{only}
	if only == "" {
		var err error
		if names, err = m.Lake.Tables(ctx); err != nil {
			return nil, err
		}
	}
	tables := make([]Table, len(names))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, name := range names {
		group.Go(func() (err error) {
			if tables[i], err = m.measure(ctx, name); err != nil {
				tables[i] = unreadable(name, err)
			}
			return err
		})
	}
	switch err := group.Wait(); {
	case only != "" && errors.Is(err, lakefmt.ErrNoTable):
		names, _ = m.Lake.Tables(ctx) // the hint is a courtesy
		return nil, fmt.Errorf("%w%s", err, nearmatch.Hint(only, names))
	case only != "" && errors.Is(err, lakefmt.ErrInvalid):
		return nil, err
	}
	return tables, nil
}

func (m *Monitor) measure(ctx context.Context, name string) (Table, error) {
	table, err := m.Lake.Table(name)
	if err != nil {
		return Table{}, err
	}
	view, err := table.View(ctx)
	if err != nil {
		return Table{}, err
	}
	now := m.Now()
	t := Table{Table: name, Status: view.Status()}
	if !t.SourceTime.IsZero() {
		t.FreshnessSeconds = new(max(t.SourceCommit.Time().Sub(t.SourceTime), 0).Seconds())
	}
	for _, group := range t.Groups {
		t.Files += 1 + group.Logs
	}
	if since := lakefmt.InstantAt(now.Add(-rateWindow)); t.Instant > since {
		for entry, err := range view.Timeline(ctx, since) {
			if err != nil {
				return Table{}, err
			}
			t.ChangesPerSecond += float64(entry.Total())
		}
		t.ChangesPerSecond /= rateWindow.Seconds()
	}
	t.Warnings = tableWarnings(&t, view.Config(), now)
	t.Healthy = !slices.ContainsFunc(t.Warnings, func(w Warning) bool { return !w.Advice })
	return t, nil
}

// measureLags adds what it can, whatever else fails.
func (m *Monitor) measureLags(ctx context.Context, report *Report) error {
	stored, _, failures := m.readNotes(ctx)
	spoolErrors := map[string]string{}
	for _, lag := range m.merge(stored, m.pending()) {
		if lag.Kind == SpoolLag {
			spoolErrors[lag.Name] = lag.Error
		} else {
			report.Lags = append(report.Lags, lag)
		}
	}
	backlogs, err := m.Spool.Backlogs(ctx)
	failures = errors.Join(failures, err)
	for _, backlog := range backlogs {
		age := max(m.Now().Sub(backlog.Oldest), 0).Round(time.Millisecond).Seconds()
		report.Spool = Spool{Depth: report.Spool.Depth + backlog.Records, OldestSeconds: max(report.Spool.OldestSeconds, age)}
		report.Lags = append(report.Lags, Lag{Kind: SpoolLag, Name: backlog.Topic, Records: int64(backlog.Records), Seconds: age, Error: spoolErrors[backlog.Topic]})
	}
	for _, source := range m.Sources {
		lags, err := source(ctx)
		report.Lags, failures = append(report.Lags, lags...), errors.Join(failures, err)
	}
	return failures
}
