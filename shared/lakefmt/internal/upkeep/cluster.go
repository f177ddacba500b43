package upkeep

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// clusterInputs is the most file groups that one clustering reads.
const clusterInputs = 64

// clusters returns sets of small, quiet file groups of finished partitions, each to become one group.
// held counts the small groups that share a partition and must wait.
func clusters(s *state.State, now time.Time, force bool) (sets [][]*state.Group, held int) {
	policy, finished := s.Config.Compact, finishedPartitions(s)
	small := map[string][]*state.Group{}
	for g := range s.Live() {
		if g.Bytes <= policy.GroupSize/2 && !planned(s, g.ID) {
			small[g.Partition] = append(small[g.Partition], g)
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(small)) {
		var set []*state.Group
		room := policy.GroupSize
		for _, g := range small[partition] {
			if !force && (!finished(partition) || g.Written > before(now, policy.QuietFor)) {
				held += min(len(small[partition])-1, 1)
				continue
			}
			if g.Bytes > room || len(set) == clusterInputs {
				sets, set, room = append(sets, set), nil, policy.GroupSize
			}
			set, room = append(set, g), room-g.Bytes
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
			if field, _, _ := strings.Cut(folders[level], "="); folders[level] != string(hudi.AppendPartitionLevel(nil, field, nil)) {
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
	sets, held := clusters(s, r.Now(), r.Force)
	if len(sets) == 0 {
		r.idle("cluster", "%d small file groups wait for a later partition or for %s without writes (quiet_for)", held, policy.QuietFor)
	}
	for _, set := range sets {
		merged := state.Group{}
		for _, g := range set {
			merged.Rows, merged.Bytes, merged.Written = merged.Rows+g.Rows, merged.Bytes+g.Bytes, max(merged.Written, g.Written)
		}
		step := lakefmt.Step{Task: "cluster", Subject: set[0].Partition, Files: len(set), Bytes: merged.Bytes, Reason: fmt.Sprintf(
			"%d file groups hold %d bytes in all (group_size %d), and have been quiet for %s (quiet_for %s)",
			len(set), merged.Bytes, policy.GroupSize, age(r.Now(), merged.Written), policy.QuietFor)}
		if err := r.do(step, func(step *lakefmt.Step) (bool, error) { return r.mergeGroups(ctx, s, set, merged.Rows, step) }); err != nil {
			return err
		}
	}
	return nil
}

// mergeGroups stages the merged file, and commits only if its inputs are untouched, so ingest always wins.
func (r *run) mergeGroups(ctx context.Context, s *state.State, set []*state.Group, rows int64, step *lakefmt.Step) (bool, error) {
	// The newest basis keeps IDs in the order of creation, and apart from this run's other outputs.
	cluster := &state.Cluster{Output: state.FirstGroupID(r.Journal.Known().Version, r.Random())}
	var inputs []state.Slice
	for _, g := range set {
		cluster.Inputs, inputs = append(cluster.Inputs, g.ID), append(inputs, g.Current())
	}
	// The file's name holds an instant that is not known yet, so its rows bear the file ID.
	body, err := r.rewrite(ctx, s, s.Instant, inputs, s.Table.FileID(cluster.Output), rows)
	if err != nil {
		return false, err
	}
	if cluster.Staged, err = r.Blobs.Upload(ctx, s.Version, frame.Append(nil, frame.Plain, body)); err != nil {
		return false, err
	}
	entry := &state.Entry{Cluster: cluster}
	done, err := r.commit(ctx, s, entry, func(head *state.State) bool {
		touched := func(g *state.Group) bool {
			now := head.Group(g.ID)
			return now == nil || now.Retired != 0 || now.Written != g.Written || planned(head, g.ID)
		}
		return len(head.Schemas) == len(s.Schemas) && head.Heir(cluster.Output) == nil && !slices.ContainsFunc(set, touched)
	})
	step.Instant = entry.Instant
	return done, err
}
