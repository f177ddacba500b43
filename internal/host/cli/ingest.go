package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/ingest"
	"github.com/cdclake/cdclake/internal/ingest/tables"
	"github.com/cdclake/cdclake/internal/source/tabular"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

var inputForms = []string{"debezium", "rows", string(tabular.CSV), string(tabular.TSV), string(tabular.Parquet)}

func (c *console) ingestVerb() *cobra.Command {
	var (
		req            ingest.Request
		override       tables.Override
		key, partition []string
		route          bool
		csv            tabular.Options
	)
	cmd := &cobra.Command{
		Use:   "ingest TABLE [FILE...]",
		Short: "Write Debezium events, Kafka records, JSON rows, CSV or Parquet from files or a pipe",
		Example: `  cdclake ingest orders events.jsonl.gz --key order_id --column 'order_total=decimal(12,2)'
  cdclake ingest users users.json --input rows --key id --partition 'month(joined_at)'
  cdclake ingest products products.csv --key sku
  cdclake ingest trips 2026-*.parquet --keyless
  kcat -C -b localhost -t shop.public.orders -J -u | cdclake ingest --route
  cdclake ingest orders --op delete_partition --partition order_date=2026-12-01`,
		ValidArgsFunction: c.completeTable,
	}
	flags := cmd.Flags()
	flags.BoolVar(&route, "route", false, "take no TABLE, and choose each record's table by its topic or source")
	flags.StringVar(&req.Input, "input", "", "rows for plain JSON rows; or debezium, csv, tsv or parquet (default: what the input shows)")
	flags.StringVar(&req.Op, "op", "", strings.Join(ingest.Operations, ", ")+" (default upsert)")
	flags.StringArrayVar(&key, "key", nil, "the columns that identify a row (default: those of the Kafka key)")
	flags.BoolVar(&override.Keyless, "keyless", false, "the rows have no key: every insert is a row, duplicates included")
	flags.StringArrayVar(&partition, "partition", nil, "what a new table is partitioned by; for delete_partition, the column=value to drop")
	flags.StringVar(&override.Precombine, "precombine", "", "the column that orders input with no source position")
	flags.StringArrayVar(&override.Columns, "column", nil, "NAME=TYPE or NAME=TYPE:ENCODING, for input with no schema; may be repeated")
	flags.StringVar(&req.IdempotencyKey, "idempotency-key", "", "makes a repeat of this command a replay")
	csvFlags(cmd, &csv)
	publishFlag(cmd, "the load")
	cmd.MarkFlagsMutuallyExclusive("key", "keyless")
	completeFlag(cmd, "op", ingest.Operations...)
	completeFlag(cmd, "input", inputForms...)

	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if !route {
			if len(args) > 0 && (args[0] == standardInput || isFileName(args[0])) {
				return fmt.Errorf("TABLE is missing before %s: name one, or let the records choose theirs with --route", args[0])
			}
			return takes(cmd, args)
		}
		if len(key)+len(partition)+len(override.Columns)+len(override.Precombine) > 0 || override.Keyless {
			return errors.New("--route writes to many tables: give their settings in a tables file, with --tables")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if !slices.Contains(inputForms, cmp.Or(req.Input, inputForms[0])) {
			return fmt.Errorf("input %.40q is unknown: use one of %s", req.Input, strings.Join(inputForms, ", "))
		}
		if req.Op == string(lakefmt.OpDeletePartition) {
			req.Partitions, partition = partition, nil
		}
		override.Key, override.Partition = strings.Join(key, ","), strings.Join(partition, ",")
		var edit func(*tables.Set) (*tables.Set, error)
		if !route {
			req.Table, files = files[0], files[1:]
			edit = func(set *tables.Set) (*tables.Set, error) { return set.With(req.Table, override) }
		}
		a, err := c.openWith(cmd.Context(), edit)
		if err != nil {
			return err
		}
		req.PublishLater = !a.Settings.PublishNow
		return c.ingest(cmd.Context(), a, req, files, csv)
	}
	return cmd
}

func (c *console) ingest(ctx context.Context, a *app.App, req ingest.Request, files []string, csv tabular.Options) error {
	if len(req.Partitions) > 0 && len(files) == 0 {
		answer, err := a.Ingest.Records(ctx, req, nil)
		return c.finishIngest(answer, errors.Join(err, a.PublishWritten()))
	}
	if len(files) == 0 {
		if in, ok := c.in.(*os.File); ok && term.IsTerminal(int(in.Fd())) {
			return errors.New("there is nothing to ingest: name a file, or pipe the records in")
		}
		files = []string{standardInput}
	}
	var opened inputs
	defer opened.close()
	if err := opened.open(ctx, c.in, files, req.Input); err != nil {
		return err
	}
	p := c.startProgress("reading")
	answer, err := load(ctx, a, req, &opened, csv, func(sum ingest.Answer) { p.set("ingested %s", counted(sum.Received, "record")) })
	p.set("publishing")
	unpublished := a.PublishWritten() // before any output, which a closed pipe would answer by ending the process
	p.stop()
	for _, note := range answer.Notes {
		c.notef("%s", note)
	}
	return c.finishIngest(answer, errors.Join(err, unpublished))
}

func load(ctx context.Context, a *app.App, req ingest.Request, opened *inputs, csv tabular.Options, progress func(ingest.Answer)) (ingest.Answer, error) {
	isCSV := func(in input) bool { return in.Form == tabular.CSV || in.Form == tabular.TSV }
	if !csv.IsZero() && !slices.ContainsFunc(opened.all, isCSV) {
		return ingest.Answer{}, errors.New("there is a flag for CSV, but the input does not look like one: leave the flag out, or add --input csv")
	}
	if opened.all[0].Form != "" {
		spools := a.Lake.Account().OpenLasting(account.Receiving)
		defer spools.Close()
		files, err := opened.files(account.With(ctx, spools))
		if err != nil {
			return ingest.Answer{}, err
		}
		return a.Ingest.LoadFiles(ctx, req, files, csv, progress)
	}
	readers := make([]io.Reader, len(opened.all))
	for i, in := range opened.all {
		readers[i] = in.reader
	}
	answer, failed, err := a.Ingest.Load(ctx, req, readers, progress)
	if err != nil && failed >= 0 && opened.all[failed].Name != standardInputName {
		err = fmt.Errorf("%s: %w", opened.all[failed].Name, err)
	}
	return answer, err
}

// isFileName tells a file from a table, whose name has no dot or slash.
func isFileName(arg string) bool {
	_, err := os.Stat(arg)
	return err == nil && strings.ContainsAny(arg, "./")
}

// finishIngest prints what was committed, even if the rest failed.
func (c *console) finishIngest(answer ingest.Answer, failure error) error {
	if failure != nil && len(answer.Commits) == 0 {
		return failure
	}
	if c.pretty {
		c.printAnswer(answer)
	} else if err := c.printJSON(answer); err != nil {
		return err
	}
	if failure != nil || answer.DeadLettered == 0 {
		return failure
	}
	message := counted(answer.DeadLettered, "bad record") + " set aside, which cdclake dead-letters lists"
	if answer.FirstBad != "" {
		message = answer.FirstBad + "\n" + message
	}
	if answer.DeadLettered == answer.Received {
		return errors.New(message)
	}
	c.notef("%s", message)
	return nil
}

func (c *console) printAnswer(answer ingest.Answer) {
	comma := func(n int) string { return humanize.Comma(int64(n)) }
	summary := []string{counted(answer.Received, "record")}
	for _, reason := range slices.Sorted(maps.Keys(answer.Skipped)) {
		summary = append(summary, fmt.Sprintf("%s skipped (%s)", comma(answer.Skipped[reason]), reason))
	}
	if answer.Waiting > 0 {
		summary = append(summary, comma(answer.Waiting)+" waiting for the other half of a change of key")
	}
	c.printf("%s\n", strings.Join(summary, ", "))
	for _, commit := range answer.Commits {
		c.printf("%s: %s inserted, %s updated, %s deleted, as of %s\n", c.paint(bold, commit.Table),
			humanize.Comma(commit.Inserted), humanize.Comma(commit.Updated), humanize.Comma(commit.Deleted), commit.Instant)
	}
}
