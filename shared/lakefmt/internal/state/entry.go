package state

import (
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
)

// Entry is one step of a table's history. Its author checks it against the state that
// it follows, so that applying and publishing it cannot fail on its content.
type Entry struct {
	Header
	Body Body
}

// Header is what every entry has. The journal fills it in.
type Header struct {
	// ID is random, and lets an author recognise its own entry. Follows is the ID of the entry before.
	ID      uint64          `json:"id"`
	Follows uint64          `json:"follows,omitempty"`
	Version lakefmt.Version `json:"version"`
	Instant lakefmt.Instant `json:"instant"`
	// Cursors and Checkpoint pass on what the author knew: how far each publisher had got, and the newest checkpoint.
	Cursors    Cursors         `json:"cursors,omitempty"`
	Checkpoint lakefmt.Version `json:"checkpoint,omitempty"`
	// Requires, if set, replaces the table's required features.
	Requires *Features `json:"requires,omitempty"`
	// Audit is set by the author, if the entry destroys or replaces something.
	Audit *lakefmt.Audit `json:"audit,omitempty"`

	// Format is that of the entry's frame, and unknown describes a member that this release does not know.
	Format  int `json:"-"`
	unknown string
}

// Body is what an entry does. It is one of these kinds:
//
//   - From writers and readers: [*Ingest], [Holds], [*Reservation].
//   - From whoever finds the open range due: [*Publish]. From whoever finds the views due: [*NewSnapshot].
//   - From the compactor: [CompactionPlan], [*Compacted], [*Rewrite], [*Rebuild], [*Merge], [*Pack], [*Revision].
//   - From the cleaner: [*Clean], [*Archive], [Fence].
type Body interface {
	// apply changes a copy of the state, which has the entry's version and instant already.
	apply(s *State)
}

// Apply returns the state after the next entry. It appends to slices that it shares
// with s, so a state must be given only one successor, and by one goroutine.
func (s *State) Apply(e *Entry) *State {
	next := *s.Advance(e.Cursors)
	earlier := len(next.Pending)
	next.Version, next.Instant, next.EntryID = e.Version, e.Instant, e.ID
	next.Checkpoint = max(next.Checkpoint, e.Checkpoint)
	// What follows a feature that this release lacks may not fit the state, so from there on entries are only counted.
	if s.CheckReadable() == nil {
		next.applyFormat(&e.Header)
	}
	if next.CheckReadable() != nil {
		return &next
	}
	e.Body.apply(&next)
	next.record(e.Audit)
	if next.Rewrite != nil && !next.Rewrite.Possible(&next) {
		next.Rewrite = nil
	}
	if e.Format == 1 && len(next.Pending) > earlier {
		before := *s
		before.Pending = nil // Or each state would keep all before it in memory.
		next.Pending[earlier].before = &before
	}
	return &next
}

// NextInstant is the lowest instant that the next entry may have. An action completes a millisecond after
// its entry, or a millisecond before the entry that closes its range, and no two complete together.
func (s *State) NextInstant() lakefmt.Instant {
	if n := len(s.Timeline); n > 0 && !s.Open.Empty() {
		return max(s.Instant, s.Timeline[n-1].Completed) + 2
	}
	return s.Instant + 2
}

// Refs returns the references that may point into the entry's own object.
func (e *Entry) Refs() (refs []*blob.Ref) {
	ingest, ok := e.Body.(*Ingest)
	if ok && ingest.Keys != nil {
		refs = append(refs, &ingest.Keys.Ref)
	}
	if ok && ingest.Write != nil {
		refs = append(refs, &ingest.Write.Changes, &ingest.Write.Staged)
	}
	if snapshot, ok := e.Body.(*NewSnapshot); ok {
		refs = append(refs, &snapshot.Details)
	}
	return refs
}
