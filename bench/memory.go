package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cdclake/cdclake/bench/workload"
)

const (
	budgetMiB = 512
	largeRows = 10 * tableRows
)

// memory runs each variant twice: on the usual table with default settings, and on one ten times as large within a budget.
func (b *bench) memory() (figures []figure, err error) {
	for _, variant := range b.variants {
		log.Printf("%s workload", variant)
		o := workload.Options{UUIDKeys: variant == "uuid", Even: variant == "even", Schemas: variant == "schemas"}
		o.Rows = b.scaled(tableRows)
		usual, err := b.footprint(o)
		if err != nil {
			return nil, err
		}
		o.Rows = b.scaled(largeRows)
		env := []string{fmt.Sprintf("LAKE_MEMORY=%dMiB", budgetMiB)}
		if variant == "no-disk" {
			env = append(env, "LAKE_DISK_CACHE=0")
		}
		tight, err := b.footprint(o, env...)
		if err != nil {
			return nil, fmt.Errorf("%s within %d MiB: %w", variant, budgetMiB, err)
		}
		for i, f := range tight {
			f.Name, f.Goal = fmt.Sprintf("%s, %s rows: %s", variant, number(o.Rows), f.Name), &goal{AtMost: budgetMiB}
			if f.Unit == perSecond {
				usual[i].Name = fmt.Sprintf("%s, %s rows, no budget set: %s", variant, number(b.scaled(tableRows)), usual[i].Name)
				f.Goal = &goal{AtLeast: usual[i].Value / 3}
				figures = append(figures, usual[i])
			}
			figures = append(figures, f)
		}
	}
	return figures, nil
}

// footprint returns the speed of ingest, and the peak of resident memory in each kind of work.
func (b *bench) footprint(o workload.Options, env ...string) (figures []figure, err error) {
	lake := filepath.Join(b.dir, ours)
	defer os.RemoveAll(lake)
	r := b.replica(append(env, "LAKE_URL="+lake)...)
	if err := r.start(); err != nil {
		return nil, err
	}
	defer r.stop()
	t := newTrial(r, "orders", o)
	notePeak := func(work string) {
		t.step("measure memory", func() (time.Duration, error) {
			peak, err := takePeak(r.Pid())
			figures = append(figures, figure{Name: "peak memory in " + work, Value: peak, Unit: mebibytes})
			return 0, err
		})
	}
	size := b.scaled(loadBatch)
	if o.Schemas {
		size = b.scaled(largeBatch) // The events are five times as long, and a body must fit in the budget.
	}
	load := t.loadAll(size)
	commit, _ := t.commitAndRead(3*largeCommits, b.scaled(largeBatch), func() { notePeak("ingest") })
	notePeak("the feed")
	t.step("read rows", func() (time.Duration, error) {
		return 0, r.stream("cdc-query/rows?table="+t.table, "", func([]byte) error { return nil })
	})
	notePeak("rows")
	t.compactAll()
	notePeak("compaction")
	return append(figures, rate("load", o.Rows, load), rate("large commits", b.scaled(largeBatch), commit)), t.finish()
}

// takePeak returns a child's most resident MiB since the last call. It needs Linux.
func takePeak(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	var kibibytes float64
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		return 0, err
	}
	const resetPeak = "5"
	return kibibytes / 1024, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0)
}
