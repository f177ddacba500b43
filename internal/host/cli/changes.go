package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/read/encode"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

type changesFlags struct {
	query           query.FeedQuery
	page            query.Page
	format          formatFlags
	schemas, follow bool
	wait            time.Duration
}

func (c *console) changesVerb() *cobra.Command {
	var f changesFlags
	cmd := &cobra.Command{
		Use:   "changes TABLE",
		Short: "Show a table's row changes, in order",
		Long: `Show the changes after --from, up to and including --to. A bound is an instant,
an RFC 3339 time, a date, an age such as 2h or 7d, earliest or latest.`,
		Example: `  cdclake changes orders --from 2h
  cdclake changes orders --last 10 --follow
  cdclake changes orders --key 7
  cdclake changes orders --from 2026-12-01 --to 2026-12-02 --net --format delta
  cdclake changes orders --from 7d --format parquet > changes.parquet`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.query.From, "from", "", "the bound to start after, or snapshot for the current rows (default earliest)")
	flags.StringVar(&f.query.To, "to", "", "the bound to end at (default latest)")
	flags.IntVar(&f.query.Last, "last", 0, "start this many changes before the end")
	net := flags.Bool("net", false, "give one net change per key")
	key := flags.String("key", "", "one row's history: its key, or a JSON object for a composite key")
	f.format.add(cmd, render.FormatNames...)
	flags.BoolVar(&f.schemas, "schemas", false, "add schemas to the debezium format")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on with new changes until interrupted")
	flags.DurationVar(&f.wait, "wait", 0, "if there is no change, wait this long for one")
	pageFlags(cmd, &f.page, &f.query.Cursor)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.query.Table, f.query.Net, f.query.Key = args[0], given(cmd, "net", net), given(cmd, "key", key)
		err := c.changes(cmd, &f)
		if f.follow && errors.Is(err, context.Canceled) {
			return nil // Ctrl-C is how following ends
		}
		return err
	}
	return cmd
}

func (c *console) changes(cmd *cobra.Command, f *changesFlags) error {
	for _, name := range []string{"from", "to", "cursor"} {
		// An unset shell variable must not widen the query.
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty: give it a value, or leave it out", name)
		}
	}
	file, err := c.fileFormat(f.format)
	if err != nil {
		return err
	}
	if file != nil && f.follow {
		return fmt.Errorf("a %s file has an end and fixed columns, so it cannot follow: use --format delta, or repeat with --wait and --cursor", file.Name)
	}
	ctx := cmd.Context()
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	if f.query.Format, err = render.ParseFormat(f.format.name, f.schemas); err != nil {
		return err
	}
	feed, err := query.OpenFeed(ctx, a.Lake, f.query)
	if err != nil {
		return a.Suggest(ctx, f.query.Table, err)
	}
	out := c.startListing("change")
	if file != nil {
		return out.finish(cmd, feed, f.export(ctx, a.Watcher, feed, file, out))
	}
	err = f.eachRange(ctx, a.Watcher, feed, func() error {
		if c.pretty && f.format.name == "" {
			return cmp.Or(c.printDiffs(ctx, out, feed, &f.page), out.Flush())
		}
		return cmp.Or(out.printJSON(ctx, feed, &f.page), out.Flush())
	})
	if err == nil && c.pretty && f.page.Count() == 0 {
		c.notef("No changes after %s, up to %s.", feed.From(), feed.To())
	}
	return out.finish(cmd, feed, err)
}

func (c *console) printDiffs(ctx context.Context, out *listing, feed *query.Feed, page *query.Page) error {
	return feed.Read(ctx, page, func(change *lakefmt.Change) error {
		line, err := feed.AppendDiff(out.AvailableBuffer(), change, render.Palette(c.color))
		if err == nil {
			_, err = out.Write(line)
		}
		return err
	})
}

func (f *changesFlags) export(ctx context.Context, watcher *query.Watcher, feed *query.Feed, file *encode.Format, out *listing) error {
	if f.wait > 0 {
		waiting, stop := context.WithTimeout(ctx, f.wait)
		defer stop()
		if err := feed.AwaitChange(ctx, watcher, waiting.Done()); err != nil {
			return err
		}
	}
	content, err := feed.Export(&f.page)
	if err != nil {
		return err
	}
	return file.Write(ctx, out, content)
}

// eachRange reads one range and then, if following or still waiting, those that come.
func (f *changesFlags) eachRange(ctx context.Context, watcher *query.Watcher, feed *query.Feed, read func() error) error {
	waiting, stop := context.WithTimeout(ctx, f.wait)
	defer stop()
	giveUp := waiting.Done()
	if f.follow {
		giveUp = nil
	}
	for {
		if err := read(); err != nil || f.page.Full() || !f.follow && f.page.Count() > 0 {
			return err
		}
		if came, err := feed.Await(ctx, watcher, giveUp); err != nil || !came {
			return err
		}
	}
}
