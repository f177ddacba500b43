package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
)

// A system keeps tables of orders. Durations run from bytes in hand to a commit that its own readers see.
type system interface {
	// start begins a new process, which may not be ready until the next call returns.
	start() error
	stop()
	load(table string, snapshot []byte) (time.Duration, error)
	commit(table string, changes []byte) (time.Duration, error)
	// publish makes every commit visible to other engines.
	publish(table string) (time.Duration, error)
	// position names the newest commit.
	position(table string) (string, error)
	// changes reads all changes since a position, and counts them.
	changes(table, after string) (int, time.Duration, error)
	// compact takes no time in a system that has nothing to compact.
	compact(table string) (time.Duration, error)
	digest(table string) (workload.Digest, error)
}

// A trial feeds one table of a system from a source. After an error it does nothing, and keeps the error.
type trial struct {
	system
	table  string
	source *workload.Source
	err    error
}

func newTrial(s system, table string, o workload.Options) *trial {
	return &trial{system: s, table: table, source: workload.New(o)}
}

func (t *trial) step(what string, run func() (time.Duration, error)) time.Duration {
	if t.err != nil {
		return 0
	}
	took, err := run()
	if err != nil {
		t.err = fmt.Errorf("%s: %w", what, err)
	}
	return took
}

// loadAll returns the time that all batches of the snapshot took.
func (t *trial) loadAll(size int) (total time.Duration) {
	for batch := range t.source.Snapshot(size) {
		total += t.step("load", func() (time.Duration, error) { return t.load(t.table, batch) })
	}
	return total
}

// commitEach returns the median time of some commits.
func (t *trial) commitEach(commits, size int) time.Duration {
	times := make([]time.Duration, commits)
	for i := range times {
		times[i] = t.step("commit", func() (time.Duration, error) { return t.commit(t.table, t.source.Changes(size)) })
	}
	return median(times)
}

// commitAndRead makes some commits, then reads their changes. It returns the median commit and the read.
// Between runs in between.
func (t *trial) commitAndRead(commits, size int, between func()) (commit, read time.Duration) {
	var after string
	t.step("find the newest commit", func() (_ time.Duration, err error) {
		after, err = t.position(t.table)
		return 0, err
	})
	commit = t.commitEach(commits, size)
	between()
	return commit, t.step("read changes", func() (time.Duration, error) {
		count, took, err := t.changes(t.table, after)
		// The peers keep only the last change of a key in each commit.
		if made := commits * size; err == nil && (count < made/2 || count > made) {
			err = fmt.Errorf("%d came back of %d", count, made)
		}
		return took, err
	})
}

func (t *trial) compactAll() time.Duration {
	return t.step("compact", func() (time.Duration, error) { return t.compact(t.table) })
}

// restart returns the time from the start of a new process to the end of its first small commit.
func (t *trial) restart() time.Duration {
	t.stop()
	batch := t.source.Changes(smallBatch)
	return t.step("restart", func() (time.Duration, error) {
		return timed(func() error {
			err := t.start()
			if err == nil {
				_, err = t.commit(t.table, batch)
			}
			return err
		})
	})
}

// finish checks that the table holds the source's rows, and returns the trial's first error.
func (t *trial) finish() error {
	t.step("check the rows", func() (time.Duration, error) {
		got, err := t.digest(t.table)
		if want := t.source.Digest(); err == nil && got != want {
			err = fmt.Errorf("the table has %+v, but the source %+v", got, want)
		}
		return 0, err
	})
	return t.err
}

func timed(run func() error) (time.Duration, error) {
	start := time.Now()
	err := run()
	return time.Since(start), err
}

func median[T ~int | ~int64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
