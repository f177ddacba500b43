package storage

import (
	"context"
	"errors"
	"fmt"
)

// Prove checks that the store refuses to create an object twice, and returns
// ErrUnconditional if it does not. The object at key stays, so that every
// later proof costs one request.
func Prove(ctx context.Context, store Store, key string) error {
	for range 2 {
		err := store.Create(ctx, key, []byte("This object shows that the store honours conditional writes.\n"))
		if errors.Is(err, ErrExists) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("test conditional writes: %w", err)
		}
	}
	return fmt.Errorf("%w: it overwrote %s despite If-None-Match, so writers would lose each other's commits; "+
		"use a store that supports the header, such as Amazon S3, Cloudflare R2 or MinIO 2025", ErrUnconditional, key)
}
