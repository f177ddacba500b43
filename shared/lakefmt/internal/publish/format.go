// Package publish makes a table's commits visible to other engines. It decides when a range of commits is due,
// finishes publications in the order of their entries, and takes over from a publisher that has died.
// What is written is up to a [Format]. Nothing else in the engine knows one.
package publish

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Format lays out a table for some engines. It is bound to one table's folder.
type Format interface {
	// Prepare writes all of a publication but its marker, and returns the marker's content.
	// No reader may count those objects before the marker exists, for earlier publications may be unfinished.
	Prepare(ctx context.Context, job *Job) ([]byte, error)
	// Switch comes between Prepare and the marker of a rebuild with a new key or partitioning, once all earlier publications are finished.
	Switch(ctx context.Context, job *Job, prepared []byte) error
	// Marker names the last object of a publication that s lists. Once it exists, that one and all before it are finished.
	Marker(s *state.State, p *state.Publication) string

	// Occupied reports whether the folder holds a table of this format, whoever wrote it.
	Occupied(ctx context.Context) (bool, error)
	// PublishedAfter returns an object that was published for an instant after the given one, or "".
	PublishedAfter(ctx context.Context, instant lakefmt.Instant) (string, error)

	Retention
}

// Retention tells the cleaner which of a format's objects may go. It gets two states:
// the head, and the settled one, which every replica inside its lease has seen.
type Retention interface {
	// Archivable returns the oldest actions of the head's timeline, as far as readers can do without them.
	Archivable(head, settled *state.State) []*state.Action
	// Archive encodes those as a file of history.
	Archive(s *state.State, actions []*state.Action) (*ArchivePlan, error)
	// Archived reports whether a key is that of an archived instant. Such objects must be deleted one by one, in key order.
	Archived(head *state.State, key string) bool
	// Obsolete reports whether a key is that of another object of the format's which is not needed any more.
	Obsolete(settled *state.State, key string) bool
}

// ArchivePlan is an entry, the object to write before it, and those to delete after it.
type ArchivePlan struct {
	Entry    *state.Archive
	File     string
	Body     []byte
	Instants []storage.Object
}
