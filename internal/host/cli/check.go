package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/pgcheck"
	"github.com/cdclake/cdclake/internal/read/render"
)

func (c *console) checkVerb() *cobra.Command {
	var opts pgcheck.Options
	cmd := &cobra.Command{
		Use:   "check [TABLE]",
		Short: "Compare the lake with a PostgreSQL database, and mend it",
		Long: `Compare the lake's tables with a PostgreSQL database, name the rows and columns that differ, and exit with 1 if any do.

Both may be changing. It needs no running sync, works for tables that Debezium feeds too, and only reads the database.
Others on this machine can see a command's arguments, so give a password in $LAKE_SOURCE_URL or $PGPASSWORD.`,
		Example: `  cdclake check --source postgres://app@localhost/shop
  cdclake check orders --source postgres://app@localhost/shop --repair
  LAKE_SOURCE_URL_FILE=url.txt cdclake check sales --source-table shop.orders`,
	}
	table, flags := c.anyTable(cmd), cmd.Flags()
	takesTable := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		// No message may quote what could be a URL, or a part of one.
		switch {
		case len(args) > 1 || strings.ContainsAny(strings.Join(args, "")+table()+opts.SourceTable, ":@="):
			return errors.New("write cdclake check [TABLE] --source URL, with the URL in quotes")
		case strings.Contains(strings.Join(args, "")+table(), "."):
			return errors.New("TABLE is the lake's name, such as sales_orders for the database's sales.orders: see cdclake tables")
		case opts.Wait <= 0 || opts.Show < 0:
			return errors.New("--wait must be above zero, and --show at least zero")
		case opts.SourceTable != "" && len(args) == 0 && table() == "":
			return errors.New("--source-table needs the lake's TABLE too")
		}
		return takesTable(cmd, args)
	}
	flags.SortFlags = false
	flags.StringVar(&opts.URL, "source", "", "the database's URL ($LAKE_SOURCE_URL)")
	flags.StringVar(&opts.SourceTable, "source-table", "", "the database's table, as schema.table, where the lake cannot tell")
	flags.BoolVar(&opts.Repair, "repair", false, "mend the lake's rows, as ordinary changes")
	flags.BoolVar(&opts.CaughtUp, "caught-up", false, "for a quiet table that Debezium feeds: the connector and Kafka have no lag")
	flags.DurationVar(&opts.Wait, "wait", time.Minute, "how long to wait for a lake that gets no further")
	flags.IntVar(&opts.Show, "show", 20, "how many of a table's differences to list")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.Changed("source") {
			c.setSource(opts.URL)
		}
		opts.Table = table()
		return c.check(cmd.Context(), opts)
	}
	return cmd
}

func (c *console) check(ctx context.Context, opts pgcheck.Options) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	opts.Lake, opts.Tables, opts.Memory, opts.URL = a.Lake, a.Tables, a.Settings.Memory, string(a.Settings.Source.URL)
	if opts.URL == "" {
		return errNoSource
	}
	tables := map[pgcheck.Outcome][]string{}
	progress := c.startProgress("connecting")
	opts.Doing = func(format string, args ...any) { progress.set(format, args...) }
	err = pgcheck.Run(ctx, opts, func(report *pgcheck.Report) error {
		progress.stop()
		defer func() { progress = c.startProgress("checking") }()
		tables[report.Outcome] = append(tables[report.Outcome], cmp.Or(report.Table, report.Source))
		if report.Repaired > 0 {
			a.Wrote(report.Table)
		}
		return c.printCheck(report)
	})
	progress.stop()
	var faults []string
	add := func(outcome pgcheck.Outcome, format string) {
		if names := tables[outcome]; len(names) > 0 {
			faults = append(faults, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	if opts.Repair {
		add(pgcheck.Differs, "the lake still differs from the database in %s")
	} else {
		add(pgcheck.Differs, "the lake differs from the database in %s, which --repair mends")
	}
	add(pgcheck.Behind, "the lake may only be behind the database in %s")
	add(pgcheck.Failed, "the check failed for %s")
	if err == nil && faults != nil {
		err = errors.New(strings.Join(faults, "; "))
	}
	return errors.Join(a.Suggest(ctx, opts.Table, err), a.PublishWritten())
}

func (c *console) printCheck(r *pgcheck.Report) error {
	if !c.pretty {
		return c.printJSON(r)
	}
	line := func(format string, args ...any) { c.printf("  %s\n", render.Printable(fmt.Sprintf(format, args...))) }
	style := map[pgcheck.Outcome]string{pgcheck.Equal: green, pgcheck.Repaired: green, pgcheck.Differs: red, pgcheck.Failed: red}[r.Outcome]
	c.printf("%s: %s%s\n", render.Printable(cmp.Or(r.Table, r.Source)), c.paint(cmp.Or(style, yellow), strings.ReplaceAll(string(r.Outcome), "-", " ")), checkCounts(r))
	listed := int64(0)
	for _, d := range r.Differences {
		listed += d.Count
		if d.Count > 1 {
			d.Row += fmt.Sprintf(" (%d times)", d.Count)
		}
		if d.MaybeLag {
			d.Row += " (may be lag)"
		}
		line("%-7s %s", d.Kind, d.Row)
		for _, column := range d.Columns {
			line("        %s is %s in the lake, and %s in the database", column.Name, column.Lake, column.Database)
		}
	}
	if listed < r.Differing() {
		line("and %s: a higher --show lists them", counted(r.Differing()-listed, "more row"))
	}
	for _, column := range r.Uncompared {
		line("column %s is not compared, as %s", column.Column, column.Reason)
	}
	for text := range strings.Lines(r.Note) {
		line("%s", strings.TrimSpace(text))
	}
	if r.Refusal != "" {
		line("Not repaired: %s", r.Refusal)
	}
	return nil
}

func checkCounts(r *pgcheck.Report) (text string) {
	if r.Rows > 0 || r.Differing() > 0 || r.Outcome == pgcheck.Equal {
		text = fmt.Sprintf(", %s in %s", counted(r.Rows, "row"), render.Printable(r.Source))
	}
	for _, count := range []struct {
		n    int64
		what string
	}{{r.Missing, "missing"}, {r.Extra, "extra"}, {r.Changed, "changed"}, {r.MaybeLag, "of those may be lag"}, {r.Repaired, "repaired"}, {r.Busy, "changed too often to judge"}} {
		if count.n > 0 {
			text += fmt.Sprintf(", %d %s", count.n, count.what)
		}
	}
	return text
}
