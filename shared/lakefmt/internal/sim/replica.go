package sim

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// replica is one process, with caches and a wall clock of its own.
type replica struct {
	id    int
	lake  *lake.Lake
	table *lake.Table
	// format1 makes it write as the first release did, and so refuse a table that has been upgraded.
	format1 bool
	// ctx ends when the process dies.
	ctx context.Context
	die context.CancelFunc
	// frozenUntil holds up all of its calls.
	frozenUntil time.Time
	// unconditional selects the keys for which its store lets a second create succeed.
	unconditional func(key string) bool
	// ignoresDeadlines makes its store carry out a create however late.
	ignoresDeadlines bool
	// blindUpdates makes its store replace a hint whatever has come between.
	blindUpdates bool

	mu   sync.Mutex
	skew time.Duration
	rng  *rand.Rand
	// acknowledged is the newest commit that it has answered for.
	acknowledged lakefmt.Instant
}

func (w *world) newReplica() *replica { return w.startReplica(false) }

func (w *world) startReplica(format1 bool) *replica {
	r := &replica{id: len(w.replicas), format1: format1, rng: rand.New(rand.NewPCG(w.rng.Uint64(), 0))}
	r.ctx, r.die = context.WithCancel(context.Background())
	options := w.options
	options.Now, options.Random = r.now, r.random
	if format1 {
		options.Tuning.Format, options.Background = 1, false
	}
	r.lake, r.table = w.open(gate{w, r}, options)
	w.replicas = append(w.replicas, r)
	// A dead replica's calls all fail, so this only ends its goroutines.
	context.AfterFunc(r.ctx, func() { _ = r.lake.Close(r.ctx) })
	return r
}

// killAll returns once no replica has a call under way.
func (w *world) killAll() {
	for _, r := range w.replicas {
		r.die()
	}
	w.run()
}

func (r *replica) acknowledge(commit lakefmt.Instant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acknowledged = max(r.acknowledged, commit)
}

func (r *replica) newestAcknowledged() lakefmt.Instant {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.acknowledged
}

func (r *replica) dead() bool { return r.ctx.Err() != nil }

func (r *replica) now() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Add(r.skew)
}

func (r *replica) setSkew(skew time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.skew = skew
}

func (r *replica) random() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rng.Uint64()
}
