package state

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

// Group is a file group. Sizes count encoded rows, before compression.
type Group struct {
	ID        uint64          `json:"id"`
	Partition string          `json:"partition"`
	Created   lakefmt.Instant `json:"created"`
	// Written is the last commit that changed its rows.
	Written lakefmt.Instant `json:"written"`
	// Retired is the instant that replaced it, or zero. Dropped means that its rows went with it.
	Retired lakefmt.Instant `json:"retired,omitempty"`
	Dropped bool            `json:"dropped,omitempty"`
	// Clustered is the rewrite that ordered its rows by the table's ClusterColumns, or zero.
	// Such a group takes no new key, and a row leaves it when one of those values changes.
	Clustered lakefmt.Instant `json:"clustered,omitempty"`
	// Bulk means that the feed still reads the group's first base file.
	Bulk  bool  `json:"bulk,omitempty"`
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	// Bases and Logs are the slices that are kept, oldest first, with none missing between them.
	Bases []Base `json:"bases,omitempty"`
	Logs  []Log  `json:"logs,omitempty"`
	// StandIns replace base files that a redaction has written anew. Gaps holds the places of the rows that it took from a dropped group.
	StandIns []StandIn `json:"stand_ins,omitempty"`
	Gaps     []int64   `json:"gaps,omitempty"`
	// Open is the group's share of the open range, which has no file yet. A new group has no base file either.
	Open Log `json:"open,omitzero"`
}

// Base is a base file. It holds all changes up to Instant, and was completed at Done.
type Base struct {
	// First is the first commit in it that the base file before lacks, if a range of several wrote it in place of a log.
	First   lakefmt.Instant `json:"first,omitempty"`
	Instant lakefmt.Instant `json:"instant"`
	Done    lakefmt.Instant `json:"done"`
	Bytes   int64           `json:"bytes"`
	// Light means that a commit waited for it, and so compressed it less than a compaction would.
	Light bool `json:"light,omitempty"`
}

// Log is a log file: the net effect on a group of the commits from First through Instant.
type Log struct {
	// First is zero if Instant is the only one.
	First   lakefmt.Instant `json:"first,omitempty"`
	Instant lakefmt.Instant `json:"instant"`
	// Bytes sums each key's first record in the range, so it is only close to the log's size.
	Bytes int64 `json:"bytes"`
	// Records counts those. Format 1 does not.
	Records int64 `json:"records,omitempty"`
	// Checksum is set only in format 1. Later logs hold their own.
	Checksum uint32 `json:"checksum,omitempty"`
}

// Size is about that of the file. For small rows it is many times their Bytes.
func (l Log) Size() int64 { return l.Bytes + groupfile.MetaBytes*l.Records }

// Slice is what gives a group's rows at some moment: a base file, logs, and then the change sets of Open.
// Base is zero for a group that the open range created, and Open if that range has not touched the group.
type Slice struct {
	Group *Group
	Base  Base
	Logs  []Log
	Open  Log
}

// SliceAt returns all that the group has at or before a moment, or false if it keeps nothing so old.
// That lacks changes if the moment lies inside a published range: see Covering.
func (g *Group) SliceAt(moment lakefmt.Instant) (Slice, bool) {
	slice := Slice{Group: g}
	if g.Open.First != 0 && g.Open.First <= moment {
		slice.Open = g.Open
		slice.Open.Instant = min(g.Open.Instant, moment)
	}
	n := g.basesThrough(moment)
	if n == 0 {
		return slice, slice.Open.First != 0
	}
	slice.Base = g.Bases[n-1]
	slice.Logs = g.Logs[g.logsThrough(slice.Base.Instant):g.logsThrough(moment)]
	return slice, true
}

// Covering returns the oldest slice that has every change through a moment at which the group
// was alive. If through is later than the moment, the slice has the changes up to then as well.
func (g *Group) Covering(moment lakefmt.Instant) (slice Slice, through lakefmt.Instant) {
	slice, kept := g.SliceAt(moment)
	if !kept {
		return Slice{Group: g, Base: g.Bases[0]}, g.Bases[0].Instant
	}
	if later := g.Bases[g.basesThrough(moment):]; len(later) > 0 && later[0].First != 0 && later[0].First <= moment {
		return Slice{Group: g, Base: later[0]}, later[0].Instant
	}
	if later := g.LogsAfter(moment); len(later) > 0 && later[0].First != 0 && later[0].First <= moment {
		slice, _ = g.SliceAt(later[0].Instant)
		return slice, later[0].Instant
	}
	return slice, moment
}

// Locate returns where the slice has a row that was last changed at an instant: in
// the base file or log of some instant, or, if open, in that commit's own change set.
func (s Slice) Locate(changed lakefmt.Instant) (instant lakefmt.Instant, open bool) {
	if changed <= s.Base.Instant {
		return s.Base.Instant, false
	}
	if i := sort.Search(len(s.Logs), func(i int) bool { return s.Logs[i].Instant >= changed }); i < len(s.Logs) {
		return s.Logs[i].Instant, false
	}
	return changed, true
}

// Current returns the newest slice.
func (g *Group) Current() Slice {
	slice, _ := g.SliceAt(lakefmt.Latest)
	return slice
}

// Log returns the group's log of an instant, or a zero one.
func (g *Group) Log(instant lakefmt.Instant) Log {
	if n := g.logsThrough(instant); n > 0 && g.Logs[n-1].Instant == instant {
		return g.Logs[n-1]
	}
	return Log{}
}

// LogsAfter returns the group's logs that are later than an instant.
func (g *Group) LogsAfter(instant lakefmt.Instant) []Log { return g.Logs[g.logsThrough(instant):] }

func (g *Group) basesThrough(instant lakefmt.Instant) int {
	return sort.Search(len(g.Bases), func(i int) bool { return g.Bases[i].Instant > instant })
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

// Bytes sums the rows in all of the slice's files, before compression.
func (s Slice) Bytes() int64 { return s.Base.Bytes + s.LogBytes() + s.Open.Bytes }

// LogBytes sums the slice's logs.
func (s Slice) LogBytes() (n int64) {
	for _, log := range s.Logs {
		n += log.Bytes
	}
	return n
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

// edit replaces a group with a copy that may be changed. s.Groups must be a copy already.
func (s *State) edit(id uint64) *Group {
	i, _ := s.groupIndex(id)
	s.Groups[i] = new(*s.Groups[i])
	return s.Groups[i]
}

// add creates a group at the state's instant. s.Groups must be a copy already.
func (s *State) add(g *Group) {
	g.Created = s.Instant
	i, _ := s.groupIndex(g.ID)
	s.Groups = slices.Insert(s.Groups, i, g)
}

// Group returns a group, live or retired, or nil.
func (s *State) Group(id uint64) *Group {
	if i, ok := s.groupIndex(id); ok {
		return s.Groups[i]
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

// HasLogs reports whether any current slice has a log, or may get one when the open range closes.
func (s *State) HasLogs() bool {
	for g := range s.Live() {
		if len(g.Current().Logs) > 0 || g.Open.First != 0 && !s.CopyOnWrite() {
			return true
		}
	}
	return false
}
