package sim

import (
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// split shrinks group_size, as an operator might, and has the groups cut. Its runs are short,
// so that a rewrite is saved and resumed, and meets writers, cleaners and other runs in between.
func (s *scenario) split(a *actor) {
	r := s.replica()
	config, _, err := r.table.Describe(r.ctx)
	if err == nil {
		config.Compact.GroupSize = pick[int64](s.rng, 1, 10)
		_, err = r.table.Configure(r.ctx, config, false)
	}
	s.tolerateSettings(err)
	for runs := pick(s.rng, 1, 2, 4); err == nil && runs > 0 && a.waitUntil(time.Now().Add(s.jitter())); runs-- {
		err = s.upkeep(s.replica(), (*lake.Table).Compact, lakefmt.RunOptions{Budget: pick(s.rng, 0, time.Nanosecond, 50*time.Millisecond)})
	}
}
