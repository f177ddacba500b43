package journal

import (
	"bytes"
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A create succeeds in an empty folder too, so a warm replica would not notice that its table had
// been deleted. It therefore reads the start of the head's entry beside each create.

// prefixLength is how much of an entry's object tells it from any other: its random ID comes first.
const prefixLength = 48

var errRemoved = lakefmt.Errorf(lakefmt.ErrRetry,
	"the table's folder was deleted while this process was using it, so nothing was stored: send the request again to write to a new table")

// Confirm fails if the table has been deleted, for a caller that is about to answer without a commit.
func (j *Journal) Confirm(ctx context.Context) error {
	j.mu.Lock()
	head, prefix := j.head, j.prefix
	j.mu.Unlock()
	if j.missing(ctx, head, prefix) && j.removed(ctx, head) {
		return errRemoved
	}
	return nil
}

// missing reports whether a state's last entry is surely gone, or has been replaced.
// With no prefix, as after a checkpoint, any entry of that number will do.
func (j *Journal) missing(ctx context.Context, s *state.State, prefix []byte) bool {
	if s.Version == 0 {
		return false
	}
	stored, err := j.blobs.GetRange(ctx, EntryKey(s.Version), 0, prefixLength)
	return errors.Is(err, storage.ErrNotFound) || err == nil && !bytes.HasPrefix(stored, prefix)
}

// removed tells a deleted table from one that has only trimmed or lost an entry, and so
// still has a checkpoint. It forgets a deleted one. If it cannot tell, it says no.
func (j *Journal) removed(ctx context.Context, s *state.State) bool {
	start := j.now()
	v, err := newestCheckpoint(ctx, j.blobs)
	if err != nil {
		return false
	}
	if v > 0 {
		checkpoint, err := readCheckpoint(ctx, j.blobs, v)
		if err != nil || checkpoint.Table == s.Table || j.leaseLeft(start) <= 0 {
			return false
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.head.Table == s.Table {
		j.resetLocked(&state.State{})
	}
	return true
}
