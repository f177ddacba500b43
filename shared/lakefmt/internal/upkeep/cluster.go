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
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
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
		// A row of the open range does not know yet under which instant it will be published.
		if g.Bytes <= policy.GroupSize/2 && !planned(s, g.ID) && g.Open.First == 0 {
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
			if g.Bytes > left || len(set) == clusterInputs {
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

// merger is one clustering: its inputs, the group that they become and, once it is encoded, that group's file.
type merger struct {
	inputs []state.Slice
	output state.Group
	body   []byte
}

func (r *run) cluster(ctx context.Context, s *state.State) error {
	policy := s.Config.Compact
	sets, held := clusters(s, r.Now(), r.Force)
	if len(sets) == 0 {
		r.idle("cluster", "%d small file groups wait for a later partition or for %s without writes (quiet_for)", held, policy.QuietFor)
		return nil
	}
	mergers, firstID := make([]*merger, len(sets)), state.FirstGroupID(s.Version, r.Random())
	var bytes int64
	for i, set := range sets {
		m := &merger{output: state.Group{ID: firstID + uint64(i), Partition: set[0].Partition}}
		for _, g := range set {
			m.inputs = append(m.inputs, g.Current())
			m.output.Rows, m.output.Bytes, m.output.Written = m.output.Rows+g.Rows, m.output.Bytes+g.Bytes, max(m.output.Written, g.Written)
		}
		mergers[i], bytes = m, bytes+m.output.Bytes
	}
	if err := r.reserveRows(ctx, bytes); err != nil {
		return err
	}
	// Later files are encoded while one is committed.
	encoded := stream.Ahead(ctx, stream.Values(mergers), func(m *merger) int64 { return max(m.output.Bytes, r.Memory/64) },
		func(ctx context.Context, m *merger) (encoded merger, err error) {
			encoded = *m
			if !r.DryRun {
				// The file's name holds an instant that is not known yet, so its rows bear the file ID.
				encoded.body, err = r.rewrite(ctx, s, s.Instant, m.inputs, s.Table.FileID(m.output.ID), m.output.Rows)
			}
			return encoded, err
		})
	return stream.Each(encoded, func(m merger) error {
		step := lakefmt.Step{Task: "cluster", Subject: m.output.Partition, Files: len(m.inputs), Bytes: m.output.Bytes, Reason: fmt.Sprintf(
			"%d file groups hold %d bytes in all (group_size %d), and have been quiet for %s (quiet_for %s)",
			len(m.inputs), m.output.Bytes, policy.GroupSize, age(r.Now(), m.output.Written), policy.QuietFor)}
		return r.do(step, func(step *lakefmt.Step) (bool, error) { return r.commitMerger(ctx, s, &m, step) })
	})
}

// commitMerger stages the merged file, and commits only if its inputs are untouched, so ingest always wins.
func (r *run) commitMerger(ctx context.Context, s *state.State, m *merger, step *lakefmt.Step) (_ bool, err error) {
	cluster := &state.Cluster{Output: m.output.ID}
	for _, input := range m.inputs {
		cluster.Inputs = append(cluster.Inputs, input.Group.ID)
	}
	if cluster.Staged, err = r.Blobs.Upload(ctx, s.Version, frame.Append(nil, frame.Plain, m.body)); err != nil {
		return false, err
	}
	step.Instant, err = r.commit(ctx, s, cluster, func(head *state.State) bool {
		touched := func(input state.Slice) bool {
			now := head.Group(input.Group.ID)
			return now == nil || now.Retired != 0 || now.Written != input.Group.Written || planned(head, now.ID)
		}
		return len(head.Schemas) == len(s.Schemas) && head.Heir(cluster.Output) == nil && !slices.ContainsFunc(m.inputs, touched)
	})
	return happened(step.Instant, err)
}
