package main

import (
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/bench/workload"
)

// onSlowStore loads the table on a slow store, measures, and checks the rows.
func (b *bench) onSlowStore(measure func(*slowStore, *trial) []figure) ([]figure, error) {
	store, err := startSlowStore(b.dir)
	if err != nil {
		return nil, err
	}
	defer store.stop()
	t := newTrial(b.replica(store.env()...), "orders", workload.Options{Rows: b.scaled(tableRows)})
	if err := t.start(); err != nil {
		return nil, err
	}
	defer t.stop()
	t.loadAll(b.scaled(loadBatch))
	figures := measure(store, t)
	return figures, t.finish()
}

func (b *bench) latency() ([]figure, error) {
	return b.onSlowStore(func(store *slowStore, t *trial) []figure {
		large := t.commitEach(largeCommits, b.scaled(largeBatch))
		small, trips := make([]time.Duration, smallCommits), make([]int, smallCommits)
		for i := range small {
			trips[i] = store.sequence(func() { small[i] = t.commitEach(1, smallBatch) })
		}
		cold, coldTrips := make([]time.Duration, 5), make([]int, 5)
		for i := range cold {
			coldTrips[i] = store.sequence(func() { cold[i] = t.restart() })
		}
		return []figure{
			{Name: fmt.Sprintf("warm commit of %s changes", number(b.scaled(largeBatch))), Value: large.Seconds(), Unit: seconds},
			{Name: fmt.Sprintf("warm commit of %d changes", smallBatch), Value: median(small).Seconds(), Unit: seconds},
			{Name: "its requests in sequence", Value: float64(median(trips)), Goal: &goal{AtMost: 4}},
			{Name: "process start to first commit", Value: median(cold).Seconds(), Unit: seconds, Goal: &goal{AtMost: 1}},
			{Name: "its requests in sequence", Value: float64(median(coldTrips))},
		}
	})
}

func (b *bench) replicas() ([]figure, error) {
	return b.onSlowStore(func(store *slowStore, t *trial) (figures []figure) {
		const commits = 30
		size := b.scaled(1000)
		for _, writers := range []int{1, 2, 4, 8} {
			log.Printf("%d replicas", writers)
			t.compactAll() // Otherwise each round would inherit the logs of those before it.
			took := t.step("write together", func() (time.Duration, error) { return b.together(store, t, writers, commits, size) })
			f := rate(fmt.Sprintf("replicas: %d, each committing %s changes at a time", writers, number(size)), writers*commits*size, took)
			if len(figures) > 0 {
				f.Goal = &goal{AtLeast: figures[len(figures)-1].Value}
			}
			figures = append(figures, f)
		}
		return figures
	})
}

// together times new replicas that each commit one Kafka partition's batches, after a few that warm them.
func (b *bench) together(store *slowStore, t *trial, writers, commits, size int) (took time.Duration, err error) {
	replicas := make([]*replica, writers)
	for i := range replicas {
		replicas[i] = b.replica(store.env()...)
		if err := replicas[i].start(); err != nil {
			return 0, err
		}
		defer replicas[i].stop()
	}
	for _, commits := range []int{5, commits} {
		rounds := make([][][]byte, commits)
		for i := range rounds {
			rounds[i] = t.source.Partitioned(writers*size, writers)
		}
		var all errgroup.Group
		start := time.Now()
		for i, r := range replicas {
			all.Go(func() error {
				for _, round := range rounds {
					if _, err := r.commit(t.table, round[i]); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := all.Wait(); err != nil {
			return 0, err
		}
		took = time.Since(start)
	}
	return took, nil
}
