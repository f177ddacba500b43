package state

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

// longestFile is what the longest key of a partition, a base file in the attic, adds to its path.
var longestFile = len(Attic + groupfile.DataFile{Partition: "/", FileID: Identity{}.FileID(0)}.Key()[1:])

// MaxPartition returns the most bytes of a partition's path, given those of a key in the table's folder.
func MaxPartition(keyLimit int) int { return keyLimit - longestFile }

// Relocation gives another partition to file groups that have no file yet, because the store refuses their keys.
// The entry also drops those that are live, since their rows do not belong there.
type Relocation struct {
	Groups    []uint64 `json:"groups"`
	Partition string   `json:"partition"`
}

func (r *Relocation) apply(s *State) {
	s.Groups = slices.Clone(s.Groups)
	for _, id := range r.Groups {
		s.edit(id).Partition = r.Partition
	}
	s.Relocated, s.Reshaped = s.Version, s.Version
}
