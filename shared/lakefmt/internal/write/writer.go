// Package write commits batches: it resolves them against the head, races for the next
// journal entry and sees to its publication. Requests that arrive meanwhile share the next commit.
package write

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
)

// A commit takes no further request past maxJoined events, or one for each memoryPerJoined bytes of the budget.
const maxJoined, memoryPerJoined = 50_000, 4 << 10

// Writer is one replica's way into one table. It is safe for concurrent use, and has
// no goroutine: the caller whose turn it is commits for all who wait, without delay.
type Writer struct {
	table     *table.Table
	publisher *publish.Publisher
	services  *upkeep.Services
	// turn is held from resolving to the commit point, so publishing overlaps the next commit.
	turn chan struct{}
	// contended means that the last commit met another writer. It belongs to the turn.
	contended bool
	// waited is the last reservation that was sat out, and belongs to the turn too. An unused one stands until the next write.
	waited uint64

	mu    sync.Mutex
	queue []*call
}

type call struct {
	resolve.Request
	// ctx is kept because another caller may do the work.
	ctx context.Context
	// alone keeps the call out of shared commits.
	alone   bool
	done    chan struct{}
	outcome resolve.Outcome
	err     error
}

// New returns a table's writer.
func New(t *table.Table, p *publish.Publisher, services *upkeep.Services) *Writer {
	return &Writer{table: t, publisher: p, services: services, turn: make(chan struct{}, 1)}
}

// Write commits a batch, and returns once it is published, unless it may be published later.
func (w *Writer) Write(ctx context.Context, batch *lakefmt.Batch) (lakefmt.Result, error) {
	outcome, err := w.submit(ctx, resolve.Request{Batch: batch})
	if split, ok := errors.AsType[*resolve.SplitError](err); ok {
		return w.writeAround(ctx, batch, split.At)
	}
	return outcome.Result, err
}

// writeAround commits what precedes the truncate of a large table, then its steps, then the rest.
// The request's identity goes with the last part, so that a retry finishes what was begun.
func (w *Writer) writeAround(ctx context.Context, batch *lakefmt.Batch, at int) (lakefmt.Result, error) {
	part := func(events []lakefmt.Event) *lakefmt.Batch {
		// Only what must happen once stays behind, so a new member of Batch is passed on.
		b := *batch
		b.Events, b.Declare, b.Bad, b.Mended, b.Notices = events, nil, nil, nil, nil
		b.IdempotencyKey, b.Digest, b.IfUnchangedSince, b.Mark, b.Audit = "", 0, nil, nil, nil
		return &b
	}
	before, after := part(batch.Events[:at]), *batch
	before.IfUnchangedSince, after.IfUnchangedSince, after.Events = batch.IfUnchangedSince, nil, batch.Events[at+1:]
	total, err := w.Write(ctx, before)
	for step := (resolve.Request{Batch: part(batch.Events[at : at+1]), Step: true}); err == nil; {
		var outcome resolve.Outcome
		outcome, err = w.submit(ctx, step)
		total.Merge(outcome.Result)
		if outcome.NextGroup == 0 {
			break
		}
		step.FromGroup = outcome.NextGroup
	}
	if err != nil {
		return lakefmt.Result{}, err
	}
	rest, err := w.Write(ctx, &after)
	total.Merge(rest)
	return total, err
}

// submit commits a request, and then the waiting events that it freed and had no memory for.
func (w *Writer) submit(ctx context.Context, request resolve.Request) (resolve.Outcome, error) {
	total, err := w.enqueue(ctx, request, false)
	if errors.Is(err, resolve.ErrTogether) {
		total, err = w.enqueue(ctx, request, true)
	}
	for last := total; err == nil && last.Postponed; {
		last, err = w.enqueue(ctx, resolve.Request{Batch: &lakefmt.Batch{PublishLater: request.PublishLater}}, true)
		total.Merge(last.Result)
	}
	return total, err
}

func (w *Writer) enqueue(ctx context.Context, request resolve.Request, alone bool) (resolve.Outcome, error) {
	// With a free turn, the select below would toss a coin on whether a caller that has given up still commits.
	if err := ctx.Err(); err != nil {
		return resolve.Outcome{}, err
	}
	request.Actor = lakefmt.Actor(ctx)
	c := &call{Request: request, ctx: ctx, alone: alone, done: make(chan struct{})}
	w.mu.Lock()
	w.queue = append(w.queue, c)
	w.mu.Unlock()
	select {
	case <-c.done:
	case w.turn <- struct{}{}:
		w.lead(ctx, w.take(c, !alone))
	case <-ctx.Done():
		if w.take(c, false) != nil {
			return resolve.Outcome{}, ctx.Err()
		}
	}
	<-c.done
	return c.outcome, c.err
}

// take removes a call from the queue, with those that can join it. It returns nil if another has taken the call.
func (w *Writer) take(own *call, join bool) []*call {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Contains(w.queue, own) {
		return nil
	}
	var calls []*call
	events, most := len(own.Events), int(min(maxJoined, w.table.Memory/memoryPerJoined))
	w.queue = slices.DeleteFunc(w.queue, func(c *call) bool {
		if c != own {
			if !join || c.alone || events+len(c.Events) > most || !resolve.Joinable(own.Batch, c.Batch) {
				return false
			}
			events += len(c.Events)
		}
		calls = append(calls, c)
		return true
	})
	return calls
}

// lead commits calls, and gives up the turn. It carries on while any of their callers still waits.
func (w *Writer) lead(ctx context.Context, calls []*call) {
	release := sync.OnceFunc(func() { <-w.turn })
	defer release()
	if len(calls) > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		var left atomic.Int64
		for _, c := range calls {
			defer context.AfterFunc(c.ctx, func() {
				if left.Add(1) == int64(len(calls)) {
					cancel()
				}
			})()
		}
	}
	for _, c := range calls {
		c.err = errAbandoned
		defer close(c.done)
	}
	if len(calls) > 0 {
		(&attempt{Writer: w, calls: slices.Clone(calls), release: release}).run(ctx)
	}
}

// errAbandoned is what the others hear if their leader panics.
var errAbandoned = lakefmt.Errorf(lakefmt.ErrRetry, "the commit was abandoned, and its outcome is unknown: send the request again")
