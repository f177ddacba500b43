package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

const departHelp = `It is safe beside writers, and refused while a stream or a materialized view depends on the table.
The old name is free a little over LAKE_LEASE later, when no writer can still hold it. The command waits for that,
unless given --no-wait. If it is interrupted, the compactor finishes its work.`

func (c *console) dropVerb() *cobra.Command {
	return c.departVerb(&cobra.Command{
		Use:   "drop TABLE",
		Short: "Delete a table with all its history",
		Long:  "Delete a table with all its history.\n" + departHelp,
		Example: `  cdclake drop orders_old --dry-run
  cdclake drop orders_old --yes`,
	})
}

func (c *console) renameVerb() *cobra.Command {
	return c.departVerb(&cobra.Command{
		Use:   "rename TABLE NEW",
		Short: "Give a table another name, and move it to that folder",
		Long: "Give a table another name, and move it to that folder with its history. Its topic or its sync follows it.\n" +
			"That takes as long as a copy, and meanwhile its writers are told to try again.\n" + departHelp,
		Example: `  cdclake rename shop_public_orders orders`,
	})
}

// departure is a drop, or a rename if it has To.
type departure struct {
	Table string `json:"table"`
	To    string `json:"to,omitempty"`
	Rows  int64  `json:"rows"`
	// Finished means that nothing is left for the compactor, and the old name is free.
	Finished bool `json:"finished"`
	DryRun   bool `json:"dry_run,omitempty"`
}

func (d *departure) run(ctx context.Context, a *app.App, opts lakefmt.DepartOptions) (err error) {
	if d.To == "" {
		d.Finished, err = a.Lake.Drop(ctx, d.Table, opts)
	} else {
		d.Finished, err = a.Lake.Rename(ctx, d.Table, d.To, opts)
	}
	return a.Suggest(ctx, d.Table, err)
}

func (c *console) departVerb(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes, c.completeTable
	noWait := cmd.Flags().Bool("no-wait", false, "leave it to the compactor to free the old name")
	consent := c.consentFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, d := cmd.Context(), &departure{Table: args[0], DryRun: consent.dryRun}
		if len(args) > 1 {
			if d.To = args[1]; d.To == "" || d.To == d.Table {
				return errors.New("NEW is empty, or the name that the table has: write another")
			}
		}
		a, err := c.open(ctx)
		if err == nil {
			err = c.planDeparture(ctx, a, d)
		}
		if err != nil {
			return err
		}
		// A rename destroys nothing, so a script needs no --yes.
		if d.To == "" || d.DryRun || c.interactive {
			if ok, err := consent.ask(ctx, cmd.Name()+" table "+strings.Join(args, " to ")); err != nil {
				return err
			} else if !ok {
				return c.printDeparture(d)
			}
		}
		return c.depart(ctx, a, d, *noWait)
	}
	return cmd
}

// planDeparture refuses what it can, and says what will happen.
func (c *console) planDeparture(ctx context.Context, a *app.App, d *departure) error {
	if err := d.run(ctx, a, lakefmt.DepartOptions{DryRun: true}); err != nil {
		return err
	}
	view, err := a.View(ctx, d.Table)
	if errors.Is(err, lakefmt.ErrNoTable) {
		c.notef("This was begun earlier, and is not finished.")
		return nil
	} else if err != nil {
		return err
	}
	definitions, err := checkUnused(ctx, a, d)
	if err != nil {
		return err
	}
	d.Rows = view.Status().Rows
	source := view.Config().Source
	if d.To == "" {
		c.notef("Table %s has %s and %s. All of it goes for good, with its history.", d.Table, counted(d.Rows, "row"), counted(len(view.Savepoints()), "savepoint"))
	} else {
		c.notef("Table %s moves to the folder %s. Other engines, the tables file and the tokens in LAKE_ACCESS go by name: update those.", d.Table, d.To)
	}
	switch {
	case source != "" && d.To == "":
		c.notef("It is fed by %s. Unless you stop that, its next change makes a new table of this name.", source)
	case source != "":
		c.notef("It is fed by %s, which follows it until another table takes the old name.", source)
	}
	if naming := definitions.Naming(d.Table); len(naming) > 0 {
		c.notef("These name it, and will fail: %s.", strings.Join(naming, ", "))
	}
	return nil
}

func checkUnused(ctx context.Context, a *app.App, d *departure) (*catalog.Catalog, error) {
	definitions, err := catalog.Load(ctx, a.Lake.Store())
	if err == nil {
		err = definitions.CheckUnused(d.Table)
	}
	if err == nil && d.To != "" {
		err = definitions.CheckTableName(d.To)
	}
	return definitions, err
}

func (c *console) depart(ctx context.Context, a *app.App, d *departure, noWait bool) error {
	// Records that were acknowledged before the drop must not make a new table after it.
	if d.To == "" {
		if _, err := a.Spool.Adopt(ctx); err != nil {
			c.notef("Some records stay in the spool, and may make a new table of this name: %v", err)
		}
	}
	// The question may have been open for long.
	if _, err := checkUnused(ctx, a, d); err != nil {
		return err
	}
	progress := c.startProgress("%s: sealing", d.Table)
	done := func() {
		progress.stop()
		c.notef("%s", d.outcome())
		if !noWait {
			c.notef("Waiting until no writer can still hold the old name. Ctrl-C is safe: the compactor then frees it.")
		}
		progress = c.startProgress("%s: waiting", d.Table)
	}
	err := d.run(ctx, a, lakefmt.DepartOptions{NoWait: noWait, Done: done, Progress: func(text string) { progress.set("%s", text) }})
	progress.stop()
	if err != nil {
		return err
	}
	return c.printDeparture(d)
}

func (d *departure) outcome() string {
	if d.To == "" {
		return fmt.Sprintf("Dropped %s.", d.Table)
	}
	return fmt.Sprintf("Renamed %s to %s.", d.Table, d.To)
}

func (c *console) printDeparture(d *departure) error {
	switch {
	case !c.pretty:
		return c.printJSON(d)
	case d.Finished:
		c.printf("The name %s is free.\n", d.Table)
	case !d.DryRun:
		c.printf("The compactor does the rest, and frees the name %s.\n", d.Table)
	}
	return nil
}
