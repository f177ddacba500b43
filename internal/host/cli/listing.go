package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/read/query"
)

// pageFlags adds --limit and --cursor, and refuses the values that would be taken for none.
func pageFlags(cmd *cobra.Command, page *query.Page, cursor *string) {
	cmd.Flags().IntVar(&page.Limit, "limit", 0, "stop after this many, and print a cursor to standard error")
	cmd.Flags().StringVar(cursor, "cursor", "", "go on from where an earlier answer ended")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range []string{"limit", "last"} {
			if n, _ := cmd.Flags().GetInt(name); cmd.Flags().Changed(name) && n < 1 {
				return fmt.Errorf("--%s is %d: write a whole number from 1", name, n)
			}
		}
		for _, name := range []string{"from", "to", "as-of"} {
			if text, _ := cmd.Flags().GetString(name); cmd.Flags().Changed(name) && text == "" {
				return fmt.Errorf("--%s is empty: give it a bound, or leave it out", name)
			}
		}
		return nil
	}
}

// given returns a flag's value only if it was set.
func given[T any](cmd *cobra.Command, name string, value *T) *T {
	if !cmd.Flags().Changed(name) {
		return nil
	}
	return value
}

func completeFlag(cmd *cobra.Command, name string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// listing is the buffered output of a verb that may print a whole table.
type listing struct {
	*bufio.Writer
	console *console
	stop    func()
}

// startListing shows progress only while output goes to a file: anywhere else the two would mix.
func (c *console) startListing(noun string) *listing {
	const bufferSize = 256 << 10
	l := &listing{Writer: bufio.NewWriterSize(c.out, bufferSize), console: c, stop: func() {}}
	if file, ok := c.out.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			l.stop = c.startProgress("Writing %ss", noun).stop
		}
	}
	return l
}

// finish prints what is buffered, also after a failure, and the cursor if the user is paging.
func (l *listing) finish(cmd *cobra.Command, reader query.JSONReader, failure error) error {
	err := cmp.Or(failure, l.Flush())
	l.stop()
	if err == nil && (cmd.Flags().Changed("limit") || cmd.Flags().Changed("cursor")) {
		l.console.notef("To go on: --cursor %s", reader.Cursor())
	}
	return err
}

// printJSON prints a reader's items, one to a line.
func (l *listing) printJSON(ctx context.Context, reader query.JSONReader, page *query.Page) error {
	return reader.ReadJSON(ctx, page, "\n", func(items []byte) error {
		_, _ = l.Write(items) // the writer keeps its first error
		return l.WriteByte('\n')
	})
}
