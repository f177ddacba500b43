package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/read/query"
	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

type eraseFlags struct {
	*consent
	keys        []string
	file        string
	now, endOld bool
}

func (c *console) eraseVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "erase TABLE",
		Short: "Remove a row and all its history from every stored object",
		Long: `Remove a row and all its history from every stored object. All other rows keep their history.
The row is deleted at once. The compactor does the rest within minutes, and --now does it here.
Delete the row in the source too: a replay of its old events is dropped, but a new event is stored.
It prints a receipt, which holds no key and no value.`,
		Example: `  cdclake erase customers --key 1042 --dry-run
  cdclake erase customers --key 1042 --now
  cdclake erase customers --keys requests.txt --yes`,
		Args: takes, ValidArgsFunction: c.completeTable,
	}
	f := eraseFlags{consent: c.consentFlags(cmd)}
	cmd.Flags().StringArrayVar(&f.keys, "key", nil, "a row's key, or a JSON object for a composite key; may be repeated")
	cmd.Flags().StringVar(&f.file, "keys", "", "a file with one key on each line, or - for standard input")
	cmd.Flags().BoolVar(&f.now, "now", false, "wait until no object holds the row, which takes over four leases")
	cmd.Flags().BoolVar(&f.endOld, "end-old-history", false, "if the table has had another key, remove all history from before it got this one")
	cmd.MarkFlagsOneRequired("key", "keys")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.erase(cmd.Context(), args[0], &f) }
	return cmd
}

func (c *console) erase(ctx context.Context, name string, f *eraseFlags) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	erasure, err := c.planErasure(ctx, a, name, f)
	if err != nil {
		return err
	}
	if ok, err := f.ask(ctx, fmt.Sprintf("erase %s from %s for good", counted(len(erasure.Keys), "key"), name)); !ok {
		return err
	}
	// A record in the spool may be the row's. Once it is committed, the erasure covers it.
	if _, err := a.Spool.Adopt(ctx); err != nil {
		return fmt.Errorf("nothing was erased, since the spool must be empty first: %w", err)
	}
	table, err := a.Lake.Table(name)
	if err != nil {
		return err
	}
	receipt, err := table.Erase(ctx, erasure)
	if err == nil && f.now {
		receipt, err = c.awaitRedaction(ctx, a, name, receipt.ID)
	}
	if err != nil {
		return err
	}
	return c.printReceipt(name, receipt)
}

// planErasure reads the keys, and says what the table has of them.
func (c *console) planErasure(ctx context.Context, a *app.App, name string, f *eraseFlags) (erasure lakefmt.Erasure, _ error) {
	view, err := a.View(ctx, name)
	if err != nil {
		return erasure, err
	}
	if view.Config().Source == tables.ViewSource {
		return erasure, fmt.Errorf("%s is a materialized view: erase the row from the table that it reads, and the view follows", name)
	}
	listed, err := c.readKeys(f.file)
	if err != nil {
		return erasure, err
	}
	for i, text := range append(f.keys, listed...) {
		key, err := query.ParseKey(text, view.Config().Key, view.Schema())
		if err != nil && i >= len(f.keys) {
			err = fmt.Errorf("%s: %w", f.file, err)
		}
		if err != nil && !view.Config().Keyless {
			return erasure, err
		}
		erasure.Keys = append(erasure.Keys, key)
	}
	definitions, err := a.Catalog.Load(ctx)
	if err != nil {
		return erasure, err
	}
	erasure.Derived, erasure.EndOldHistory = definitions.Derived(name), f.endOld
	return erasure, c.describeErasure(ctx, view, name, &erasure)
}

func (c *console) describeErasure(ctx context.Context, view *lake.View, name string, erasure *lakefmt.Erasure) error {
	rows, unknown, err := view.CountErased(ctx, *erasure)
	if err != nil {
		return err
	}
	c.notef("Table %s has %s for %s. Their history goes too.", name, counted(rows, "row"), counted(len(erasure.Keys), "key"))
	if unknown > 0 {
		c.notef("It has no record of %s, which may be misspelled or erased already.", counted(unknown, "key"))
	}
	if erasure.Derived != nil {
		c.notef("These tables are derived from it, and take the deletes first: %s.", strings.Join(erasure.Derived, ", "))
	}
	return nil
}

// readKeys skips empty lines. Spaces around a key are part of it.
func (c *console) readKeys(name string) (keys []string, _ error) {
	in := c.in
	if name == "" {
		return nil, nil
	}
	if name != standardInput {
		file, err := os.Open(name)
		if err != nil {
			return nil, fmt.Errorf("--keys: %w", err)
		}
		defer file.Close()
		in = file
	}
	lines := bufio.NewScanner(framing.Text(in))
	for len(keys) <= lakefmt.MaxErasedKeys && lines.Scan() {
		if strings.TrimSpace(lines.Text()) != "" {
			keys = append(keys, lines.Text())
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("%s has a line of over 64 KiB: put one key on each line", name)
	}
	return keys, lines.Err()
}
