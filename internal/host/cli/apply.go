package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func (c *console) applyVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [TABLE]",
		Short: "Store the tables file's settings in the tables that exist",
		Long: `Store the tables file's settings in the tables that exist, and show what changes.
Only this verb shortens a retention. It shows what the cleaner would then remove, and on a terminal it asks first.
With --rewrite it also gives the stored rows new column types, masks, a new key or a new partitioning, while writers carry on.`,
		Example: `  cdclake apply --tables tables.yaml --dry-run
  cdclake apply orders --tables tables.yaml --yes
  cdclake apply orders --tables tables.yaml --rewrite`,
	}
	table, consent := c.anyTable(cmd), c.consentFlags(cmd)
	rewrites := cmd.Flags().Bool("rewrite", false, "write all rows again where the settings need that")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.apply(cmd.Context(), table(), *rewrites, consent) }
	return cmd
}

// reconfiguration is what apply does to one table.
type reconfiguration struct {
	Table   string              `json:"table"`
	Changes []tables.Difference `json:"changes"`
	// Expires is set if a retention becomes shorter.
	Expires *lakefmt.Expiry `json:"expires,omitempty"`
	Rewrite *rewrite        `json:"rewrite,omitempty"`
	// MasksHistory means that stored values are to be masked.
	MasksHistory bool `json:"masks_history,omitempty"`
	// Cancels means that a rewrite is under way which the settings no longer ask for.
	Cancels bool `json:"cancels_rewrite,omitempty"`
	Applied bool `json:"applied"`

	table  *lake.Table
	config lakefmt.Config
	// redeclared holds the columns that take a new type with no rewrite, or is nil.
	redeclared *lakefmt.Shape
}

func (c *console) applyPlan(ctx context.Context, a *app.App, p *reconfiguration, dryRun bool) (err error) {
	p.Applied = !dryRun && (len(p.Changes) > 0 || p.Rewrite != nil || p.Cancels || p.MasksHistory)
	switch {
	case p.Rewrite != nil:
		err = c.runRewrite(ctx, p, dryRun)
	case p.Applied && p.Cancels:
		err = p.table.CancelRewrite(ctx)
	}
	if err != nil || !p.Applied {
		return err
	}
	if p.redeclared != nil {
		if _, err := p.table.Write(ctx, &lakefmt.Batch{Config: &p.config, Declare: p.redeclared}); err != nil {
			return err
		}
	}
	if _, err = p.table.Configure(ctx, &p.config, false); err == nil && p.Rewrite != nil {
		_, err = p.table.Publish(ctx)
	}
	if err == nil && p.MasksHistory {
		err = c.maskHistory(ctx, a, p)
	}
	return err
}

// agree asks before a rewrite, and on a terminal before a retention becomes shorter.
func (c *console) agree(ctx context.Context, plans []*reconfiguration, k *consent) error {
	var rewritten []string
	for _, plan := range plans {
		if plan.Rewrite != nil || plan.MasksHistory {
			rewritten = append(rewritten, plan.Table)
		}
	}
	shortens := slices.ContainsFunc(plans, func(p *reconfiguration) bool { return p.Expires != nil })
	switch {
	case k.dryRun || k.yes:
	case rewritten != nil:
		_, err := k.ask(ctx, "rewrite "+strings.Join(rewritten, ", "))
		return err
	case shortens && c.interactive && !c.confirm(ctx, "The cleaner will remove that history for good. Apply?"):
		return errors.Join(errors.New("nothing was applied"), ctx.Err())
	}
	return nil
}

func (c *console) apply(ctx context.Context, only string, rewrites bool, k *consent) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	plans, err := c.planApply(ctx, a, only, rewrites)
	if err != nil {
		return err
	}
	if c.pretty {
		c.printPlans(plans)
	}
	if err := c.agree(ctx, plans, k); err != nil {
		return err
	}
	applied := 0
	for _, plan := range plans {
		if err := c.applyPlan(ctx, a, plan, k.dryRun); err != nil {
			return fmt.Errorf("table %s: %w", plan.Table, err)
		}
		if plan.Applied {
			applied++
		}
		if !c.pretty {
			if err := c.printJSON(plan); err != nil {
				return err
			}
		} else if k.dryRun && plan.Rewrite != nil {
			c.printf("Every row of %s can be rewritten.\n", plan.Table)
		}
	}
	if c.pretty {
		c.printf("Changed %s.\n", counted(applied, "table"))
	}
	return nil
}

// planApply checks every table before any is changed.
func (c *console) planApply(ctx context.Context, a *app.App, only string, rewrites bool) (plans []*reconfiguration, failures error) {
	if a.Settings.Tables == "" && a.Settings.Shorthand.Name == "" {
		return nil, errors.New("there are no settings to apply: name the tables file with --tables or LAKE_TABLES")
	}
	names := []string{only}
	if only == "" {
		var err error
		if names, err = a.Lake.Tables(ctx); err != nil {
			return nil, err
		}
		for _, listed := range a.Tables.Names() {
			if !slices.Contains(names, listed) {
				c.notef("Table %s does not exist yet%s. Its first events will create it with these settings.", listed, nearmatch.Hint(listed, names))
				c.warnOfMissingKey(a, listed, a.Tables.Config(listed, nil).Mask)
			}
		}
	}
	for _, name := range names {
		plan, err := planTable(ctx, a, name, rewrites)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("table %s: %w", name, err))
		} else if len(plan.Changes) > 0 {
			c.warnOfMissingKey(a, name, plan.config.Mask)
		}
		plans = append(plans, plan)
	}
	return plans, failures
}

// warnOfMissingKey does not refuse, since only the table's writers need the key.
func (c *console) warnOfMissingKey(a *app.App, table string, masks lakefmt.Masks) {
	if masks.Hashes() && a.Settings.MaskKey == "" {
		c.notef("Table %s has the mask hash, and LAKE_MASK_KEY is not set here. A writer that lacks that secret stores nothing in the table.", table)
	}
}

func planTable(ctx context.Context, a *app.App, name string, rewrites bool) (plan *reconfiguration, err error) {
	view, err := a.View(ctx, name)
	if err != nil {
		return nil, err
	}
	stored := view.Config()
	plan = &reconfiguration{Table: name, config: a.Tables.Config(name, stored)}
	plan.Changes = tables.Compare(stored, &plan.config)
	if rewrites {
		plan.Rewrite = planRewrite(view, plan)
		plan.MasksHistory = view.MayShow(plan.config.Mask)
		plan.Cancels = plan.Rewrite == nil && view.Rewriting()
	}
	// rest is what the table must be able to take as it stands.
	rest := plan.config
	if plan.Rewrite != nil {
		rest.Key, rest.Keyless, rest.Precombine, rest.Partition, rest.ClusterBy = stored.Key, stored.Keyless, stored.Precombine, stored.Partition, stored.ClusterBy
		rest.Type, rest.Logging, rest.Mask = stored.Type, stored.Logging, stored.Mask
		err = plan.config.Validate()
	} else {
		plan.redeclared, err = tables.Redeclared(stored, &plan.config, view.Schema())
	}
	if err != nil {
		return nil, err
	}
	if plan.table, err = a.Lake.Table(name); err != nil {
		return nil, err
	}
	expiry, err := plan.table.Configure(ctx, &rest, true)
	if was, now := stored.Retain, plan.config.Retain; now.Changes < was.Changes || now.Snapshots < was.Snapshots || now.Timeline < was.Timeline {
		plan.Expires = &expiry
	}
	return plan, err
}

func (c *console) printPlans(plans []*reconfiguration) {
	for _, plan := range plans {
		c.printf("%s: %s\n", c.paint(bold, plan.Table), counted(len(plan.Changes), "change"))
		for _, change := range plan.Changes {
			c.printf("  %s\n", render.Printable(change.Setting+": "+change.From+" → "+change.To))
		}
		if plan.Rewrite != nil {
			c.printRewrite(plan.Rewrite)
		} else if plan.Cancels {
			c.printf("  The rewrite that is under way is called off.\n")
		}
		if plan.MasksHistory {
			c.printf("  %s\n", c.paint(yellow, "The stored values of masked columns are replaced for good, in history too."))
		}
		if e := plan.Expires; e != nil {
			c.printf("  %s\n", c.paint(yellow, fmt.Sprintf("%s and %s would expire now. The feed would start at %s, and as_of at %s.",
				counted(e.Commits, "commit"), humanize.IBytes(uint64(e.Bytes)), e.EarliestChange, e.EarliestSnapshot)))
		}
	}
}

// confirm asks a question whose default answer is no.
func (c *console) confirm(ctx context.Context, question string) bool {
	_, _ = fmt.Fprint(c.err, question, " [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read from the terminal cannot be interrupted; the process ends soon after
		line, _ := bufio.NewReader(c.in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
