package memory

import (
	"bytes"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Update implements [storage.Updater]. It holds the store's lock while change runs.
func (s *Store) Update(ctx context.Context, key string, change func(present []byte) []byte) error {
	if err := storage.Admit(ctx, key); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var present []byte
	if o, ok := s.objects.Get(object{key: key}); ok {
		present = append([]byte{}, o.body...)
	}
	if next := change(present); next != nil {
		s.objects.ReplaceOrInsert(object{key, bytes.Clone(next), s.now()})
	}
	return nil
}
