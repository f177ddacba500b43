package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/query"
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
func (l *listing) finish(cmd *cobra.Command, reader interface{ Cursor() string }, failure error) error {
	err := cmp.Or(failure, l.Flush())
	l.stop()
	if err == nil && (cmd.Flags().Changed("limit") || cmd.Flags().Changed("cursor")) {
		l.console.notef("To go on: --cursor %s", reader.Cursor())
	}
	return err
}

// lines returns a function that prints what write makes of an item.
func lines[T any](out *listing, write func([]byte, T) ([]byte, error)) func(T) error {
	return func(item T) error {
		text, err := write(out.AvailableBuffer(), item)
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	}
}

// jsonLines is lines for a reader's AppendJSON.
func jsonLines[T any](out *listing, write func([]byte, T, string) ([]byte, error)) func(T) error {
	return lines(out, func(dst []byte, item T) ([]byte, error) {
		dst, err := write(dst, item, "\n")
		return append(dst, '\n'), err
	})
}
