package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) verifyVerb() *cobra.Command {
	return &cobra.Command{
		Use:   "verify TABLE",
		Short: "Check a table's files against each other and their checksums",
		Long: `Check a table's journal, index, timeline and data files against each other and against their checksums.
It reads the whole table, changes nothing, and exits with 1 if anything is wrong.`,
		Example: `  cdclake verify orders
  cdclake verify orders | jq -r '.problems[].object'`,
		Args: takes, ValidArgsFunction: c.completeTable,
		RunE: func(cmd *cobra.Command, args []string) error { return c.verify(cmd.Context(), args[0]) },
	}
}

func (c *console) verify(ctx context.Context, name string) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	table, err := a.Lake.Table(name)
	if err != nil {
		return err
	}
	progress := c.startProgress("reading all of %s", name)
	verdict, err := table.Verify(ctx)
	progress.stop()
	if err != nil {
		return a.Suggest(ctx, name, err)
	}
	if err := c.printVerdict(name, verdict); err != nil || len(verdict.Problems) == 0 {
		return err
	}
	return fmt.Errorf("table %s has %s: restore the objects from a backup or the bucket's versions, or ingest a new snapshot into a new table",
		name, counted(len(verdict.Problems), "problem"))
}

func (c *console) printVerdict(name string, verdict lakefmt.Verdict) error {
	if !c.pretty {
		verdict.Problems = append([]lakefmt.Problem{}, verdict.Problems...) // never null
		return c.printJSON(struct {
			Table string `json:"table"`
			OK    bool   `json:"ok"`
			lakefmt.Verdict
		}{name, len(verdict.Problems) == 0, verdict})
	}
	outcome := c.paint(green, "sound")
	if len(verdict.Problems) > 0 {
		outcome = c.paint(red, "damaged")
	}
	c.printf("%s is %s: checked %s, %s and %s\n", name, outcome,
		counted(verdict.Objects, "object"), counted(verdict.Rows, "row"), counted(verdict.Changes, "change"))
	for _, problem := range verdict.Problems {
		if problem.Object != "" {
			problem.Message = problem.Object + ": " + problem.Message
		}
		c.printf("  %s\n", render.Printable(problem.Message))
	}
	return nil
}
