package main

import (
	"cmp"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A shape is an input that strains memory. feed sends it, times as large as its name says, to table t.
type shape struct {
	name, about string
	feed        func(r *awkwardRun, times int)
}

// An awkwardRun takes one shape through one replica. After an error it does nothing, and keeps the error.
type awkwardRun struct {
	*replica
	budget int
	// rows and changes are what table t must have.
	rows, changes int
	lsn           int
	// cpu sums the time of the processes that have ended.
	cpu    time.Duration
	phases []phase
	err    error
}

// A phase is one kind of work in a run.
type phase struct {
	Name    string  `json:"name"`
	Peak    float64 `json:"peak_mib"`
	Seconds float64 `json:"seconds"`
}

// drift is by how much two runs of the same work may differ in time.
const drift = 4.0 / 3

// awkward gives each run's peak of resident memory, and how the replica's CPU time grows with the input.
func (b *bench) awkward() (figures []figure, _ error) {
	for _, s := range shapes {
		if !slices.Contains(b.shapes, s.name) {
			continue
		}
		for _, budget := range b.budgets {
			cpu := map[int]time.Duration{}
			for _, times := range b.times {
				name := fmt.Sprintf("%s ×%d in %d MiB", s.name, times, budget)
				log.Printf("%s: %s", name, s.about)
				r, err := b.runShape(s, budget, times)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
				highest := slices.MaxFunc(r.phases, func(a, b phase) int { return cmp.Compare(a.Peak, b.Peak) })
				f := figure{Name: name, Value: highest.Peak, Unit: mebibytes, Phases: r.phases, Goal: &goal{AtMost: float64(budget)}}
				log.Printf("%s; %.1f s of CPU", f.describePhases(), r.cpu.Seconds())
				figures, cpu[times] = append(figures, f), r.cpu
			}
			if cpu[1] > 0 && cpu[10] > 0 {
				name := fmt.Sprintf("%s in %d MiB: CPU time of ×10 over ×1", s.name, budget)
				figures = append(figures, figure{Name: name, Value: cpu[10].Seconds() / cpu[1].Seconds(), Goal: &goal{AtMost: 10 * drift}})
			}
		}
	}
	return figures, nil
}

func (f figure) describePhases() string {
	var all []string
	for _, p := range f.Phases {
		all = append(all, fmt.Sprintf("%s %s in %s", p.Name, quantity(p.Peak, mebibytes), quantity(p.Seconds, seconds)))
	}
	return strings.Join(all, ", ")
}

// awkwardTables keeps no history for long, so that the cleaner has work at the end of a run.
const awkwardTables = "defaults: {key: [id], columns: {blob: bytes}, retain: {changes: 1s, snapshots: 1s, timeline: 1s}}\ntables: {}\n"

func (b *bench) startAwkward(budget int) (r *awkwardRun, stop func(), _ error) {
	lake := filepath.Join(b.dir, ours)
	r = &awkwardRun{budget: budget << 20, replica: &replica{binary: b.binary, env: []string{
		"LAKE_URL=" + lake, "LAKE_TABLES=" + awkwardTables, fmt.Sprintf("LAKE_MEMORY=%dMiB", budget), "LAKE_TIME_BUDGET=10m",
	}}}
	return r, func() { r.stop(); os.RemoveAll(lake) }, r.start()
}

func (b *bench) runShape(s shape, budget, times int) (*awkwardRun, error) {
	r, stop, err := b.startAwkward(budget)
	defer stop()
	if err != nil {
		return nil, err
	}
	r.phase("ingest", func() error { s.feed(r, times); return r.err })
	r.phase("feed", func() error { return r.expect("cdc-query?table=t", r.changes) })
	r.phase("rows", func() error { return r.expect("cdc-query/rows?table=t", r.rows) })
	r.phase("ten rows", func() error { return r.Call(new(any), http.MethodGet, "cdc-query/rows?table=t&limit=10", nil) })
	r.phase("compaction", func() error { return r.tend("compactor?force=true") })
	r.phase("cleaning", func() error { return r.tend("cleaner?force=true") })
	r.do(func() error { return r.expect("cdc-query/rows?table=t&columns=id", r.rows) })
	r.do(r.addCPU)
	return r, r.err
}

func (r *awkwardRun) do(step func() error) {
	if r.err == nil {
		r.err = step()
	}
}

// phase runs some work, and notes its time and the replica's peak since the phase before.
func (r *awkwardRun) phase(name string, work func() error) {
	r.do(func() error {
		took, err := timed(work)
		if err != nil {
			return r.Errorf("%s: %w", name, err)
		}
		peak, err := takePeak(r.Pid())
		r.phases = append(r.phases, phase{name, peak, took.Seconds()})
		return err
	})
}

// expect reads a whole answer, and checks how many items it has.
func (r *awkwardRun) expect(route string, want int) error {
	got := 0
	err := r.stream(route, "", func([]byte) error { got++; return nil })
	if err == nil && got != want {
		err = fmt.Errorf("%s has %d items, not %d", route, got, want)
	}
	return err
}

// tend calls a table service until it has no more to do.
func (r *awkwardRun) tend(route string) error {
	for {
		var report struct {
			Failed int
			More   bool
		}
		if err := r.Call(&report, http.MethodPost, route, nil); err != nil {
			return err
		}
		if report.Failed > 0 {
			return fmt.Errorf("%s failed for %d tables", route, report.Failed)
		}
		if !report.More {
			return nil
		}
	}
}

// restart kills the replica, and starts another.
func (r *awkwardRun) restart() {
	r.do(r.addCPU)
	r.stop()
	r.do(r.start)
}

// addCPU counts the replica's CPU time, before it ends. It needs Linux.
func (r *awkwardRun) addCPU() error {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.Pid()))
	if err != nil {
		return err
	}
	const userField, tick = 13, 10 * time.Millisecond
	var user, system int64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[userField:], " "), &user, &system)
	r.cpu += time.Duration(user+system) * tick
	return err
}
