// Package app joins the settings to the parts that handlers and verbs work with.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/settings"
	"github.com/cdclake/cdclake/internal/status"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// App is one replica.
type App struct {
	Settings *settings.Settings
	Lake     *lake.Lake
	Status   *status.Monitor
	Log      *slog.Logger
	Metrics  *prometheus.Registry
	Now      func() time.Time
	// Stopping is closed when the process is told to stop: answers that wait or follow should then end.
	Stopping <-chan struct{}
}

// Options replaces the parts of an [App] that touch the world. The zero value is ready for use.
type Options struct {
	// Store stands in for the one that the settings name.
	Store storage.Store
	Now   func() time.Time
	// Log defaults to none.
	Log *slog.Logger
}

// New makes no request to the store. The app is stopping once ctx is done.
func New(ctx context.Context, s *settings.Settings, opts Options) (*App, error) {
	a := &App{Settings: s, Log: opts.Log, Now: opts.Now, Metrics: prometheus.NewRegistry(), Stopping: ctx.Done()}
	if a.Log == nil {
		a.Log = slog.New(slog.DiscardHandler)
	}
	if a.Now == nil {
		a.Now = time.Now
	}
	if opts.Store == nil {
		var err error
		if opts.Store, err = openStore("LAKE_URL", s.LakeURL, s.S3); err != nil {
			return nil, err
		}
	}
	a.Lake = lake.Open(opts.Store, lake.Options{Memory: s.Memory, Lease: s.Lease, Now: a.Now})
	a.Status = &status.Monitor{Lake: a.Lake}
	return a, nil
}

// View returns a table as it is now. The error for an unknown one suggests the nearest name.
func (a *App) View(ctx context.Context, name string) (*lake.View, error) {
	table, err := a.Lake.Table(name)
	if err != nil {
		return nil, err
	}
	view, err := table.View(ctx)
	return view, a.Suggest(ctx, name, err)
}

// Suggest adds the nearest table's name to an ErrNoTable. Other errors, and nil, pass through.
func (a *App) Suggest(ctx context.Context, name string, err error) error {
	if !errors.Is(err, lakefmt.ErrNoTable) {
		return err
	}
	names, _ := a.Lake.Tables(ctx) // the hint is a courtesy
	return fmt.Errorf("%w%s", err, nearmatch.Hint(name, names))
}
