package main

import (
	"fmt"
	"log"
	"path/filepath"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
	"github.com/cdclake/cdclake/internal/testbed"
)

func (b *bench) inFolder() ([]figure, error) {
	return b.compare(b.replica("LAKE_URL="+filepath.Join(b.dir, ours)), b.dir, nil)
}

func (b *bench) onMinIO() ([]figure, error) {
	bucket, err := testbed.StartMinIO(b.dir)
	if err != nil {
		return nil, err
	}
	defer bucket.Kill()
	return b.compare(b.replica(bucket.Env(ours)...), bucket.URL("peers"), bucket)
}

// compare puts each system through the same work, one after another.
func (b *bench) compare(us *replica, lake string, bucket *testbed.MinIO) ([]figure, error) {
	rows, large := b.scaled(tableRows), b.scaled(largeBatch)
	figures := []figure{
		{Name: fmt.Sprintf("load of %s rows", number(rows)), Goal: &goal{Peer: deltaRS, AtLeast: 1}},
		{Name: fmt.Sprintf("commit of %s changes", number(large)), Goal: &goal{Peer: deltaRS, AtLeast: 10}},
		{Name: fmt.Sprintf("reading %s changes", number(large*largeCommits)), Goal: &goal{Peer: deltaRS, AtLeast: 1}},
		{Name: fmt.Sprintf("commit of %d changes", smallBatch), Goal: &goal{Peer: deltaRS, AtLeast: 20}},
		{Name: "process start to first commit", Goal: &goal{Peer: spark, AtLeast: 50}},
		{Name: "compacting the table", Goal: &goal{Peer: spark, AtLeast: 5}},
	}
	times, err := b.course(ours, us)
	if err != nil {
		return nil, err
	}
	for i, took := range times {
		figures[i].Value, figures[i].Unit, figures[i].Peers = took.Seconds(), seconds, map[string]float64{}
	}
	for _, name := range b.peers {
		times, err := b.course(name, &peer{script: peerScripts[name], scratch: b.dir, lake: lake + "/" + name, bucket: bucket})
		if err != nil {
			return nil, err
		}
		for i, took := range times {
			if took > 0 {
				figures[i].Peers[name] = took.Seconds()
			}
		}
	}
	return append(figures, rate("the load, as a rate", rows, times[0]), rate("the large commits, as a rate", large, times[1])), nil
}

// course returns a system's times, in the order of compare's figures.
func (b *bench) course(name string, s system) ([]time.Duration, error) {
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
		return nil, fmt.Errorf("%s: %w", name, err)
	}

	log.Printf("%s: measuring", name)
	t := newTrial(s, "orders", workload.Options{Rows: b.scaled(tableRows)})
	load := t.loadAll(b.scaled(loadBatch))
	large, read := t.commitAndRead(largeCommits, b.scaled(largeBatch), func() {})
	small := t.commitEach(smallCommits, smallBatch)
	// The restart comes last, because compaction is owed a warm JVM too.
	compaction := t.compactAll()
	t.commitEach(smallCommits/4, smallBatch)
	start := t.restart()
	if err := t.finish(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return []time.Duration{load, large, read, small, start, compaction}, nil
}
