package ingest

import (
	"sync"
	"weak"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// spares passes a large slice on to the next request of about its size. New memory would cost
// page faults and collections. The slice is held weakly, so it counts against no budget.
type spares[T any] struct {
	// least is the shortest slice that is worth it.
	least int
	mu    sync.Mutex
	held  weak.Pointer[[]T]
}

var (
	spareBodies = spares[byte]{least: 256 << 10}
	spareEvents = spares[lakefmt.Event]{least: 500}
)

// take returns n elements, which hold whatever they were given back with.
func (s *spares[T]) take(n int) []T {
	if n < s.least {
		return make([]T, n)
	}
	s.mu.Lock()
	if held := s.held.Value(); held != nil && n <= cap(*held) && cap(*held) <= n+n/2 {
		s.held = weak.Pointer[[]T]{}
		s.mu.Unlock()
		return (*held)[:n]
	}
	s.mu.Unlock()
	return make([]T, n, n+n/16)
}

func (s *spares[T]) give(slice []T) {
	if cap(slice) >= s.least {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held = weak.Make(&slice)
	}
}
