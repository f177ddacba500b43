package journal

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// EntryFolder holds the entries.
const EntryFolder = blob.Private + "journal/"

// EntryKey names an entry.
func EntryKey(v lakefmt.Version) string { return fmt.Sprintf("%s%020d", EntryFolder, v) }

// ParseEntryKey returns the version in a key that EntryKey gave.
func ParseEntryKey(key string) (lakefmt.Version, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(key, EntryFolder), 10, 64)
	return lakefmt.Version(n), err == nil && key == EntryKey(lakefmt.Version(n))
}

// record is an entry with the bytes of its object: a frame of JSON, then the frames that it refers to.
type record struct {
	*state.Entry
	body []byte
}

func decodeEntry(v lakefmt.Version, body []byte) (record, error) {
	key := EntryKey(v)
	payload, inline, err := frame.Cut(body)
	if err != nil {
		return record{}, blob.Damaged(key, err)
	}
	entry, err := state.DecodeEntry(frame.VersionOf(body), payload)
	if err == nil && entry.Version != v {
		err = fmt.Errorf("it holds entry %d", entry.Version)
	}
	for _, ref := range entry.Refs() {
		if ref.Object == "" && ref.Length > 0 {
			ref.Object, ref.Offset = key, ref.Offset+int64(len(body)-len(inline))
		}
	}
	return record{entry, body}, blob.Damaged(key, err)
}

// readEntries reads from first through last at once. A missing one comes back with a nil Entry.
func readEntries(ctx context.Context, store storage.Store, first, last lakefmt.Version) ([]record, error) {
	records := make([]record, last+1-first)
	return records, stream.Parallel(ctx, len(records), 2*blob.Requests, func(ctx context.Context, i int) error {
		v := first + lakefmt.Version(i)
		body, err := store.Get(ctx, EntryKey(v))
		switch {
		case errors.Is(err, storage.ErrNotFound):
			return nil
		case err != nil:
			return blob.ReadFailure(EntryKey(v), err)
		}
		records[i], err = decodeEntry(v, body)
		return err
	})
}

// readAll is readEntries for entries that must exist.
func readAll(ctx context.Context, store storage.Store, first, last lakefmt.Version) ([]record, error) {
	if first > last {
		return nil, nil
	}
	records, err := readEntries(ctx, store, first, last)
	if i := firstMissing(records); err == nil && i >= 0 {
		err = &blob.DamageError{Object: EntryKey(first + lakefmt.Version(i))}
	}
	return records, err
}

// checkChain fails unless each record was written on top of the one before it, and the first on top of base.
func checkChain(base *state.State, records []record) error {
	previous := base.EntryID
	for _, r := range records {
		if r.Follows != previous {
			return blob.Damaged(EntryKey(r.Version), errors.New("the entry before it was replaced, as by a store that ignores conditional writes"))
		}
		previous = r.ID
	}
	return nil
}

// Replay returns the state at a version, from a checkpoint at or before it and no cache.
func Replay(ctx context.Context, store storage.Store, checkpoint, through lakefmt.Version) (*state.State, error) {
	s, err := readCheckpoint(ctx, store, checkpoint)
	// Entries are read in batches, since all may follow the checkpoint.
	for err == nil && s.Version < through {
		var records []record
		if records, err = readAll(ctx, store, s.Version+1, min(through, s.Version+2*blob.Requests)); err == nil {
			err = checkChain(s, records)
		}
		for i := 0; err == nil && i < len(records); i++ {
			s = s.Apply(records[i].Entry)
		}
	}
	return s, err
}

// newestEntry returns the highest version from a given one on, or zero if there is none.
func newestEntry(ctx context.Context, store storage.Store, from lakefmt.Version) (newest lakefmt.Version, err error) {
	objects, err := store.List(ctx, storage.Listing{Folder: EntryFolder, After: EntryKey(max(from, 1) - 1)})
	if err != nil {
		return 0, fmt.Errorf("list %s: %w", EntryFolder, err)
	}
	for _, object := range objects {
		if v, ok := ParseEntryKey(object.Key); ok {
			newest = v
		}
	}
	return newest, nil
}
