// Package pgcheck compares a lake's tables with a PostgreSQL database's while both change, and mends the lake.
//
//   - Each side is read once, and its rows are summed into buckets by the hash of their keys, so no order is needed.
//     The keys whose rows differ in the buckets that differ are suspects (sift.go).
//   - A suspect is a difference only if it stayed the same on both sides while the lake got past the moment at which
//     the database was read (trial.go). What proves that depends on who feeds the table (feeder.go).
//   - A repair is written only for such rows, only if the feed shows no change of them since, and is then checked like any row (repair.go).
package pgcheck

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/sleep"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Options says what to compare, and how.
type Options struct {
	Lake   *lake.Lake
	Tables *tables.Set
	// URL may hold a password.
	URL string
	// Table is one of the lake's, or empty for all. SourceTable names its table in the database, where the lake cannot tell.
	Table, SourceTable string
	// Memory is the process's budget in bytes.
	Memory int64
	// Wait is how long a lake that gets no further is waited for.
	Wait time.Duration
	// Show is how many of a table's differences are listed.
	Show   int
	Repair bool
	// CaughtUp is the user's word that a table which no sync feeds has no changes on their way, once none arrives.
	CaughtUp bool
	// Doing is told what the check is busy with.
	Doing func(format string, args ...any)
}

type checker struct {
	Options
	db       *postgres.DB
	identity postgres.Identity
	catalog  []*postgres.Table
	// stalls has when each feeder was last seen to move, so that one that has stopped is waited for only once.
	stalls map[string]*stall
}

// Run passes on a report for each table. An error of one table is in its report, unless Options.Table names it.
func Run(ctx context.Context, opts Options, emit func(*Report) error) (err error) {
	c := &checker{Options: opts, stalls: map[string]*stall{}}
	if c.db, err = postgres.Open(opts.URL); err != nil {
		return err
	}
	defer c.db.Close()
	if err := c.connect(ctx); err != nil {
		return err
	}
	if c.Table != "" {
		report, err := c.check(ctx, c.Table)
		if err != nil {
			return err
		}
		return emit(report)
	}
	return c.checkAll(ctx, emit)
}

func (c *checker) connect(ctx context.Context) (err error) {
	if err := c.db.Connect(ctx); err != nil {
		return err
	}
	if c.identity, err = c.db.Identity(ctx); err != nil {
		return err
	}
	if c.identity.Standby {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%s is a standby, which may be behind the lake: give the URL of its primary", c.db)
	}
	c.catalog, err = c.db.Tables(ctx)
	return err
}

// isView leaves a table that cannot be read to its own check, which reports that.
func (c *checker) isView(ctx context.Context, name string) bool {
	table, err := c.Lake.Table(name)
	if err != nil {
		return false
	}
	config, _, err := table.Describe(ctx)
	return err == nil && config.Source == tables.ViewSource
}

func (c *checker) checkAll(ctx context.Context, emit func(*Report) error) error {
	names, err := c.Lake.Tables(ctx)
	if err != nil {
		return err
	}
	paired := map[string]bool{}
	for _, name := range names {
		if c.isView(ctx, name) {
			continue
		}
		report, err := c.check(ctx, name)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			report.Outcome, report.Note = Failed, err.Error()
		}
		if report.Outcome != OnlyInLake {
			paired[report.Source] = true
		}
		if err := emit(report); err != nil {
			return err
		}
	}
	stopped, err := c.stoppedTables(ctx)
	if err != nil {
		return err
	}
	if len(paired) == 0 && len(stopped) == 0 {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "no table of the lake is known to come from %s: check the lake and the URL, or name a TABLE and its --source-table", c.db)
	}
	for _, t := range c.catalog {
		if paired[t.Path()] {
			continue
		}
		report := &Report{Source: t.Path(), Outcome: OnlyInDatabase, Note: "No table of the lake is known to hold it. It may be new, or left out on purpose."}
		if why := stopped[t.Path()]; why != "" {
			report.Outcome, report.Note = Failed, why
		}
		if err := emit(report); err != nil {
			return err
		}
	}
	return nil
}

// errReshaped means that the lake's table has other columns than when its check began.
var errReshaped = errors.New("the table's columns changed while it was read")

// check starts a table over if DDL or the cleaner cuts it short. It returns a report with an error too.
func (c *checker) check(ctx context.Context, name string) (*Report, error) {
	const tries = 4
	var repaired int64
	for try := 1; ; try++ {
		report := &Report{Table: name, Repaired: repaired}
		err := c.checkOnce(ctx, report)
		if !errors.Is(err, postgres.ErrAltered) && !errors.Is(err, errReshaped) && !errors.Is(err, lakefmt.ErrRetry) {
			return report, err
		}
		if try == tries {
			return report, fmt.Errorf("table %s: %w: check it again once that is over", name, err)
		}
		repaired = report.Repaired
		if c.catalog, err = c.db.Tables(ctx); err != nil {
			return report, err
		}
	}
}

// table is one of the lake's, paired with the database's.
type table struct {
	*checker
	*plan
	handle *lake.Table
	feeder feeder
	report *Report
	// refusal says why the table cannot be repaired, or is empty.
	refusal string
}

func (c *checker) checkOnce(ctx context.Context, report *Report) error {
	handle, err := c.Lake.Table(report.Table)
	if err != nil {
		return err
	}
	view, err := handle.View(ctx)
	if err != nil {
		return err
	}
	t := &table{checker: c, handle: handle, report: report}
	source, err := t.pair(ctx, view)
	if source == nil || err != nil {
		return err
	}
	if copying, err := t.feeder.isCopying(ctx); copying || err != nil {
		return err
	}
	if t.plan, err = newPlan(ctx, c.db, view, source); err != nil {
		return err
	}
	report.Uncompared = t.uncompared
	if t.whyUnkeyed != "" {
		t.refusal = t.whyUnkeyed + ", so rows are compared whole and cannot be repaired. Give the table the database's key and types in the tables file, and run cdclake apply --rewrite."
	}
	c.Doing("reading %s and %s", report.Table, report.Source)
	if err := t.sift(ctx, view); err != nil {
		return err
	}
	report.conclude(c.Repair)
	return nil
}

// pause waits, unless the context ends first.
func pause(ctx context.Context, d time.Duration) error {
	sleep.For(ctx, d)
	return ctx.Err()
}
