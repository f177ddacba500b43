// Package table is a replica's handle on one table: its store, its journal, and what it shares with the other tables.
package table

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/background"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Replica is what all tables of one process share.
type Replica struct {
	// Memory is the process's budget, and Account the part of it that work and caches may hold.
	Memory  int64
	Account *account.Memory
	Lease   time.Duration
	Scratch string
	Now     func() time.Time
	Random  func() uint64
	Limits  tuning.Limits
	Caches  blob.Caches
	Rows    *cache.Rows
	Masking *Masking
	// Background does work that no caller waits for, and Log hears when that fails.
	Background *background.Group
	Log        *slog.Logger
}

// Table is safe for concurrent use.
type Table struct {
	*Replica
	Name    string
	Blobs   *blob.Store
	Journal *journal.Journal

	proven atomic.Bool
	damage atomic.Pointer[sighting]
}

// Open takes a store that is rooted at the table's folder, and makes no request. publishedAfter is as in [journal.Options].
func Open(r *Replica, name string, store storage.Store, publishedAfter func(context.Context, lakefmt.Instant) (string, error)) *Table {
	blobs := blob.NewStore(store, r.Caches, r.Lease, r.Random)
	return &Table{Replica: r, Name: name, Blobs: blobs, Journal: journal.Open(blobs, journal.Options{
		Lease: r.Lease, Now: r.Now, Random: r.Random, CheckpointEvery: r.Limits.CheckpointEvery, Format: r.Limits.Format,
		PublishedAfter: publishedAfter,
	})}
}

// Existing passes a state on, unless it is that of no table.
func (t *Table) Existing(s *state.State, err error) (*state.State, error) {
	if err == nil && s.Version == 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrNoTable, "table %q does not exist", t.Name)
	}
	if err == nil && s.Seal != nil {
		return nil, s.CheckPresent()
	}
	return s, err
}

// Head returns the newest state.
func (t *Table) Head(ctx context.Context) (*state.State, error) {
	return t.Existing(t.Journal.Refresh(ctx))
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

// Append commits what build makes for the head, and builds it again after each
// lost race. If build gives nil, nothing is written and the entry is nil.
func (t *Table) Append(ctx context.Context, build func(head *state.State) (state.Body, error)) (*state.Entry, error) {
	head, err := t.Head(ctx)
	for err == nil {
		entry := &state.Entry{}
		if entry.Body, err = build(head); entry.Body == nil || err != nil {
			break
		}
		if audited, ok := entry.Body.(state.Audited); ok {
			audited.Audit.Who = cmp.Or(audited.Audit.Who, lakefmt.Actor(ctx))
			entry.Body, entry.Audit = audited.Body, &audited.Audit
		}
		if err = t.Prove(ctx); err != nil {
			break
		}
		if head, err = t.Journal.Append(ctx, head, entry, nil); err == nil {
			return entry, nil
		}
		if errors.Is(err, journal.ErrRace) {
			head, err = t.Existing(head, nil)
		}
	}
	return nil, err
}

// Upgrade comes before this release writes a data file, which an older one would take for damage. After it, that release refuses the table clearly.
func (t *Table) Upgrade(ctx context.Context) error {
	if t.Journal.Known().Format >= t.Limits.Format {
		return nil
	}
	_, err := t.Append(ctx, func(head *state.State) (state.Body, error) {
		if head.Format >= t.Limits.Format {
			return nil, nil
		}
		return &state.Ingest{}, nil
	})
	return err
}

// History returns a reader of a state's commits.
func (t *Table) History(s *state.State) history.Reader {
	return history.Reader{Blobs: t.Blobs, State: s}
}

// MaxPartition is the most bytes that the path of a new partition may have.
func (t *Table) MaxPartition() int { return state.MaxPartition(storage.KeyLimit(t.Blobs.Store)) }
