package status

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

type tableMetric struct {
	desc  *prometheus.Desc
	kind  prometheus.ValueType
	value func(*Table) float64
}

func desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("cdclake_"+name, help, labels, nil)
}

func gauge[N int | int64 | float64](name, help string, value func(*Table) N) tableMetric {
	return tableMetric{desc("table_"+name, help, "table"), prometheus.GaugeValue, func(t *Table) float64 { return float64(value(t)) }}
}

func counter(name, help string, value func(*Table) int64) tableMetric {
	metric := gauge(name, help, value)
	metric.kind = prometheus.CounterValue
	return metric
}

func unixSeconds(i lakefmt.Instant) float64 { return float64(i) / 1000 }

var (
	tableMetrics = []tableMetric{
		gauge("rows", "Rows in the table.", func(t *Table) int64 { return t.Rows }),
		gauge("files", "Base and log files of the current file slices.", func(t *Table) int { return t.Files }),
		gauge("file_groups", "File groups.", func(t *Table) int { return len(t.Groups) }),
		gauge("active_instants", "Instants on Hudi's active timeline.", func(t *Table) int { return t.ActiveInstants }),
		gauge("dead_letters", "Records that are set aside.", func(t *Table) int { return t.DeadLetters }),
		gauge("waiting_events", "Events held for the other half of a change of key.", func(t *Table) int { return t.Waiting }),
		gauge("compaction_debt", "File groups that are past a compaction threshold.", func(t *Table) int { return t.CompactionDebt }),
		gauge("expired_bytes", "Bytes that the cleaner could remove.", func(t *Table) int64 { return t.ExpiredBytes }),
		gauge("last_commit_timestamp_seconds", "Time of the newest commit.", func(t *Table) float64 { return unixSeconds(t.Instant) }),
		gauge("last_compaction_timestamp_seconds", "Time of the last compaction, or zero.", func(t *Table) float64 { return unixSeconds(t.LastCompaction) }),
		gauge("last_clean_timestamp_seconds", "Time of the last clean, or zero.", func(t *Table) float64 { return unixSeconds(t.LastClean) }),
		gauge("publish_every_seconds", "The table's publish.every.", func(t *Table) float64 { return t.PublishEverySeconds }),
		counter("changes_total", "Row changes in the table's life.", func(t *Table) int64 { return t.Totals.Total() }),
		counter("replays_total", "Replays dropped from batches that committed.", func(t *Table) int64 { return t.Totals.Replays }),
	}
	freshness     = desc("table_freshness_seconds", "Time from the database to the commit, for the newest change.", "table")
	behindCommits = desc("table_publish_behind_commits", "Commits that a format's readers do not see yet.", "table", "format")
	behindSeconds = desc("table_publish_behind_seconds", "Age of the oldest of those commits, or zero.", "table", "format")
	readable      = desc("lake_readable", "1 if the lake's tables could be listed.")
	warnings      = desc("warnings", "Warnings in the status, without advice. Those of the whole lake have no table.", "table", "code")
	spoolDepth    = desc("spool_records", "Single Kafka records that are durable and not yet committed.")
	lagRecords    = desc("lag_records", "What a Kafka partition, spooled topic or stream has left to read.", "kind", "name")
	lagSeconds    = desc("lag_seconds", "Age of the oldest of what is left to read.", "kind", "name")
	sourceHeld    = desc("source_wal_held_bytes", "WAL that a source's slot kept on its server, when the sync last looked.", "source")
	sourceLag     = desc("source_lag_seconds", "Age of what the sync had yet to read then.", "source")
	sourceSeen    = desc("source_seen_timestamp_seconds", "When that was.", "source")
)

// Describe implements [prometheus.Collector].
func (m *Monitor) Describe(descs chan<- *prometheus.Desc) {
	for _, metric := range tableMetrics {
		descs <- metric.desc
	}
	for _, d := range []*prometheus.Desc{freshness, behindCommits, behindSeconds, readable, warnings, spoolDepth, lagRecords, lagSeconds, sourceHeld, sourceLag, sourceSeen} {
		descs <- d
	}
}

// Collect implements [prometheus.Collector]. It measures all but what is quiet: see quietTime.
func (m *Monitor) Collect(metrics chan<- prometheus.Metric) {
	set := func(d *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	setWarnings := func(table string, list []Warning) {
		counts := map[string]float64{}
		for _, warning := range list {
			if !warning.Advice {
				counts[warning.Code]++
			}
		}
		for code, n := range counts {
			set(warnings, n, table, code)
		}
	}
	report, err := m.report(context.Background(), "", true)
	if err != nil {
		set(readable, 0)
		return
	}
	set(readable, 1)
	set(spoolDepth, float64(report.Spool.Depth))
	setWarnings("", report.Warnings)
	for _, lag := range report.Lags {
		set(lagRecords, float64(lag.Records), lag.Kind, lag.Name)
		set(lagSeconds, lag.Seconds, lag.Kind, lag.Name)
	}
	for _, s := range report.Sources {
		if !s.Removed {
			set(sourceHeld, float64(s.HeldBytes), s.Name)
			set(sourceLag, s.LagSeconds, s.Name)
			set(sourceSeen, float64(s.Seen.Unix()), s.Name)
		}
	}
	for _, t := range report.Tables {
		setWarnings(t.Table, t.Warnings)
		if t.Version == 0 {
			continue // zeros for an unreadable table would pass for measurements
		}
		for _, metric := range tableMetrics {
			metrics <- prometheus.MustNewConstMetric(metric.desc, metric.kind, metric.value(&t), t.Table)
		}
		for _, p := range t.Publishing {
			set(behindCommits, float64(p.Behind), t.Table, string(p.Format))
			set(behindSeconds, p.BehindSeconds, t.Table, string(p.Format))
		}
		if t.FreshnessSeconds != nil {
			set(freshness, *t.FreshnessSeconds, t.Table)
		}
	}
}
