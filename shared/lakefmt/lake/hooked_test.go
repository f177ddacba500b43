package lake_test

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// hooked lets a test fail or hold a call.
type hooked struct {
	storage.Store
	hook func(verb, key string) error
}

func (s hooked) Create(ctx context.Context, key string, body []byte) error {
	if err := s.hook("create", key); err != nil {
		return err
	}
	// A suspended machine's monotonic clock stands still, so its deadline has not passed.
	if err := s.Store.Create(context.WithoutCancel(ctx), key, body); err != nil {
		return err
	}
	return s.hook("created", key)
}

func (s hooked) Stat(ctx context.Context, key string) (storage.Object, error) {
	if err := s.hook("stat", key); err != nil {
		return storage.Object{}, err
	}
	return s.Store.Stat(ctx, key)
}

func (s hooked) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	if err := s.hook("list", q.Folder); err != nil {
		return nil, err
	}
	return s.Store.List(ctx, q)
}
