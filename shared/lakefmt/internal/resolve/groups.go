package resolve

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/zorder"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// isSnapshotLoad reports whether the events are a snapshot of new keys that should go straight to base files.
// A trickle of them into partitions that have space would only make small files.
func (r *resolver) isSnapshotLoad() bool {
	rows, hasSpace, partitions := 0, false, map[*placement.Partition]bool{}
	var last *placement.Partition
	for e := range r.all {
		if e.Action != lakefmt.Put || !e.Position.Snapshot || e.state.group != nil {
			return false
		}
		rows++
		if e.partition != last {
			last, partitions[e.partition] = e.partition, true
			hasSpace = hasSpace || r.placer.HasSpace(last)
		}
	}
	return rows > 0 && (!hasSpace || rows >= len(partitions)*r.table.Limits.BulkRows)
}

// leavesCell reports whether a key's new row would widen the bounds of its clustered group.
func (r *resolver) leavesCell(s *keyState, row schema.Row) bool {
	if !s.group.Clustered() {
		return false
	}
	if r.clusterColumns == nil {
		r.clusterColumns = r.state.ClusterColumns()
	}
	return s.Row == nil || !zorder.Same(r.schema.Schema, r.clusterColumns, s.Row, row)
}

// dropGroups retires the groups that the operation replaces, so that their keys count as absent.
func (r *resolver) dropGroups(context.Context) (err error) {
	q, replaces := r.requests[0], func(string) bool { return true }
	switch {
	case q.repeated:
		return nil
	case r.op == lakefmt.OpDeletePartition:
		if replaces, err = keys.Partitions(r.config, r.state.Schema(), q.Partitions); err != nil {
			return err
		}
	case r.op == lakefmt.OpInsertOverwrite:
		written := map[string]bool{}
		for e := range r.all {
			if e.partition != nil {
				written[e.partition.Path] = true
			}
		}
		replaces = func(path string) bool { return written[path] }
	case r.op != lakefmt.OpInsertOverwriteTable:
		return nil
	}
	r.draft.exclusive = true
	for g := range r.state.Live() {
		if replaces(g.Partition) {
			r.drop(g)
		}
	}
	for _, s := range r.keys.all {
		if s.group != nil && replaces(s.group.Partition.Path) {
			s.moveTo(nil)
			s.origin, s.Row = 0, nil
		}
	}
	return nil
}

func (r *resolver) drop(g *state.Group) {
	r.draft.dropped = append(r.draft.dropped, g.ID)
	r.requests[0].Deleted += g.Rows
}
