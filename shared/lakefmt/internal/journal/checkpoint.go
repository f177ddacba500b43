package journal

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// CheckpointFolder holds the checkpoints.
const CheckpointFolder = blob.Private + "checkpoints/"

// CheckpointKey names a checkpoint. The number counts down, so that a listing starts with the newest.
func CheckpointKey(v lakefmt.Version) string {
	return fmt.Sprintf("%s%020d", CheckpointFolder, math.MaxUint64-v)
}

// ParseCheckpointKey returns the version in a key that CheckpointKey gave.
func ParseCheckpointKey(key string) (lakefmt.Version, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(key, CheckpointFolder), 10, 64)
	v := lakefmt.Version(math.MaxUint64 - n)
	return v, err == nil && key == CheckpointKey(v)
}

// label is the frame that starts a checkpoint, so that a read of a few bytes tells whose it is.
func label(table state.Identity) []byte {
	return frame.Append(nil, frame.Plain, binary.LittleEndian.AppendUint64(nil, table.ID))
}

// Checkpoint stores the head, so that cold replicas start from there.
func (j *Journal) Checkpoint(ctx context.Context) error {
	var (
		written *state.State
		seen    moment
	)
	err := j.Leased(ctx, func(ctx context.Context) error {
		var s *state.State
		s, seen = j.view()
		// Only an entry upgrades a table. Format 1 has no way to list unfinished publications.
		if s.Replaceable() || s.Format != j.opts.Format || s.Format == 1 && len(s.Pending) > 0 {
			return nil
		}
		body, err := encodeCheckpoint(s)
		if err != nil {
			return err
		}
		written = s
		return j.blobs.Put(ctx, CheckpointKey(s.Version), body)
	})
	switch {
	case written != nil && j.since(seen) >= (GraceLeases-1)*j.opts.Lease:
		return cmp.Or(err, j.dropIfPassed(ctx, written.Version))
	case written != nil && err == nil:
		j.noteCheckpoint(written.Table, written.Version)
	}
	return err
}

// dropIfPassed is for a checkpoint that may have landed a grace period late, as when a machine is suspended and
// deadlines stand still. The entries above it may be gone by then, so it must not be taken for a floor.
func (j *Journal) dropIfPassed(ctx context.Context, v lakefmt.Version) error {
	newest, err := newestCheckpoint(ctx, j.blobs)
	if err != nil || newest <= v {
		return err
	}
	return j.blobs.Delete(ctx, CheckpointKey(v))
}

func encodeCheckpoint(s *state.State) ([]byte, error) {
	if err := s.CheckWritable(); err != nil {
		return nil, err
	}
	return encodeState(s)
}

func encodeState(s *state.State) ([]byte, error) {
	var body []byte
	if s.Format > 1 {
		body = label(s.Table)
	}
	payload, err := json.Marshal(s)
	return frame.AppendVersion(body, s.Format, frame.Small, payload), err
}

func (j *Journal) noteCheckpoint(table state.Identity, v lakefmt.Version) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.head.Table == table {
		j.checkpoint = max(j.checkpoint, v)
	}
}

// newestKnown returns the head, and the newest checkpoint that this replica has heard of.
func (j *Journal) newestKnown() (*state.State, lakefmt.Version) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head, max(j.checkpoint, j.head.Checkpoint)
}

// HasFloor reports whether this replica knows of a checkpoint that spares it listing the journal.
// A table of format 1 cannot have one, so it is not said to lack it.
func (j *Journal) HasFloor() bool {
	head, checkpoint := j.newestKnown()
	return head.Format == 1 || checkpoint >= head.FormatSince
}

// Lag counts the entries after the newest checkpoint that this replica knows of.
func (j *Journal) Lag() int {
	head, checkpoint := j.newestKnown()
	return int(head.Version - min(checkpoint, head.Version))
}

// FindCheckpoint asks the store for the newest checkpoint.
func (j *Journal) FindCheckpoint(ctx context.Context) error {
	table := j.Known().Table
	checkpoint, err := newestCheckpoint(ctx, j.blobs)
	j.noteCheckpoint(table, checkpoint)
	return err
}

// stands reports whether a table's checkpoint of format 2 exists.
func (j *Journal) stands(ctx context.Context, table state.Identity, v lakefmt.Version) (bool, error) {
	want := label(table)
	got, err := j.blobs.GetRange(ctx, CheckpointKey(v), 0, int64(len(want)))
	if errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return bytes.Equal(got, want), blob.ReadFailure(CheckpointKey(v), err)
}

// readCheckpoint returns the state at a version. Version zero needs no object.
func readCheckpoint(ctx context.Context, store storage.Store, v lakefmt.Version) (*state.State, error) {
	if v == 0 {
		return &state.State{}, nil
	}
	body, err := store.Get(ctx, CheckpointKey(v))
	if err != nil {
		return nil, blob.ReadFailure(CheckpointKey(v), err)
	}
	s, err := decodeCheckpoint(body)
	if err == nil && s.Version != v {
		err = fmt.Errorf("it holds version %d", s.Version)
	}
	return s, blob.Damaged(CheckpointKey(v), err)
}

func decodeCheckpoint(body []byte) (*state.State, error) {
	payload, rest, err := frame.Cut(body)
	if err == nil && frame.VersionOf(body) > 1 {
		payload, err = frame.Open(rest)
	}
	if err != nil {
		return nil, err
	}
	return state.Decode(frame.VersionOf(body), payload)
}

// newestCheckpoint lists the checkpoints. No entry from the version that it returns is deleted for a grace period.
func newestCheckpoint(ctx context.Context, store storage.Store) (lakefmt.Version, error) {
	// A few more than one, to pass over what a file manager may have dropped there.
	objects, err := store.List(ctx, storage.Listing{Folder: CheckpointFolder, After: CheckpointFolder + "0", Limit: 4})
	if err != nil {
		return 0, fmt.Errorf("list %s: %w", CheckpointFolder, err)
	}
	for _, object := range objects {
		if v, ok := ParseCheckpointKey(object.Key); ok {
			return v, nil
		}
	}
	return 0, nil
}
