package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing/synctest"
	"time"

	"github.com/cespare/xxhash/v2"
)

// call is a request to the store, or with no replica an actor's wish to go on.
type call struct {
	ctx     context.Context
	replica *replica
	op, key string
	// detail tells apart the calls on one key: an offset, or a checksum of the body.
	detail int64
	// effect is nil once it has happened or never will.
	effect func(context.Context) error

	fault fault
	due   time.Time
	err   error
	done  chan struct{}
	// twins are the same call by other goroutines. Nothing tells them apart, so they share its fate.
	twins []*call
}

// actor is a goroutine that moves only when the scheduler lets it. Its name must be unique.
type actor struct {
	*world
	name string
}

func (w *world) spawn(name string, act func(*actor)) {
	add := func(n int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.running += n
	}
	add(1)
	go func() {
		defer w.signal()
		defer add(-1)
		if a := (&actor{w, name}); a.waitUntil(time.Now()) {
			act(a)
		}
	}()
}

// alone runs one actor on a new replica, to its end.
func (w *world) alone(act func(*replica)) {
	w.spawn("alone", func(*actor) { act(w.newReplica()) })
	w.run()
}

// waitUntil returns a little after a time, and reports whether the run goes on. The actor
// then runs alone until its next call, so it may use the world's rng and replicas.
func (a *actor) waitUntil(t time.Time) bool {
	return a.submit(&call{op: "wake", key: a.name, due: t}) == nil
}

func (w *world) submit(c *call) error {
	c.done = make(chan struct{})
	w.mu.Lock()
	w.arrivals = append(w.arrivals, c)
	w.mu.Unlock()
	w.signal()
	<-c.done
	return c.err
}

func (w *world) signal() {
	select {
	case w.arrived <- struct{}{}:
	default:
	}
}

// A run that passes either limit is stuck.
const (
	maxSteps = 1_000_000
	maxIdle  = 1000 * time.Hour
)

// run lets calls through in the order of their due times, until all actors have ended.
func (w *world) run() {
	timer := time.NewTimer(maxIdle)
	defer timer.Stop()
	for steps := 0; w.admit(); {
		wait := maxIdle
		if len(w.queue) > 0 {
			wait = time.Until(w.queue[0].due)
			if wait <= 0 {
				c := w.queue[0]
				w.queue = w.queue[1:]
				steps++
				if steps == maxSteps {
					w.check(errors.New("the actors never finish"))
				}
				w.step(c)
				continue
			}
		}
		timer.Reset(wait)
		select {
		case <-w.arrived: // A timer of the engine's woke somebody.
		case <-timer.C:
			if len(w.queue) == 0 {
				w.check(errors.New("an actor waits for nothing"))
				return
			}
		}
	}
}

// admit waits until nothing runs, queues the new calls, and reports whether anything is left to do.
// Goroutines make their calls in any order, so these are sorted before the seed decides their fate.
func (w *world) admit() bool {
	synctest.Wait()
	w.mu.Lock()
	arrivals, running := w.arrivals, w.running
	w.arrivals = nil
	w.mu.Unlock()
	select {
	case <-w.arrived:
	default:
	}
	slices.SortFunc(arrivals, compareCalls)
	for len(arrivals) > 0 {
		c := arrivals[0]
		for arrivals = arrivals[1:]; len(arrivals) > 0 && c.replica != nil && compareCalls(c, arrivals[0]) == 0; arrivals = arrivals[1:] {
			c.twins = append(c.twins, arrivals[0])
		}
		if c.replica != nil {
			c.fault = w.fault(c)
		}
		w.enqueue(c, c.due)
	}
	return running > 0 || len(w.queue) > 0
}

func compareCalls(a, b *call) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.op, b.op), cmp.Compare(a.detail, b.detail), cmp.Compare(a.caller(), b.caller()))
}

func (c *call) caller() int {
	if c.replica == nil {
		return -1
	}
	return c.replica.id
}

// enqueue adds a latency of up to 8 ms, or now and then of up to 250.
func (w *world) enqueue(c *call, earliest time.Time) {
	latency := time.Duration(1 + w.rng.Int64N(int64(8*time.Millisecond)))
	if w.rng.IntN(16) == 0 {
		latency *= 32
	}
	c.due = time.Now().Add(max(time.Until(earliest), 0) + latency)
	i, _ := slices.BinarySearchFunc(w.queue, c, func(a, b *call) int { return a.due.Compare(b.due) })
	w.queue = slices.Insert(w.queue, i, c)
}

func (w *world) step(c *call) {
	r := c.replica
	switch {
	case c.done == nil: // Its caller gave up long ago.
		w.perform(c)
		return
	case w.failed():
		c.err = errInjected
		if r != nil {
			r.die()
		}
	case r == nil:
	case r.dead():
		c.err = errInjected
	case time.Now().Before(r.frozenUntil):
		w.enqueue(c, r.frozenUntil)
		return
	case c.effect != nil && !w.deal(c):
		return
	}
	for _, twin := range c.twins {
		if twin.effect != nil || errors.Is(c.err, errInjected) || errors.Is(c.err, errFull) {
			twin.err = c.err
		}
		close(twin.done)
	}
	close(c.done)
}

func (w *world) perform(c *call) {
	c.err, c.effect = c.effect(c.ctx), nil
	w.record(c)
	for _, twin := range c.twins {
		twin.err, twin.effect = twin.effect(twin.ctx), nil
	}
}

func (w *world) record(c *call) {
	w.trace = (w.trace*31+xxhash.Sum64String(c.key))*31 + uint64(time.Now().UnixNano()+c.detail)
	if w.log != nil {
		w.log("%s replica %d: %s %s  %v  %s", time.Now().UTC().Format(clockLayout), c.replica.id, c.op, c.key, c.err, c.fault)
	}
}
