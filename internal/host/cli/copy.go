package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/backup"
)

func (c *console) copyVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "copy FROM_URL TO_URL",
		Short: "Make a consistent copy of a live lake, or bring one up to date",
		Long: `Make a consistent copy of a live lake, with its history and its SQL definitions, or bring one up to date.
It only reads the source, writes only what the target lacks, and verifies each table before the copy's readers see it.
What the source has removed leaves the copy too. Before it removes a whole table there, it asks.`,
		Example: `  cdclake copy s3://bucket/lake /backups/lake --yes
  cdclake copy ./lake s3://bucket/lake --table orders`,
		Args: takes,
	}
	var opts backup.Options
	cmd.Flags().StringVar(&opts.Table, "table", "", "copy only this table, and no definitions")
	cmd.Flags().BoolVar(&opts.Quick, "quick", false, "only compare each new object with its original, and do not read the whole copy")
	consent := c.consentFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "" || args[1] == "" || opts.Table == "" && cmd.Flags().Changed("table") {
			return errors.New("a URL or the table's name is empty: write cdclake copy FROM_URL TO_URL [--table TABLE]")
		}
		opts.DryRun = consent.dryRun
		return c.copyLake(cmd.Context(), args[0], args[1], opts, consent)
	}
	return cmd
}

func (c *console) copyLake(ctx context.Context, from, to string, opts backup.Options, consent *consent) error {
	c.env.Variables["LAKE_URL"] = from
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	target, err := a.OpenOther("TO_URL", to)
	if err != nil {
		return err
	}
	var progress atomic.Pointer[progress]
	progress.Store(c.startProgress("comparing"))
	opts.Progress = func(text string) { progress.Load().set("%s", text) }
	opts.MayRemove = func(tables []string) error {
		progress.Load().stop()
		action := "delete from the copy what the source has dropped, renamed or replaced: " + strings.Join(tables, ", ")
		if !consent.yes && !c.interactive {
			return fmt.Errorf("there is no terminal to ask on: add --yes to %s", action)
		}
		if ok, _ := consent.ask(ctx, action); !ok {
			return errors.Join(errors.New("those tables stay in the copy as they were"), ctx.Err())
		}
		progress.Store(c.startProgress("removing"))
		return nil
	}
	report, err := backup.Run(ctx, a.Lake, target, opts)
	progress.Load().stop()
	if opts.Table != "" {
		err = a.Suggest(ctx, opts.Table, err)
	}
	return cmp.Or(c.printCopies(report, opts.DryRun, err != nil), err)
}

// printCopies leaves out, after a failure, the tables that the run did not get to.
func (c *console) printCopies(report []*backup.Table, dryRun, failed bool) (failure error) {
	var rows [][]string
	for _, t := range report {
		if failed && t.Objects+t.Removed == 0 {
			continue
		}
		if !c.pretty {
			failure = cmp.Or(failure, c.printJSON(t))
			continue
		}
		commit := t.Instant.String()
		if t.Gone {
			commit = "gone from the source"
		}
		rows = append(rows, []string{
			t.Table, commit, humanize.IBytes(uint64(t.Bytes)), fmt.Sprint(t.Copied), humanize.IBytes(uint64(t.CopiedBytes)), fmt.Sprint(t.Removed),
		})
	}
	failure = cmp.Or(failure, c.printSection(rows, "table", "last commit", "size", "objects copied", "bytes copied", "objects removed"))
	if dryRun && !failed {
		c.notef("This was a dry run: nothing was changed.")
	}
	return failure
}
