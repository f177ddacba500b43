package status

import (
	"fmt"
	"time"
)

const (
	// publicationPuts is the fewest PUTs that a publication adds to a commit's one.
	publicationPuts = 3
	// putPerMinute is what one PUT each minute costs in a month on Amazon S3, in dollars.
	putPerMinute = 0.005 / 1000 * 60 * 24 * 30
)

func publishWarnings(t *Table) (warnings []Warning) {
	for _, p := range t.Publishing {
		if !p.Failing && p.BehindSeconds <= t.PublishEverySeconds+tolerance.Seconds() {
			continue
		}
		warnings = append(warnings, Warning{Code: "publish_behind", Subject: string(p.Format), Message: fmt.Sprintf(
			"Readers of the format %s lack commits (%d) from the last %s that they should have. Their writer has died, or cannot publish: read its log. If that lasts, writes are refused. "+
				"Check that the compactor is scheduled, or run: cdclake publish %s",
			p.Format, p.Behind, time.Duration(p.BehindSeconds)*time.Second, t.Table)})
	}
	if t.PublishEverySeconds == 0 {
		warnings = append(warnings, Warning{Code: "publish_every", Advice: true, Message: savingAdvice(t)})
	}
	return warnings
}

// savingAdvice prices the publications that one each minute would replace.
func savingAdvice(t *Table) string {
	saving := fmt.Sprintf("%d PUTs or more for each commit after the first in a minute", publicationPuts)
	// A publication of a range is an entry of its own, so it takes one PUT more.
	puts := t.recentCommits*publicationPuts - (publicationPuts + 1)
	if dollars := int(float64(puts) * putPerMinute); dollars > 0 {
		saving = fmt.Sprintf("about $%d a month or more on Amazon S3, at the last minute's %d commits", dollars, t.recentCommits)
	}
	return fmt.Sprintf("Every commit is published at once, since publish.every is 0s. If Hudi's readers can wait a minute, writers that publish later would save %s. "+
		"Set publish: {every: 1m} in the tables file, and run: cdclake apply %s", saving, t.Table)
}
