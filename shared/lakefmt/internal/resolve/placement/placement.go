// Package placement chooses the file group of each row. New keys fill a partition's
// newest group, so that older ones stop changing. It does no I/O.
package placement

import (
	"fmt"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// maxNewPartitions is the most partitions that one commit creates.
const maxNewPartitions = 4096

// Partition is a folder of file groups. A [Placer] has one for each path.
type Partition struct {
	Path string
	// newest is its newest live group, and a clustered one only if all are. filling is the group that takes this commit's new keys.
	newest  *state.Group
	filling *Group
}

// Group is a file group that the commit may write.
type Group struct {
	ID        uint64
	Partition *Partition
	// Stored is nil for a new group.
	Stored *state.Group
	// Grown is by how many bytes the commit has grown it.
	Grown int64
}

// Clustered reports whether the group takes only rows that keep their values of cluster_by.
func (g *Group) Clustered() bool { return g.Stored != nil && g.Stored.Clustered != 0 }

func (g *Group) size() int64 {
	if g.Stored == nil {
		return g.Grown
	}
	return g.Stored.Bytes + g.Grown
}

// Limits bounds what a [Placer] creates.
type Limits struct {
	// GroupSize is where a group stops taking new keys. MaxPath is the most bytes of a new partition's path.
	GroupSize int64
	MaxPath   int
}

// Placer chooses file groups for one commit. Only Partition is safe for concurrent use.
type Placer struct {
	// NewGroupsOnly keeps new keys out of stored groups, so that they go straight to base files.
	NewGroupsOnly bool

	state  *state.State
	limits Limits
	// mu guards partitions.
	mu            sync.Mutex
	partitions    map[string]*Partition
	groups        map[uint64]*Group
	nextID        uint64
	newPartitions int
}

// New starts from a state's live groups. random keeps its group IDs apart from other writers'.
func New(s *state.State, limits Limits, random uint64) *Placer {
	p := &Placer{
		state: s, limits: limits, nextID: state.FirstGroupID(s.Version, random),
		partitions: map[string]*Partition{}, groups: map[uint64]*Group{},
	}
	for g := range s.Live() {
		if in := p.partition(g.Partition); in.newest == nil || g.Clustered == 0 {
			in.newest = g
		}
	}
	return p
}

func (p *Placer) partition(path string) *Partition {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := p.partitions[path]
	if found == nil {
		found = &Partition{Path: path}
		p.partitions[path] = found
	}
	return found
}

// Partition returns the partition of a path. It refuses a path that is too long, unless the table has it already.
func (p *Placer) Partition(path string) (*Partition, error) {
	found, limit := p.partition(path), max(p.limits.MaxPath, 0)
	if len(path) > limit && found.newest == nil {
		return nil, fmt.Errorf("the partition's path would have %d bytes, and the store's keys leave room for %d: partition by shorter values", len(path), limit)
	}
	return found, nil
}

// Group returns a group that Holder or GroupFor has given.
func (p *Placer) Group(id uint64) *Group { return p.groups[id] }

// Holder returns the group of a key that the index places in id, or nil if its row is gone.
func (p *Placer) Holder(id uint64, key []byte) *Group {
	if g := p.groups[id]; g != nil && g.Stored != nil {
		return g
	}
	stored := p.state.Holder(id, key)
	if stored == nil {
		return nil
	}
	if p.groups[stored.ID] == nil {
		p.groups[stored.ID] = &Group{ID: stored.ID, Partition: p.partition(stored.Partition), Stored: stored}
	}
	return p.groups[stored.ID]
}

// HasSpace reports whether a partition has a stored group that still takes new keys.
func (p *Placer) HasSpace(in *Partition) bool {
	return in.newest != nil && in.newest.Clustered == 0 && in.newest.Bytes < p.limits.GroupSize
}

// GroupFor returns the group for a row that enters a partition, or leaves a clustered group.
func (p *Placer) GroupFor(into *Partition) (*Group, error) {
	if into.filling == nil && into.newest == nil {
		p.newPartitions++
		if p.newPartitions > maxNewPartitions {
			return nil, lakefmt.Errorf(lakefmt.ErrTooLarge, "the request would create over %d partitions: send less at once, or partition more coarsely", maxNewPartitions)
		}
	}
	if into.filling == nil && p.HasSpace(into) && !p.NewGroupsOnly {
		into.filling = p.Holder(into.newest.ID, nil)
	}
	if into.filling == nil || into.filling.size() >= p.limits.GroupSize {
		into.filling = &Group{ID: p.nextID, Partition: into}
		p.groups[p.nextID], p.nextID = into.filling, p.nextID+1
	}
	return into.filling, nil
}
