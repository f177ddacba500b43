package main

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
)

// sustained times long runs of commits with no pause in which work that was put off could hide.
func (b *bench) sustained() comparison {
	rows := b.scaled(tableRows)
	runs := []struct{ commits, size int }{{longSmallCommits, smallBatch}, {longLargeCommits, b.scaled(largeBatch)}}
	figures := []figure{{Name: fmt.Sprintf("load of %s rows: sustained", number(rows)), Unit: perSecond}}
	for _, run := range runs {
		name := fmt.Sprintf("%s commits of %s changes: ", number(run.commits), number(run.size))
		figures = append(figures,
			figure{Name: name + "median", Unit: seconds},
			figure{Name: name + "99th percentile", Unit: seconds},
			figure{Name: name + "sustained", Unit: perSecond})
	}
	// The other peers would take many minutes each.
	peers := slices.DeleteFunc(slices.Clone(b.peers), func(name string) bool { return name != duckLake })
	return comparison{figures, peers, func(s system) ([]float64, error) {
		t := newTrial(s, "orders", workload.Options{Rows: rows})
		var snapshot [][]byte
		for batch := range t.source.Snapshot(b.scaled(loadBatch)) {
			snapshot = append(snapshot, bytes.Clone(batch))
		}
		_, whole := t.backToBack(s.load, snapshot)
		values := []float64{float64(rows) / whole.Seconds()}
		for _, run := range runs {
			t.compactAll() // No run inherits the logs or the inlined rows of another.
			batches := make([][]byte, run.commits)
			for i := range batches {
				batches[i] = t.source.Changes(run.size)
			}
			each, whole := t.backToBack(s.commit, batches)
			values = append(values, median(each).Seconds(), percentile(each, 99).Seconds(), float64(run.commits*run.size)/whole.Seconds())
		}
		return values, t.finish()
	}}
}

// backToBack writes batches and then publishes them all. It returns the time of each write, and of the whole.
func (t *trial) backToBack(write func(string, []byte) (time.Duration, error), batches [][]byte) (each []time.Duration, whole time.Duration) {
	runtime.GC() // The harness must not collect the last run's batches on this run's cores.
	for _, batch := range batches {
		took := t.step("commit", func() (time.Duration, error) { return write(t.table, batch) })
		each, whole = append(each, took), whole+took
	}
	return each, whole + t.step("publish", func() (time.Duration, error) { return t.publish(t.table) })
}

// percentile returns the least time that p percent of the times do not exceed.
func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)*p+99)/100-1]
}
