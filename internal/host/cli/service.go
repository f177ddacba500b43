package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/cron"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) compactVerb() *cobra.Command {
	return c.serviceVerb(cron.Compactor, &cobra.Command{
		Use:   "compact [TABLE]",
		Short: "Merge logs and small files, where a table's thresholds call for it",
		Long: `Merge logs and small files, where a table's thresholds call for it, and say why.
It first commits any single Kafka records that an ingestor left in the spool.
It is safe beside writers and other runs, and the next run finishes an interrupted one.`,
		Example: `  cdclake compact
  cdclake compact orders --force
  cdclake compact --dry-run`,
	})
}

func (c *console) cleanVerb() *cobra.Command {
	return c.serviceVerb(cron.Cleaner, &cobra.Command{
		Use:   "clean [TABLE]",
		Short: "Remove history that has outlived a table's retention",
		Long: `Remove history that has outlived a table's retention, and say why.
Queries lose it at once. Its files are deleted by a later run, when no writer can still need them.`,
		Example: `  cdclake clean --dry-run
  cdclake clean orders --force`,
	})
}

func (c *console) serviceVerb(s cron.Service, cmd *cobra.Command) *cobra.Command {
	var opts cron.Options
	table := c.anyTable(cmd)
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "plan, and change nothing")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "ignore the thresholds, though never a retention")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts.Table = table()
		return c.runService(cmd.Context(), s, opts)
	}
	return cmd
}

func (c *console) runService(ctx context.Context, s cron.Service, opts cron.Options) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	progress := c.startProgress("%s: planning", s.Name)
	opts.Progress = func(table string, step lakefmt.Step) { progress.set("%s: %s %s", table, step.Task, step.Subject) }
	report, err := s.Run(ctx, a, opts)
	err = errors.Join(err, a.Close()) // what came from the spool is published before a closed pipe can end the process
	progress.stop()
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if report.Drained > 0 {
		c.notef("Committed %s from the spool.", counted(report.Drained, "record"))
	}
	if len(report.Tables) == 0 {
		c.tellEmptyLake(a)
	}
	var failures error
	if report.SpoolError != "" {
		failures = errors.New(report.SpoolError)
	}
	for _, table := range report.Tables {
		if err := c.printRun(table, opts); err != nil {
			return err
		}
		if table.Error != "" {
			failures = errors.Join(failures, fmt.Errorf("table %s: %s", table.Table, table.Error))
		}
	}
	return failures
}

func (c *console) printRun(table cron.TableReport, opts cron.Options) error {
	if !c.pretty {
		return c.printJSON(table)
	}
	outcome := counted(len(table.Steps), "step")
	switch {
	case table.Error != "":
		outcome = c.paint(red, "failed") + " after " + outcome
	case len(table.Steps) == 0:
		outcome = "nothing to do"
	case opts.DryRun:
		outcome += " planned"
	case opts.Force:
		outcome += ", whatever the thresholds"
	}
	c.printf("%s: %s\n", c.paint(bold, table.Table), outcome)
	for _, step := range table.Steps {
		line := step.Task
		if step.Subject != "" {
			line += " " + step.Subject
		}
		line += ": " + step.Reason
		if step.Files > 0 {
			line += " (" + counted(step.Files, "file") + ", " + humanize.IBytes(uint64(step.Bytes)) + ")"
		}
		c.printf("  %s\n", render.Printable(line))
	}
	for _, step := range table.Idle {
		c.printf("  %s\n", c.paint(dim, render.Printable("no "+step.Task+": "+step.Reason)))
	}
	return nil
}
