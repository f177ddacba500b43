// Package state says what a table is: a State is the sum of its journal's entries.
// The package does no I/O and reads no clock, so every replica derives the same state.
package state

import (
	"cmp"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// State is a table after one entry. It never changes, and shares memory with its
// neighbours. The zero State is a table that does not exist. A checkpoint is a State as JSON.
type State struct {
	// Version, Instant and EntryID are the last entry's.
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	EntryID uint64          `json:"entry_id"`
	Table   Identity        `json:"table"`
	Config  *lakefmt.Config `json:"config"`
	// Schemas is empty until the first row. Until then Hudi's readers see no table.
	Schemas []lakefmt.SchemaVersion `json:"schemas,omitempty"`
	// Exact lists the positions of the bigint columns that have held a value which a double would round.
	Exact []int `json:"exact,omitempty"`

	// Groups is sorted by ID, and Successors by From.
	Groups     []*Group     `json:"groups,omitempty"`
	Successors []Succession `json:"successors,omitempty"`
	Runs       []index.Run  `json:"runs,omitempty"`
	Plan       *Plan        `json:"plan,omitempty"`

	// The feed is the commits in Packs, then Commits. LastWrite is the newest of all.
	Packs     []Pack          `json:"packs,omitempty"`
	Commits   []*Commit       `json:"commits,omitempty"`
	LastWrite lakefmt.Instant `json:"last_write"`
	Bounds    Bounds          `json:"bounds"`

	// Timeline is Hudi's active timeline, in the order of completion. Manifest numbers the one that lists History.
	Timeline []*Action              `json:"timeline,omitempty"`
	History  []timeline.HistoryFile `json:"history,omitempty"`
	Manifest uint64                 `json:"manifest,omitempty"`

	// Reshaped is the last entry that changed something beyond single keys that a batch is resolved against.
	Reshaped lakefmt.Version `json:"reshaped"`
	// Fence bars entries whose uploads have a lower basis.
	Fence       lakefmt.Version `json:"fence,omitempty"`
	Reservation *Reservation    `json:"reservation,omitempty"`

	Watermark Watermark                  `json:"watermark,omitzero"`
	Letters   []Parcel                   `json:"letters,omitempty"`
	Waiting   Parcel                     `json:"waiting,omitzero"`
	Marks     map[string]string          `json:"marks,omitempty"`
	Holds     map[string]lakefmt.Instant `json:"holds,omitempty"`
	Notices   []lakefmt.Notice           `json:"notices,omitempty"`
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

// Commit is a write that changed rows.
type Commit struct {
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	Content
	Replace     bool  `json:"replace,omitempty"`
	DroppedRows int64 `json:"dropped_rows,omitempty"`
	Files       int   `json:"files,omitempty"`
	// In a pack, commits share frames, and the change set lies from Start to End of the payload.
	Start int `json:"start,omitempty"`
	End   int `json:"end,omitempty"`
}

// Lean reports whether the change set needs data files that the cleaner would not keep for it.
func (c *Commit) Lean() bool { return !c.Bulk && (c.OmitBefore || c.OmitAfter) }

// AllCounts adds the dropped rows to Counts.
func (c *Commit) AllCounts() lakefmt.Counts {
	counts := c.Counts
	counts.Deleted += c.DroppedRows
	return counts
}

// Pack is one object with the change sets of consecutive commits, and at its end their directory.
type Pack struct {
	First     lakefmt.Instant `json:"first"`
	Last      lakefmt.Instant `json:"last"`
	Commits   int             `json:"commits"`
	Directory blob.Ref        `json:"directory"`
}

// Size is that of the pack's object.
func (p Pack) Size() int64 { return p.Directory.Offset + p.Directory.Length }

// Plan is the one compaction that is pending.
type Plan struct {
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	Groups  []PlannedGroup  `json:"groups"`
}

// Action is a completed instant on Hudi's active timeline.
type Action struct {
	lakefmt.TimelineEntry
	// CDC means that the commit has a cdc file.
	CDC bool `json:"cdc,omitempty"`
}

// File identifies the action's timeline file.
func (a *Action) File() timeline.TimelineFile {
	return timeline.TimelineFile{Action: timeline.Action(a.Action), Requested: a.Instant, Completed: a.Completed}
}

// Archived is the newest instant that has left the active timeline.
func (s *State) Archived() lakefmt.Instant {
	if len(s.History) == 0 {
		return lakefmt.Beginning
	}
	return s.History[len(s.History)-1].Last
}

// ActionsByInstant returns the timeline in the order of requested times.
func (s *State) ActionsByInstant() []*Action {
	return slices.SortedFunc(slices.Values(s.Timeline), func(a, b *Action) int { return cmp.Compare(a.Instant, b.Instant) })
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
