package storage

import "context"

// Request is a kind of request, as a store's price list tells them apart.
type Request string

// The kinds of [Request].
const (
	Get    Request = "get"
	Head   Request = "head"
	Put    Request = "put"
	List   Request = "list"
	Delete Request = "delete"
)

// A Counter hears of each request. It must be safe for concurrent use.
type Counter interface{ Count(Request) }

// Counted counts each call to a store as one request. The result is a [Gatherer] if the store is.
func Counted(store Store, counter Counter) Store {
	if gatherer, ok := store.(Gatherer); ok {
		return &countedGatherer{counted{store, counter}, gatherer}
	}
	return &counted{store, counter}
}

type counted struct {
	store   Store
	counter Counter
}

func (s *counted) Get(ctx context.Context, key string) ([]byte, error) {
	s.counter.Count(Get)
	return s.store.Get(ctx, key)
}

func (s *counted) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	s.counter.Count(Get)
	return s.store.GetRange(ctx, key, offset, length)
}

func (s *counted) Stat(ctx context.Context, key string) (Object, error) {
	s.counter.Count(Head)
	return s.store.Stat(ctx, key)
}

func (s *counted) Create(ctx context.Context, key string, body []byte) error {
	s.counter.Count(Put)
	return s.store.Create(ctx, key, body)
}

func (s *counted) Delete(ctx context.Context, key string) error {
	s.counter.Count(Delete)
	return s.store.Delete(ctx, key)
}

func (s *counted) List(ctx context.Context, q Listing) ([]Object, error) {
	s.counter.Count(List)
	return s.store.List(ctx, q)
}

type countedGatherer struct {
	counted
	gatherer Gatherer
}

func (s *countedGatherer) Gather(ctx context.Context, key string, ranges []Range, use func(int, []byte) error) error {
	s.counter.Count(Get)
	return s.gatherer.Gather(ctx, key, ranges, use)
}
