package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/source/demo"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func (c *console) demoVerb() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Ingest a small shop's Debezium events, and show the table and its changes",
		Long:  "Ingest a small shop's Debezium events into the table " + demo.Table + ", and show its rows and changes.\nA second run sends the same events, which are dropped as replays.",
		Example: `  cdclake demo
  cdclake demo --lake s3://bucket/trial`,
		Args: takes, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.demo(cmd.Context()) },
	}
}

func (c *console) demo(ctx context.Context) error {
	a, err := c.openWith(ctx, func(*tables.Set) (*tables.Set, error) { return demo.Settings() })
	if err != nil {
		return err
	}
	if err := c.demoIngest(ctx, a); err != nil {
		return err
	}
	view, err := a.View(ctx, demo.Table)
	if err != nil {
		return err
	}
	if err := c.demoRows(ctx, view); err != nil {
		return err
	}
	if err := c.demoChanges(ctx, view); err != nil {
		return err
	}
	c.demoNext(a)
	return c.demoDuckDB(ctx, a)
}

func (c *console) heading(text string) { c.printf("\n%s\n\n", c.paint(bold, render.Printable(text))) }

func (c *console) demoIngest(ctx context.Context, a *app.App) error {
	at := a.Now()
	if view, err := a.View(ctx, demo.Table); err == nil && len(view.Schemas()) > 0 {
		at = view.Schemas()[0].Instant.Time() // the same positions at a much later time would mean a restored database
	}
	c.heading("1. A tea shop's database changes, and Debezium sends the events")
	for _, records := range demo.Batches(at) {
		answer, err := a.Ingest.Records(ctx, ingest.Request{}, records)
		if err != nil {
			return err
		}
		if len(answer.Commits) == 0 {
			c.printf("%s → replays of an earlier run, so nothing changes\n", counted(answer.Received, "event"))
		}
		for _, commit := range answer.Commits {
			c.printf("%s → commit %s: %d inserted, %d updated, %d deleted\n",
				counted(answer.Received, "event"), commit.Instant, commit.Inserted, commit.Updated, commit.Deleted)
		}
	}
	return nil
}

func (c *console) demoRows(ctx context.Context, view *lake.View) error {
	c.heading("2. " + demo.Table + " is now an Apache Hudi table that equals the database")
	rows, err := render.NewRows(view.Schema())
	if err != nil {
		return err
	}
	var table [][]string
	for record, err := range view.Rows(ctx, lakefmt.RowQuery{AsOf: lakefmt.Latest}) {
		if err != nil {
			return err
		}
		cells, err := rows.Cells(record.Row)
		if err != nil {
			return err
		}
		table = append(table, cells)
	}
	slices.SortFunc(table, slices.Compare)
	return c.printTable(rows.Names(), table)
}

// demoChanges shows what followed the first commit, which is the snapshot.
func (c *console) demoChanges(ctx context.Context, view *lake.View) error {
	from, _ := view.Earliest()
	for change, err := range view.Changes(ctx, lakefmt.ChangeQuery{After: from, Through: view.Instant()}) {
		if err != nil {
			return err
		}
		from = change.Instant
		break
	}
	c.heading("3. Every change between the instants " + from.String() + " and " + view.Instant().String())
	changes, err := render.NewChanges(render.Table{Name: demo.Table, Schema: view.Schema(), Key: view.Config().Key}, render.Native)
	if err != nil {
		return err
	}
	for change, err := range view.Changes(ctx, lakefmt.ChangeQuery{After: from, Through: view.Instant()}) {
		if err != nil {
			return err
		}
		line, err := changes.AppendDiff(nil, change, render.Palette(c.color))
		if err != nil {
			return err
		}
		c.printf("%s\n", strings.TrimSuffix(string(line), "\n"))
	}
	return nil
}

func (c *console) demoNext(a *app.App) {
	c.heading("4. Try next")
	program := shellescape.Quote(os.Args[0])
	if strings.Contains(os.Args[0], "/go-build") { // the binary is a temporary file of go run
		program = "go run ./cmd/cdclake"
	}
	if a.Settings.LakeURL != defaultLake {
		program += " --lake " + shellescape.Quote(a.Settings.LakeURL)
	}
	for _, next := range [][2]string{
		{"changes " + demo.Table + " --key 1003", "one order's history"},
		{"changes " + demo.Table + " --net", "one net change for each order"},
		{"compact --force", "merge the logs into Parquet files"},
		{"status", "the health of the lake"},
		{"serve", "the HTTP API, and a web page at http://127.0.0.1:8080"},
	} {
		c.printf("%s %-31s %s\n", render.Printable(program), next[0], c.paint(dim, "# "+next[1]))
	}
}

func (c *console) demoDuckDB(ctx context.Context, a *app.App) error {
	table, err := a.Lake.Table(demo.Table)
	if err != nil {
		return err
	}
	if _, err := table.Publish(ctx); err != nil {
		return err
	}
	metadata, _, err := table.IcebergMetadata(ctx)
	if errors.Is(err, lakefmt.ErrNoTable) {
		c.heading("5. DuckDB cannot open it: " + err.Error())
		return nil
	}
	if err != nil {
		return err
	}
	c.heading("5. It is an Iceberg and a Delta table too. Paste this into DuckDB")
	folder := metadata[:strings.LastIndex(metadata, lake.IcebergFolder)] + lake.IcebergFolder
	c.printf("INSTALL avro; INSTALL iceberg; LOAD iceberg;\n")
	if strings.HasPrefix(folder, "s3://") {
		c.printf("%s\n", c.paint(dim, "-- with CREATE SECRET for the bucket's keys, as docs/engines.md shows"))
	}
	c.printf("FROM iceberg_scan('%s');\n", render.Printable(strings.ReplaceAll(folder, "'", "''")))
	return nil
}
