package main

import (
	"fmt"
	"log"
	"path/filepath"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/internal/testbed"
)

// A comparison puts systems through the same work, one after another.
type comparison struct {
	// figures have no values yet.
	figures []figure
	peers   []string
	// measure returns a value for each figure, or zero where the system has none.
	measure func(system) ([]float64, error)
}

// inFolder and onMinIO make a suite of a comparison.
func inFolder(plan func(*bench) comparison) func(*bench) ([]figure, error) {
	return func(b *bench) ([]figure, error) { return b.compare(plan(b), nil) }
}

func onMinIO(plan func(*bench) comparison) func(*bench) ([]figure, error) {
	return func(b *bench) ([]figure, error) {
		bucket, err := testbed.StartMinIO(b.dir)
		if err != nil {
			return nil, err
		}
		defer bucket.Kill()
		return b.compare(plan(b), bucket)
	}
}

func (b *bench) compare(c comparison, bucket *testbed.MinIO) ([]figure, error) {
	names := []string{ours, later}
	if b.baseline != "" {
		names = []string{ours, baseline, later}
	}
	for _, name := range append(names, c.peers...) {
		values, err := b.warmAndMeasure(name, b.system(name, bucket), c.measure)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for i, value := range values {
			c.figures[i].set(name, value)
		}
	}
	return c.figures, nil
}

// system gives the named system a lake of its own: in the bucket, or with none in the suite's folder.
func (b *bench) system(name string, bucket *testbed.MinIO) system {
	lake := filepath.Join(b.dir, name)
	env := []string{"LAKE_URL=" + lake}
	if bucket != nil {
		lake, env = bucket.URL(name), bucket.Env(name)
	}
	if script, isPeer := peerScripts[name]; isPeer {
		return &peer{script: script, scratch: b.dir, lake: lake, bucket: bucket}
	}
	r := b.replica(env...)
	r.later = name == later
	if name == baseline {
		r.binary = b.baseline
	}
	return r
}

func (b *bench) warmAndMeasure(name string, s system, measure func(system) ([]float64, error)) ([]float64, error) {
	if err := s.start(); err != nil {
		return nil, err
	}
	defer s.stop()
	log.Printf("%s: warming up", name)
	warmup := newTrial(s, "warmup", workload.Options{Rows: b.scaled(2 * loadBatch)})
	warmup.loadAll(b.scaled(loadBatch))
	warmup.commitAndRead(3, b.scaled(largeBatch), func() {})
	warmup.compactAll()
	if err := warmup.finish(); err != nil {
		return nil, err
	}
	log.Printf("%s: measuring", name)
	return measure(s)
}

// course times each thing that a table of changes is asked to do.
func (b *bench) course() comparison {
	rows, large := b.scaled(tableRows), b.scaled(largeBatch)
	timing := func(name string, atOnce, later *goal) figure {
		return figure{Name: name, Unit: seconds, Goal: atOnce, LaterGoal: later}
	}
	figures := []figure{
		timing(fmt.Sprintf("load of %s rows", number(rows)), faster(1, deltaRS), faster(2, duckLake)),
		timing(fmt.Sprintf("commit of %s changes", number(large)), faster(10, deltaRS), faster(5, duckLake)),
		timing(fmt.Sprintf("reading %s changes", number(large*largeCommits)), faster(1, deltaRS), nil),
		timing(fmt.Sprintf("commit of %d changes", smallBatch), faster(20, deltaRS), faster(40, duckLake)),
		timing("process start to first commit", faster(50, spark), nil),
		timing("compacting the table", faster(5, spark), nil),
		{Name: "the load, as a rate", Unit: perSecond},
		{Name: "the large commits, as a rate", Unit: perSecond},
	}
	return comparison{figures, b.peers, func(s system) ([]float64, error) {
		t := newTrial(s, "orders", workload.Options{Rows: rows})
		load := t.loadAll(b.scaled(loadBatch))
		commit, read := t.commitAndRead(largeCommits, large, func() {})
		small := t.commitEach(smallCommits, smallBatch)
		// The restart comes last, because compaction is owed a warm JVM too.
		compaction := t.compactAll()
		t.commitEach(smallCommits/4, smallBatch)
		start := t.restart()
		var values []float64
		for _, took := range []time.Duration{load, commit, read, small, start, compaction} {
			values = append(values, took.Seconds())
		}
		return append(values, float64(rows)/load.Seconds(), float64(large)/commit.Seconds()), t.finish()
	}}
}
