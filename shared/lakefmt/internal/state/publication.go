package state

import (
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
)

// Primary is the format whose publisher writes the data files. Until it has, rows are read from change sets.
const Primary = lakefmt.Hudi

// Cursors holds, for each publisher, the version through which it has finished all publications.
type Cursors map[lakefmt.Format]lakefmt.Version

// Range is consecutive writes that are published together.
type Range struct {
	// Version is the first write's. After is the newest commit before it.
	Version lakefmt.Version `json:"version"`
	After   lakefmt.Instant `json:"after"`
	// First and Last are the instants of the first write and the last. The range is published under Last.
	First lakefmt.Instant `json:"first"`
	Last  lakefmt.Instant `json:"last"`
	// Writes counts them, and Size sums theirs.
	Writes int   `json:"writes"`
	Size   int64 `json:"size,omitempty"`
	// Operation is the one that all have, or else UPSERT.
	Operation string `json:"operation"`
	// CDC means that each change is published, and not only their net effect.
	CDC bool `json:"cdc,omitempty"`
}

// Empty reports whether there is no write in the range.
func (r Range) Empty() bool { return r.Writes == 0 }

// Publication is work for the primary publisher that an entry has decided. With the state that lists
// it, it says all that is to be written, so racing publishers write the same and anybody can finish it.
type Publication struct {
	// Version is the entry's. One that closes a range before its own action decides two publications.
	Version lakefmt.Version `json:"version"`
	// Action is one of the timeline's, or ActionArchive. A plan's and an archive's have no completion time.
	Action    string          `json:"action"`
	Instant   lakefmt.Instant `json:"instant"`
	Completed lakefmt.Instant `json:"completed,omitempty"`
	Operation string          `json:"operation,omitempty"`

	// Range is set for writes, and Staged holds their omitted after images.
	Range  Range    `json:"range,omitzero"`
	Staged blob.Ref `json:"staged,omitzero"`
	// Basis, Order and Outputs are those of a rewrite.
	Basis   lakefmt.Instant `json:"basis,omitempty"`
	Order   *Order          `json:"order,omitempty"`
	Outputs []Output        `json:"outputs,omitempty"`
	// Rebuilt is set if the outputs are those of a rebuild.
	Rebuilt *Rebuilt `json:"rebuilt,omitempty"`
	// Files has an item for each other group that gets a file. Replaced and Removed are what readers no longer see.
	Files    []PublishedFile      `json:"files,omitempty"`
	Replaced []uint64             `json:"replaced,omitempty"`
	Removed  []groupfile.DataFile `json:"removed,omitempty"`

	// before is the state that the entry followed. Only an entry of format 1 keeps it.
	before *State
}

// Uploads lists the objects that are needed only until the publication is finished. Some may be "".
func (p *Publication) Uploads() []string {
	return append([]string{p.Staged.Object}, uploadsOf(p.Outputs)...)
}

func uploadsOf(outputs []Output) (keys []string) {
	for _, output := range outputs {
		keys = append(keys, output.Staged.Object)
		for _, patch := range output.Patches {
			keys = append(keys, patch.Object)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// PublishedFile is a publication's one data file in a file group.
type PublishedFile struct {
	Group uint64 `json:"group"`
	// Base is the group's newest base file before this one, or zero if the group is new.
	Base lakefmt.Instant `json:"base,omitempty"`
	// Rows is set for the base file of a compaction or a copy-on-write table, and Size for the former.
	Rows int64 `json:"rows,omitempty"`
	Size int64 `json:"size,omitempty"`
}

// Publish closes the open range.
type Publish struct{}

func (*Publish) apply(s *State) { s.closeRangeBefore() }

func (s *State) extendRange(commit *Commit, size int64, cdc bool) {
	r := &s.Open
	if r.Empty() {
		*r = Range{Version: s.Version, After: s.LastWrite, First: s.Instant, Operation: commit.Operation, CDC: cdc}
	}
	if commit.Operation != r.Operation {
		r.Operation = "UPSERT"
	}
	r.Last, r.Writes, r.Size = s.Instant, r.Writes+1, r.Size+size
}

// closeRangeBefore closes the open range, if there is one, so that it completes before the entry's own action begins.
func (s *State) closeRangeBefore() {
	if !s.Open.Empty() {
		s.closeRange(s.Instant-1, &Write{})
	}
}

// closeRange decides the open range's publication: one log for each group that it touched, or a
// base file for a new one and in a copy-on-write table. last is the write that closes it, or an empty one.
func (s *State) closeRange(completed lakefmt.Instant, last *Write) {
	r := s.Open
	p := &Publication{
		Action: ActionWrite, Instant: r.Last, Completed: completed, Operation: r.Operation,
		Range: r, Staged: last.Staged, Replaced: last.Dropped,
	}
	if last.Replace {
		p.Action = ActionReplace
	}
	s.Open, s.Groups = Range{}, slices.Clone(s.Groups)
	for _, g := range s.Groups {
		switch {
		case g.Open.First == 0:
		case s.CopyOnWrite():
			p.Files = append(p.Files, s.edit(g.ID).closeCopy(r.Last, last.Bulk))
		default:
			p.Files = append(p.Files, s.edit(g.ID).closeLog(r.Last, last.Bulk, s.Format > 1))
		}
	}
	action := s.complete(p, len(p.Files))
	for _, commit := range s.CommitsIn(r.First, r.Last) {
		action.Add(commit.AllCounts())
		action.CDC = action.CDC || r.CDC && commit.Total() > 0
	}
	if r.First < r.Last {
		action.First = r.First
	}
}

// closeLog turns the group's share of the open range into a file of the given instant.
func (g *Group) closeLog(instant lakefmt.Instant, bulk, light bool) PublishedFile {
	log := g.Open
	g.Open, log.Instant = Log{}, instant
	if len(g.Bases) == 0 {
		g.Bases, g.Bulk = []Base{{Instant: instant, Done: instant, Bytes: g.Bytes, Light: light}}, bulk
		return PublishedFile{Group: g.ID}
	}
	if log.First == instant {
		log.First = 0
	}
	g.Logs = append(g.Logs, log)
	return PublishedFile{Group: g.ID, Base: g.Bases[len(g.Bases)-1].Instant}
}

// closeCopy turns the group's share of the open range into a base file of the given instant.
func (g *Group) closeCopy(instant lakefmt.Instant, bulk bool) PublishedFile {
	file, base := PublishedFile{Group: g.ID, Rows: g.Rows}, Base{Instant: instant, Done: instant, Bytes: g.Bytes}
	if n := len(g.Bases); n == 0 {
		g.Bulk = bulk
	} else {
		file.Base = g.Bases[n-1].Instant
	}
	if g.Open.First < instant {
		base.First = g.Open.First
	}
	g.Open, g.Bases = Log{}, append(g.Bases, base)
	return file
}

// decide queues a publication of the present entry's.
func (s *State) decide(p *Publication) {
	p.Version = s.Version
	s.Pending = append(slices.Clip(s.Pending), p)
}

// Advance returns the state as it is once the publishers have reached some cursors. A cursor never moves back.
func (s *State) Advance(cursors Cursors) *State {
	next := *s
	for format, version := range cursors {
		if version > next.Cursors[format] {
			next.Cursors = with(next.Cursors, format, version, true)
		}
	}
	next.Pending = s.Pending[len(s.PendingThrough(next.Cursors[Primary])):]
	return &next
}

// PendingThrough returns the unfinished publications that the entries through a version decided.
func (s *State) PendingThrough(version lakefmt.Version) []*Publication {
	n := 0
	for n < len(s.Pending) && s.Pending[n].Version <= version {
		n++
	}
	return s.Pending[:n]
}

// PendingAt returns the unfinished publication that writes the data files of an instant, or nil.
// Those files may not exist yet.
func (s *State) PendingAt(instant lakefmt.Instant) *Publication {
	for _, p := range s.Pending {
		if p.Instant == instant && (p.Action == ActionWrite || p.Action == ActionReplace) {
			return p
		}
	}
	return nil
}

// Backlog joins all writes that are not known to be published: the pending ranges, and the open one.
func (s *State) Backlog() Range {
	backlog := s.Open
	for _, p := range slices.Backward(s.Pending) {
		if r := p.Range; !r.Empty() {
			r.Last, r.Writes, r.Size = max(r.Last, backlog.Last), r.Writes+backlog.Writes, r.Size+backlog.Size
			backlog = r
		}
	}
	return backlog
}

// PublishedThrough is an instant through which all writes are published.
func (s *State) PublishedThrough() lakefmt.Instant {
	if backlog := s.Backlog(); !backlog.Empty() {
		return backlog.First - 1
	}
	return s.Instant
}
