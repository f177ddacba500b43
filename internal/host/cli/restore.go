package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) restoreVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore TABLE",
		Short: "Return a table's rows to an earlier moment, by a new commit",
		Long: `Return a table's rows to an earlier moment, by a new commit. The feed shows the rows that differ, as ordinary changes.
No history is destroyed, so another restore undoes it. It is safe beside writers, and on a terminal it asks first.`,
		Example: `  cdclake restore orders --to savepoint:before-migration
  cdclake restore orders --to 2h --dry-run`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	to := cmd.Flags().String("to", "", "the moment: an instant, an RFC 3339 time, an age such as 2h, or savepoint:NAME")
	_ = cmd.MarkFlagRequired("to") // The flag exists.
	consent := c.consentFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, err := c.openTable(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return c.restore(cmd.Context(), t, *to, consent)
	}
	return cmd
}

// restoration is what restore did, or would do.
type restoration struct {
	Table string `json:"table"`
	lakefmt.Restored
	// Source is what the table mirrors, if anything.
	Source string `json:"source,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

func (c *console) restore(ctx context.Context, t openedTable, bound string, consent *consent) error {
	if t.view.Mark(lakefmt.ViewMark) != "" {
		return lakefmt.Errorf(lakefmt.ErrConflict, "table %s holds a materialized view, which follows the tables that it reads: restore those", t.Name())
	}
	to, err := t.moment(ctx, "--to", bound)
	if err == nil {
		err = c.tellWhoElseWrites(ctx, t)
	}
	if err != nil {
		return err
	}
	// A restore destroys nothing, so a script needs no --yes.
	if consent.dryRun || c.interactive && !consent.yes {
		plan, err := c.runRestore(ctx, t, to, true)
		if err != nil || plan.Total() == 0 {
			return err
		}
		if ok, err := consent.ask(ctx, "restore "+t.Name()); !ok {
			return err
		}
	}
	_, err = c.runRestore(ctx, t, to, false)
	return err
}

func (c *console) tellWhoElseWrites(ctx context.Context, t openedTable) error {
	source := t.view.Config().Source
	if source != "" || !t.view.Status().SourceTime.IsZero() {
		c.notef("Table %s mirrors a database, which a restore does not change. The database's next change to a row still wins, "+
			"and events that are sent again are still dropped as replays.", t.Name())
	}
	if sync, _ := cut.ParseLabel(source); sync != "" {
		c.notef("cdclake check will report the restored rows, and its --repair, or a new copy by the sync, undoes the restore.")
	}
	definitions, err := catalog.Load(ctx, t.app.Lake.Store())
	if err != nil {
		return err
	}
	for _, stream := range definitions.Streams {
		if stream.Target == t.Name() {
			c.notef("Stream %s writes to %s, and carries on from where it is. It does not apply the undone changes again.", stream.Name, t.Name())
		}
	}
	return nil
}

func (c *console) runRestore(ctx context.Context, t openedTable, to lakefmt.Instant, dryRun bool) (lakefmt.Restored, error) {
	progress := c.startProgress("%s: finding the rows that differ", t.Name())
	r, err := t.Restore(ctx, to, lakefmt.RestoreOptions{DryRun: dryRun, Progress: func(done, total int64) {
		progress.set("%s: restored %s of %s", t.Name(), humanize.Comma(done), counted(total, "row"))
	}})
	progress.stop()
	counts := fmt.Sprintf("%s inserted, %s updated and %s deleted, in %s",
		counted(r.Inserted, "row"), humanize.Comma(r.Updated), humanize.Comma(r.Deleted), counted(r.Commits, "commit"))
	switch {
	case err != nil:
		return r, err
	case !c.pretty:
		return r, c.printJSON(restoration{t.Name(), r, t.view.Config().Source, dryRun})
	case r.Total()+r.Kept == 0:
		c.printf("%s has the rows of %s already.\n", t.Name(), describeMoment(r.To))
	case dryRun:
		c.printf("%s would return to %s: %s.\n", t.Name(), describeMoment(r.To), counts)
	default:
		c.printf("%s is back at %s: %s.\n", t.Name(), describeMoment(r.To), counts)
		c.printf("To undo that: cdclake restore %s --to %s\n", t.Name(), t.view.Instant())
	}
	if r.Kept > 0 {
		c.notef("Others wrote %s meanwhile, which stay as they wrote them.", counted(r.Kept, "row"))
	}
	return r, nil
}
