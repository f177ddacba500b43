package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/pgsync"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/source/cut"
)

type syncFlags struct {
	include, exclude             []string
	listen                       string
	once, resync, remove, noCron bool
}

func (c *console) syncVerb() *cobra.Command {
	var f syncFlags
	cmd := &cobra.Command{
		Use:   "sync [URL]",
		Short: "Copy a PostgreSQL database into the lake, and follow its changes",
		Long: `Copy a PostgreSQL database into the lake, and follow its changes by logical replication.

It makes two publications and a slot, and prints the SQL for whatever its role may not do. The slot holds back the
server's WAL while no sync runs, so end it with --remove when you are done. The compactor and the cleaner run here too.
Others on this machine can see a command's arguments, so give a password in $LAKE_SOURCE_URL or $PGPASSWORD.`,
		Example: `  cdclake sync postgres://app@localhost/shop --listen 127.0.0.1:8080
  cdclake sync postgres://app@db/shop --lake s3://bucket/lake --include 'sales.*' --exclude sales.sessions
  LAKE_SOURCE_URL_FILE=url.txt cdclake sync --once
  cdclake sync postgres://app@db/shop --remove`,
		Args: takesURL, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				c.setSource(args[0])
			}
			return c.sync(cmd.Context(), &f)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&f.include, "include", nil, "the tables to follow, as schema.table; * is a wildcard ($LAKE_SOURCE_INCLUDE)")
	flags.StringSliceVar(&f.exclude, "exclude", nil, "the tables to leave out ($LAKE_SOURCE_EXCLUDE)")
	flags.BoolVar(&f.once, "once", false, "stop when the lake has caught up")
	flags.StringVar(&f.listen, "listen", "", "an address for the API, the page and /metrics")
	settingFlag(flags, "name", "LAKE_SOURCE_NAME", "the source's name in the lake, by default the database's")
	settingFlag(flags, "commit-rate", "LAKE_COMMIT_RATE", "commits a second over all tables, by default 4; 0 for no limit")
	publishFlag(cmd, "the sync")
	flags.BoolVar(&f.noCron, "no-cron", false, "do not run the compactor, the cleaner and streams")
	flags.BoolVar(&f.resync, "resync", false, "after a lost slot: make a new one, copy again, and remove the rows that have gone")
	flags.BoolVar(&f.remove, "remove", false, "drop the slot and the publications, and keep the lake")
	cmd.MarkFlagsMutuallyExclusive("remove", "resync")
	return cmd
}

// takesURL is takes for arguments that must not be quoted, since a shell may have split a password.
func takesURL(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("there are %d arguments: write cdclake %s, with the URL and any pattern in quotes", len(args), cmd.Use)
	}
	return nil
}

// setSource lets a URL on the command line override the secret.
func (c *console) setSource(url string) {
	c.env.Variables["LAKE_SOURCE_URL"], c.env.Variables["LAKE_SOURCE_URL_FILE"] = url, ""
}

var errNoSource = errors.New("the database is not named: give its URL, as postgres://USER@HOST/DATABASE, or set LAKE_SOURCE_URL")

// lastRound is how long a sync that is told to stop may take to store what it has read.
const lastRound = 8 * time.Second

func (c *console) sync(ctx context.Context, f *syncFlags) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	opts := a.SyncOptions()
	if opts.URL == "" {
		return errNoSource
	}
	if f.include != nil {
		opts.Include = f.include
	}
	if f.exclude != nil {
		opts.Exclude = f.exclude
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	opts.Once, opts.Stop = f.once, ctx.Done()
	s, err := pgsync.New(opts)
	if err != nil {
		return err
	}
	defer s.Close()
	if f.remove {
		if err = s.Remove(ctx); err == nil {
			c.notef("The slot and the publications of source %s are removed. The lake keeps its tables.", s.Name)
		}
		return err
	}
	serve, err := beside(a, f)
	if err == nil && f.resync {
		err = s.Resync(ctx)
	}
	if err != nil {
		return err
	}
	group.Go(func() error { return serve(ctx) })
	storing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastRound, cancel) })()
	report, err := s.Run(storing)
	interrupted := ctx.Err()
	stop()
	switch served := group.Wait(); {
	case served != nil:
		return served
	case interrupted != nil && (f.once || errors.Is(err, context.Canceled)):
		return interrupted
	case err != nil:
		return err
	}
	return errors.Join(a.PublishWritten(), c.printSync(report, f.once))
}

// beside returns what runs beside the sync: the schedules, and with an address the API.
func beside(a *app.App, f *syncFlags) (func(context.Context) error, error) {
	if f.listen != "" {
		return listen(a, f.listen, !f.noCron, functions...)
	}
	services, err := server.Gateway(a, compactor.Function, cleaner.Function, cdcsql.Function)
	return func(ctx context.Context) error {
		if !f.noCron {
			services.RunSchedules(ctx)
		}
		return nil
	}, err
}

func (c *console) printSync(report pgsync.Report, once bool) (err error) {
	if c.pretty {
		for _, note := range report.Notes {
			c.printWarnings(strings.TrimPrefix(note.Table+": ", ": "), []status.Warning{{Message: note.Message, Advice: note.Advice}})
		}
		c.printf("Source %s: %s copied, and %s.\n", report.Source, counted(report.Copied, "row"), counted(report.Changes, "change"))
	} else {
		err = c.printJSON(report)
	}
	if once && slices.ContainsFunc(report.Notes, func(note cut.Note) bool { return note.Code == pgsync.Stopped }) {
		return errors.New("some tables are not being followed: their warnings say what to do")
	}
	return err
}
