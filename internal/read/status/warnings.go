package status

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

const (
	// tolerance is how far behind a reader may be, and how long work may be due, before it is a warning.
	tolerance = 5 * time.Minute
	// overdue is the multiple of a service's threshold at which a table gets a warning.
	overdue = 3
	// oversized is the multiple of group_size at which a file group is a warning.
	oversized = 4
	// maxRecords is the lag that is a warning however fast it moves.
	maxRecords = 100_000
	// minExpired is the size below which expired history is never a warning.
	minExpired = 64 << 20
)

func unreadable(name string, err error) Table {
	message := fmt.Sprintf("The table cannot be read: %v. To check it, run: cdclake verify %s", err, name)
	if errors.Is(err, lakefmt.ErrUnsupported) {
		message = fmt.Sprintf("The table cannot be read: %v.", err) // the error has the remedy, and the table is not damaged
	}
	return Table{Table: name, Warnings: []Warning{{Code: "unreadable", Message: message}}}
}

func slow(name string) Table {
	return Table{Table: name, Warnings: []Warning{{Code: "slow", Message: fmt.Sprintf(
		"The table was not read within %s: the store is slow to answer for it, or this replica is overloaded. To wait longer, run: cdclake status %s", reportTime, name)}}}
}

// tableWarnings is a pure function of a table's figures.
func tableWarnings(t *Table, config *lakefmt.Config, now time.Time) []Warning {
	warnings := []Warning{}
	warn := func(holds bool, code, format string, args ...any) {
		if holds {
			warnings = append(warnings, Warning{Code: code, Message: fmt.Sprintf(format, args...)})
		}
	}
	age := func(i lakefmt.Instant) time.Duration { return now.Sub(i.Time()) }

	warn(t.DeadLetters > 0, "dead_letters",
		"Records were set aside (%d). See why with: cdclake dead-letters %s. Mend the cause, then add --replay.", t.DeadLetters, t.Table)
	warn(t.Waiting > 0 && age(t.Instant) > tolerance, "waiting",
		"Events (%d) wait for the other half of a change of key, and become dead letters after %s. Check that every partition of the topic is being read.",
		t.Waiting, config.MaxWait)
	warn(t.Unpublished > 0 && age(t.Instant) > tolerance && age(max(t.LastCompaction, t.LastClean)) > tolerance, "unpublished",
		"Publications (%d) were begun and not finished, as when their writer has died. Run: cdclake publish %s", t.Unpublished, t.Table)
	warnings = append(warnings, publishWarnings(t)...)

	behind := slices.ContainsFunc(t.Groups, func(g lakefmt.GroupStatus) bool {
		return g.Logs/overdue > config.Compact.MaxLogs || g.Logs > 0 && (age(g.OldestLog)-tolerance)/overdue > config.Compact.MaxLogAge
	})
	warn(behind, "compaction_behind",
		"File groups (%d) are due for compaction, some far past a threshold, so reads are slow. Check that the compactor is scheduled, or run: cdclake compact %s",
		t.CompactionDebt, t.Table)
	var largest lakefmt.GroupStatus
	for _, g := range t.Groups {
		if g.Bytes > largest.Bytes {
			largest = g
		}
	}
	warn(t.PendingCompaction != 0 && age(t.PendingCompaction) > overdue*tolerance, "compaction_stuck",
		"A compaction was planned %s ago and has not finished, and no other can begin. The compactor has stopped, or fails or is killed at it: read its log. "+
			"To finish it with no time limit, run: cdclake compact %s",
		age(t.PendingCompaction).Truncate(time.Minute), t.Table)
	warn(largest.Rows > 1 && largest.Bytes/oversized > config.Compact.GroupSize, "group_oversized",
		"File group %s holds %s, far past compact.group_size (%s), because its rows have grown. The compactor splits it. "+
			"If this stays, check that the compactor is scheduled and read its log, or run: cdclake compact %s",
		path.Join(largest.Partition, largest.FileID), humanize.IBytes(uint64(largest.Bytes)), humanize.IBytes(uint64(config.Compact.GroupSize)), t.Table)
	warn(t.ExpiredBytes > max(minExpired, liveBytes(t)) && (age(t.LastClean)-tolerance)/overdue > config.Clean.MaxDelay, "cleaning_behind",
		"%s of history has expired, and no clean is recent. Check that the cleaner is scheduled, or run: cdclake clean %s",
		humanize.IBytes(uint64(t.ExpiredBytes)), t.Table)

	for _, notice := range t.Notices {
		warnings = append(warnings, Warning{Code: notice.Code, Subject: notice.Subject, Message: notice.Message, Advice: !notice.Urgent})
	}
	return warnings
}

func liveBytes(t *Table) (size int64) {
	for _, group := range t.Groups {
		size += group.BaseBytes + group.LogBytes
	}
	return size
}

// lagRemedies says, for each kind of lag, what is behind and what to do.
var lagRemedies = map[string]struct{ subject, remedy string }{
	KafkaLag:  {"Kafka partition", "Check that cdclake connect is running and read its log. If it is only slow, add connectors and ingestor replicas."},
	SpoolLag:  {"The spool of topic", "Check that an ingestor is running, or run with its settings: cdclake compact"},
	ViewLag:   {"Materialized view", "Check that cdc-sql is scheduled."},
	StreamLag: {"Stream", "Check that cdc-sql is scheduled."},
}

func lagWarnings(lag Lag, now time.Time) []Warning {
	kind := lagRemedies[lag.Kind]
	warning := Warning{Code: lag.Kind + "_behind", Subject: lag.Name}
	switch behind := time.Duration(lag.Seconds) * time.Second; {
	case lag.Error != "":
		warning.Code, warning.Message = lag.Kind+"_stopped", "has stopped: "+lag.Error
	case behind > tolerance:
		warning.Message = fmt.Sprintf("is %s behind. %s", behind, kind.remedy)
	case lag.Records > maxRecords || !lag.Reported.IsZero() && now.Sub(lag.Reported) > tolerance:
		warning.Message = fmt.Sprintf("has records left to read (%s). %s", humanize.Comma(lag.Records), kind.remedy)
	default:
		return nil
	}
	warning.Message = kind.subject + " " + lag.Name + " " + warning.Message
	return []Warning{warning}
}
