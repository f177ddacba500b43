package apptest

import (
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Bill counts requests, as a [storage.Counter]. The zero value is ready for use.
type Bill struct {
	mu       sync.Mutex
	requests map[storage.Request]int
}

// Count implements [storage.Counter].
func (b *Bill) Count(kind storage.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.requests == nil {
		b.requests = map[storage.Request]int{}
	}
	b.requests[kind]++
}

// Take returns the requests since the last call, and the dollars that Amazon S3 would charge for 30 days of such periods.
func (b *Bill) Take(period time.Duration) (requests map[storage.Request]int, dollars float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, b.requests = b.requests, nil
	dollars = (0.005*float64(requests[storage.Put]+requests[storage.List]) + 0.0004*float64(requests[storage.Get]+requests[storage.Head])) / 1000
	return requests, dollars * float64(30*24*time.Hour) / float64(period)
}
