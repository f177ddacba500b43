package resolve

import (
	"context"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// maxNewPartitions is the most partitions that one commit creates.
const maxNewPartitions = 4096

type partition struct {
	path string
	// newest is its newest live group, if it has one. open is the group that this commit is filling.
	newest *state.Group
	open   *group
}

// group is a file group that the commit may write.
type group struct {
	id        uint64
	partition *partition
	// stored is nil for a new group.
	stored *state.Group
	// grown is by how many bytes the commit has grown it.
	grown int64
}

func (g *group) size() int64 {
	if g.stored == nil {
		return g.grown
	}
	return g.stored.Bytes + g.grown
}

// placer chooses file groups. New keys fill a partition's newest group, so that older ones go cold.
type placer struct {
	state     *state.State
	groupSize int64
	// maxPath is the most bytes of a new partition's path.
	maxPath int
	// mu guards partitions while rows are built.
	mu         sync.Mutex
	partitions map[string]*partition
	groups     map[uint64]*group
	// heirs caches holder.
	heirs         map[uint64]*group
	nextID        uint64
	newPartitions int
	// fresh sends new keys to new groups only.
	fresh bool
}

func newPlacer(s *state.State, config *lakefmt.Config, random uint64) *placer {
	p := &placer{
		state: s, groupSize: config.Compact.GroupSize, nextID: state.FirstGroupID(s.Version, random),
		partitions: map[string]*partition{}, groups: map[uint64]*group{}, heirs: map[uint64]*group{},
	}
	for g := range s.Live() {
		p.partition(g.Partition).newest = g
	}
	return p
}

func (p *placer) partition(path string) *partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.partitions[path]
	if found == nil {
		found = &partition{path: path}
		p.partitions[path] = found
	}
	return found
}

// holder returns the group of a row that the index places in id, or nil if the row is gone.
func (p *placer) holder(id uint64) *group {
	if id == 0 {
		return nil
	}
	g, known := p.heirs[id]
	if known {
		return g
	}
	if stored := p.state.Holder(id); stored != nil {
		if g = p.groups[stored.ID]; g == nil {
			g = &group{id: stored.ID, partition: p.partition(stored.Partition), stored: stored}
			p.groups[g.id] = g
		}
	}
	p.heirs[id] = g
	return g
}

// place returns the group for a row that enters a partition.
func (p *placer) place(into *partition) (*group, error) {
	if into.open == nil && into.newest == nil {
		if p.newPartitions++; p.newPartitions > maxNewPartitions {
			return nil, lakefmt.Errorf(lakefmt.ErrTooLarge, "the request would create over %d partitions: send less at once, or partition more coarsely", maxNewPartitions)
		}
	}
	if into.open == nil && into.newest != nil && !p.fresh {
		into.open = p.holder(into.newest.ID)
	}
	if into.open == nil || into.open.size() >= p.groupSize {
		into.open = &group{id: p.nextID, partition: into}
		p.groups[p.nextID], p.nextID = into.open, p.nextID+1
	}
	return into.open, nil
}

// isSnapshotLoad reports whether the events are a snapshot of new keys that should go straight to base files.
// A trickle of them into partitions that have room would only make small files.
func (r *resolver) isSnapshotLoad() bool {
	rows, hasRoom, partitions := 0, false, map[*partition]bool{}
	var last *partition
	for e := range r.all {
		if e.kind != lakefmt.Put || !e.Position.Snapshot || e.slot.group != nil {
			return false
		}
		if rows++; e.partition != last {
			last, partitions[e.partition] = e.partition, true
			hasRoom = hasRoom || last.newest != nil && last.newest.Bytes < r.config.Compact.GroupSize
		}
	}
	return rows > 0 && (!hasRoom || rows >= len(partitions)*r.table.Limits.BulkRows)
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
				written[e.partition.path] = true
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
	for _, s := range r.slots.all {
		if s.group != nil && replaces(s.group.partition.path) {
			s.group, s.origin, s.row = nil, 0, nil
		}
	}
	return nil
}

func (r *resolver) drop(g *state.Group) {
	r.draft.dropped = append(r.draft.dropped, g.ID)
	r.requests[0].Deleted += g.Rows
}
