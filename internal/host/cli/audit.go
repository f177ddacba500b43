package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) auditVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit TABLE",
		Short: "List who destroyed or replaced something in a table, and when",
		Example: `  cdclake audit orders
  cdclake audit orders | jq 'select(.operation == "erase")'`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, err := c.open(cmd.Context())
		if err != nil {
			return err
		}
		records, err := auditOf(cmd.Context(), a, args[0])
		if err != nil {
			return err
		}
		var rows [][]string
		for _, record := range records {
			if c.pretty {
				rows = append(rows, auditRow(args[0], record))
			} else if err := c.printJSON(record); err != nil {
				return err
			}
		}
		if c.pretty && len(rows) == 0 {
			c.printf("Nothing has been destroyed or replaced in %s.\n", args[0])
		}
		return c.printSection(rows, auditHeader...)
	}
	return cmd
}

// auditOf begins with the drops and renames of earlier tables of the name, whose own records have gone with them.
func auditOf(ctx context.Context, a *app.App, name string) (records []lakefmt.Audit, _ error) {
	departures, err := a.Lake.Departures(ctx, name)
	if err != nil {
		return nil, err
	}
	view, err := a.View(ctx, name)
	for _, departure := range slices.Backward(departures) {
		if err != nil || departure.ID != view.ID() {
			records = append(records, departure.Audit)
		}
	}
	switch {
	case errors.Is(err, lakefmt.ErrNoTable) && len(records) > 0:
		return records, nil
	case err != nil:
		return nil, err
	}
	return append(records, view.Audit()...), nil
}

var auditHeader = []string{"table", "time (UTC)", "operation", "by", "detail"}

func auditRow(table string, a lakefmt.Audit) []string {
	return []string{table, a.Instant.Time().Format(time.DateTime), a.Operation, cmp.Or(a.Who, "-"), a.Detail}
}
