package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

func (c *console) rowsVerb() *cobra.Command {
	var (
		q      query.ScanQuery
		page   query.Page
		format formatFlags
	)
	cmd := &cobra.Command{
		Use:   "rows TABLE",
		Short: "Show or export a table's rows, now or as they were",
		Example: `  cdclake rows orders --limit 20
  cdclake rows orders --as-of 2h --key 7
  cdclake rows orders --partition order_date=2026-12-01 --columns order_id,order_total
  cdclake rows orders --format parquet > orders.parquet`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	flags := cmd.Flags()
	flags.StringVar(&q.AsOf, "as-of", "", "an instant, an RFC 3339 time, or an age such as 2h (default latest)")
	flags.StringVar(&q.View, "view", "", "snapshot, or read_optimized for compacted rows alone (default snapshot)")
	key := flags.String("key", "", "one row: its key, or a JSON object for a composite key")
	flags.StringSliceVar(&q.Columns, "columns", nil, "only these columns, in this order")
	flags.StringArrayVar(&q.Partitions, "partition", nil, "only this partition, as column=value; may be repeated")
	format.add(cmd, "json")
	pageFlags(cmd, &page, &q.Cursor)
	completeFlag(cmd, "view", query.SnapshotView, query.ReadOptimizedView)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		a, err := c.open(ctx)
		if err != nil {
			return err
		}
		q.Table, q.Key = args[0], given(cmd, "key", key)
		scan, err := query.OpenScan(ctx, a.Lake, q)
		if err != nil {
			return a.Suggest(ctx, q.Table, err)
		}
		out := c.startListing("row")
		return out.finish(cmd, scan, c.printRows(ctx, out, scan, format, &page))
	}
	return cmd
}

func (c *console) printRows(ctx context.Context, out *listing, scan *query.Scan, format formatFlags, page *query.Page) error {
	switch file, err := c.fileFormat(format); {
	case err != nil:
		return err
	case file != nil:
		return file.Write(ctx, out, scan.Export(page))
	case format.name == "json" || !c.pretty:
		return out.printJSON(ctx, scan, page)
	}
	grid := c.grid(scan.Plan().Names()...)
	err := scan.Read(ctx, page, func(row schema.Row) error {
		cells, err := scan.Plan().Cells(row)
		if err != nil {
			return err
		}
		return grid.Add(cells...)
	})
	if err := cmp.Or(err, grid.Flush()); err != nil {
		return err
	}
	c.notef("%s as of %s", counted(page.Count(), "row"), scan.Instant())
	return nil
}
