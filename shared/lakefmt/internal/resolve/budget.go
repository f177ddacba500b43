package resolve

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// A commit's images are its rows before and after each change. Up to inputMultiple times the input, they are
// bounded by whoever admitted that input. The rest is drawn from the replica's Images, and is refused past Limits.ImageBytes.
const (
	inputMultiple = 4
	// smallShare of the limit is free to every commit, so that a small one never queues behind large ones.
	smallShare = 256
)

var (
	// ErrCrowded means that other commits hold the memory. Resolve again after [Grant.Wait].
	ErrCrowded = errors.New("other commits hold the memory for images")
	// ErrTogether means that the requests are too large for one commit, though none may be by itself.
	ErrTogether = errors.New("the requests need commits of their own")
)

// Grant is one commit's share of the replica's Images. It never waits while it holds any, so commits cannot deadlock.
type Grant struct {
	replica *table.Replica

	mu           sync.Mutex
	held, wanted int64
}

// NewGrant returns a grant that holds nothing.
func NewGrant(r *table.Replica) *Grant { return &Grant{replica: r} }

// Wait gives back what the grant holds, and queues for several times what it was refused, since that was only a beginning.
func (g *Grant) Wait(ctx context.Context) error {
	g.Release()
	size := min(4*g.wanted, g.replica.Limits.ImageBytes)
	if err := g.replica.Images.Acquire(ctx, size); err != nil {
		return lakefmt.Errorf(lakefmt.ErrRetry, "changes of large rows fill the memory: send the request again, or raise LAKE_MEMORY (%w)", err)
	}
	g.held = size
	return nil
}

// Release gives all back.
func (g *Grant) Release() { g.shrink(0) }

func (g *Grant) shrink(size int64) {
	if size = max(size, 0); size < g.held {
		g.replica.Images.Release(g.held - size)
		g.held = size
	}
}

// grow is safe for concurrent use. A commit that needs more than there is takes all, and so runs alone.
func (g *Grant) grow(size int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if size = min(size, g.replica.Limits.ImageBytes); size <= g.held {
		return nil
	}
	if !g.replica.Images.TryAcquire(size - g.held) {
		g.wanted = max(g.wanted, size)
		return ErrCrowded
	}
	g.held = size
	return nil
}

// budget counts a commit's images as they come into memory.
type budget struct {
	grant *Grant
	// free is what needs no grant, and limit is where the commit is refused.
	free, limit int64
	shared      bool
	// loaded counts the rows that were built or read, and changed the images of the changes.
	// The first foretells the second, so the larger counts and not their sum.
	loaded  atomic.Int64
	changed int64
}

func (r *resolver) openBudget(context.Context) error {
	var input int64
	for _, q := range r.requests {
		for i := range q.Events {
			input += inputSize(&q.Events[i])
		}
	}
	b, limit := &r.budget, r.table.Limits.ImageBytes
	b.free, b.shared = max(inputMultiple*input, limit/smallShare), len(r.requests) > 1
	b.limit = max(b.free, limit)
	if !b.shared && isOneRecord(r.requests[0].Events) {
		b.limit = math.MaxInt64 / 2
	}
	return nil
}

func inputSize(e *lakefmt.Event) int64 { return int64(max(len(e.Raw), len(e.Row)+len(e.Source))) }

// isOneRecord allows for a record that changes a key, which is two events.
func isOneRecord(events []lakefmt.Event) bool {
	return len(events) < 2 || len(events) == 2 && events[0].Place == events[1].Place
}

// load counts rows that have come into memory. It is safe for concurrent use.
func (b *budget) load(size int) error { return b.check(b.loaded.Add(int64(size))) }

// expect makes room for bytes that are about to be read. It refuses no request, since they are a guess or are soon dropped.
func (b *budget) expect(size int64) error { return b.grant.grow(b.loaded.Load() + size - b.free) }

func (b *budget) check(size int64) error {
	switch {
	case size <= b.free:
		return nil
	case size <= b.limit:
		return b.grant.grow(size - b.free)
	case b.shared:
		return ErrTogether
	}
	return lakefmt.Errorf(lakefmt.ErrTooLarge, "the rows that these records change come to over %s, before and after, "+
		"which is far more than the records and too much for one commit: send fewer at once, or raise LAKE_MEMORY", humanize.IBytes(uint64(b.limit)))
}

// settle keeps what the commit needs until it is published.
func (b *budget) settle() { b.grant.shrink(max(b.loaded.Load(), b.changed) - b.free) }
