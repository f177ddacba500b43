package state

import (
	"bytes"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
)

// Rewrite turns some file groups of one partition into others, each of which takes a range of their keys, or a cell of an [Order].
// Its rows are staged as of Basis, beside live writers, and what those change later is carried over when it is done.
// Until then the state keeps it, so that anybody can resume it.
type Rewrite struct {
	Basis  lakefmt.Instant `json:"basis"`
	Inputs []uint64        `json:"inputs"`
	Order  *Order          `json:"order,omitempty"`
	// Outputs is in the order of their keys, or of their cells.
	Outputs []Output `json:"outputs"`
	// Done means that the outputs have all rows, and replace the inputs.
	Done bool `json:"done,omitempty"`
	// Saved is when the rewrite last made progress. The state sets it.
	Saved lakefmt.Instant `json:"saved,omitempty"`
}

// Output is a group that a rewrite creates. Unless that has an order, it takes the keys after the previous one's, up to Last. The last takes the rest.
type Output struct {
	Group uint64 `json:"group"`
	Last  []byte `json:"last,omitempty"`
	// Rows and Bytes include what is carried over, once the rewrite is done. Changed means that there is some.
	Rows    int64 `json:"rows,omitempty"`
	Bytes   int64 `json:"bytes,omitempty"`
	Changed bool  `json:"changed,omitempty"`
	// Staged is its base file as of the basis, and Checksum that file's CRC-32C.
	Staged   blob.Ref `json:"staged,omitzero"`
	Checksum uint32   `json:"checksum,omitempty"`
	// Only a [Rebuild] gives an output a Partition, and the Patches that hold its changes, oldest first.
	Partition string     `json:"partition,omitempty"`
	Patches   []blob.Ref `json:"patches,omitempty"`
}

// Staged returns the outputs so far. A nil rewrite has none.
func (r *Rewrite) Staged() []Output {
	if r == nil {
		return nil
	}
	return r.Outputs
}

// OutputOf returns the position of the output that takes a key.
func (r *Rewrite) OutputOf(key []byte) int {
	return sort.Search(len(r.Outputs)-1, func(i int) bool { return bytes.Compare(r.Outputs[i].Last, key) >= 0 })
}

// Possible reports whether a state still has what the rewrite reads, and none of the groups that it creates.
func (r *Rewrite) Possible(s *State) bool {
	gone := func(id uint64) bool { return s.Group(id) == nil || s.Group(id).Retired != 0 }
	taken := func(o Output) bool { return s.Heir(o.Group, nil) != nil }
	// Moves with a later basis would override those of a rebuild.
	if r.Order != nil && (s.Rebuild != nil || !slices.Equal(r.Order.Columns, s.ClusterColumns())) {
		return false
	}
	return max(s.Bounds.Timeline, s.Bounds.Kept()) <= r.Basis && !slices.ContainsFunc(r.Inputs, gone) && !slices.ContainsFunc(r.Outputs, taken)
}

func (r *Rewrite) apply(s *State) {
	if !r.Done {
		s.Rewrite = new(*r)
		s.Rewrite.Saved = s.Instant
		return
	}
	s.closeRangeBefore()
	s.Groups, s.Successors = slices.Clone(s.Groups), slices.Clone(s.Successors)
	var (
		partition string
		written   lakefmt.Instant
	)
	for _, id := range r.Inputs {
		g := s.edit(id)
		g.Retired, partition, written = s.Instant, g.Partition, max(written, g.Written)
		at := s.successionIndex(id, nil)
		s.Successors = slices.Insert(s.Successors, at, r.successions(id, s.Instant)...)
	}
	for _, o := range r.Outputs {
		s.add(&Group{
			ID: o.Group, Partition: partition, Written: written, Clustered: r.clustered(s, o), Rows: o.Rows, Bytes: o.Bytes,
			Bases: []Base{{Instant: s.Instant, Done: s.Instant, Bytes: o.Bytes}},
		})
	}
	s.complete(&Publication{
		Action: ActionReplace, Instant: s.Instant, Completed: s.Instant + 1, Operation: "CLUSTER",
		Basis: r.Basis, Order: r.Order, Outputs: r.Outputs, Replaced: r.Inputs,
	}, len(r.Outputs))
	if r.Order != nil && len(r.Order.Moves) > 0 {
		s.Runs, s.Moved = append(s.Runs, index.Run{From: s.Version, Through: s.Version, Instant: s.Instant, Shards: r.Order.Moves}), s.Instant
	}
	s.Reshaped, s.Reservation, s.Figures.LastCompaction = s.Version, nil, s.Instant
}

// clustered returns an output's Clustered. The parts of a split lie within the bounds of the whole.
func (r *Rewrite) clustered(s *State, o Output) lakefmt.Instant {
	switch {
	case r.Order != nil && o.Group != r.Order.Rest():
		return s.Instant
	case r.Order == nil && len(r.Inputs) == 1:
		return s.Group(r.Inputs[0]).Clustered
	}
	return 0
}

func (r *Rewrite) successions(from uint64, instant lakefmt.Instant) (all []Succession) {
	for i, o := range r.Outputs {
		if r.Order != nil && o.Group != r.Order.Rest() {
			continue // The index leads to a cell.
		}
		e := Succession{From: from, To: o.Group, Instant: instant}
		if i < len(r.Outputs)-1 {
			e.Last = o.Last
		}
		all = append(all, e)
	}
	return all
}

// Cluster is format 1's rewrite, which has one output. Its file can be made from the inputs, so Staged is not read.
type Cluster struct {
	Inputs []uint64 `json:"inputs"`
	Output uint64   `json:"output"`
	Staged blob.Ref `json:"staged"`
}

func (c *Cluster) apply(s *State) {
	output := Output{Group: c.Output}
	for _, id := range c.Inputs {
		output.Rows, output.Bytes = output.Rows+s.Group(id).Rows, output.Bytes+s.Group(id).Bytes
	}
	(&Rewrite{Inputs: c.Inputs, Outputs: []Output{output}, Done: true}).apply(s)
}

// Succession moves the keys that the index places in one group to another, so that a rewrite need not touch their items.
type Succession struct {
	From uint64 `json:"from"`
	// Last is the highest key that it moves, or nil for all that no earlier succession of the group does.
	Last    []byte          `json:"last,omitempty"`
	To      uint64          `json:"to"`
	Instant lakefmt.Instant `json:"instant"`
}

func (s *State) successionIndex(id uint64, key []byte) int {
	return sort.Search(len(s.Successors), func(i int) bool {
		e := &s.Successors[i]
		return e.From > id || e.From == id && (e.Last == nil || bytes.Compare(e.Last, key) >= 0)
	})
}

// Heir returns the last group that held a key which was once in a given one. It is nil for one that is long dropped.
func (s *State) Heir(id uint64, key []byte) *Group {
	for {
		i := s.successionIndex(id, key)
		if i == len(s.Successors) || s.Successors[i].From != id {
			return s.Group(id)
		}
		id = s.Successors[i].To
	}
}

// Holder returns the live group of a key that the index places in id, or nil if its row is gone.
func (s *State) Holder(id uint64, key []byte) *Group {
	if id == 0 {
		return nil
	}
	if g := s.Heir(id, key); g != nil && g.Retired == 0 {
		return g
	}
	return nil
}
