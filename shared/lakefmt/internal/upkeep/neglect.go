package upkeep

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// neglect is by what factor a table must pass the compactor's thresholds before its writers step in.
const neglect = 4

// neglected reports whether a slice has far too many logs, or such large ones that their directories strain a reader's memory.
func (r *run) neglected(s *state.State, slice state.Slice) bool {
	policy := s.Config.Compact
	return len(slice.Logs) >= neglect*policy.MaxLogs || slice.LogBytes()/neglect >= max(policy.GroupSize, r.Limits.NeglectedBytes/neglect)
}

// splitNeglected cuts up the neglected groups that have outgrown their size, a plan's worth of them.
// To compact such a group again and again would take time that grows with the square of its size.
func (r *run) splitNeglected(ctx context.Context, s *state.State) error {
	left := r.planBytes
	for g := range s.Live() {
		if left > 0 && r.neglected(s, g.Current()) && leftToSplit(s, g) && (rewritable(s, g) || rewriteIsStuck(s, r.Now())) {
			if err := r.splitGroup(ctx, g.ID); err != nil {
				return err
			}
			left -= g.Bytes
		}
	}
	return nil
}

// leftToSplit reports whether a group needs no compaction, since it can be split or is being split.
func leftToSplit(s *state.State, g *state.Group) bool {
	return outgrown(s, g) && (rewritable(s, g) || s.Rewrite != nil && s.Rewrite.Order == nil && s.Rewrite.Inputs[0] == g.ID)
}

// compactNeglected carries out one plan, for the other neglected groups.
func (r *run) compactNeglected(ctx context.Context, s *state.State) error {
	due := func(d debt) bool { return r.neglected(s, d.Slice) && !leftToSplit(s, d.Group) }
	const youngFor = 4
	// A young plan is probably being carried out, and a second writer would only repeat the work.
	taken := s.Plan != nil && s.Version-s.Plan.Version < lakefmt.Version(youngFor*r.Limits.CheckpointEvery)
	if taken || !slices.ContainsFunc(debts(s, r.Now()), due) {
		return nil
	}
	s, reasons, err := r.plan(ctx, due)
	if err != nil || s.Plan == nil {
		return err
	}
	return r.execute(ctx, s, reasons)
}
