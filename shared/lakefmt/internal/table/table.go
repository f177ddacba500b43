// Package table is a replica's handle on one table, and publishes its journal as a Hudi table.
// Ingest, queries and the table services all act through it.
package table

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Replica is what all tables of one process share.
type Replica struct {
	Memory  int64
	Lease   time.Duration
	Scratch string
	Now     func() time.Time
	Random  func() uint64
	Limits  tuning.Limits
	Caches  blob.Caches
	Rows    *cache.Rows
}

// Table is safe for concurrent use.
type Table struct {
	*Replica
	Name    string
	Blobs   *blob.Store
	Journal *journal.Journal
	// Tidying is set while one of the process's writers does the chores that are due.
	Tidying atomic.Bool

	proven atomic.Bool
	mu     sync.Mutex
	// publishing holds a channel, closed at the end, for each entry that this process is publishing.
	publishing map[lakefmt.Version]chan struct{}
}

// Open takes a store that is rooted at the table's folder, and makes no request.
func Open(r *Replica, name string, store storage.Store) *Table {
	blobs := blob.NewStore(store, r.Caches, r.Lease, r.Random)
	return &Table{
		Replica: r, Name: name, Blobs: blobs, publishing: map[lakefmt.Version]chan struct{}{},
		Journal: journal.Open(blobs, journal.Options{Lease: r.Lease, Now: r.Now, Random: r.Random, CheckpointEvery: r.Limits.CheckpointEvery}),
	}
}

// Existing passes a state on, unless it is that of no table.
func (t *Table) Existing(s *state.State, err error) (*state.State, error) {
	if err == nil && s.Version == 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrNoTable, "table %q does not exist", t.Name)
	}
	return s, err
}

// Head returns the newest state, published or not.
func (t *Table) Head(ctx context.Context) (*state.State, error) {
	return t.Existing(t.Journal.Refresh(ctx))
}

// Settle publishes all that is committed, and returns that state.
func (t *Table) Settle(ctx context.Context) (*state.State, error) {
	head, err := t.Head(ctx)
	if err != nil {
		return nil, err
	}
	return head, t.Await(ctx, head.Version)
}

// Visible returns the newest published state and the number of entries after it. It writes nothing.
func (t *Table) Visible(ctx context.Context) (*state.State, int, error) {
	head, err := t.Head(ctx)
	if err == nil {
		_, err = t.probe(ctx, head.Version)
	}
	published, pending := t.Journal.Pending()
	published, err = t.Existing(published, err)
	return published, len(pending), err
}

// Prove checks, once, that the store honours conditional writes.
func (t *Table) Prove(ctx context.Context) error {
	if t.proven.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.Lease)
	defer cancel()
	err := storage.Prove(ctx, t.Blobs, blob.Private+"proof")
	t.proven.Store(err == nil)
	return err
}

// Commit appends and publishes the entry that build makes for the head, and builds it again after
// each lost race. If build gives none, nothing is written and the entry is nil.
func (t *Table) Commit(ctx context.Context, build func(head *state.State) (*state.Entry, error)) (*state.Entry, error) {
	head, err := t.Head(ctx)
	for err == nil {
		var entry *state.Entry
		if entry, err = build(head); entry == nil || err != nil {
			break
		}
		if err = t.Prove(ctx); err != nil {
			break
		}
		if head, err = t.Journal.Append(ctx, head, entry, nil); err == nil {
			return entry, t.Publish(ctx, entry.Version, nil)
		}
		if errors.Is(err, journal.ErrRace) {
			head, err = t.Existing(head, nil)
		}
	}
	return nil, err
}

// Layout returns the Hudi layout of an instant's files.
func (t *Table) Layout(s *state.State, instant lakefmt.Instant) *groupfile.Layout {
	const name = "layout"
	version := s.Schemas[s.SchemaIndex(instant)]
	layout, ok := t.Blobs.Cached(name, int64(version.Version)).(*groupfile.Layout)
	if !ok {
		const perColumn = 1 << 10
		layout = groupfile.NewLayout(s.Table.Name, version.Schema)
		t.Blobs.Keep(name, int64(version.Version), layout, int64(perColumn*len(version.Schema.Columns)))
	}
	return layout
}

// History returns a reader of a state's commits.
func (t *Table) History(s *state.State) history.Reader {
	return history.Reader{Blobs: t.Blobs, State: s}
}

// Letters reads a parcel of dead letters.
func (t *Table) Letters(ctx context.Context, parcel state.Parcel) (letters []lakefmt.DeadLetter, err error) {
	err = t.Blobs.OpenJSON(ctx, parcel.Ref, &letters)
	for i := range letters {
		if letters[i].Instant == 0 {
			letters[i].Instant = parcel.Since
		}
	}
	return letters, err
}

// Explain turns a failure into one that says what to do. A missing object is damage
// only if the table still needs it; otherwise the cleaner overtook a slow caller.
func (t *Table) Explain(ctx context.Context, err error) error {
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, lakefmt.ErrRetry) {
		return lakefmt.Errorf(lakefmt.ErrRetry, "out of time, so try again: %w", err)
	}
	object, missing := blob.Missing(err)
	if !missing {
		return err
	}
	head, refreshErr := t.Journal.Refresh(ctx)
	if refreshErr != nil {
		return refreshErr
	}
	_, pending := t.Journal.Pending()
	if head.Needs()[object] || slices.ContainsFunc(pending, func(s journal.Step) bool { return staged(s.Entry).Object == object }) {
		return err
	}
	return lakefmt.Errorf(lakefmt.ErrRetry, "a table service removed %s while this request was reading: try again", object)
}
