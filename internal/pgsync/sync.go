// Package pgsync keeps a lake's tables equal to a PostgreSQL database's, by its logical replication.
//
// Three rules make that exact:
//
//   - Each commit moves the table's mark, by compare-and-set, to the last change in it (progress.go). So a change
//     that the server sends again is skipped, and a sync that has stalled cannot commit over its successor.
//   - The slot is acknowledged only up to a cursor that is stored, with the cut, after the tables have committed (round.go).
//   - A table that is being copied takes only the transactions that the copy's snapshot sees, and is copied
//     only once it has them all (wave.go). So a copied row falls into its place among its key's changes.
//
// Whatever events cannot show, such as a renamed column or a gap, is mended by copying the table again (layout.go).
package pgsync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Options says what to sync, and how.
type Options struct {
	Lake   *lake.Lake
	Tables *tables.Set
	// URL may hold a password. Name tells the source from the lake's others, and is by default the database's.
	URL, Name string
	// Include and Exclude are patterns of schema.table, in which * is a wildcard. With no Include, all tables are included.
	// With neither, those of the source's last run apply.
	Include, Exclude []string
	// Memory is the process's budget in bytes.
	Memory int64
	// CommitRate is commits a second over all tables, or zero for no limit.
	CommitRate float64
	PublishNow bool
	// Once stops the run when it has caught up. Budgeted means that Stop is the end of a time budget.
	Once, Budgeted bool
	// Stop, once closed, makes the run store what it has read and return.
	Stop <-chan struct{}
	Log  *slog.Logger
	// Wrote, if set, is called after each commit, from any goroutine.
	Wrote func(table string, result lakefmt.Result)
}

// Report says what a run did.
type Report struct {
	Source string `json:"source"`
	// Changes counts those that the stream brought, and Copied the rows that copies read.
	Changes  int64 `json:"changes"`
	Copied   int64 `json:"copied"`
	CaughtUp bool  `json:"caught_up"`
	// Busy means that another sync had the slot throughout.
	Busy  bool       `json:"busy"`
	Cut   uint64     `json:"cut"`
	Notes []cut.Note `json:"notes"`
}

// Sync is one source. Its methods must not run at the same time.
type Sync struct {
	Options
	db               *postgres.DB
	include, exclude []*regexp.Regexp
	report           Report
	// failures counts the sessions that have failed since one last got well under way.
	failures int
	// vetted means that the patterns have passed vetPatterns.
	vetted bool
}

// New makes no connection. The caller closes the Sync.
func New(opts Options) (*Sync, error) {
	db, err := postgres.Open(opts.URL)
	if err != nil {
		return nil, err
	}
	s := &Sync{Options: opts, db: db}
	if s.Name == "" {
		s.Name = tables.NameAfter(db.Name())
	}
	if tables.CheckName(s.Name) != nil {
		db.Close()
		return nil, lakefmt.Errorf(lakefmt.ErrInvalid, "the source's name is %.100q: write up to 200 letters, digits, _ or -", s.Name)
	}
	s.Log = s.Log.With("source", s.Name)
	return s, nil
}

// Close ends the connections.
func (s *Sync) Close() { s.db.Close() }

// LakeName returns the name of the lake's table for one of the database's.
func LakeName(set *tables.Set, t *postgres.Table) string {
	if name := set.Route(t.Path()); name != "" {
		return name
	}
	if t.Schema == "public" {
		return tables.NameAfter(t.Name)
	}
	return tables.NameAfter(t.Path())
}

var errBusy = errors.New("another sync is reading the slot")

// maxFailures is how many in a row end a run that is meant to end.
const maxFailures = 8

// Run follows the database until Stop, or with Once until it has caught up. It outlasts an outage of the server or of
// the store, and waits for another sync to end. Its error is one that somebody has to mend.
func (s *Sync) Run(ctx context.Context) (Report, error) {
	s.report, s.failures = Report{Source: s.Name, Notes: []cut.Note{}}, 0
	if err := s.db.Connect(ctx); err != nil {
		return s.report, err
	}
	pauses := backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: 5 * time.Second}
	for {
		wasBusy := s.report.Busy
		err := s.runSession(ctx)
		s.report.Busy = errors.Is(err, errBusy)
		switch {
		case err == nil || ctx.Err() != nil || isLasting(err):
			return s.report, err
		case s.report.Busy && !wasBusy:
			s.Log.Log(ctx, s.routine(), "another sync is reading the slot: waiting for it to end")
		case !s.report.Busy:
			s.failures++
			if s.failures == 1 {
				pauses.Reset()
			}
			if s.failures >= maxFailures && (s.Once || s.Budgeted) {
				return s.report, err
			}
			s.Log.Warn("the sync was interrupted, and will go on", "error", err.Error())
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return s.report, ctx.Err()
		case <-s.Stop:
			if s.report.Busy {
				return s.report, nil
			}
			return s.report, fmt.Errorf("the sync ended before it could go on: %w", err)
		}
	}
}

// routine is the level of what any run logs. A function makes a run at each call, which would repeat it every minute.
func (s *Sync) routine() slog.Level {
	if s.Budgeted {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// isLasting reports an error that trying again cannot mend.
func isLasting(err error) bool {
	return slices.ContainsFunc([]error{lakefmt.ErrInvalid, lakefmt.ErrConflict, lakefmt.ErrCorrupt, storage.ErrDenied, storage.ErrUnconditional},
		func(kind error) bool { return errors.Is(err, kind) })
}
