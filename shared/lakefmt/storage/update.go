package storage

import (
	"context"
	"errors"
	"fmt"
	"path"
)

// An Updater is a store that can replace a small object safely. Only the hints that
// tell Iceberg's and Delta's readers of the newest version need that.
type Updater interface {
	// Update stores what change makes of an object's content, which is nil if there is none. If change
	// returns nil, it stores nothing. It calls change again if another Update has come between.
	Update(ctx context.Context, key string, change func(present []byte) []byte) error
}

// A wrapper passes calls on to another store, and so has only the abilities of that one.
type wrapper interface{ wrapped() Store }

// CanUpdate reports whether [Update] works for a store.
func CanUpdate(store Store) bool {
	if w, ok := store.(wrapper); ok {
		return CanUpdate(w.wrapped())
	}
	_, ok := store.(Updater)
	return ok
}

// Update is [Updater.Update], or fails with [errors.ErrUnsupported].
func Update(ctx context.Context, store Store, key string, change func(present []byte) []byte) error {
	if updater, ok := store.(Updater); ok {
		return updater.Update(ctx, key, change)
	}
	return fmt.Errorf("update %s: %w", key, errors.ErrUnsupported)
}

// A Locator is a store that knows what other engines call its root: s3://BUCKET/FOLDER,
// or an absolute path, with no slash at the end. Iceberg names every file that way.
type Locator interface{ Location() string }

// Location returns a store's, or else "", so that its keys become paths from its root.
func Location(store Store) string {
	if locator, ok := store.(Locator); ok {
		return locator.Location()
	}
	return ""
}

func (s *sub) wrapped() Store   { return s.store }
func (s *sub) Location() string { return Location(s.store) + path.Clean("/"+s.folder) }

func (s *sub) Update(ctx context.Context, key string, change func([]byte) []byte) error {
	return Update(ctx, s.store, s.folder+key, change)
}

func (s *counted) wrapped() Store   { return s.store }
func (s *counted) Location() string { return Location(s.store) }

func (s *counted) Update(ctx context.Context, key string, change func([]byte) []byte) error {
	return Update(ctx, s.store, key, func(present []byte) []byte {
		s.counter.Count(Get)
		next := change(present)
		if next != nil {
			s.counter.Count(Put)
		}
		return next
	})
}
