// Package cli is the cdclake command. Each verb has a file of its own.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cdclake/cdclake/internal/nearmatch"
)

// Exit statuses. A closed pipe ends the process by SIGPIPE, as it does other tools.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// version is set by a release build. Otherwise the module's version stands in.
var version string

// Main runs the process's command line and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills at once

	c := newConsole()
	cmd, err := c.root().ExecuteContextC(ctx)
	unpublished := c.close()
	if unpublished != nil {
		c.notef("cdclake: %v", unpublished)
	}
	switch {
	case err == nil && unpublished != nil:
		return exitFailure
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return exitInterrupted
	case !c.started:
		c.notef("cdclake: %v\nRun '%s --help' for its usage and examples.", err, cmd.CommandPath())
		return exitUsage
	}
	c.notef("cdclake: %v", err)
	return exitFailure
}

func (c *console) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "cdclake",
		Short: "Turn a database's changes into Hudi, Iceberg and Delta tables, and read every change",
		Example: `  cdclake demo
  cdclake sync postgres://app@localhost/shop
  cdclake ingest orders events.jsonl
  cdclake changes orders --from 2h
  cdclake serve --lake s3://bucket/lake`,
		Version:       buildVersion(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return c.start(cmd) },
	}
	root.SetFlagErrorFunc(suggestFlag)
	// A flag may be spelled as its HTTP parameter is, such as --as_of.
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	flags := root.PersistentFlags()
	settingFlag(flags, "lake", "LAKE_URL", "the lake: a folder or s3://bucket/prefix, by default "+defaultLake)
	settingFlag(flags, "tables", "LAKE_TABLES", "the tables file")
	settingFlag(flags, "memory", "LAKE_MEMORY", "the memory budget, such as 512MiB")
	flags.StringVarP(&c.output, "output", "o", "auto", "table, json, or auto: a table on a terminal and JSON lines in a pipe")

	group(root, "Start here", []*cobra.Command{c.demoVerb()})
	group(root, "Write", []*cobra.Command{
		c.syncVerb(), c.ingestVerb(), c.connectVerb(), c.serveVerb(),
	})
	group(root, "Read", []*cobra.Command{
		c.changesVerb(), c.rowsVerb(), c.timelineVerb(), c.auditVerb(), c.tablesVerb(),

		c.sqlVerb(),
	})
	group(root, "Look after", []*cobra.Command{
		c.statusVerb(), c.publishVerb(), c.compactVerb(), c.cleanVerb(), c.applyVerb(), c.verifyVerb(), c.checkVerb(),

		c.deadLettersVerb(), c.finishSnapshotVerb(), c.eraseVerb(), c.receiptsVerb(),
	})
	group(root, "A table's life", []*cobra.Command{
		c.savepointVerb(), c.restoreVerb(), c.renameVerb(), c.dropVerb(), c.copyVerb(),
	})
	return root
}

func group(root *cobra.Command, title string, verbs []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, verb := range verbs {
		verb.GroupID = title
		root.AddCommand(verb)
	}
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if unknown.GetSpecifiedName() == "table" && strings.Contains(cmd.Use, "TABLE") {
		return fmt.Errorf("%w: the table is an argument, so write cdclake %s", err, cmd.Use)
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	return fmt.Errorf("%w%s", err, nearmatch.Hint("--"+unknown.GetSpecifiedName(), names))
}

// takes checks the arguments against the verb's Use line, such as "ingest TABLE [FILE...]", and names what is missing.
func takes(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return fmt.Errorf("%s is missing: write cdclake %s", strings.TrimSuffix(names[len(args)], "..."), cmd.Use)
	}
	if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
		return fmt.Errorf("unexpected argument %q: write cdclake %s", args[len(names)], cmd.Use)
	}
	return nil
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}
