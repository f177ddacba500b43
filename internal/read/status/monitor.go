package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/access"
	"github.com/cdclake/cdclake/internal/fanout"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const (
	rateWindow = time.Minute
	// parallel is how many tables are measured at once.
	parallel = 64
	// reportTime is how long a report on the whole lake waits for its parts. It is within Prometheus's default timeout.
	reportTime = 7 * time.Second
)

// Monitor measures one lake. It is safe for concurrent use.
type Monitor struct {
	Lake    *lake.Lake
	Spool   *spool.Spool
	Sources []LagSource
	Now     func() time.Time
	// Route returns the table that this process's settings give a topic, or "".
	Route func(topic string) string
	// Grants has the rights of the named tokens.
	Grants []*access.Grant

	mu      sync.Mutex
	unsaved map[lagID]Lag

	// These spare a scrape the requests for what is quiet. tables maps a name to its *memo[Table].
	names   memo[[]string]
	backlog memo[backlog]
	tables  sync.Map
}

// backlog is what the lake's readers have left to read.
type backlog struct {
	lags    []Lag
	spool   Spool
	sources []Source
}

// Report measures one table, or all if table is "". It never writes. A table that cannot be read is a warning,
// and so is one that keeps a report on all waiting.
func (m *Monitor) Report(ctx context.Context, table string) (*Report, error) {
	return m.report(ctx, table, false)
}

// report reuses the measurements of what is quiet if it is for a scrape.
func (m *Monitor) report(ctx context.Context, table string, scrape bool) (*Report, error) {
	limited := ctx
	if table == "" {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, reportTime)
		defer cancel()
	}
	names, err := m.tablesOf(limited, table, scrape)
	if err != nil {
		return nil, err
	}
	var (
		held      *memo[backlog]
		left      backlog
		lagErr    error
		measuring sync.WaitGroup
	)
	if scrape {
		held = &m.backlog
	}
	measuring.Go(func() {
		left, lagErr = held.get(m.Now(), func() (backlog, error) { return m.measureBacklog(access.Unrestricted(limited)) }, quietBacklog)
	})
	tables, failures := m.measureTables(limited, names, scrape)
	measuring.Wait()
	switch {
	case table != "" && errors.Is(failures[0], lakefmt.ErrNoTable):
		names, _ = m.Lake.Tables(ctx) // without the list there is just no hint
		return nil, fmt.Errorf("%w%s", failures[0], nearmatch.Hint(table, names))
	case table != "" && (errors.Is(failures[0], lakefmt.ErrInvalid) || errors.Is(failures[0], lakefmt.ErrForbidden)):
		return nil, failures[0]
	}
	left, lagErr = m.granted(access.From(ctx).Grant, left, tables, lagErr)
	report := &Report{Tables: tables, Spool: left.spool, Lags: append([]Lag{}, left.lags...), Warnings: []Warning{}}
	if lagErr != nil {
		report.Warnings = append(report.Warnings, Warning{Code: "lag_unknown", Message: fmt.Sprintf("Lag cannot be measured: %v. Check the store and its permissions.", lagErr)})
	}
	if table != "" {
		report.Lags = slices.DeleteFunc(report.Lags, func(lag Lag) bool { return !m.mayFeed(lag, &tables[0]) })
	}
	for _, lag := range report.Lags {
		report.Warnings = append(report.Warnings, lagWarnings(lag, m.Now())...)
	}
	if table == "" {
		report.Warnings = append(report.Warnings, m.leavingWarnings(ctx)...)
	}
	report.addSources(left.sources, table != "", m.Now())
	report.Healthy = onlyAdvice(report.Warnings) && !slices.ContainsFunc(tables, func(t Table) bool { return !t.Healthy })
	return report, ctx.Err()
}

func (m *Monitor) tablesOf(ctx context.Context, only string, scrape bool) ([]string, error) {
	switch {
	case only != "":
		return []string{only}, nil
	case scrape:
		return m.TableNames(ctx)
	}
	return m.Lake.Tables(ctx)
}

// measureTables gives a table that fails, or that ctx's end overtakes, a warning in place of its figures.
func (m *Monitor) measureTables(ctx context.Context, names []string, scrape bool) (tables []Table, failures []error) {
	tables, failures = make([]Table, len(names)), make([]error, len(names))
	sample := filesToSample(len(names), scrape)
	fanout.Each(len(names), parallel, func(i int) {
		var held *memo[Table]
		if scrape {
			held = m.tableMemo(names[i])
		}
		tables[i], failures[i] = held.get(m.Now(), func() (Table, error) { return m.measure(ctx, names[i], sample) }, quietTable)
		switch {
		case failures[i] != nil && ctx.Err() != nil:
			tables[i] = slow(names[i])
		case failures[i] != nil:
			tables[i] = unreadable(names[i], failures[i])
		}
	})
	return tables, failures
}

func (m *Monitor) measure(ctx context.Context, name string, sample int) (Table, error) {
	view, err := m.Lake.View(ctx, name)
	if err != nil {
		return Table{}, err
	}
	now := m.Now()
	t := Table{Table: name, Status: view.Status(), PublishEverySeconds: view.Config().Publish.Interval().Seconds()}
	t.topic = tables.ParseSource(view.Config().Source).Topic
	t.source, _ = cut.ParseLabel(view.Config().Source)
	for _, format := range t.Status.Publishing {
		p := Publishing{PublishStatus: format}
		if p.Behind > 0 {
			p.BehindSeconds = secondsSince(p.Oldest.Time(), now)
		}
		t.Publishing = append(t.Publishing, p)
	}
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
			if entry.Total() > 0 {
				t.recentCommits++
			}
		}
		t.ChangesPerSecond /= rateWindow.Seconds()
	}
	damage, err := damageWarnings(ctx, name, view, sample)
	if err != nil {
		return Table{}, err
	}
	t.Warnings = append(tableWarnings(&t, view.Config(), now), damage...)
	t.Warnings = append(t.Warnings, m.hideAdvice(ctx, name, view)...)
	t.Healthy = onlyAdvice(t.Warnings)
	return t, nil
}

func onlyAdvice(warnings []Warning) bool {
	return !slices.ContainsFunc(warnings, func(w Warning) bool { return !w.Advice })
}

// measureBacklog returns what it can, whatever else fails.
func (m *Monitor) measureBacklog(ctx context.Context) (left backlog, _ error) {
	stored, _, failures := m.readLags(ctx)
	spoolErrors := map[string]Lag{}
	for _, lag := range m.merge(stored, m.pending()) {
		// A spool's error counts while records wait, or if it is about one that was refused.
		if lag.Kind == SpoolLag && lag.Records == 0 {
			spoolErrors[lag.Name] = lag
		} else {
			left.lags = append(left.lags, lag)
		}
	}
	topics, err := m.Spool.Backlogs(ctx)
	failures = errors.Join(failures, err)
	left.sources, err = m.readSources(ctx)
	failures = errors.Join(failures, err)
	for _, topic := range topics {
		age := secondsSince(topic.Oldest, m.Now())
		left.spool = Spool{Depth: left.spool.Depth + topic.Records, OldestSeconds: max(left.spool.OldestSeconds, age)}
		failed := spoolErrors[topic.Topic]
		if slices.ContainsFunc(left.lags, func(lag Lag) bool { return lag.id() == lagID{SpoolLag, topic.Topic} }) {
			continue
		}
		left.lags = append(left.lags, Lag{
			Kind: SpoolLag, Name: topic.Topic, Table: failed.Table, Records: int64(topic.Records), Seconds: age, Error: failed.Error,
		})
	}
	for _, source := range m.Sources {
		lags, err := source(ctx)
		left.lags, failures = append(left.lags, lags...), errors.Join(failures, err)
	}
	return left, failures
}

// secondsSince is never negative, though then may be by another machine's clock.
func secondsSince(then, now time.Time) float64 {
	return max(now.Sub(then), 0).Round(time.Millisecond).Seconds()
}
