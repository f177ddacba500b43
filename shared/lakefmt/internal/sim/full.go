package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const freedFull = "full store: the cleaner deletes"

// quota is the state of a store that fills up now and then.
type quota struct {
	// until is when somebody else frees space.
	until time.Time
	// deleted, if not negative, is how many objects had been deleted when it filled up. One more then makes room.
	deleted int
}

// refuses decides whether a create finds the store full. It most often fills up in mid-publication,
// and above all in that of a clean or an archive, since other engines still read what those free.
func (s *scenario) refuses(c *call) bool {
	if s.quota == nil {
		return false
	}
	if s.full() {
		return true
	}
	odds := 200
	switch {
	case strings.Contains(c.key, ".clean"), strings.Contains(c.key, "/history/"):
		odds = 5
	case !isPrivate(c.key):
		odds = 60
	}
	if s.rng.IntN(odds) > 0 {
		return false
	}
	*s.quota = quota{until: time.Now().Add(pick(s.rng, lease, 12*lease, time.Hour)), deleted: pick(s.rng, -1, len(s.deleted))}
	s.spawn(fmt.Sprint("rescuer at ", time.Now().UnixNano(), c.key, c.caller()), s.rescue)
	return true
}

func (s *scenario) full() bool {
	return time.Now().Before(s.quota.until) && (s.quota.deleted < 0 || s.quota.deleted == len(s.deleted))
}

// rescue runs the cleaner while the store is full: at once, when nothing new may go yet, and after a grace period.
func (s *scenario) rescue(a *actor) {
	for _, wait := range []time.Duration{0, 5 * lease} {
		if !a.waitUntil(time.Now().Add(wait)) || !s.full() {
			return
		}
		opts := lakefmt.RunOptions{Budget: pick(s.rng, 0, time.Minute), Progress: func(step lakefmt.Step) {
			if step.Task == "sweep" {
				s.count(freedFull)
			}
		}}
		_ = s.upkeep(s.replica(), (*lake.Table).Clean, opts) // It fails while the store stays full.
	}
}
