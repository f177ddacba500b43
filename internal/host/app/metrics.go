package app

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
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

// watchMemory shows the account: what each stage of work and the caches hold, and how much there is.
func watchMemory(registry prometheus.Registerer, memory *account.Memory) {
	holder := func(name string, held func() int64) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "cdclake_memory_held_bytes", Help: "What a stage of work, or the caches, hold of this process's account.",
			ConstLabels: prometheus.Labels{"holder": name},
		}, func() float64 { return float64(held()) })
	}
	for stage := range account.Stages {
		holder(stage.String(), func() int64 { return memory.Held(stage) })
	}
	holder("caches", func() int64 { return memory.Cache(0) })
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{
		Name: "cdclake_memory_account_bytes", Help: "The part of LAKE_MEMORY that work and caches share.",
	}).Set(float64(memory.Total()))
}

// requestCounter implements [storage.Counter].
type requestCounter map[storage.Request]prometheus.Counter

func (c requestCounter) Count(kind storage.Request) { c[kind].Inc() }

func countRequests(registry prometheus.Registerer) requestCounter {
	requests := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "cdclake_store_requests_total", Help: "Requests that this process sent to the store, with retries and each page of a listing.",
	}, []string{"kind"})
	counter := requestCounter{}
	for _, kind := range []storage.Request{storage.Get, storage.Head, storage.Put, storage.List, storage.Delete} {
		counter[kind] = requests.WithLabelValues(string(kind))
	}
	return counter
}
