package app

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// countBatches counts what the table's own totals cannot: a batch of replays alone leaves no trace there.
func countBatches(registry prometheus.Registerer) func(string, lakefmt.Result) {
	events := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "cdclake_ingested_total", Help: "Events that this process gave to a table, by what became of them.",
	}, []string{"table", "outcome"})
	return func(table string, r lakefmt.Result) {
		add := func(outcome string, n int64) { events.WithLabelValues(table, outcome).Add(float64(n)) }
		add("inserted", r.Inserted)
		add("updated", r.Updated)
		add("deleted", r.Deleted)
		add("replay", int64(r.Replays))
		add("dead_letter", int64(r.DeadLettered))
		add("skipped", int64(r.Unchanged+r.Absent+r.Tombstones+r.Truncated))
	}
}
