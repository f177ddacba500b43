package sim

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

var (
	seeds = flag.Uint64("seeds", 300, "how many seeds to simulate")
	from  = flag.Uint64("from", 1, "the first seed")
	calls = flag.Bool("calls", false, "log every call to the store")
)

// TestMain uses one processor: the engine sizes some work by their number, and a seed must mean the same everywhere.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(1600)
	m.Run()
}

// play runs a seed's scenario in a bubble of its own.
func play(t *testing.T, seed uint64, script func(*scenario)) (s *scenario) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s = newScenario(seed)
		s.narrate(t)
		script(s)
	})
	return s
}

func (w *world) narrate(t *testing.T) {
	if *calls {
		w.log = func(format string, args ...any) { fmt.Fprintf(t.Output(), format+"\n", args...) }
	}
}

func TestSimulation(t *testing.T) {
	counts, failures := map[string]int{}, 0
	for seed := *from; seed < *from+*seeds; seed++ {
		s := play(t, seed, (*scenario).simulate)
		if s.failure != nil {
			t.Errorf("seed %d fails (replay it with -seeds 1 -from %[1]d -calls) %v", seed, s.failure)
			failures++
			if failures == 10 {
				t.FailNow()
			}
		}
		for what, n := range s.counts {
			counts[what] += n
		}
		if (seed-*from+1)%1000 == 0 {
			t.Logf("seeds %d to %d are done", *from, seed)
		}
	}
	reached := slices.Sorted(maps.Keys(counts))
	for _, what := range reached {
		t.Logf("%9d %s", counts[what], what)
	}
	for _, what := range paths() {
		if !strings.Contains(strings.Join(reached, "\n")+"\n", what) && *seeds >= 300 {
			t.Errorf("no seed reached %q", what)
		}
	}
}

// paths lists what a few hundred seeds must reach, for their passing to mean anything.
func paths() []string {
	all := []string{
		hazardTrimmedRead, hazardTrimmedCreate, hazardRevival, hazardUnconditional, freedFull, "replay", "split: saved", "order: saved", "fault: clock jump",
		"publish: a commit is left for later", "publish: several commits", "publish: clean exit", "upgrade: done", "upgrade: an old replica is refused",
		"source: a failover", "source: a switch to a replica", "source: a truncate of one shard", "source: a change of key",
		"source: a tombstone that is the delete", "source: a tombstone after its delete", "source: a row that moves between shards",
		"rewrite: type", "rewrite: partition", "rewrite: key",
		"views: a call of Publish", "views: a clean exit", "views: switched", "task: publish-views",
		"read: cleaned", "read: page of the feed", "read: rows in pages", "read: rows as of, by key false", "read: rows as of, by key true",
		"read: changes, net false, by key false", "read: changes, net true, by key false", "read: changes, net false, by key true",
	}
	for f := noFault + 1; f < faultKinds; f++ {
		all = append(all, "fault: "+f.String())
	}
	for task := range strings.FieldsSeq("publish compact order split cluster merge-index pack clean sweep archive trim") {
		all = append(all, "task: "+task)
	}
	for task := range strings.FieldsSeq("publish order split cluster clean archive") {
		all = append(all, "copy on write: "+task)
	}
	for op := range strings.FieldsSeq("upsert insert bulk_insert delete insert_overwrite insert_overwrite_table delete_partition") {
		all = append(all, "commit: "+op+",")
	}
	for _, mode := range loggingModes {
		all = append(all, ", "+string(mode)+"\n")
	}
	return all
}

// TestTheTableEqualsTheModel takes long walks with no faults, one step at a time, so no call may fail.
func TestTheTableEqualsTheModel(t *testing.T) {
	for seed := *from; seed < *from+*seeds/20; seed++ {
		if err := play(t, seed, walk).failure; err != nil {
			t.Errorf("seed %d fails %v", seed, err)
		}
	}
}

func walk(s *scenario) {
	s.spawn("walker", func(a *actor) {
		var feed follower
		for step := 0; step < 120 && a.waitUntil(time.Now().Add(pick(s.rng, 0, 0, 0, time.Second, 5*lease, 20*time.Minute))); step++ {
			pick(s.rng,
				func() { s.send(a, &s.config) }, func() { s.send(a, &s.config) }, func() { s.send(a, &s.config) },
				func() { s.serve((*lake.Table).Compact) }, func() { s.serve((*lake.Table).Clean) },
				func() { s.read(s.probe(s.source)) }, func() { s.readPage(feed.read, 9) },
			)()
			if s.switching && step%20 == 19 {
				s.switchFormats(a)
			}
		}
	})
	s.run()
	for what := range s.counts {
		if strings.HasPrefix(what, "error: ") && what != "error: "+lakefmt.ErrNoTable.Error() {
			s.check(errors.New(what))
		}
	}
	s.finish()
}

func TestASeedAlwaysGivesTheSameRun(t *testing.T) {
	traces := map[uint64]bool{}
	for seed := *from; seed < *from+*seeds/10; seed++ {
		first, second := play(t, seed, (*scenario).simulate).trace, play(t, seed, (*scenario).simulate).trace
		if first != second || traces[first] {
			t.Errorf("seed %d gave runs %x and %x, which should be equal, and unlike any other seed's", seed, first, second)
		}
		traces[first] = true
	}
}

// TestTheSimulationCanFail takes away what the promises rest on, and expects a judge to notice.
func TestTheSimulationCanFail(t *testing.T) {
	for name, sabotage := range map[string]func(*scenario){
		// The store passes the engine's proof, and cheats only where it counts.
		"no conditional write": func(s *scenario) {
			s.tamper = func(r *replica) { r.unconditional = isEntry }
		},
		"no deadline on writes": func(s *scenario) {
			s.tamper = func(r *replica) { r.ignoresDeadlines = true }
		},
		"no replay check": func(s *scenario) {
			s.garble = func(b *lakefmt.Batch) {
				b.IdempotencyKey = ""
				for i := range b.Events {
					b.Events[i].Position, b.Events[i].Place = lakefmt.Position{}, lakefmt.Place{}
				}
			}
		},
	} {
		var failure error
		for seed := uint64(ambushEvery); seed < 300*ambushEvery && failure == nil; seed += ambushEvery {
			failure = describe(play(t, seed, func(s *scenario) { sabotage(s); s.simulate() }).failure, "seed %d", seed)
		}
		t.Logf("%s: %.300v", name, failure)
		if failure == nil {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}
