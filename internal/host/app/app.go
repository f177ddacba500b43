// Package app joins the settings to the parts that handlers and verbs work with.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/cdclake/cdclake/internal/host/scratch"
	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/spool"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/stream"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// App is one replica.
type App struct {
	Settings *settings.Settings
	Tables   *tables.Set
	Lake     *lake.Lake
	Ingest   *ingest.Service
	Spool    *spool.Spool
	Status   *status.Monitor
	// Catalog reads the definitions of scans and streams.
	Catalog *catalog.Reader
	// Watcher polls the tables that have followers.
	Watcher *query.Watcher
	// Scratch holds what SQL keeps on the disk.
	Scratch *scratch.Folder
	Log     *slog.Logger
	Metrics *prometheus.Registry
	Now     func() time.Time
	// Stopping is closed when the process is told to stop: answers that wait or follow should then end.
	Stopping <-chan struct{}

	// written holds the names of the tables that took a batch from this process.
	written sync.Map
	// observe is told of each such batch.
	observe func(table string, result lakefmt.Result)
}

// Options replaces some parts of an [App]. The zero value is ready for use.
type Options struct {
	// Store stands in for the one that the settings name.
	Store storage.Store
	// Tables edits the settings of the tables, as a verb's flags do.
	Tables func(*tables.Set) (*tables.Set, error)
	Now    func() time.Time
	// Log defaults to none.
	Log *slog.Logger
	// Background lets the lake publish and checkpoint beside the callers. The owner must then call Close.
	Background bool
}

// New makes no request to the store. The app is stopping once ctx is done.
func New(ctx context.Context, s *settings.Settings, opts Options) (a *App, err error) {
	a = &App{
		Settings: s, Log: cmp.Or(opts.Log, slog.New(slog.DiscardHandler)), Now: opts.Now,
		Metrics: prometheus.NewRegistry(), Stopping: ctx.Done(), Watcher: new(query.Watcher), Scratch: scratch.New(os.TempDir()),
	}
	if a.Now == nil {
		a.Now = time.Now
	}
	if a.Tables, err = loadTables(s, opts.Tables); err != nil {
		return nil, err
	}
	if err := checkGrants(s, a.Tables); err != nil {
		return nil, err
	}
	lakeOptions := lake.Options{Memory: s.Memory, DiskCache: s.DiskCache, Lease: s.Lease, Now: a.Now, Background: opts.Background, Log: a.Log}
	lakeOptions.MaskKey = string(s.MaskKey)
	requests := countRequests(a.Metrics)
	if opts.Store != nil {
		opts.Store = storage.Counted(opts.Store, requests)
	} else if opts.Store, lakeOptions.Elsewhere, err = openStores(s, requests); err != nil {
		return nil, err
	}
	a.Catalog = catalog.NewReader(opts.Store)
	count := countBatches(a.Metrics)
	a.observe = func(table string, result lakefmt.Result) {
		count(table, result)
		a.Wrote(table)
	}
	a.Lake = lake.Open(opts.Store, lakeOptions)
	watchMemory(a.Metrics, a.Lake.Account())
	a.Ingest, err = ingest.New(a.Lake, ingest.Options{
		Tables: a.Tables, Memory: s.Memory, Registry: string(s.Registry), Placeholder: s.Placeholder, UnchangedHeader: s.UnchangedHeader,
		Observe: a.observe,
	})
	if err != nil {
		return nil, err
	}
	a.Spool = spool.New(opts.Store, a.Ingest, spool.Options{
		BatchBytes: s.Memory / 16 / spool.Topics, Configured: s.Tables != "" || s.Shorthand.Name != "", Drained: a.drained,
		PublishLater: !s.PublishNow, Account: a.Lake.Account(), Mask: a.Ingest.MaskRecord, Grants: s.Tokens.Named(),
	})
	a.Status = &status.Monitor{Lake: a.Lake, Spool: a.Spool, Now: a.Now, Route: a.Tables.Route, Sources: []status.LagSource{stream.Lags(a.Lake, a.Catalog, a.Now)}}
	a.Status.Grants = s.Tokens.Named()
	a.Metrics.MustRegister(a.Status, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return a, nil
}

func loadTables(s *settings.Settings, edit func(*tables.Set) (*tables.Set, error)) (*tables.Set, error) {
	set, err := tables.Load(s.Tables)
	if one := s.Shorthand; err == nil && one.Name != "" {
		set, err = set.Only(one.Name, tables.Override{Key: one.RecordKey, Partition: one.PartitionPath, Precombine: one.PrecombineKey})
	}
	if err == nil && edit != nil {
		return edit(set)
	}
	return set, err
}

// drained passes a failure of the spool on to the status, since its sender was answered long ago.
func (a *App) drained(topic string, err error) {
	lag := status.Lag{Kind: status.SpoolLag, Name: topic}
	if err != nil {
		lag.Error = err.Error()
		if named, ok := errors.AsType[*spool.TableError](err); ok {
			lag.Table = named.Table
		}
		if errors.Is(err, spool.ErrRefused) {
			lag.Records = 1
		}
		a.Log.Error("spooled records cannot be committed: cdclake status says why", "topic", topic)
	}
	a.Status.SetLags(lag)
}

// Wrote tells this process's followers and metrics that it has written to a table, so that they look at once.
func (a *App) Wrote(table string) {
	a.written.Store(table, true)
	a.Watcher.Wake(table)
	a.Status.Changed(table)
}

// View returns a table as it is now. The error for an unknown one suggests the nearest name.
func (a *App) View(ctx context.Context, name string) (*lake.View, error) {
	view, err := a.Lake.View(ctx, name)
	return view, a.Suggest(ctx, name, err)
}

// Suggest adds the nearest table's name to an ErrNoTable. Other errors, and nil, pass through.
func (a *App) Suggest(ctx context.Context, name string, err error) error {
	if !errors.Is(err, lakefmt.ErrNoTable) {
		return err
	}
	names, _ := a.Lake.Tables(ctx) // without the list there is just no hint
	return fmt.Errorf("%w%s", err, nearmatch.Hint(name, names))
}
