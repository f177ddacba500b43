package upkeep

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// clusterInputs is the most file groups that one clustering reads, and inputWeight what each may hold.
const clusterInputs, inputWeight = 64, 1 << 20

// clusters returns sets of small, quiet file groups of finished partitions, each to become one group.
// Clustered groups are left to the task that ordered them, since a merge by key would widen their bounds.
// held counts the small groups that share a partition and must wait.
// A set has more than most inputs only if they are tiny.
func clusters(s *state.State, now time.Time, force bool, most int) (sets [][]*state.Group, held int) {
	policy, finished := s.Config.Compact, finishedPartitions(s)
	small := map[string][]*state.Group{}
	for g := range s.Live() {
		if g.Bytes <= policy.GroupSize/2 && g.Clustered == 0 && rewritable(s, g) {
			small[g.Partition] = append(small[g.Partition], g)
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(small)) {
		var set []*state.Group
		left := policy.GroupSize
		for _, g := range small[partition] {
			if !force && (!finished(partition) || g.Written > before(now, policy.QuietFor)) {
				held += min(len(small[partition])-1, 1)
				continue
			}
			if g.Bytes > left || len(set) == clusterInputs || len(set) >= most && policy.GroupSize-left > int64(most)*inputWeight {
				sets, set, left = append(sets, set), nil, policy.GroupSize
			}
			set, left = append(set, g), left-g.Bytes
		}
		sets = append(sets, set)
	}
	return slices.DeleteFunc(sets, func(set []*state.Group) bool { return len(set) < 2 }), held
}

// finishedPartitions returns a test for whether a later time partition exists. Without time partitions, all are finished.
func finishedPartitions(s *state.State) func(partition string) bool {
	var levels []int
	for i, field := range s.Config.Partition {
		if at := s.Schema().Index(field.Name); field.Transform != "" || at >= 0 && s.Schema().Columns[at].Type.Kind == schema.Date {
			levels = append(levels, i)
		}
	}
	period := func(partition string) (text string) {
		folders := strings.Split(partition, "/")
		for _, level := range levels {
			if !groupfile.IsNullLevel(folders[level]) {
				text += folders[level]
			}
		}
		return text
	}
	latest := ""
	for g := range s.Live() {
		latest = max(latest, period(g.Partition))
	}
	return func(partition string) bool { return latest == "" || period(partition) < latest }
}

func (r *run) cluster(ctx context.Context, s *state.State) error {
	policy := s.Config.Compact
	sets, held := clusters(s, r.Now(), r.Force, max(2*r.Limits.SortBytes/inputWeight, 2))
	if len(sets) == 0 {
		r.idle("cluster", "%d small file groups wait for a later partition or for %s without writes (quiet_for)", held, policy.QuietFor)
		return nil
	}
	firstID := state.FirstGroupID(s.Version, r.Random())
	rewrites := make([]*rewrite, len(sets))
	for i, set := range sets {
		step, written := lakefmt.Step{Task: "cluster", Subject: set[0].Partition, Files: len(set)}, lakefmt.Beginning
		for _, g := range set {
			step.Bytes, written = step.Bytes+g.Bytes, max(written, g.Written)
		}
		step.Reason = fmt.Sprintf("%d file groups hold %d bytes in all (group_size %d), and have been quiet for %s (quiet_for %s)",
			len(set), step.Bytes, policy.GroupSize, age(r.Now(), written), policy.QuietFor)
		rewrites[i] = newRewrite(s, set, step)
	}
	// Later ones are staged while one is committed.
	staged := stream.Abreast(ctx, rewrites, func(w *rewrite) int64 { return r.streamBytes(w.step.Bytes, w.step.Bytes) / 2 },
		func(ctx context.Context, w *rewrite) (*rewrite, error) {
			if r.DryRun {
				return w, nil
			}
			return w, r.stage(ctx, w, firstID+uint64(slices.Index(rewrites, w)), nil)
		})
	return stream.Each(staged, func(w *rewrite) error {
		return r.do(w.step, func(step *lakefmt.Step) (_ bool, err error) {
			step.Instant, err = r.swap(ctx, w)
			return happened(step.Instant, err)
		})
	})
}
