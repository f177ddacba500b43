// Package iceberg publishes snapshots as an Apache Iceberg table of format version 2.
//
// The table is unpartitioned, since a null and an empty partition value share a file; readers skip files by
// their bounds. A mask becomes one file of position deletes. A version writes those that are new, the manifests
// that they change, a manifest list, the metadata file that makes it visible, and last the hint.
package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Format implements [view.Format].
type Format struct{}

// Publish implements [view.Format].
func (f Format) Publish(ctx context.Context, job *view.Job) error {
	if err := writeManifests(ctx, job); err != nil {
		return err
	}
	body, err := json.Marshal(newMetadata(job))
	if err != nil {
		return err
	}
	existed, err := job.Store.Create(ctx, MetadataKey(job.Number), body)
	if existed && err == nil {
		_, err = readMetadata(ctx, job.Store, job.Version)
	}
	if err != nil {
		return err
	}
	return f.RestoreHint(ctx, job.Store, &job.Version)
}

// RestoreHint implements [view.Format].
func (Format) RestoreHint(ctx context.Context, store view.Store, v *view.Version) error {
	// Several readers take all of the hint for a number, so it has no newline.
	hint := strconv.AppendInt(nil, v.Number, 10)
	return store.Raise(ctx, hintKey, hint, func(present []byte) bool { return hinted(present) >= v.Number })
}

// hinted returns the version that a hint names, or zero if it is damaged.
func hinted(hint []byte) int64 {
	number, _ := strconv.ParseInt(string(hint), 10, 64)
	return number
}

// Published implements [view.Format].
func (Format) Published(ctx context.Context, store view.Reader, v *view.Version) (bool, error) {
	if _, err := readMetadata(ctx, store, *v); err != nil {
		if errors.Is(err, lakefmt.ErrCorrupt) {
			err = nil // Publish writes it, or says what is wrong.
		}
		return false, err
	}
	return hintReaches(ctx, store, v)
}

func hintReaches(ctx context.Context, store view.Reader, v *view.Version) (bool, error) {
	if !v.HasHints {
		return true, nil
	}
	hint, err := store.Get(ctx, hintKey)
	if errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return hinted(hint) >= v.Number, blob.ReadFailure(hintKey, err)
}
