package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

func (c *console) statusVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [TABLE]",
		Short: "Show the health of the tables and of what feeds them",
		Long: `Show the health of the tables and of what feeds them. Each warning says what to do.
It exits with 1 if there is a warning, so it can serve as a health check.
With TABLE, only that table and what feeds it count.`,
		Example: `  cdclake status
  cdclake status orders | jq '.tables[].freshness_seconds'`,
	}
	table := c.anyTable(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.status(cmd.Context(), table()) }
	return cmd
}

func (c *console) status(ctx context.Context, table string) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	progress := c.startProgress("measuring")
	report, err := a.Status.Report(ctx, table)
	progress.stop()
	if err != nil {
		return err
	}
	if len(report.Tables) == 0 {
		c.tellEmptyLake(a)
	}
	if c.pretty {
		err = c.printStatus(report, a.Now())
	} else {
		err = c.printJSON(report)
	}
	if err == nil && !report.Healthy {
		return errors.New("the lake needs attention: each warning says what to do")
	}
	return err
}

func (c *console) tellEmptyLake(a *app.App) {
	c.notef("There are no tables in %s. Name another lake with --lake, or try: cdclake demo", a.Settings.LakeURL)
}

func (c *console) printStatus(report *status.Report, now time.Time) error {
	var flow, publishing, upkeep, lags, sources, copies, audits [][]string
	for _, t := range report.Tables {
		if t.Version == 0 {
			continue // unreadable, and a warning says so
		}
		freshness := "-"
		if t.FreshnessSeconds != nil {
			freshness = seconds(*t.FreshnessSeconds)
		}
		flow = append(flow, []string{
			t.Table, fmt.Sprint(t.Rows), ago(t.Instant, now), freshness, fmt.Sprintf("%.1f", t.ChangesPerSecond),
			fmt.Sprint(t.Totals.Replays), strconv.Itoa(t.DeadLetters),
		})
		if t.LastAudit != nil {
			audits = append(audits, auditRow(t.Table, *t.LastAudit))
		}
		for _, p := range t.Publishing {
			publishing = append(publishing, []string{t.Table, string(p.Format), seconds(t.PublishEverySeconds), strconv.Itoa(p.Behind), seconds(p.BehindSeconds)})
		}
		upkeep = append(upkeep, []string{
			t.Table, strconv.Itoa(t.Files), strconv.Itoa(len(t.Groups)), strconv.Itoa(t.CompactionDebt),
			humanize.IBytes(uint64(t.ExpiredBytes)), ago(t.LastCompaction, now), ago(t.LastClean, now),
		})
	}
	for _, lag := range report.Lags {
		lags = append(lags, []string{lag.Kind, lag.Name, fmt.Sprint(lag.Records), seconds(lag.Seconds)})
	}
	for _, s := range report.Sources {
		sources = append(sources, []string{
			s.Name, fmt.Sprint(s.Cut), ago(lakefmt.InstantAt(s.Seen), now), seconds(s.LagSeconds), humanize.IBytes(uint64(s.HeldBytes)),
		})
		for _, progress := range s.Copies {
			copies = append(copies, []string{progress.Table, fmt.Sprint(progress.Rows), fmt.Sprint(max(progress.Estimate, progress.Rows))})
		}
	}
	err := errors.Join(
		c.printSection(flow, "table", "rows", "last commit", "freshness", "changes/s", "replays", "dead letters"),
		c.printSection(publishing, "table", "format", "published every", "commits behind", "time behind"),
		c.printSection(upkeep, "table", "files", "groups", "to compact", "expired", "compacted", "cleaned"),
		c.printSection(audits, auditHeader...),
		c.printSection(lags, "reader", "name", "records behind", "time behind"),
		c.printSection(sources, "source", "cut", "last read", "time behind", "WAL held"),
		c.printSection(copies, "copying", "rows", "of about"),
	)
	for _, t := range report.Tables {
		c.printWarnings(t.Table+": ", t.Warnings)
	}
	c.printWarnings("", report.Warnings)
	if report.Healthy && len(report.Tables) > 0 {
		c.printf("%s\n", c.paint(green, "Healthy."))
	}
	return err
}

func (c *console) printSection(rows [][]string, header ...string) error {
	if len(rows) == 0 {
		return nil
	}
	defer c.printf("\n")
	return c.printTable(header, rows)
}

func (c *console) printWarnings(prefix string, warnings []status.Warning) {
	for _, warning := range warnings {
		label := c.paint(red, "warning")
		if warning.Advice {
			label = c.paint(yellow, "advice")
		}
		// A message may have lines of SQL to paste.
		for line := range strings.SplitSeq(prefix+warning.Message, "\n") {
			c.printf("%s  %s\n", label, render.Printable(line))
			label = ""
		}
	}
}

func ago(instant lakefmt.Instant, now time.Time) string {
	if instant == lakefmt.Beginning {
		return "never"
	}
	return humanize.RelTime(instant.Time(), now, "ago", "from now")
}

func seconds(n float64) string {
	d := time.Duration(n * float64(time.Second))
	if d > 10*time.Second {
		d = d.Round(time.Second)
	}
	return d.Round(time.Millisecond).String()
}
