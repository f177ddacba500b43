package catalog

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Reader is [Load] for a process that asks again and again. While the catalog stays as it is,
// it costs one or two GETs in place of a LIST, which has the price of twelve. It is safe for concurrent use.
type Reader struct {
	store storage.Store
	// newest is the number that the last listing found, or nil.
	newest atomic.Pointer[int]
}

// NewReader makes no request.
func NewReader(store storage.Store) *Reader { return &Reader{store: store} }

// Load returns the current catalog, which the caller owns.
func (r *Reader) Load(ctx context.Context) (*Catalog, error) {
	if c := r.unchanged(ctx); c != nil {
		return c.granted(ctx), nil
	}
	c, number, err := load(ctx, r.store)
	if err == nil {
		r.newest.Store(&number)
	}
	return c.granted(ctx), err
}

// unchanged returns the catalog if none has followed the newest known. In any doubt it returns nil.
func (r *Reader) unchanged(ctx context.Context) *Catalog {
	newest := r.newest.Load()
	if newest == nil {
		return nil
	}
	if _, err := r.store.Get(ctx, key(*newest+1)); !errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	c, err := read(ctx, r.store, *newest)
	if err != nil {
		return nil
	}
	return c
}
