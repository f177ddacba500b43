package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A table arrives in a folder, by a rename or a copy, when a checkpoint of it is created there. What makes it visible
// to other engines must not come before that, and must not be lost after it. So it is staged first, and installed
// afterwards by whoever comes next. No entry follows an arrival until that is done.

// StagingFolder holds what arrivals have staged.
const StagingFolder = blob.Private + "arriving/"

// StagedKey is where an object waits for the arrival of a version.
func StagedKey(v lakefmt.Version, key string) string {
	return fmt.Sprintf("%s%020d/%s", StagingFolder, v, key)
}

// EncodeArrival returns a state's checkpoint, and an entry of its version. Nobody applies that one: listings find a table by it.
func EncodeArrival(s *state.State) (checkpoint, entry []byte, _ error) {
	header := state.Header{ID: s.EntryID, Version: s.Version, Instant: s.Instant, Format: s.Format}
	payload, err := (&state.Entry{Header: header, Body: &state.Ingest{}}).Encode()
	if err != nil {
		return nil, nil, err
	}
	checkpoint, err = encodeCheckpoint(s)
	return checkpoint, frame.AppendVersion(nil, s.Format, frame.Fast, payload), err
}

// EncodeTombstone returns the checkpoint that stands for a sealed table while its other objects are deleted.
func EncodeTombstone(sealed *state.State) ([]byte, error) { return encodeState(sealed.Tombstone()) }

// Install moves what was staged for a state that has just arrived. For any other state it does nothing.
func (j *Journal) Install(ctx context.Context, s *state.State) error {
	if !s.JustArrived() {
		return nil
	}
	folder := StagedKey(s.Version, "")
	staged, err := j.blobs.List(ctx, storage.Listing{Folder: folder})
	if err != nil {
		return fmt.Errorf("list %s: %w", folder, err)
	}
	// The order of the keys is that of each format's commits.
	for _, object := range staged {
		if err := j.move(ctx, object, strings.TrimPrefix(object.Key, folder)); err != nil {
			return fmt.Errorf("put %s in its place: %w", object.Key, err)
		}
	}
	return nil
}

// move reads and writes within one lease, so that it cannot bring back what the cleaner removes after another's Install.
func (j *Journal) move(ctx context.Context, staged storage.Object, key string) error {
	ctx, cancel := j.blobs.WithLease(ctx)
	defer cancel()
	body := stream.NewBuffer(ctx)
	defer body.Close()
	sum, err := blob.Download(ctx, j.blobs, staged, body)
	if errors.Is(err, storage.ErrNotFound) {
		return nil // Another has moved it.
	}
	if err == nil {
		err = j.blobs.CreateFrom(ctx, key, body)
	}
	if errors.Is(err, storage.ErrExists) {
		var same bool
		if same, err = blob.Matches(ctx, j.blobs, key, staged.Size, sum); err == nil && !same {
			if err = j.blobs.Delete(ctx, key); err == nil {
				err = j.blobs.PutFrom(ctx, key, body)
			}
		}
	}
	if err != nil {
		return err
	}
	return j.blobs.Delete(ctx, staged.Key)
}
