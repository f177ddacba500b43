package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// rewrite is the part of a reconfiguration that writes all of a table's rows again.
type rewrite struct {
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// Changes has the settings and the columns' types that need the rewrite.
	Changes []tables.Difference `json:"changes"`
	// EndsFeed means that the rows get new keys, and EndsHistory that a mask does that.
	EndsFeed    bool `json:"ends_feed"`
	EndsHistory bool `json:"ends_history"`

	form lake.Rewrite
}

// planRewrite returns nil if the table's rows fit its new settings as they are.
func planRewrite(view *lake.View, plan *reconfiguration) *rewrite {
	columns, status := view.Schema(), view.Status()
	r := &rewrite{Rows: status.Rows, form: lake.Rewrite{Config: &plan.config, Types: tables.Retyped(view.Config(), &plan.config, columns)}}
	masks := view.MasksNeedRewrite(plan.config.Mask)
	for _, d := range plan.Changes {
		if slices.Contains([]string{"key", "keyless", "partition", "type"}, d.Setting) || masks && strings.HasPrefix(d.Setting, "mask.") {
			r.Changes = append(r.Changes, d)
		}
	}
	for _, column := range columns.Columns {
		if to, ok := r.form.Types[column.Name]; ok {
			r.Changes = append(r.Changes, tables.Difference{Setting: "column " + column.Name, From: column.Type.String(), To: to.Type.String()})
		}
	}
	if len(r.Changes) == 0 || len(columns.Columns) == 0 {
		return nil
	}
	var details []string
	for _, change := range r.Changes {
		details = append(details, change.Setting+" from "+change.From+" to "+change.To)
	}
	for _, g := range status.Groups {
		r.Bytes += g.Bytes
	}
	r.form.Detail = strings.Join(details, ", ")
	r.EndsFeed, r.EndsHistory = view.Ends(r.form)
	return r
}

func (c *console) printRewrite(r *rewrite) {
	c.printf("  %s\n", render.Printable(fmt.Sprintf("This rewrites %s (%s): %s.", counted(r.Rows, "row"), humanize.IBytes(uint64(r.Bytes)), r.form.Detail)))
	if r.EndsFeed {
		c.printf("  %s\n", c.paint(yellow, "The rows get new keys, so the feed's readers and the streams over this table must start again."))
	}
	if r.EndsHistory {
		c.printf("  %s\n", c.paint(yellow, "Old keys and folders cannot be masked, so all of the table's history is deleted, savepoints included."))
	}
}

// quietProgress is how often a rewrite reports where there is no terminal.
const quietProgress = 10 * time.Second

// runRewrite carries a plan's rewrite out, or in a dry run checks every row.
func (c *console) runRewrite(ctx context.Context, plan *reconfiguration, dryRun bool) error {
	progress, told := c.startProgress("rewriting %s", plan.Table), time.Now()
	defer progress.stop()
	_, err := plan.table.Rewrite(ctx, plan.Rewrite.form, lakefmt.RunOptions{DryRun: dryRun, Progress: func(step lakefmt.Step) {
		progress.set("rewriting %s: %s", plan.Table, step.Reason)
		if !c.errTerminal && time.Since(told) >= quietProgress {
			told = time.Now()
			c.notef("Rewriting %s: %s.", plan.Table, step.Reason)
		}
	}})
	if err == nil || dryRun {
		return err
	}
	if errors.Is(err, lakefmt.ErrConflict) || errors.Is(err, lakefmt.ErrInvalid) {
		return fmt.Errorf("%w. Nothing was changed", err)
	}
	return fmt.Errorf("%w. If the rewrite has begun, the compactor finishes it, and so does this command when it is run again. "+
		"To call it off, restore the settings and run this command", err)
}

// maskHistory returns once no stored object holds a value that the table's masks hide.
func (c *console) maskHistory(ctx context.Context, a *app.App, plan *reconfiguration) error {
	receipt, err := plan.table.MaskHistory(ctx)
	if err == nil {
		_, err = c.awaitRedaction(ctx, a, plan.Table, receipt.ID)
	}
	if err != nil {
		return err
	}
	definitions, err := a.Catalog.Load(ctx)
	if err == nil && definitions.Derived(plan.Table) != nil {
		c.notef("These tables are derived from %s, and their history may still hold the clear values: %s. Mask a stream's target too, and drop and create a view.",
			plan.Table, strings.Join(definitions.Derived(plan.Table), ", "))
	}
	return err
}
