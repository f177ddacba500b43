package account

import (
	"math"
	"runtime/debug"
	"sync"
)

// lending keeps changes of the collector's limit apart.
var lending sync.Mutex

// Lend leaves bytes to memory outside Go's heap, such as a child process's, until repay is called.
// The caches give way, and the collector's limit falls.
func (m *Memory) Lend(bytes int64) (repay func()) {
	m.Cache(bytes)
	lending.Lock()
	defer lending.Unlock()
	var cut int64
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		cut = min(bytes, limit/2)
		debug.SetMemoryLimit(limit - cut)
	}
	return func() {
		m.Cache(-bytes)
		lending.Lock()
		defer lending.Unlock()
		debug.SetMemoryLimit(debug.SetMemoryLimit(-1) + cut)
	}
}

// makeRoomFor is for a step through so many mapped bytes that their pages would not fit beside a full heap.
// The share borrows its largest step until it is closed.
func (s *Share) makeRoomFor(step int64) {
	const stepsPerAccount = 32
	m := s.memory
	if step < max(m.Total()/stepsPerAccount, 4*evictEvery) {
		return
	}
	m.mu.Lock()
	more := step - s.borrowed
	if more <= s.borrowed/8 || s.closed {
		m.mu.Unlock()
		return
	}
	s.borrowed, s.repays = step, append(s.repays, m.Lend(more))
	m.mu.Unlock()
	m.trimCaches()
	collectUnlessFree(0)
}
