package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) finishSnapshotVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "finish-snapshot TABLE",
		Short: "Remove the rows that a repeated snapshot did not have",
		Long: `Remove the rows that a repeated snapshot did not have, because the source deleted them while nobody read its log.
They go as ordinary deletes in the feed. Rows of other source tables, and rows written since the snapshot, stay.
It shows what it would remove, and on a terminal it asks first.`,
		Example: `  cdclake finish-snapshot orders --dry-run
  cdclake finish-snapshot orders --yes`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	var opts lakefmt.FinishOptions
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show what would be removed, and change nothing")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "go on although there are doubts, which you have checked")
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask before removing rows")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.finishSnapshot(cmd.Context(), args[0], opts, *yes)
	}
	return cmd
}

func (c *console) finishSnapshot(ctx context.Context, name string, opts lakefmt.FinishOptions, yes bool) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	if _, err := a.View(ctx, name); err != nil {
		return err
	}
	table, err := a.Lake.Table(name)
	if err != nil {
		return err
	}
	if c.interactive && !yes && !opts.DryRun {
		plans, err := table.FinishSnapshots(ctx, lakefmt.FinishOptions{DryRun: true})
		if err != nil {
			return err
		}
		removes := func(p lakefmt.RepeatedSnapshot) bool { return p.Lacking > 0 && !heldBack(&p, opts) }
		if slices.ContainsFunc(plans, removes) {
			for i := range plans {
				c.notef("%s", describeSnapshot(name, &plans[i]))
			}
			if !c.confirm(ctx, "Remove them?") {
				return errors.Join(errors.New("nothing was removed"), ctx.Err())
			}
		}
	}
	reports, err := table.FinishSnapshots(ctx, opts)
	if err == nil && len(reports) == 0 {
		c.notef("Table %s has no repeated snapshot to finish. An incremental one cannot be, since it may be partial.", name)
	}
	return errors.Join(err, c.printSnapshots(name, reports, opts))
}

func heldBack(s *lakefmt.RepeatedSnapshot, opts lakefmt.FinishOptions) bool {
	return len(s.Obstacles) > 0 || len(s.Doubts) > 0 && !opts.Force
}

// printSnapshots fails if a snapshot cannot be finished.
func (c *console) printSnapshots(table string, reports []lakefmt.RepeatedSnapshot, opts lakefmt.FinishOptions) (held error) {
	for i := range reports {
		s := &reports[i]
		if c.pretty {
			c.printf("%s\nRemoved %s.\n", describeSnapshot(table, s), counted(int(s.Removed), "row"))
		} else if err := c.printJSON(s); err != nil {
			return err
		}
		if reason := strings.Join(s.Obstacles, "; "); heldBack(s, opts) {
			reason = cmp.Or(reason, strings.Join(s.Doubts, "; ")+". Then add --force")
			held = errors.Join(held, errors.New(render.Printable(cmp.Or(s.Source, table)+" keeps its rows, for "+reason)))
		}
	}
	return held
}

func describeSnapshot(table string, s *lakefmt.RepeatedSnapshot) string {
	text := cmp.Or(s.Source, table) + ": the snapshot of " + s.Began.String() + " did not have " +
		humanize.Comma(s.Lacking) + " of " + counted(int(s.Rows), "row")
	if len(s.Keys) > 0 {
		text += ", with keys such as " + strings.Join(s.Keys, "; ")
	}
	return render.Printable(text)
}
