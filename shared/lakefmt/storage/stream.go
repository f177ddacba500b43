package storage

import (
	"context"
	"io"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Body is an object's content, which need not be in memory. It may be read several times.
type Body interface {
	io.ReaderAt
	Size() int64
}

// A Streamer is a [Store] that can create an object without holding all of it.
type Streamer interface {
	Store
	// Streams reports whether CreateFrom may stand in for the Create of self. That is not so for
	// a type that merely embeds the Streamer, since its own Create would be bypassed.
	Streams(self Store) bool
	// CreateFrom is Create.
	CreateFrom(ctx context.Context, key string, body Body) error
}

// CreateFrom is [Store.Create]. It reads the body into memory unless the store is a [Streamer].
func CreateFrom(ctx context.Context, store Store, key string, body Body) error {
	if streamer, ok := store.(Streamer); ok && streamer.Streams(store) {
		return streamer.CreateFrom(ctx, key, body)
	}
	whole := paging.Make(int(body.Size()))
	if _, err := io.ReadFull(Reader(body), whole); err != nil {
		return err
	}
	return store.Create(ctx, key, whole)
}

// Reader reads a body from its start.
func Reader(body Body) *io.SectionReader { return io.NewSectionReader(body, 0, body.Size()) }

func (*sub) Streams(Store) bool { return true }

func (s *sub) CreateFrom(ctx context.Context, key string, body Body) error {
	return CreateFrom(ctx, s.store, s.folder+key, body)
}

func (*counted) Streams(Store) bool { return true }

func (s *counted) CreateFrom(ctx context.Context, key string, body Body) error {
	s.counter.Count(Put)
	return CreateFrom(ctx, s.store, key, body)
}
