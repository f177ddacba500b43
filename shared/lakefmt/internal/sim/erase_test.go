package sim

import "testing"

func TestErasures(t *testing.T) {
	counts := map[string]int{}
	for seed := *from; seed < *from+max(*seeds/5, 1); seed++ {
		s := play(t, seed, func(s *scenario) { s.simulateErasures(seed%4 == 0) })
		if s.failure != nil {
			t.Errorf("seed %d fails %.2000v", seed, s.failure)
		}
		for what, n := range s.counts {
			counts[what] += n
		}
	}
	for _, what := range []string{"erase: a change is gone", "erase: another row's value is found", "task: erase", "task: mask-history", "copy on write: erase"} {
		if counts[what] == 0 && *seeds >= 300 {
			t.Errorf("no seed reached %q", what)
		}
	}
}
