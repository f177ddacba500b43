package state

import (
	"cmp"
	"slices"
)

// Source is what a table knows of one source table that feeds it.
type Source struct {
	// ID is a hash of its name. Zero stands for all events that name none.
	ID   uint32 `json:"id"`
	Head Head   `json:"head,omitzero"`
	// Floor is the lowest position seen, and OffsetFloor one more than the lowest offset. No resend is below them.
	Floor       uint64 `json:"floor,omitempty"`
	OffsetFloor uint64 `json:"offset_floor,omitempty"`
	// Breaks holds, in order, the last database time of each log after which the positions fell.
	Breaks []int64 `json:"breaks,omitempty"`
	// Falls counts how often the head's position has fallen, each time within an hour of the break before.
	Falls int `json:"falls,omitempty"`
	// Missing counts its rows that the table lacks, because another source table replaced and then deleted them.
	Missing   int64          `json:"missing,omitempty"`
	Watermark Watermark      `json:"watermark,omitzero"`
	Snapshot  SourceSnapshot `json:"snapshot,omitzero"`
}

// Head is the position of a source's event with the latest database time.
type Head struct {
	Time   int64  `json:"time,omitempty"`
	Server uint32 `json:"server,omitempty"`
	Commit uint64 `json:"commit,omitempty"`
	Log    uint64 `json:"log,omitempty"`
	Stream uint64 `json:"stream,omitempty"`
}

// Interleaved reports whether the positions fall too often for failovers, as when several servers send under one name.
func (s *Source) Interleaved() bool { return s.Falls >= 3 }

// After reports whether h is the later of two heads. At the same time a change of server is.
func (h *Head) After(other *Head) bool {
	if h.Time == other.Time && h.Server != other.Server {
		return true
	}
	return cmp.Or(cmp.Compare(h.Time, other.Time), cmp.Compare(h.Commit, other.Commit), cmp.Compare(h.Log, other.Log)) > 0
}

// Watermark is the source position of the last truncate, and its record's place.
type Watermark struct {
	Log         uint64 `json:"log,omitempty"`
	Time        int64  `json:"time,omitempty"`
	Server      uint32 `json:"server,omitempty"`
	Transaction uint64 `json:"transaction,omitempty"`
	Stream      uint64 `json:"stream,omitempty"`
	Offset      int64  `json:"offset,omitempty"`
	Sent        int64  `json:"sent,omitempty"`
	Life        uint32 `json:"life,omitempty"`
	// Unfinished marks a truncate that takes several commits, and whose replay must carry on.
	Unfinished bool `json:"unfinished,omitempty"`
}

// maxSources keeps a source that makes a table every day from filling the checkpoint.
const maxSources = 1000

// FindSource searches sources that are sorted by ID.
func FindSource(sources []Source, id uint32) (at int, found bool) {
	return slices.BinarySearchFunc(sources, id, func(s Source, id uint32) int { return cmp.Compare(s.ID, id) })
}

// HasUntracked reports whether some rows may be from a source that the state lacks, as those of format 1 are.
func (s *State) HasUntracked() bool {
	return s.Untracked || len(s.Sources) == 0 && s.Figures.Inserted > 0
}

// IsReshapedBy reports whether an entry's sources change how other events are judged.
func (s *State) IsReshapedBy(sources []Source) bool {
	return slices.ContainsFunc(sources, func(next Source) bool {
		var old Source
		if at, found := FindSource(s.Sources, next.ID); found {
			old = s.Sources[at]
		}
		return next.Watermark != old.Watermark || next.Missing != old.Missing || !slices.Equal(next.Breaks, old.Breaks) || next.Snapshot.differs(old.Snapshot)
	})
}

// mergeSources keeps the later head and the lower floors, since other commits may have come after the entry's basis.
func (s *State) mergeSources(sources []Source) {
	if len(sources) == 0 {
		return
	}
	if s.IsReshapedBy(sources) {
		s.Reshaped = s.Version
	}
	s.Untracked, s.Sources = s.HasUntracked(), slices.Clone(s.Sources)
	for _, next := range sources {
		at, found := FindSource(s.Sources, next.ID)
		if !found {
			next.Snapshot.follow(&SourceSnapshot{}, s.Instant)
			s.Sources = slices.Insert(s.Sources, at, next)
			continue
		}
		old := &s.Sources[at]
		if !next.Head.After(&old.Head) {
			next.Head = old.Head
		}
		next.Floor, next.OffsetFloor = Lowest(next.Floor, old.Floor), Lowest(next.OffsetFloor, old.OffsetFloor)
		next.Snapshot.follow(&old.Snapshot, s.Instant)
		*old = next
	}
	for len(s.Sources) > maxSources {
		stalest := slices.MinFunc(s.Sources, func(a, b Source) int { return cmp.Compare(a.Head.Time, b.Head.Time) })
		at, _ := FindSource(s.Sources, stalest.ID)
		s.Sources, s.Untracked, s.Reshaped = slices.Delete(s.Sources, at, at+1), true, s.Version
	}
}

// Lowest returns the lower of two floors, of which zero is none.
func Lowest(a, b uint64) uint64 { return min(a-1, b-1) + 1 }
