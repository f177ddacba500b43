package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) timelineVerb() *cobra.Command {
	var (
		q    query.TimelineQuery
		page query.Page
	)
	cmd := &cobra.Command{
		Use:   "timeline TABLE",
		Short: "List a table's commits and table services, oldest first",
		Example: `  cdclake timeline orders
  cdclake timeline orders --from 15m`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	cmd.Flags().StringVar(&q.From, "from", "", "start after an instant, an RFC 3339 time, or an age such as 2h")
	pageFlags(cmd, &page, &q.Cursor)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		a, err := c.open(ctx)
		if err != nil {
			return err
		}
		q.Table = args[0]
		timeline, err := query.OpenTimeline(ctx, a.Lake, q)
		if err != nil {
			return a.Suggest(ctx, q.Table, err)
		}
		out := c.startListing("instant")
		if !c.pretty {
			return out.finish(cmd, timeline, out.printJSON(ctx, timeline, &page))
		}
		grid := c.grid("INSTANT", "TIME (UTC)", "ACTION", "OPERATION", "STATE", "INSERTED", "UPDATED", "DELETED", "FILES")
		err = timeline.Read(ctx, &page, func(e lakefmt.TimelineEntry) error {
			return grid.Add(e.Instant.String(), e.Instant.Time().Format(time.DateTime), e.Action, strings.ToLower(e.Operation), e.State,
				fmt.Sprint(e.Inserted), fmt.Sprint(e.Updated), fmt.Sprint(e.Deleted), fmt.Sprint(e.Files))
		})
		return out.finish(cmd, timeline, cmp.Or(err, grid.Flush()))
	}
	return cmd
}
