package state

import (
	"cmp"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
)

// Content is what the feed needs of a write.
type Content struct {
	// Operation is the timeline's name for it, such as UPSERT.
	Operation string `json:"operation"`
	// Counts covers the change set alone.
	lakefmt.Counts
	Changes blob.Ref `json:"changes,omitzero"`
	changeset.Images
	// Bulk means that every change is an insert into a new file group, whose base file is the only copy.
	Bulk bool `json:"bulk,omitempty"`
	// Dropped lists the file groups whose rows are all deleted, before the change set applies.
	Dropped []uint64 `json:"dropped,omitempty"`
	// DroppedBy is the Source of those deletes, if a truncate made them.
	DroppedBy string `json:"dropped_by,omitempty"`
}

// Write changes rows, or only the schema. It joins the open range, and closes that unless it is Later.
type Write struct {
	Content
	// Later leaves the range open.
	Later bool `json:"later,omitempty"`
	// Replace means that it overwrites partitions or drops file groups.
	Replace bool `json:"replace,omitempty"`
	// NoCDC means that its changes are not to be published one by one, though the change set has their after images.
	NoCDC bool `json:"no_cdc,omitempty"`
	// Size is about what its changes take in memory.
	Size int64 `json:"size,omitempty"`
	// Staged holds the omitted after images until the data files do.
	Staged blob.Ref     `json:"staged,omitzero"`
	Files  []GroupWrite `json:"files,omitempty"`
}

// GroupWrite is what a write does to one file group.
type GroupWrite struct {
	Group uint64 `json:"group"`
	// Partition is set if the group is new.
	Partition *string `json:"partition,omitempty"`
	// Rows and Bytes are by how much the group grows.
	Rows  int64 `json:"rows,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
	// LogBytes and LogRecords measure its records. Checksum covers them in format 1, whose logs hold no checksum.
	LogBytes   int64  `json:"log_bytes,omitempty"`
	LogRecords int64  `json:"log_records,omitempty"`
	Checksum   uint32 `json:"checksum,omitempty"`
}

// Alone reports whether the write must be a range of its own. The feed reads such a write's
// rows from the files that it wrote or replaced, so those must not be netted with any other's.
func (w *Write) Alone() bool { return w.Replace || w.OmitAfter }

func (w *Write) apply(s *State, pinned bool) {
	cdc := !w.OmitAfter && !w.NoCDC
	if w.Alone() || cdc != s.Open.CDC {
		s.closeRangeBefore()
	}
	commit := &Commit{Version: s.Version, Instant: s.Instant, Content: w.Content, Replace: w.Replace, Files: len(w.Files), Size: w.Size, Pinned: pinned}
	s.Groups = slices.Clone(s.Groups)
	for _, id := range w.Dropped {
		g := s.edit(id)
		g.Retired, g.Dropped, s.Reshaped = s.Instant, true, s.Version
		commit.DroppedRows += g.Rows
	}
	for _, file := range w.Files {
		file.apply(s)
	}
	s.extendRange(commit, w.Size, cdc)
	if commit.AllCounts().Total() > 0 {
		s.Commits, s.LastWrite = append(s.Commits, commit), s.Instant
		s.Figures.Add(commit.AllCounts())
	}
	if !w.Later || w.Alone() {
		s.closeRange(s.Instant+1, w)
	}
}

func (w GroupWrite) apply(s *State) {
	if w.Partition != nil {
		s.add(&Group{ID: w.Group, Partition: *w.Partition})
	}
	g := s.edit(w.Group)
	g.Written, g.Rows, g.Bytes = s.Instant, g.Rows+w.Rows, max(g.Bytes+w.Bytes, 0)
	g.Open = Log{
		First: cmp.Or(g.Open.First, s.Instant), Instant: s.Instant,
		Bytes: g.Open.Bytes + w.LogBytes, Records: g.Open.Records + w.LogRecords, Checksum: w.Checksum,
	}
}

// Commit is a write that changed rows.
type Commit struct {
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	Content
	Replace     bool  `json:"replace,omitempty"`
	DroppedRows int64 `json:"dropped_rows,omitempty"`
	Files       int   `json:"files,omitempty"`
	// Size is that of its write. A commit of format 1 has none.
	Size int64 `json:"size,omitempty"`
	// Pinned means that its batch had a pin, which tells the commits of the pin's owner from others.
	Pinned bool `json:"pinned,omitempty"`
	// In a pack, commits share frames, and the change set lies from Start to End of the payload.
	Start int `json:"start,omitempty"`
	End   int `json:"end,omitempty"`
}

// Weight is about what the changes take in memory.
func (c *Commit) Weight() int64 {
	const compression = 4
	return cmp.Or(c.Size, compression*c.Changes.Length)
}

// Lean reports whether the change set needs data files that the cleaner would not keep for it.
func (c *Commit) Lean() bool { return !c.Bulk && (c.OmitBefore || c.OmitAfter) }

// AllCounts adds the dropped rows to Counts.
func (c *Commit) AllCounts() lakefmt.Counts {
	counts := c.Counts
	counts.Deleted += c.DroppedRows
	return counts
}

// TimelineEntry describes the commit as an instant that was published at once.
func (c *Commit) TimelineEntry() lakefmt.TimelineEntry {
	action := ActionWrite
	if c.Replace {
		action = ActionReplace
	}
	return lakefmt.TimelineEntry{
		Instant: c.Instant, Completed: c.Instant + 1, Action: action, State: Completed,
		Version: c.Version, Operation: c.Operation, Counts: c.AllCounts(), Files: c.Files,
	}
}

// CommitsThrough returns the commits, of a list in their order, at or before an instant.
func CommitsThrough(commits []*Commit, through lakefmt.Instant) []*Commit {
	return commits[:sort.Search(len(commits), func(i int) bool { return commits[i].Instant > through })]
}

// CommitsIn returns the commits from first through last that are not packed. No unpublished one is.
func (s *State) CommitsIn(first, last lakefmt.Instant) []*Commit {
	commits := CommitsThrough(s.Commits, last)
	return commits[len(CommitsThrough(commits, first-1)):]
}
