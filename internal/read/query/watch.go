package query

import (
	"context"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// The pause between polls is a hundredth of the time since the table's last commit, within these bounds.
// So it starts to grow after ten quiet seconds. A poll costs one GET.
const (
	shortestPause = 100 * time.Millisecond
	longestPause  = time.Second
	quietPerPause = 100
)

// Watcher lets all followers of a table share one poll. They take turns to make it, so there
// is no goroutine, and a table with no follower costs nothing. The zero value is ready for concurrent use.
type Watcher struct {
	// watches maps a table's name to its *watch.
	watches sync.Map
}

type watch struct {
	// turn is held by the follower that makes the next poll.
	turn chan struct{}
	// wake holds a token when that poll should not wait.
	wake chan struct{}

	mu   sync.Mutex
	next *poll
	// newest is the newest commit known, first seen at changed.
	newest          lakefmt.Instant
	changed, polled time.Time
}

// poll has its result once done is closed.
type poll struct {
	done chan struct{}
	view *lake.View
	err  error
}

func newPoll() *poll { return &poll{done: make(chan struct{})} }

// Wake makes a table's followers poll at once.
func (w *Watcher) Wake(table string) {
	if found, ok := w.watches.Load(table); ok {
		select {
		case found.(*watch).wake <- struct{}{}:
		default:
		}
	}
}

func (w *Watcher) watch(table string) *watch {
	found, ok := w.watches.Load(table)
	if !ok {
		now := time.Now()
		found, _ = w.watches.LoadOrStore(table, &watch{
			turn: make(chan struct{}, 1), wake: make(chan struct{}, 1), next: newPoll(), changed: now, polled: now,
		})
	}
	return found.(*watch)
}

// next returns the view of the table's next poll, or none if stop closes first. The caller has seen the commit known.
func (w *Watcher) next(ctx context.Context, table *lake.Table, known lakefmt.Instant, stop <-chan struct{}) (*lake.View, error) {
	shared := w.watch(table.Name())
	p := shared.join(known)
	select {
	case <-p.done:
		return p.view, p.err
	case shared.turn <- struct{}{}:
		defer func() { <-shared.turn }()
		return shared.lead(ctx, table, p, stop)
	case <-stop:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (w *watch) join(known lakefmt.Instant) *poll {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known > w.newest {
		w.newest, w.changed = known, time.Now()
	}
	return w.next
}

// lead makes the poll when it is due. If this follower leaves first, the next to take the turn makes it.
func (w *watch) lead(ctx context.Context, table *lake.Table, p *poll, stop <-chan struct{}) (*lake.View, error) {
	select {
	case <-p.done:
		return p.view, p.err
	case <-stop:
		return nil, nil
	default:
	}
	select {
	case <-time.After(w.untilDue()):
	case <-w.wake:
	case <-stop:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began := time.Now()
	view, err := table.View(lake.WithGuard(ctx, nil)) // Each follower takes its own view of that.
	if err != nil && ctx.Err() != nil {
		return nil, err // this follower's own trouble, which the others must not share
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.next, w.polled = newPoll(), began
	p.view, p.err = view, err
	close(p.done)
	return view, err
}

func (w *watch) untilDue() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	pause := min(max(time.Since(w.changed)/quietPerPause, shortestPause), longestPause)
	return pause - time.Since(w.polled)
}
