package storage

import (
	"context"
	"strings"
)

// Sub returns the part of a store below folder, which ends in a slash.
func Sub(store Store, folder string) Store {
	if gatherer, ok := store.(Gatherer); ok {
		return &gatheringSub{sub{store, folder}, gatherer}
	}
	return &sub{store, folder}
}

type sub struct {
	store  Store
	folder string
}

func (s *sub) Get(ctx context.Context, key string) ([]byte, error) {
	return s.store.Get(ctx, s.folder+key)
}

func (s *sub) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	return s.store.GetRange(ctx, s.folder+key, offset, length)
}

func (s *sub) Stat(ctx context.Context, key string) (Object, error) {
	object, err := s.store.Stat(ctx, s.folder+key)
	object.Key = key
	return object, err
}

func (s *sub) Create(ctx context.Context, key string, body []byte) error {
	return s.store.Create(ctx, s.folder+key, body)
}

func (s *sub) Delete(ctx context.Context, key string) error {
	return s.store.Delete(ctx, s.folder+key)
}

func (s *sub) List(ctx context.Context, q Listing) ([]Object, error) {
	q.Folder = s.folder + q.Folder
	if q.After != "" {
		q.After = s.folder + q.After
	}
	objects, err := s.store.List(ctx, q)
	for i := range objects {
		objects[i].Key = strings.TrimPrefix(objects[i].Key, s.folder)
	}
	return objects, err
}

type gatheringSub struct {
	sub
	gatherer Gatherer
}

func (s *gatheringSub) Gather(ctx context.Context, key string, ranges []Range, use func(int, []byte) error) error {
	return s.gatherer.Gather(ctx, s.folder+key, ranges, use)
}
