// Package state says what a table is: a State is the sum of its journal's entries.
// The package does no I/O and reads no clock, so every replica derives the same state.
package state

import (
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// State is a table after one entry. It never changes, and shares memory with its
// neighbours. The zero State is a table that does not exist. A checkpoint is a State as JSON.
type State struct {
	// Version, Instant and EntryID are the last entry's.
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	EntryID uint64          `json:"entry_id"`
	// Format is that of the entries from FormatSince on. unknown describes a member that this release does not know.
	Format      int             `json:"-"`
	FormatSince lakefmt.Version `json:"format_since,omitempty"`
	Requires    Features        `json:"requires,omitzero"`
	unknown     string
	// Checkpoint is the newest that an entry has told of.
	Checkpoint lakefmt.Version `json:"checkpoint,omitempty"`

	// Arrival is set if the table was renamed or copied into its folder, and Seal once it is leaving.
	Arrival Arrival `json:"arrival,omitzero"`
	Seal    *Seal   `json:"seal,omitempty"`

	Table  Identity        `json:"table"`
	Config *lakefmt.Config `json:"config"`
	// Schemas is empty until the first row. Until then nothing is published.
	Schemas []lakefmt.SchemaVersion `json:"schemas,omitempty"`
	// Recoded is the instant of the last schema that needs all files to be written again.
	Recoded lakefmt.Instant `json:"recoded,omitempty"`
	// BeyondDouble lists the positions of the bigint columns that have held a value which a double would round.
	BeyondDouble []int   `json:"exact,omitempty"`
	Masking      Masking `json:"masking,omitzero"`

	// Groups is sorted by ID, and Successors by From and then by key.
	Groups     []*Group     `json:"groups,omitempty"`
	Successors []Succession `json:"successors,omitempty"`
	Runs       []index.Run  `json:"runs,omitempty"`
	Plan       *Plan        `json:"plan,omitempty"`
	// Rewrite is one that has saved its progress, for as long as it is possible.
	Rewrite *Rewrite `json:"rewrite,omitempty"`
	// Rebuild is the one under way, and Rebuilt lists those that have finished.
	Rebuild *Rebuild  `json:"rebuild,omitempty"`
	Rebuilt []Rebuilt `json:"rebuilt,omitempty"`
	// Moved is the last rewrite that moved keys in the index. Successors do not tell where those went.
	Moved lakefmt.Instant `json:"moved,omitempty"`

	// The feed is the commits in Packs, then Commits. LastWrite is the newest of all.
	Packs     []Pack          `json:"packs,omitempty"`
	Commits   []*Commit       `json:"commits,omitempty"`
	LastWrite lakefmt.Instant `json:"last_write"`
	Bounds    Bounds          `json:"bounds"`

	// Open holds the writes whose publication is not decided yet. Pending holds the publications that
	// are decided, oldest first, and that the primary publisher's cursor has not passed.
	Open    Range          `json:"open,omitzero"`
	Pending []*Publication `json:"pending,omitempty"`
	Cursors Cursors        `json:"cursors,omitempty"`
	Views   Views          `json:"views,omitzero"`

	// Timeline is the active instants, in the order of completion. History holds older ones, and Manifest counts its versions.
	Timeline []*Action `json:"timeline,omitempty"`
	History  []Archive `json:"history,omitempty"`
	Manifest uint64    `json:"manifest,omitempty"`

	// Reshaped is the last entry that changed more than single keys, such as the schema. A batch
	// that was resolved before it must be resolved again.
	Reshaped lakefmt.Version `json:"reshaped"`
	// Relocated is the last entry that moved file groups to another partition.
	Relocated lakefmt.Version `json:"relocated,omitempty"`
	// Fence bars entries whose uploads have a lower basis.
	Fence       lakefmt.Version `json:"fence,omitempty"`
	Reservation *Reservation    `json:"reservation,omitempty"`

	// Sources is sorted by ID. Untracked means that some rows may be from a source which it lacks.
	Sources   []Source `json:"sources,omitempty"`
	Untracked bool     `json:"untracked,omitempty"`

	// Redactions has those under way, and receipts. Redacted is the last one's cut, and Secret keys the hashes of erased keys.
	Redactions []Redaction     `json:"redactions,omitempty"`
	Redacted   lakefmt.Instant `json:"redacted,omitempty"`
	Secret     []byte          `json:"secret,omitempty"`

	// Watermark is that of the truncates which name no source table.
	Watermark Watermark                  `json:"watermark,omitzero"`
	Letters   []SideFile                 `json:"letters,omitempty"`
	Waiting   SideFile                   `json:"waiting,omitzero"`
	Marks     map[string]string          `json:"marks,omitempty"`
	Holds     map[string]lakefmt.Instant `json:"holds,omitempty"`
	Pins      map[string]lakefmt.Instant `json:"pins,omitempty"`
	Notices   []lakefmt.Notice           `json:"notices,omitempty"`
	Audit     []lakefmt.Audit            `json:"audit,omitempty"`
	Figures   Figures                    `json:"figures"`
}

// Figures sums a table's life.
type Figures struct {
	lakefmt.Counts
	Tally
	SourceCommit   lakefmt.Instant `json:"source_commit,omitempty"`
	LastCompaction lakefmt.Instant `json:"last_compaction,omitempty"`
	LastClean      lakefmt.Instant `json:"last_clean,omitempty"`
}

var noColumns = &schema.Schema{}

// Schema returns the current schema.
func (s *State) Schema() *schema.Schema { return s.SchemaAt(lakefmt.Latest) }

// SchemaAt returns the schema of the files and the change set of an instant.
func (s *State) SchemaAt(instant lakefmt.Instant) *schema.Schema {
	if len(s.Schemas) == 0 {
		return noColumns
	}
	return s.Schemas[s.SchemaIndex(instant)].Schema
}

// SchemaIndex is the position of SchemaAt in Schemas.
func (s *State) SchemaIndex(instant lakefmt.Instant) int {
	return max(sort.Search(len(s.Schemas), func(i int) bool { return s.Schemas[i].Instant > instant })-1, 0)
}

// Converter converts rows between two positions in Schemas.
func (s *State) Converter(from, to int) *schema.Converter {
	if from >= to {
		return nil
	}
	versions := make([]*schema.Schema, 0, to-from+1)
	for _, version := range s.Schemas[from : to+1] {
		versions = append(versions, version.Schema)
	}
	return schema.NewConverter(versions)
}

// Converters returns a function that gives Converter(from, to), and builds each only once.
// Like them, it is not safe for concurrent use.
func (s *State) Converters(to int) func(from int) *schema.Converter {
	built := map[int]*schema.Converter{}
	return func(from int) *schema.Converter {
		if from == to {
			return nil
		}
		converter, ok := built[from]
		if !ok {
			converter = s.Converter(from, to)
			built[from] = converter
		}
		return converter
	}
}
