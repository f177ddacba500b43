// Package memory is a store that lives in the process, for tests and simulations.
package memory

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Store implements [storage.Store]. It starts no goroutine and never waits.
type Store struct {
	now     func() time.Time
	mu      sync.RWMutex
	objects *btree.BTreeG[object]
}

type object struct {
	key      string
	body     []byte
	modified time.Time
}

func (o object) describe() storage.Object {
	return storage.Object{Key: o.key, Size: int64(len(o.body)), Modified: o.modified}
}

// New returns an empty store that stamps objects by now, or by time.Now if that is nil.
func New(now func() time.Time) *Store {
	if now == nil {
		now = time.Now
	}
	return &Store{now: now, objects: btree.NewG(16, func(a, b object) bool { return a.key < b.key })}
}

// Get implements [storage.Store].
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	o, err := s.find(ctx, key)
	return bytes.Clone(o.body), err
}

// GetRange implements [storage.Store].
func (s *Store) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	o, err := s.find(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := storage.CheckRange(key, offset, length); err != nil {
		return nil, err
	}
	rest := o.body[min(offset, int64(len(o.body))):]
	return bytes.Clone(rest[:min(length, int64(len(rest)))]), nil
}

// Stat implements [storage.Store].
func (s *Store) Stat(ctx context.Context, key string) (storage.Object, error) {
	o, err := s.find(ctx, key)
	return o.describe(), err
}

func (s *Store) find(ctx context.Context, key string) (object, error) {
	if err := storage.Admit(ctx, key); err != nil {
		return object{}, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	o, ok := s.objects.Get(object{key: key})
	if !ok {
		return object{}, fmt.Errorf("%s: %w", key, storage.ErrNotFound)
	}
	return o, nil
}

// Create implements [storage.Store].
func (s *Store) Create(ctx context.Context, key string, body []byte) error {
	if err := storage.Admit(ctx, key); err != nil {
		return err
	}
	o := object{key, bytes.Clone(body), s.now()}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects.Has(o) {
		return fmt.Errorf("%s: %w", key, storage.ErrExists)
	}
	s.objects.ReplaceOrInsert(o)
	return nil
}

// Delete implements [storage.Store].
func (s *Store) Delete(ctx context.Context, key string) error {
	if err := storage.Admit(ctx, key); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects.Delete(object{key: key})
	return nil
}

// List implements [storage.Store]. Its cost follows the answer, not the store.
func (s *Store) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	if err := q.Admit(ctx); err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	var answer []storage.Object
	for from, more := max(q.Folder, q.After), true; more; {
		more = false
		s.objects.AscendGreaterOrEqual(object{key: from}, func(o object) bool {
			name, inside := strings.CutPrefix(o.key, q.Folder)
			if !inside || q.Full(answer) {
				return false
			}
			entry := o.describe()
			if folder, _, nested := strings.Cut(name, "/"); nested && q.Shallow {
				entry = storage.Object{Key: q.Folder + folder + "/"}
				from, more = q.Folder+folder+"0", true // '0' is the byte after '/'
			}
			if entry.Key > q.After {
				answer = append(answer, entry)
			}
			return !more
		})
	}
	return answer, nil
}
