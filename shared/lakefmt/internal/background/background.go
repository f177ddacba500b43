// Package background owns the goroutines in which a replica works after it has answered.
package background

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// Group is safe for concurrent use. One that is closed starts nothing, so its callers do the work themselves.
type Group struct {
	// open ends when Close begins, and ctx if Close runs out of time.
	ctx, open       context.Context
	cancel, closing context.CancelFunc
	memory          *account.Memory
	// publications has a place for each that may run.
	publications *semaphore.Weighted
	// chores has a place for each that may run. They can take minutes, so they must not hold up other work.
	chores *semaphore.Weighted

	// mu orders the start of a goroutine against Close.
	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
}

// maxAtOnce is how many publications run at once, and maxChores how many chores.
const maxAtOnce, maxChores = 16, 4

// New returns a group whose publications draw on an account. Unless it is enabled, it is closed already.
func New(enabled bool, memory *account.Memory) *Group {
	g := &Group{memory: memory, closed: !enabled}
	g.publications, g.chores = semaphore.NewWeighted(maxAtOnce), semaphore.NewWeighted(maxChores)
	g.ctx, g.cancel = context.WithCancel(context.Background())
	g.open, g.closing = context.WithCancel(context.Background())
	return g
}

// Go starts work, and reports whether it could.
func (g *Group) Go(work func(context.Context)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.running.Go(func() { work(g.ctx) })
	}
	return !g.closed
}

// Admit runs a publication, in the caller's goroutine, once it has a place.
// It reserves no memory: each job takes a share of its own, and would wait for ever behind such a reservation.
func (g *Group) Admit(ctx context.Context, work func(context.Context) error) error {
	if err := g.publications.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.publications.Release(1)
	ctx, leave := g.memory.Enter(ctx, account.Publishing)
	defer leave()
	return work(ctx)
}

// Chore runs work that nobody waits for, in the caller's goroutine, once few enough others are running.
func (g *Group) Chore(ctx context.Context, work func() error) error {
	if err := g.chores.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.chores.Release(1)
	return work()
}

// TryGo is Go for a publication that holds its content already, and so must not queue.
func (g *Group) TryGo(work func(context.Context)) bool {
	if !g.publications.TryAcquire(1) {
		return false
	}
	started := g.Go(func(ctx context.Context) {
		defer g.publications.Release(1)
		ctx, leave := g.memory.Enter(ctx, account.Publishing)
		defer leave()
		work(ctx)
	})
	if !started {
		g.publications.Release(1)
	}
	return started
}

// UntilClosed ends once the group is closed, so that goroutines stop waiting for more to do.
func (g *Group) UntilClosed() context.Context { return g.open }

// Close runs last beside the work that is under way, and waits for both. If ctx ends first, it cancels that work.
func (g *Group) Close(ctx context.Context, last func() error) error {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.closing()
	defer context.AfterFunc(ctx, g.cancel)()
	defer g.running.Wait()
	return last()
}
