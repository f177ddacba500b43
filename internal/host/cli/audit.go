package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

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
		view, err := a.View(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		var rows [][]string
		for _, record := range view.Audit() {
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

var auditHeader = []string{"table", "time (UTC)", "operation", "by", "detail"}

func auditRow(table string, a lakefmt.Audit) []string {
	return []string{table, a.Instant.Time().Format(time.DateTime), a.Operation, cmp.Or(a.Who, "-"), a.Detail}
}
