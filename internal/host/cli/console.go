package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/internal/ingest/tables"
)

const defaultLake = "./lake"

// console is what every verb is given: the streams, the settings and the way to the lake.
type console struct {
	in       io.Reader
	out, err io.Writer
	// pretty means that out is for a person to read, and color that it takes escape codes.
	pretty, color bool
	// width is the terminal's, or zero.
	width int
	// errTerminal means that err can show progress.
	errTerminal bool
	// interactive means that somebody can answer a question.
	interactive bool

	output  string
	env     settings.Env
	started bool
	// opened holds the apps that the verb opened, to be closed before the exit.
	opened []*app.App
}

func newConsole() *console {
	terminal := term.IsTerminal(int(os.Stdout.Fd()))
	capable := os.Getenv("TERM") != "dumb"
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // a pipe has none
	return &console{
		width: width,
		in:    os.Stdin, out: os.Stdout, err: os.Stderr, env: settings.Environ(),
		pretty: terminal, color: terminal && capable && os.Getenv("NO_COLOR") == "",
		errTerminal: term.IsTerminal(int(os.Stderr.Fd())) && capable,
		interactive: terminal && term.IsTerminal(int(os.Stdin.Fd())),
	}
}

const variableAnnotation = "variable"

// settingFlag adds a flag that overrides a variable.
func settingFlag(flags *pflag.FlagSet, name, variable, usage string) {
	flags.String(name, "", usage+" ($"+variable+")")
	flags.Lookup(name).Annotations = map[string][]string{variableAnnotation: {variable}}
}

// publishFlag adds --publish to a verb whose writers publish later by default.
func publishFlag(cmd *cobra.Command, writers string) {
	settingFlag(cmd.Flags(), "publish", "LAKE_PUBLISH", "now publishes each commit of "+writers+" at once; later, the default, within publish.every")
	completeFlag(cmd, "publish", "later", "now")
}

// start applies the common flags. Errors after it are no longer mistakes of usage.
func (c *console) start(cmd *cobra.Command) error {
	switch c.output {
	case "auto":
	case "table", "json":
		c.pretty = c.output == "table"
	default:
		return fmt.Errorf("--output is %q: use table, json or auto", c.output)
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[variableAnnotation] {
			c.env.Variables[variable] = flag.Value.String()
		}
	})
	nameActor(cmd)
	c.started = true
	return nil
}

// settings reads the variables, as overridden by flags.
func (c *console) settings() (*settings.Settings, error) {
	s, err := settings.Load(c.env)
	if err != nil {
		return nil, err
	}
	if s.LakeURL == "" && s.Shorthand.Path == "" {
		s.LakeURL = defaultLake
	}
	app.TuneRuntime(s)
	return s, nil
}

// logger writes to err: text on a terminal, and otherwise JSON.
func (c *console) logger(s *settings.Settings) *slog.Logger {
	opts := &slog.HandlerOptions{Level: s.LogLevel}
	if c.errTerminal {
		return slog.New(slog.NewTextHandler(c.err, opts))
	}
	return slog.New(slog.NewJSONHandler(c.err, opts))
}

// open returns the lake that the flags and variables name.
func (c *console) open(ctx context.Context) (*app.App, error) { return c.openWith(ctx, nil) }

// openWith is open for a verb whose own flags edit the settings of tables.
func (c *console) openWith(ctx context.Context, edit func(*tables.Set) (*tables.Set, error)) (*app.App, error) {
	s, err := c.settings()
	if err != nil {
		return nil, err
	}
	a, err := app.New(ctx, s, app.Options{Log: c.logger(s), Tables: edit, Background: true})
	if err == nil {
		c.opened = append(c.opened, a)
	}
	return a, err
}

// close publishes what the verb has committed.
func (c *console) close() (failures error) {
	for _, a := range c.opened {
		failures = errors.Join(failures, a.Close())
	}
	return failures
}

// completeTable completes a verb's first argument with the names of the tables.
func (c *console) completeTable(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	if c.start(cmd) == nil {
		if a, err := c.open(cmd.Context()); err == nil {
			names, _ = a.Lake.Tables(cmd.Context()) // a shell has nowhere to show an error
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// anyTable lets a verb that acts on all tables take one, as its argument or as --table.
// The function that it returns gives that name, or "".
func (c *console) anyTable(cmd *cobra.Command) func() string {
	name := cmd.Flags().String("table", "", "the same as the argument TABLE")
	cmd.ValidArgsFunction = c.completeTable
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		given := len(args) > 0
		if given && cmd.Flags().Changed("table") {
			return errors.New("TABLE and --table are both given: keep one")
		} else if given {
			*name = args[0]
		}
		if *name == "" && (given || cmd.Flags().Changed("table")) {
			return errors.New("the table's name is empty: write it, or leave it out for all tables")
		}
		return takes(cmd, args)
	}
	return func() string { return *name }
}
