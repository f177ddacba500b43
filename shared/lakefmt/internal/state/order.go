package state

import (
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/zorder"
)

// Order makes a rewrite divide its rows by their values, and not by key. Each cell that has rows becomes a clustered group.
// A row that a writer changes meanwhile may no longer fit its cell, so all of those go to one more group: the rest.
type Order struct {
	// Columns are positions in the schema.
	Columns []int       `json:"columns"`
	Cuts    zorder.Cuts `json:"cuts,omitempty"`
	// First is the group of cell 0. The others follow it, and then the rest.
	First uint64 `json:"first"`
	// Moves has an item for each row at the basis, once the rewrite is done. It becomes a run of the index.
	Moves []index.Shard `json:"moves,omitempty"`
}

// Rest returns the group of the rows that have changed since the basis.
func (o *Order) Rest() uint64 { return o.First + uint64(len(o.Cuts)) + 1 }

// ClusterColumns returns the positions of the columns that the table is to be clustered by.
// There are none unless every one of them can serve: see CheckClusterBy.
func (s *State) ClusterColumns() (columns []int) {
	if s.Config == nil || s.CheckClusterBy(s.Config.ClusterBy) != nil {
		return nil
	}
	for _, name := range s.Config.ClusterBy {
		columns = append(columns, s.Schema().Index(name))
	}
	return columns
}

// CheckClusterBy says why the table, as it stands, cannot be clustered by some columns.
func (s *State) CheckClusterBy(names []string) error {
	columns := s.Schema().Columns
	for _, name := range names {
		switch at := s.Schema().Index(name); {
		case at < 0:
			known := make([]string, min(len(columns), 30))
			for i := range known {
				known[i] = columns[i].Name
			}
			return fmt.Errorf("setting cluster_by names column %.60q, which the table does not have: choose from %.60q", name, known)
		case !zorder.Orderable(columns[at].Type.Kind):
			return fmt.Errorf("setting cluster_by names column %.60q, and readers skip no files by %s: choose a column with plain values", name, columns[at].Type)
		}
	}
	return nil
}

// forgetOrder makes all groups unclustered, if the columns that they were clustered by are not the table's any more.
func (s *State) forgetOrder(before *State) {
	columns := before.ClusterColumns()
	retyped := func(at int) bool { return before.Schema().Columns[at].Type.Kind != s.Schema().Columns[at].Type.Kind }
	if columns == nil || slices.Equal(columns, s.ClusterColumns()) && !slices.ContainsFunc(columns, retyped) {
		return
	}
	s.Groups = slices.Clone(s.Groups)
	for _, g := range s.Groups {
		if g.Clustered != 0 {
			s.edit(g.ID).Clustered = 0
		}
	}
}
