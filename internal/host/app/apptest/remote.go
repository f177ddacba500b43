package apptest

import (
	"context"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Remote puts a network before a store. It is meant for a fake clock.
type Remote struct {
	storage.Store
	Latency time.Duration
	// Hangs, if set, picks the keys and folders whose requests get no answer.
	Hangs func(key string) bool
}

func (r Remote) travel(ctx context.Context, key string) error {
	var arrived <-chan time.Time
	if r.Hangs == nil || !r.Hangs(key) {
		arrived = time.After(r.Latency)
	}
	select {
	case <-arrived:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func remotely[T any](ctx context.Context, r Remote, key string, request func() (T, error)) (none T, _ error) {
	if err := r.travel(ctx, key); err != nil {
		return none, err
	}
	return request()
}

// Get implements [storage.Store].
func (r Remote) Get(ctx context.Context, key string) ([]byte, error) {
	return remotely(ctx, r, key, func() ([]byte, error) { return r.Store.Get(ctx, key) })
}

// GetRange implements [storage.Store].
func (r Remote) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	return remotely(ctx, r, key, func() ([]byte, error) { return r.Store.GetRange(ctx, key, offset, length) })
}

// Stat implements [storage.Store].
func (r Remote) Stat(ctx context.Context, key string) (storage.Object, error) {
	return remotely(ctx, r, key, func() (storage.Object, error) { return r.Store.Stat(ctx, key) })
}

// List implements [storage.Store].
func (r Remote) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	return remotely(ctx, r, q.Folder, func() ([]storage.Object, error) { return r.Store.List(ctx, q) })
}

// Create implements [storage.Store].
func (r Remote) Create(ctx context.Context, key string, body []byte) error {
	if err := r.travel(ctx, key); err != nil {
		return err
	}
	return r.Store.Create(ctx, key, body)
}

// Delete implements [storage.Store].
func (r Remote) Delete(ctx context.Context, key string) error {
	if err := r.travel(ctx, key); err != nil {
		return err
	}
	return r.Store.Delete(ctx, key)
}
