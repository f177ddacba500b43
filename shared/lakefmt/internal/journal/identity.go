package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A create succeeds in an empty folder too, so a warm replica would not notice that its table had been deleted.
// Each table of format 2 therefore has an empty object that bears its ID. That is written before the first entry
// of that format and never again, so it is gone after any deletion of the folder, however busy the table was.

// IdentityKey names that object.
func IdentityKey(table state.Identity) string {
	return fmt.Sprintf("%sid/%016x", blob.Private, table.ID)
}

func errRemoved(table state.Identity) error {
	return lakefmt.Errorf(lakefmt.ErrRetry, "the folder of table %s was deleted while this process was using it: once all of it is gone, send the "+
		"request again to write to a new table. If only %s is lost, put an empty object in its place", table.Name, IdentityKey(table))
}

// Confirm fails if the table has been deleted, and then forgets it. A store that does not answer is given the benefit of the doubt.
func (j *Journal) Confirm(ctx context.Context) error {
	head := j.Known()
	if j.removed(ctx, head) {
		return errRemoved(head.Table)
	}
	return nil
}

func (j *Journal) removed(ctx context.Context, s *state.State) bool {
	if s.Format <= 1 {
		return false
	}
	start := j.now()
	_, err := j.blobs.Stat(ctx, IdentityKey(s.Table))
	j.mu.Lock()
	defer j.mu.Unlock()
	gone := errors.Is(err, storage.ErrNotFound)
	if gone && j.head.Table == s.Table {
		j.resetLocked(&state.State{})
	}
	if err == nil && j.head.Table == s.Table {
		j.confirmed = start
	}
	return gone
}

// identify comes before the first entry of format 2: that which creates a table, or upgrades one.
func (j *Journal) identify(ctx context.Context, base *state.State, entry *state.Entry) error {
	table := base.Table
	if ingest, ok := entry.Body.(*state.Ingest); ok && ingest.Create != nil {
		table = *ingest.Create
	} else if head, err := j.reload(ctx); err != nil || head.EntryID != base.EntryID {
		// Only a listing can tell that a table of format 1 is still there.
		return cmp.Or(err, ErrRace)
	}
	return j.blobs.Put(ctx, IdentityKey(table), nil)
}

// withdraw deletes an entry that was written into a deleted table. Left there, it would look like the remains
// of a damaged one. If the entry before it still stands, others may have read it, and it stays.
func (j *Journal) withdraw(ctx context.Context, own record) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), j.opts.Lease)
	defer cancel()
	stored, err := readEntries(ctx, j.blobs, own.Version-1, own.Version)
	if err != nil {
		return err
	}
	before, at := stored[0], stored[1]
	if at.Entry == nil || at.ID != own.ID || before.Entry != nil && before.ID == own.Follows {
		return nil
	}
	return j.blobs.Delete(ctx, EntryKey(own.Version))
}
