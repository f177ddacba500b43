package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

func (c *console) savepointVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "savepoint TABLE [NAME]",
		Short: "Name a moment of a table, and keep it readable past the retention",
		Long: `Name a moment of a table, and keep it readable past the retention. savepoint:NAME is then a bound in every query.
The table keeps all history since its oldest savepoint, so drop those that you no longer need. With no NAME, it lists them.`,
		Example: `  cdclake savepoint orders before-migration
  cdclake savepoint orders year-end --at 2027-01-01
  cdclake savepoint orders
  cdclake savepoint orders year-end --drop`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	at := cmd.Flags().String("at", "latest", "the moment: an instant, an RFC 3339 time, or an age such as 2h")
	drop := cmd.Flags().Bool("drop", false, "remove the savepoint, and leave its history to the retention")
	consent := c.consentFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("at", "drop")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if len(args) == 1 && (*drop || cmd.Flags().Changed("at")) {
			return errors.New("NAME is missing: write cdclake savepoint TABLE NAME")
		}
		t, err := c.openTable(ctx, args[0])
		switch {
		case err != nil:
			return err
		case len(args) == 1:
			return c.listSavepoints(t.view.Savepoints())
		case *drop:
			return c.dropSavepoint(ctx, t, args[1], consent)
		}
		return c.setSavepoint(ctx, t, args[1], *at, consent.dryRun)
	}
	return cmd
}

// openedTable is the one table that a verb acts on, as the verb found it.
type openedTable struct {
	*lake.Table
	app  *app.App
	view *lake.View
}

func (c *console) openTable(ctx context.Context, name string) (t openedTable, err error) {
	if t.app, err = c.open(ctx); err != nil {
		return t, err
	}
	if t.view, err = t.app.View(ctx, name); err != nil {
		return t, err
	}
	t.Table, err = t.app.Lake.Table(name)
	return t, err
}

// moment returns the last commit up to the bound that a flag has.
func (t openedTable) moment(ctx context.Context, flag, text string) (lakefmt.Instant, error) {
	_, oldest := t.view.Earliest()
	bound, err := query.Bounds{Lake: t.app.Lake, Table: t.Name(), View: t.view}.Parse(ctx, flag, text, oldest)
	if err != nil {
		return 0, err
	}
	return t.view.Resolve(ctx, bound)
}

// describeMoment gives an instant with its time.
func describeMoment(at lakefmt.Instant) string {
	if at == lakefmt.Beginning {
		return "the time before its first row"
	}
	return at.String() + " (" + at.Time().Format(time.DateTime) + " UTC)"
}

func (c *console) listSavepoints(savepoints []lakefmt.Savepoint) (failure error) {
	var rows [][]string
	for _, s := range savepoints {
		rows = append(rows, []string{s.Name, describeMoment(s.Instant)})
		if !c.pretty {
			failure = cmp.Or(failure, c.printJSON(s))
		}
	}
	switch {
	case !c.pretty:
		return failure
	case len(rows) == 0:
		c.printf("No savepoints.\n")
		return nil
	}
	return c.printTable([]string{"savepoint", "commit"}, rows)
}

// savepointChange is what the verb did to a savepoint.
type savepointChange struct {
	Table string `json:"table"`
	lakefmt.Savepoint
	Dropped bool `json:"dropped,omitempty"`
	DryRun  bool `json:"dry_run,omitempty"`
}

func (c *console) setSavepoint(ctx context.Context, t openedTable, name, bound string, dryRun bool) error {
	at, err := t.moment(ctx, "--at", bound)
	if err == nil {
		err = t.SetSavepoint(ctx, name, at, dryRun)
	}
	switch {
	case err != nil:
		return err
	case !c.pretty:
		return c.printJSON(savepointChange{Table: t.Name(), Savepoint: lakefmt.Savepoint{Name: name, Instant: at}, DryRun: dryRun})
	case dryRun:
		c.printf("savepoint:%s would be %s at %s.\n", name, t.Name(), describeMoment(at))
	default:
		c.printf("savepoint:%s is %s at %s.\n", name, t.Name(), describeMoment(at))
	}
	return nil
}

// dropSavepoint needs consent only if the retention would not keep the moment.
func (c *console) dropSavepoint(ctx context.Context, t openedTable, name string, consent *consent) error {
	at, err := t.view.Savepoint(name)
	if err != nil {
		return err
	}
	oldestKept, err := t.view.Resolve(ctx, lakefmt.InstantAt(t.app.Now().Add(-t.view.Config().Retain.Snapshots)))
	if err != nil {
		return err
	}
	if at < oldestKept {
		c.notef("Savepoint %s, at %s, is older than retain.snapshots. Without it, the cleaner removes that history for good.", name, describeMoment(at))
	}
	if at < oldestKept || consent.dryRun {
		if ok, err := consent.ask(ctx, "drop savepoint "+name); !ok {
			return err
		}
	}
	if err := t.DropSavepoint(ctx, name); err != nil {
		return err
	}
	if !c.pretty {
		return c.printJSON(savepointChange{Table: t.Name(), Savepoint: lakefmt.Savepoint{Name: name, Instant: at}, Dropped: true})
	}
	c.printf("Dropped savepoint %s of %s.\n", name, t.Name())
	return nil
}
