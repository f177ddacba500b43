// Package view is the contract between the engine and the formats that list its files, Iceberg and Delta.
//
// A view copies no base file. For each file group it lists the base file, masks the rows of it that
// have changed since, and adds a patch file with the rows that live in logs. The engine writes the
// patch files, and commits a [Snapshot] to the journal. A [Format] then only describes that snapshot.
//
// # What a format may rely on
//
//  1. Its versions come one at a time, each only after the one before is published.
//  2. Their numbers are consecutive from Since on. A format that is turned off and on again starts anew,
//     with a higher Since and after a gap, while objects from before may still exist.
//  3. Several replicas may publish one version at once, and each may die anywhere. All get the same [Job].
//  4. A file that leaves a snapshot never comes back.
//  5. Nothing that a version of the Job's History lists is deleted, and History always has the version before.
package view

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Format publishes snapshots for some engines. It holds no state of a table, and is safe for concurrent use.
type Format interface {
	// Publish writes a version: first all that it lists, then the object that makes it visible, then any hint.
	// It may find any of those there already.
	Publish(ctx context.Context, job *Job) error
	// Published reports whether Publish has nothing left to write for a version, its hint included.
	// Every cold replica asks, so it takes a read or two and no listing. It fails with a [ForeignError] if another program has taken the number.
	Published(ctx context.Context, store Reader, v *Version) (bool, error)
	// RestoreHint writes the hint again, if it is lost or does not lead readers to a version that is published.
	RestoreHint(ctx context.Context, store Store, v *Version) error

	// Owns reports whether a key below the table's folder is of a kind that this format writes.
	Owns(key string) bool
	// Garbage returns those of the format's objects, given in key order, that the versions from oldest on do not need.
	// That one is published. Versions later than any that the caller knows of may exist, and must stay whole.
	Garbage(ctx context.Context, store Reader, oldest *Version, objects []storage.Object) (Garbage, error)
	// Remains is Garbage for a format that is turned off: all objects of the versions through a number, and the hint.
	// The hint goes after those versions, since a reader that finds none may start from an older one.
	Remains(through int64, objects []storage.Object) Garbage

	// Verify holds what the format's readers would find against a published version, and writes nothing.
	// Later versions may be published meanwhile. An error means that the check could not run.
	Verify(ctx context.Context, job *Job) ([]lakefmt.Problem, error)
}

// Garbage is objects to delete.
type Garbage struct {
	// InOrder goes first and one by one, so that a reader never takes what is left for a whole table.
	InOrder []storage.Object
	Others  []storage.Object
}

// Job is one version of one format, with all that it takes to publish it. Nothing in it may be changed.
type Job struct {
	// Name is the table's, and TableID tells it from any other, also from an earlier one in the same folder.
	Name    string
	TableID uint64

	*Snapshot
	// Previous is the format's version before this one, or nil if Number is Since.
	Previous *Snapshot
	// History is the versions that stay readable, oldest first. It ends with this one.
	History []*Version

	// Rekeyed means that the table has been given a new key since Previous, so that Source has no changes.
	Rekeyed bool

	Store  Store
	Source Source
}

// Source reads what is too large to sit in a snapshot. It is safe for concurrent use.
type Source interface {
	// Positions returns the masked rows of a group of the Job's snapshot or of the previous one,
	// rising, and counted from zero across the base file's row groups.
	Positions(ctx context.Context, mask *Mask) ([]int64, error)
	// Changes streams what happened to the rows since the previous version, in this one's schema. With net,
	// a key has one change at most. It is for a version that has both Feed and a Previous.
	Changes(ctx context.Context, net bool) iter.Seq2[*lakefmt.Change, error]
}

// Reader reads the table's folder.
type Reader interface {
	// Get returns a whole object, or storage.ErrNotFound.
	Get(ctx context.Context, key string) ([]byte, error)
	Stat(ctx context.Context, key string) (storage.Object, error)
	// Cached returns what Keep was given for an immutable object and a part of it, or nil.
	Cached(key string, part int64) any
	Keep(key string, part int64, value any, size int64)
}

// Store writes a version's objects. Once another replica has finished that version it refuses
// all writes, with an error that Publish passes on.
type Store interface {
	Reader
	// Create writes an object, and reports whether the key was taken. It then holds
	// what another publisher wrote, which need not be the same bytes.
	Create(ctx context.Context, key string, body []byte) (existed bool, err error)
	// Raise replaces a hint with body, unless stale says that the present content is not older.
	// It creates a missing one. In a store that is no [storage.Updater] it does nothing: see HasHints.
	Raise(ctx context.Context, key string, body []byte, stale func(present []byte) bool) error
}
