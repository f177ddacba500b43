package state

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Group is a Hudi file group. Sizes count encoded rows, before compression.
type Group struct {
	ID        uint64          `json:"id"`
	Partition string          `json:"partition"`
	Created   lakefmt.Instant `json:"created"`
	// Written is the last commit that changed its rows.
	Written lakefmt.Instant `json:"written"`
	// Retired is the replacecommit that hid it, or zero. Dropped means that its rows went with it.
	Retired lakefmt.Instant `json:"retired,omitempty"`
	Dropped bool            `json:"dropped,omitempty"`
	// Bulk means that the feed still reads the group's first base file.
	Bulk  bool  `json:"bulk,omitempty"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// Bases and Logs are the slices that are kept, oldest first, with none missing between them.
	Bases []Base `json:"bases,omitempty"`
	Logs  []Log  `json:"logs,omitempty"`
}

// Base is a base file. It holds all changes up to Instant, and was completed at Done.
type Base struct {
	Instant lakefmt.Instant `json:"instant"`
	Done    lakefmt.Instant `json:"done"`
	Bytes   int64           `json:"bytes"`
}

// Log is a log file.
type Log struct {
	Instant  lakefmt.Instant `json:"instant"`
	Bytes    int64           `json:"bytes"`
	Checksum uint32          `json:"checksum"`
}

// Slice is the files that give a group's rows at some moment.
type Slice struct {
	Group *Group
	Base  Base
	Logs  []Log
}

// SliceAt returns the slice at a moment, or false if the group keeps none so old.
func (g *Group) SliceAt(moment lakefmt.Instant) (Slice, bool) {
	n := sort.Search(len(g.Bases), func(i int) bool { return g.Bases[i].Instant > moment })
	if n == 0 {
		return Slice{}, false
	}
	base := g.Bases[n-1]
	return Slice{g, base, g.Logs[g.logsThrough(base.Instant):g.logsThrough(moment)]}, true
}

// Current returns the newest slice.
func (g *Group) Current() Slice {
	slice, _ := g.SliceAt(lakefmt.Latest)
	return slice
}

func (g *Group) logsThrough(instant lakefmt.Instant) int {
	return sort.Search(len(g.Logs), func(i int) bool { return g.Logs[i].Instant > instant })
}

// KeepsBulkBase reports whether the group's first base file is kept for the feed alone, outside Bases.
func (g *Group) KeepsBulkBase() bool {
	return g.Bulk && (len(g.Bases) == 0 || g.Bases[0].Instant != g.Created)
}

// AliveAt reports whether the group is part of the table at a moment.
func (g *Group) AliveAt(moment lakefmt.Instant) bool {
	return g.Created <= moment && (g.Retired == 0 || moment < g.Retired)
}

// LogBytes sums the slice's logs.
func (s Slice) LogBytes() (n int64) {
	for _, log := range s.Logs {
		n += log.Bytes
	}
	return n
}

// Succession records that clustering moved a group's rows, so that it need not rewrite the index.
type Succession struct {
	From    uint64          `json:"from"`
	To      uint64          `json:"to"`
	Instant lakefmt.Instant `json:"instant"`
}

// FirstGroupID returns where an author starts to number new groups. IDs rise with time, and
// only authors with the same basis can collide, which they check before they commit.
func FirstGroupID(basis lakefmt.Version, random uint64) uint64 {
	const countBits = 24
	return uint64(basis)<<countBits | (1 + random%(1<<(countBits-1)))
}

func (s *State) groupIndex(id uint64) (int, bool) {
	return slices.BinarySearchFunc(s.Groups, id, func(g *Group, id uint64) int { return cmp.Compare(g.ID, id) })
}

// Group returns a group, live or retired, or nil.
func (s *State) Group(id uint64) *Group {
	if i, ok := s.groupIndex(id); ok {
		return s.Groups[i]
	}
	return nil
}

func (s *State) successionIndex(id uint64) (int, bool) {
	return slices.BinarySearchFunc(s.Successors, id, func(e Succession, id uint64) int { return cmp.Compare(e.From, id) })
}

// Heir returns the last group that held the rows of a given one. It is nil for one that is long dropped.
func (s *State) Heir(id uint64) *Group {
	for {
		i, ok := s.successionIndex(id)
		if !ok {
			return s.Group(id)
		}
		id = s.Successors[i].To
	}
}

// Holder returns the live group of a row that the index places in id, or nil if the row is gone.
func (s *State) Holder(id uint64) *Group {
	if id == 0 {
		return nil
	}
	if g := s.Heir(id); g != nil && g.Retired == 0 {
		return g
	}
	return nil
}

// Live lists the groups that are part of the table, by ID.
func (s *State) Live() iter.Seq[*Group] {
	return func(yield func(*Group) bool) {
		for _, g := range s.Groups {
			if g.Retired == 0 && !yield(g) {
				return
			}
		}
	}
}

// Rows counts the table's rows.
func (s *State) Rows() (n int64) {
	for g := range s.Live() {
		n += g.Rows
	}
	return n
}

// Bytes sums the table's rows.
func (s *State) Bytes() (n int64) {
	for g := range s.Live() {
		n += g.Bytes
	}
	return n
}

// HasLogs reports whether any current slice has a log.
func (s *State) HasLogs() bool {
	for g := range s.Live() {
		if len(g.Current().Logs) > 0 {
			return true
		}
	}
	return false
}
