package cli

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	ingestor "github.com/cdclake/cdclake/functions/cdc-ingestor"
	cdcquery "github.com/cdclake/cdclake/functions/cdc-query"
	cdcsql "github.com/cdclake/cdclake/functions/cdc-sql"
	cdcsync "github.com/cdclake/cdclake/functions/cdc-sync"
	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/httpapi"
	"github.com/cdclake/cdclake/internal/host/server"
)

func (c *console) serveVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run all functions and their schedules in one process",
		Long: `Run all functions at the paths of an OpenFaaS gateway, with their schedules, /healthz and /metrics.
On any address but a loopback one it needs a token, or LAKE_AUTH=none.`,
		Example: `  cdclake serve
  curl --data-binary @events.jsonl localhost:8080/function/cdc-ingestor
  LAKE_WRITE_TOKEN_FILE=token cdclake serve --listen :8080 --lake s3://bucket/lake`,
		Args: takes, ValidArgsFunction: cobra.NoFileCompletions,
	}
	address := cmd.Flags().String("listen", "127.0.0.1:8080", "the address to listen on")
	noCron := cmd.Flags().Bool("no-cron", false, "run the compactor, the cleaner and streams only when they are called")
	publishFlag(cmd, "the spool and streams")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.serve(cmd.Context(), *address, !*noCron) }
	return cmd
}

// functions are those that every installation has. A sync is either cdc-sync or the verb.
var functions = []server.Function{ingestor.Function, cdcquery.Function, cdcsql.Function, compactor.Function, cleaner.Function}

func (c *console) serve(ctx context.Context, address string, cron bool) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	mounted := functions
	if a.Settings.Source.URL != "" {
		mounted = append(slices.Clip(mounted), cdcsync.Function)
	}
	serve, err := listen(a, address, cron, mounted...)
	if err != nil {
		return err
	}
	return serve(ctx)
}

// listen takes an address, and returns the function that serves on it until its context is done.
func listen(a *app.App, address string, cron bool, mounted ...server.Function) (func(context.Context) error, error) {
	gateway, err := server.Gateway(a, mounted...)
	if err != nil {
		return nil, err
	}
	tcp, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w: write an address such as 127.0.0.1:8080", err)
	}
	if err := server.RequireToken(a.Settings, httpapi.Read); err != nil {
		if !tcp.IP.IsLoopback() {
			return nil, fmt.Errorf("%s is not a loopback address: %w", address, err)
		}
		gateway.Handler = httpapi.LocalOnly(gateway.Handler)
	}
	listener, err := net.ListenTCP("tcp", tcp)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen", err)
	}
	url := "http://" + listener.Addr().String()
	a.Log.Info("listening", "address", listener.Addr().String(), "page", url+server.PagePath, "memory", a.Settings.Memory, "disk_cache", a.Settings.DiskCache)
	return func(ctx context.Context) error {
		var schedules sync.WaitGroup
		defer schedules.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		if cron {
			schedules.Go(func() { gateway.RunSchedules(ctx) })
		}
		return gateway.Serve(ctx, listener)
	}, nil
}
