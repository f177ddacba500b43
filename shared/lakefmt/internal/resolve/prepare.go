package resolve

import (
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// minShare is the fewest events that are worth a goroutine.
const minShare = 2000

// prepare gives each event its key's slot, its partition and its row in the table's schema.
func (r *resolver) prepare(ctx context.Context) (err error) {
	count := 0
	for _, q := range r.requests {
		count += len(q.Events)
	}
	r.slots, r.placer = newSlots(count), newPlacer(r.state, r.config, r.table.Random())
	r.rows = newRowBuilder(r.schema, r.placer)
	if err := r.loadWaiting(ctx); err != nil {
		return err
	}
	for _, q := range r.requests {
		if q.IdempotencyKey != "" {
			r.idempotencySlot(q)
		}
		for _, letter := range q.Bad {
			if err := r.setAside(q, letter, false); err != nil {
				return err
			}
		}
		events := make([]event, len(q.Events))
		for i := range events {
			e := &events[i]
			e.Event, e.kind, e.request = &q.Events[i], r.kindOf(&q.Events[i]), q
		}
		if q.events, err = r.admit(events); err != nil {
			return err
		}
	}
	return nil
}

// admit builds events, sets aside those that fail, and returns the rest, each linked to its key.
func (r *resolver) admit(events []event) ([]event, error) {
	r.build(events)
	for i := range events {
		if e := &events[i]; e.flaw != nil {
			if err := r.refuse(e, e.flaw); err != nil {
				return nil, err
			}
		}
	}
	events = slices.DeleteFunc(events, func(e event) bool { return e.flaw != nil })
	for i := range events {
		e := &events[i]
		if e.kind == lakefmt.Truncate {
			continue
		}
		if e.slot = r.slots.get(e.key); e.slot.lastEvent != nil {
			e.slot.lastEvent.next = e
		}
		if e.slot.lastEvent = e; awaitsOldRow(e) {
			r.donorSlot(e)
			r.awaited[e.Position.Log] = true
		}
	}
	return events, nil
}

// build is the one step in which events do not depend on each other, so it uses every core.
func (r *resolver) build(events []event) {
	workers := max(min(runtime.GOMAXPROCS(0), len(events)/minShare), 1)
	share := func(b *rowBuilder, w int) {
		for i := len(events) * w / workers; i < len(events)*(w+1)/workers; i++ {
			events[i].flaw = b.build(&events[i])
		}
	}
	var running sync.WaitGroup
	builders := []*rowBuilder{r.rows}
	for w := 1; w < workers; w++ {
		b := newRowBuilder(r.schema, r.placer)
		builders = append(builders, b)
		running.Go(func() { share(b, w) })
	}
	share(r.rows, 0)
	running.Wait()
	for i := range r.schema.Columns {
		seen := slices.ContainsFunc(builders, func(b *rowBuilder) bool { return b.exact[i] })
		if entry := &r.draft.Entry; seen && !slices.Contains(r.state.Exact, i) && !slices.Contains(entry.Exact, i) {
			entry.Exact = append(entry.Exact, i)
		}
	}
}
