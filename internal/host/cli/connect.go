package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cdclake/cdclake/functions/cleaner"
	"github.com/cdclake/cdclake/functions/compactor"
	"github.com/cdclake/cdclake/internal/host/server"
	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/internal/source/connect"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// connectFlags is the connector's configuration, and the flags that still have to be parsed into it.
type connectFlags struct {
	connect.Config
	gateway           connect.GatewayConfig
	fromOffsets       []string
	batchSize, listen string
	noCron            bool
}

func (c *console) connectVerb() *cobra.Command {
	f := &connectFlags{Config: connect.Defaults()}
	cmd := &cobra.Command{
		Use:   "connect",
		Short: "Read Kafka topics into the lake, through a gateway or directly",
		Long: `Read Kafka topics in batches, and commit their offsets once the lake has them.

Batches go to the ingestor behind --gateway or, if a lake is named, straight into it; then the compactor
and the cleaner run here too. Hudi's readers see a commit within its table's publish.every. With no topics
given, they come from the ingestor's topic annotation, or from the tables file. The secrets are
$LAKE_WRITE_TOKEN, $KAFKA_SASL_PASSWORD and, to read annotations, $BASIC_AUTH_PASSWORD.`,
		Example: `  cdclake connect --brokers localhost:9092 --topics 'postgres.public.*' --lake ./lake
  cdclake connect --brokers kafka:9092 --gateway http://gateway.openfaas:8080
  cdclake connect --brokers kafka:9093 --topics orders --tls --sasl SCRAM-SHA-512 --sasl-user cdclake
  cdclake connect --brokers kafka:9092 --topics orders --from-offset orders:0=150`,
		Args: takes, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			flags := cmd.Flags()
			if flags.Changed("gateway") && flags.Changed("lake") {
				return errors.New("--gateway and --lake are two ways to write: keep one")
			}
			if err := f.parse(); err != nil {
				return err
			}
			if c.env.Variables["LAKE_URL"] != "" && !flags.Changed("gateway") {
				return c.connectToLake(cmd.Context(), f)
			}
			return c.connectToGateway(cmd.Context(), f)
		},
	}
	f.declare(cmd.Flags())
	publishFlag(cmd, "the connector")
	return cmd
}

func (f *connectFlags) declare(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringSliceVar(&f.Kafka.Brokers, "brokers", nil, "Kafka's brokers, as HOST:PORT")
	flags.StringSliceVar(&f.Topics, "topics", nil, "topics to read; * is a wildcard")
	flags.StringVar(&f.Pattern, "topic-pattern", "", "a regular expression for whole topic names")
	flags.StringVar(&f.Group, "group", f.Group, "the consumer group; use one for each lake")
	flags.StringSliceVar(&f.fromOffsets, "from-offset", nil, "go on after a gap: earliest, TOPIC=earliest or TOPIC:PARTITION=OFFSET")
	flags.StringVar(&f.gateway.URL, "gateway", "http://127.0.0.1:8080", "the OpenFaaS gateway, or cdclake serve")
	flags.StringVar(&f.gateway.Function, "function", "cdc-ingestor", "the ingestor's name")
	flags.IntVar(&f.BatchRecords, "batch-records", f.BatchRecords, "the most records in a batch")
	flags.StringVar(&f.batchSize, "batch-size", humanize.IBytes(uint64(f.BatchBytes)), "the most bytes in a batch")
	flags.DurationVar(&f.BatchWait, "batch-wait", f.BatchWait, "how long a record waits for its batch to fill")
	flags.Float64Var(&f.CommitRate, "commit-rate", f.CommitRate, "commits a second over all tables; 0 for no limit")
	flags.BoolVar(&f.noCron, "no-cron", false, "with --lake, do not run the compactor and the cleaner")
	flags.IntVar(&f.Concurrency, "concurrency", f.Concurrency, "the most batches in flight, one for each topic")
	flags.DurationVar(&f.Timeout, "timeout", f.Timeout, "how long to wait for a batch's answer")
	flags.BoolVar(&f.Kafka.TLS, "tls", false, "reach Kafka over TLS")
	flags.StringVar(&f.Kafka.CA, "tls-ca", "", "a PEM file of the authorities to trust, in place of the system's")
	flags.StringVar(&f.Kafka.Cert, "tls-cert", "", "a PEM file with the client's certificate")
	flags.StringVar(&f.Kafka.Key, "tls-key", "", "a PEM file with that certificate's key")
	flags.StringVar(&f.Kafka.Mechanism, "sasl", "", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	flags.StringVar(&f.Kafka.User, "sasl-user", "", "the SASL user")
	flags.StringVar(&f.listen, "listen", "", "an address for /metrics and /healthz")
}

func (f *connectFlags) parse() error {
	size, err := humanize.ParseBytes(f.batchSize)
	switch {
	case err != nil || size == 0 || size > math.MaxInt32/2:
		return fmt.Errorf("--batch-size is %q: write a size such as 8MiB, below 1GiB", f.batchSize)
	case f.BatchRecords < 1 || f.Concurrency < 1 || f.Timeout <= 0:
		return errors.New("--batch-records, --concurrency and --timeout must be above zero")
	case f.CommitRate < 0 || math.IsNaN(f.CommitRate):
		return fmt.Errorf("--commit-rate is %v: write commits a second, such as 4 or 0.5, or 0 for no limit", f.CommitRate)
	case f.Group == "":
		return errors.New("--group is empty: name the consumer group that keeps the offsets")
	}
	f.BatchBytes = int(size)
	f.Skips, err = connect.ParseSkips(f.fromOffsets...)
	return err
}

func (c *console) connectToGateway(ctx context.Context, f *connectFlags) error {
	s, err := c.settings()
	if err != nil {
		return err
	}
	f.gateway.Token, f.gateway.PublishNow = string(s.WriteToken), s.PublishNow
	f.gateway.User, f.gateway.Password = s.Connect.GatewayUser, string(s.Connect.GatewayPassword)
	gateway, err := connect.NewGateway(f.gateway)
	if err != nil {
		return err
	}
	f.Log, f.Discover = c.logger(s), gateway.Discover
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return f.run(ctx, s, registry, gateway)
}

func (c *console) connectToLake(ctx context.Context, f *connectFlags) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	f.Log, f.Share = a.Log, a.Lake.Account().OpenLasting(account.Receiving)
	defer f.Share.Close()
	if len(f.Topics) == 0 && f.Pattern == "" {
		f.Topics = a.Tables.Topics()
	}
	services, err := server.Gateway(a, compactor.Function, cleaner.Function)
	if err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	background.Go(func() { a.Status.Run(ctx) })
	if !f.noCron {
		background.Go(func() { services.RunSchedules(ctx) })
	}
	return f.run(ctx, a.Settings, a.Metrics, connect.Local{Ingest: a.Ingest, Status: a.Status, PublishNow: a.Settings.PublishNow})
}

func (f *connectFlags) run(ctx context.Context, s *settings.Settings, registry *prometheus.Registry, sink connect.Sink) error {
	f.Kafka.Password, f.Buffer, f.Metrics = string(s.Connect.SASLPassword), int(s.Memory/8), connect.NewMetrics(registry)
	if f.listen != "" {
		listener, err := net.Listen("tcp", f.listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		routes := http.NewServeMux()
		routes.Handle("GET /metrics", server.Metrics(registry, s.Tokens))
		routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
		metrics := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
		var serving sync.WaitGroup
		defer serving.Wait()
		defer metrics.Close()
		serving.Go(func() { _ = metrics.Serve(listener) }) // it ends with Close
	}
	return connect.Run(ctx, f.Config, sink)
}
