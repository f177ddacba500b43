package sim

import (
	"maps"
	"slices"
	"testing"
)

// TestATablesLife has savepoints, restores, renames, drops and copies meet writers, table services and faults.
func TestATablesLife(t *testing.T) {
	counts, failures := map[string]int{}, 0
	for seed := *from; seed < *from+(*seeds+4)/5 && failures < 5; seed++ {
		s := play(t, seed, func(s *scenario) { newLife(s, seed).live() })
		if s.failure != nil {
			t.Errorf("seed %d fails (replay it with -seeds 1 -from %[1]d -calls) %v", seed, s.failure)
			failures++
		}
		for what, n := range s.counts {
			counts[what] += n
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%9d %s", counts[what], what)
	}
	for _, what := range []string{
		"life: a savepoint is read", "life: renamed", "life: dropped", "life: copied", "task: depart",
		"life: a restore of 1 commits, with rows kept false", "life: a restore of 2 commits, with rows kept false",
	} {
		if counts[what] == 0 && *seeds >= 300 {
			t.Errorf("no seed reached %q", what)
		}
	}
}
