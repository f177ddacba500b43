package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/sleep"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) receiptsVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "receipts TABLE",
		Short: "Show how far each erasure, and each masking of history, has come",
		Example: `  cdclake receipts customers
  cdclake receipts customers --wait`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	wait := cmd.Flags().Bool("wait", false, "first finish those that are under way")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, name := cmd.Context(), args[0]
		a, err := c.open(ctx)
		if err != nil {
			return err
		}
		view, err := a.View(ctx, name)
		if err != nil {
			return err
		}
		receipts := view.Receipts()
		if len(receipts) == 0 {
			c.notef("Nothing has been erased from %s, and its history has not been masked.", name)
		}
		for _, receipt := range receipts {
			if *wait && receipt.Stage != lakefmt.Finished {
				receipt, err = c.awaitRedaction(ctx, a, name, receipt.ID)
			}
			if err == nil {
				err = c.printReceipt(name, receipt)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

// awaitRedaction does the compactor's part of a redaction, and of those that it causes in materialized views.
func (c *console) awaitRedaction(ctx context.Context, a *app.App, name string, id lakefmt.Instant) (receipt lakefmt.Receipt, _ error) {
	progress, told := c.startProgress("%s: starting", name), map[string]bool{}
	defer func() { progress.stop() }()
	opts := lakefmt.RunOptions{Progress: func(step lakefmt.Step) { progress.set("%s: %s: %s", name, step.Task, step.Reason) }}
	for {
		waits, err := c.redactOnce(ctx, a, name, opts)
		if err == nil {
			receipt, err = findReceipt(ctx, a, name, id)
		}
		if err != nil {
			return receipt, fmt.Errorf("%w\nIt is not finished. The compactor goes on with it, and so does: cdclake receipts %s --wait", err, name)
		}
		if receipt.Stage == lakefmt.Finished && !slices.ContainsFunc(waits, func(w wait) bool { return w.table != name }) {
			return receipt, nil
		}
		for _, w := range waits {
			if !told[w.reason] && w.table == name {
				progress.stop()
				c.notef("Table %s: %s.", name, w.reason)
				progress, told[w.reason] = c.startProgress("%s: waiting", name), true
			}
		}
		sleep.For(ctx, min(a.Settings.Lease/4, time.Second))
	}
}

// wait is why a table's redaction cannot go on yet.
type wait struct{ table, reason string }

func (c *console) redactOnce(ctx context.Context, a *app.App, name string, opts lakefmt.RunOptions) (waits []wait, _ error) {
	definitions, err := a.Catalog.Load(ctx)
	if err != nil {
		return nil, err
	}
	derived := definitions.Derived(name)
	if derived != nil {
		if err := catchUp(ctx, a, definitions, derived); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Concat([]string{name}, derived, stateTables(definitions, derived)) {
		table, err := a.Lake.Table(name)
		if err != nil {
			return nil, err
		}
		report, err := table.Redact(ctx, opts)
		if err != nil && !errors.Is(err, lakefmt.ErrNoTable) && (!errors.Is(err, lakefmt.ErrRetry) || ctx.Err() != nil) {
			return nil, err
		}
		if errors.Is(err, lakefmt.ErrRetry) {
			waits = append(waits, wait{name, err.Error()})
		}
		for _, idle := range report.Idle {
			waits = append(waits, wait{name, idle.Reason})
		}
	}
	return waits, nil
}

func stateTables(definitions *catalog.Catalog, views []string) (tables []string) {
	for _, name := range views {
		if view := definitions.MaterializedView(name); view != nil {
			tables = append(tables, view.State...)
		}
	}
	return tables
}

func findReceipt(ctx context.Context, a *app.App, name string, id lakefmt.Instant) (lakefmt.Receipt, error) {
	view, err := a.View(ctx, name)
	if err != nil {
		return lakefmt.Receipt{}, err
	}
	for _, receipt := range view.Receipts() {
		if receipt.ID == id {
			return receipt, nil
		}
	}
	return lakefmt.Receipt{}, fmt.Errorf("table %s has no receipt %s: it has been replaced meanwhile", name, id)
}

const outOfReach = "Kafka, the source, backups and copies of the lake, a versioned bucket's old versions, " +
	"what consumers have read, and the caches of running replicas"

func (c *console) printReceipt(table string, r lakefmt.Receipt) error {
	if !c.pretty {
		return c.printJSON(struct {
			Table string `json:"table"`
			lakefmt.Receipt
			OutOfReach string `json:"out_of_reach"`
		}{table, r, outOfReach})
	}
	title := "Erasure " + r.ID.String() + " of " + counted(r.Keys, "key")
	if r.Keys == 0 {
		title = "Masking of history " + r.ID.String()
	}
	if r.Stage != lakefmt.Finished {
		c.printf("%s in %s is %s, and has changed %s.\nThe compactor finishes it. For the receipt, run: cdclake receipts %s --wait\n",
			c.paint(bold, title), table, r.Stage, counted(r.Rows, "row"), table)
		return nil
	}
	c.printf("%s in %s was finished at %s UTC.\n", c.paint(bold, title), table, r.Completed.Time().Format(time.DateTime))
	c.printf("  It covered %s, %s and %s.\n", counted(r.Rows, "row"), counted(r.Changes, "change"), counted(r.DeadLetters, "dead letter"))
	c.printf("  It wrote %s anew, and deleted %d. It then decoded %d, and none holds the values.\n", counted(r.Rewritten, "object"), r.Deleted, r.Scanned)
	if r.Derived != nil {
		c.printf("  The history of these derived tables may still hold them: %s.\n", strings.Join(r.Derived, ", "))
	}
	if r.KeyInFolderNames {
		c.printf("  The table is partitioned by a key column, whose values stay in the names of its folders.\n")
	}
	if r.Foreign > 0 {
		c.printf("  Its folder has %s that cdclake did not write, and has not read.\n", counted(r.Foreign, "object"))
	}
	c.printf("  Out of its reach are %s.\n", outOfReach)
	return nil
}
