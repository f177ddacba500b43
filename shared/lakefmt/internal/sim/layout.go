package sim

import (
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Among the columns are some that come late, change their type, or are often null.
var clusterings = [][]string{{"v"}, {"id"}, {"n", "v"}, {"at", "id"}, {"amount", "note", "p"}}

// drawLayout settles how the table's files are laid out.
func (s *scenario) drawLayout(seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 19))
	if rng.IntN(5) < 2 {
		s.config.ClusterBy = pick(rng, clusterings...)
		s.config.Compact.GroupSize = pick[int64](rng, 10, 30, 60)
	}
	// A table that begins in format 1 has the one type that there was.
	if rng.IntN(3) == 0 && s.format1Share == 0 {
		s.config.Type, s.config.Logging = lakefmt.CopyOnWrite, lakefmt.DataBeforeAfter
	}
}

// tolerateSettings is tolerate for a call of Configure, whose cluster_by may name columns that the table does not have yet.
func (s *scenario) tolerateSettings(err error) {
	if s.overtaken(err) {
		return
	}
	if !errors.Is(err, lakefmt.ErrInvalid) || !strings.Contains(err.Error(), "cluster_by") {
		s.tolerate(err)
	}
}

// cluster has the rows ordered, now and then by other columns. Its runs are short, as those of split are.
func (s *scenario) cluster(a *actor) {
	if r := s.replica(); !r.format1 && s.rng.IntN(4) == 0 {
		config, _, err := r.table.Describe(r.ctx)
		if err == nil {
			config.ClusterBy = pick(s.rng, clusterings...)
			_, err = r.table.Configure(r.ctx, config, false)
		}
		s.tolerateSettings(err)
	}
	var err error
	for runs := pick(s.rng, 1, 2, 4); err == nil && runs > 0 && a.waitUntil(time.Now().Add(s.jitter())); runs-- {
		opts := lakefmt.RunOptions{Force: s.rng.IntN(2) == 0, Budget: pick(s.rng, 0, time.Nanosecond, 50*time.Millisecond, time.Second)}
		err = s.upkeep(s.replica(), (*lake.Table).Compact, opts)
	}
}
