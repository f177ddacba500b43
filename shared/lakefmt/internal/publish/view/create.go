package view

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
)

// CreateSized returns the size of the object that is stored, which another publisher may have encoded differently.
func CreateSized(ctx context.Context, store Store, key string, body []byte) (size int64, existed bool, _ error) {
	existed, err := store.Create(ctx, key, body)
	if err != nil || !existed {
		return int64(len(body)), false, err
	}
	object, err := store.Stat(ctx, key)
	return object.Size, true, blob.ReadFailure(key, err)
}
