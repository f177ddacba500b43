package publish

import (
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// viewStore writes the objects of one version of a format.
type viewStore struct {
	*blob.Store
	table    *table.Table
	hasHints bool
	// wanted is false once the table has moved on. A later write could bring back what the cleaner has removed.
	wanted func(head *state.State) bool
}

// write runs a request inside the lease, and only while it is wanted.
func (w *viewStore) write(ctx context.Context, key string, request func(context.Context) error) error {
	t := w.table
	return t.Journal.Leased(ctx, func(ctx context.Context) error {
		head := t.Journal.Known()
		if !w.wanted(head) {
			return errFinished
		}
		if err := head.CheckWritable(); err != nil {
			return err
		}
		if err := request(ctx); err != nil {
			return fmt.Errorf("write %s: %w", key, err)
		}
		return nil
	})
}

// Create implements [view.Store].
func (w *viewStore) Create(ctx context.Context, key string, body []byte) (existed bool, _ error) {
	err := w.write(ctx, key, func(ctx context.Context) error { return w.Store.Create(ctx, key, body) })
	if errors.Is(err, storage.ErrExists) {
		return true, nil
	}
	return false, err
}

// Raise implements [view.Store].
func (w *viewStore) Raise(ctx context.Context, key string, body []byte, stale func(present []byte) bool) error {
	if !w.hasHints {
		return nil
	}
	return w.write(ctx, key, func(ctx context.Context) error {
		return storage.Update(ctx, w.Store.Store, key, func(present []byte) []byte {
			if present != nil && stale(present) {
				return nil
			}
			return body
		})
	})
}

// RestoreHints writes each format's hint again if it is lost. A format that is amid a version is left to its publisher.
//
// A hint is the one object whose key is used again. So a cleaner that removes a format which
// was turned off may delete the hint after the format is back on, and no store can prevent that.
func (v *Views) RestoreHints(ctx context.Context, s *state.State) (failures error) {
	for _, format := range v.on(s) {
		shown := Shown(s, format)
		if shown == nil || s.Unfinished(format) {
			continue
		}
		store := &viewStore{Store: v.table.Blobs, table: v.table, hasHints: shown.HasHints}
		store.wanted = func(head *state.State) bool {
			series := head.Views.Series[format]
			return head.Table == s.Table && series.Since == shown.Since && series.Last == shown.Number
		}
		if err := v.Formats[format].RestoreHint(ctx, store, shown); err != nil && !errors.Is(err, errFinished) {
			failures = errors.Join(failures, fmt.Errorf("check the hint of %s: %w", format, err))
		}
	}
	return failures
}
