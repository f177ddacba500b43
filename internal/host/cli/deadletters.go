package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

func (c *console) deadLettersVerb() *cobra.Command {
	var (
		replay, discard bool
		ids             []string
	)
	cmd := &cobra.Command{
		Use:   "dead-letters [TABLE]",
		Short: "List the records that were set aside, or take them again",
		Example: `  cdclake dead-letters
  cdclake dead-letters orders --replay --tables tables.yml
  cdclake dead-letters orders --discard --id 5f2b9c0e41d7a6b3`,
	}
	table := c.anyTable(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&replay, "replay", false, "take them again under the present settings; newer changes stay")
	flags.BoolVar(&discard, "discard", false, "remove them for good")
	flags.StringSliceVar(&ids, "id", nil, "only these (default all)")
	cmd.MarkFlagsMutuallyExclusive("replay", "discard")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.Changed("id") && len(ids) == 0 {
			return errors.New("--id is empty: write an ID, or leave it out for all dead letters")
		}
		ctx := cmd.Context()
		a, err := c.open(ctx)
		if err != nil {
			return err
		}
		names := []string{table()}
		if table() == "" {
			if discard || len(ids) > 0 {
				return errors.New("--discard and --id need the table: write cdclake dead-letters TABLE")
			}
			if names, err = a.Lake.Tables(ctx); err != nil {
				return err
			}
		}
		switch {
		case replay:
			return c.replayDeadLetters(ctx, a, names, ids)
		case discard:
			return c.discardDeadLetters(ctx, a, table(), ids)
		}
		return c.listDeadLetters(ctx, a, names, ids)
	}
	return cmd
}

func (c *console) listDeadLetters(ctx context.Context, a *app.App, names, ids []string) error {
	grid, count := c.grid("TABLE", "ID", "INSTANT", "PLACE", "REASON"), 0
	for _, name := range names {
		view, err := a.View(ctx, name)
		if err != nil {
			return err
		}
		for letter, err := range view.DeadLetters(ctx) {
			switch {
			case err != nil || len(ids) > 0 && !slices.Contains(ids, letter.ID):
			case !c.pretty:
				err = c.printLetter(name, letter)
			case len(ids) > 0:
				c.notef("%s, set aside at %s\n%s\n%s", letter.Place, letter.Instant, letter.Reason, letter.Raw)
			default:
				count++
				err = grid.Add(name, letter.ID, letter.Instant.String(), letter.Place.String(), letter.Reason)
			}
			if err != nil {
				return err
			}
		}
	}
	switch {
	case count > 0:
		defer c.notef("%s. --id shows one whole, and --replay takes them again.", counted(count, "dead letter"))
		return grid.Flush()
	case c.pretty && len(ids) == 0:
		c.printf("No dead letters.\n")
	}
	return nil
}

func (c *console) printLetter(table string, letter lakefmt.DeadLetter) error {
	named := struct {
		Table string `json:"table"`
		lakefmt.DeadLetter
	}{table, letter}
	text, err := query.MarshalLetter(&named, &named.Raw)
	if err == nil {
		_, err = c.out.Write(paging.Append(text, []byte("\n")))
	}
	return err
}

func (c *console) replayDeadLetters(ctx context.Context, a *app.App, names, ids []string) (failure error) {
	taken, stillBad := 0, 0
	for _, name := range names {
		replayed, err := a.Ingest.Replay(ctx, name, ids)
		failure = cmp.Or(failure, a.Suggest(ctx, name, err))
		if err != nil || replayed.Received == 0 && len(names) > 1 {
			continue
		}
		taken, stillBad = taken+replayed.Received, stillBad+replayed.DeadLettered
		if !c.pretty {
			failure = cmp.Or(failure, c.printJSON(replayed))
			continue
		}
		c.printAnswer(replayed.Answer)
		for _, letter := range replayed.Unmended {
			c.notef("%s %s: %s", name, letter.ID, letter.Reason)
		}
	}
	if stillBad > 0 {
		c.notef("%d of %d still bad: mend the settings, or remove them with --discard", stillBad, taken)
	}
	return failure
}

func (c *console) discardDeadLetters(ctx context.Context, a *app.App, name string, ids []string) error {
	count, err := a.Ingest.Discard(ctx, name, ids)
	if err != nil {
		return a.Suggest(ctx, name, err)
	}
	if !c.pretty {
		return c.printJSON(map[string]any{"table": name, "discarded": count})
	}
	_, err = fmt.Fprintf(c.out, "Discarded %s of %s.\n", counted(count, "dead letter"), name)
	return err
}
