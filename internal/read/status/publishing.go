package status

import (
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

const (
	// putPerMinute is what one PUT each minute costs in a month on Amazon S3, in dollars.
	putPerMinute = 0.005 / 1000 * 60 * 24 * 30
)

func publishWarnings(t *Table) (warnings []Warning) {
	for _, p := range t.Publishing {
		if p.MovedFrom != "" {
			warnings = append(warnings, Warning{Code: "moved", Subject: string(p.Format), Message: fmt.Sprintf(
				"Iceberg's readers look for this table's files in %s, where it was last published. If the lake was moved or copied, run: cdclake publish %s",
				p.MovedFrom, t.Table)})
		}
		if !p.Failing && p.BehindSeconds <= t.PublishEverySeconds+tolerance.Seconds() {
			continue
		}
		outlook := "If that lasts, writes are refused."
		if p.Format != lakefmt.Hudi {
			outlook = "While that lasts, the cleaner keeps the files of the version that they see."
		}
		warnings = append(warnings, Warning{Code: "publish_behind", Subject: string(p.Format), Message: fmt.Sprintf(
			"Readers of the format %s lack commits (%d) from the last %s that they should have. Their writer has died, or cannot publish: read its log. %s "+
				"Check that the compactor is scheduled, or run: cdclake publish %s",
			p.Format, p.Behind, time.Duration(p.BehindSeconds)*time.Second, outlook, t.Table)})
	}
	if t.PublishEverySeconds == 0 {
		warnings = append(warnings, Warning{Code: "publish_every", Advice: true, Message: savingAdvice(t)})
	}
	return warnings
}

// formatPuts is the fewest PUTs that each format's publication of changed rows takes.
var formatPuts = map[lakefmt.Format]int{lakefmt.Hudi: 3, lakefmt.Iceberg: 4, lakefmt.Delta: 1}

// savingAdvice prices the publications that one each minute would replace.
func savingAdvice(t *Table) string {
	publicationPuts := 0
	for _, p := range t.Publishing {
		publicationPuts += formatPuts[p.Format]
	}
	if len(t.Publishing) > 1 {
		publicationPuts++ // The entry of the snapshot that Iceberg and Delta share.
	}
	saving := fmt.Sprintf("%d PUTs or more for each commit after the first in a minute", publicationPuts)
	// A publication of a range is an entry of its own, so it takes one PUT more.
	puts := t.recentCommits*publicationPuts - (publicationPuts + 1)
	if dollars := int(float64(puts) * putPerMinute); dollars > 0 {
		saving = fmt.Sprintf("about $%d a month or more on Amazon S3, at the last minute's %d commits", dollars, t.recentCommits)
	}
	return fmt.Sprintf("Every commit is published at once, since publish.every is 0s. If other engines can wait a minute, writers that publish later would save %s. "+
		"Set publish: {every: 1m} in the tables file, and run: cdclake apply %s", saving, t.Table)
}
