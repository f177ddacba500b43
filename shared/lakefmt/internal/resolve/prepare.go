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
	r.slots, r.placer = newSlots(&r.draft.Loan, r.eventCount()), newPlacer(r.state, r.config, r.table.Random())
	r.placer.maxPath = r.table.MaxPartition()
	r.rows = newRowBuilder(r.schema, r.placer, &r.draft.Loan)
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
		q.events, err = r.admit(len(q.Events), func(e *event, i int) {
			e.Event, e.kind, e.request = &q.Events[i], r.kindOf(&q.Events[i]), q
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// admit builds the events that begin starts, sets aside those that fail, and returns the rest, each linked to its key.
func (r *resolver) admit(count int, begin func(e *event, i int)) ([]event, error) {
	events := eventPool.Make(&r.draft.Loan, count)
	if flawed := r.build(events, begin); flawed {
		for i := range events {
			if e := &events[i]; e.flaw != nil {
				if err := r.refuse(e, e.flaw); err != nil {
					return nil, err
				}
			}
		}
		events = slices.DeleteFunc(events, func(e event) bool { return e.flaw != nil })
	}
	for i := range events {
		e := &events[i]
		if e.kind == lakefmt.Truncate {
			r.truncates = true
			continue
		}
		if e.slot = r.slots.get(e.key, e.hash); e.slot.lastEvent != nil {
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
func (r *resolver) build(events []event, begin func(*event, int)) (flawed bool) {
	workers := max(min(runtime.GOMAXPROCS(0), len(events)/minShare), 1)
	share := func(b *rowBuilder, w int) {
		for i := len(events) * w / workers; i < len(events)*(w+1)/workers; i++ {
			e := &events[i]
			begin(e, i)
			if e.flaw = b.build(e); e.flaw != nil {
				b.flawed = true
			}
		}
	}
	var running sync.WaitGroup
	builders := []*rowBuilder{r.rows}
	for w := 1; w < workers; w++ {
		b := newRowBuilder(r.schema, r.placer, &r.draft.Loan)
		builders = append(builders, b)
		running.Go(func() { share(b, w) })
	}
	share(r.rows, 0)
	running.Wait()
	for i := range r.schema.Columns {
		seen := slices.ContainsFunc(builders, func(b *rowBuilder) bool { return b.exact[i] })
		if entry := &r.draft.Ingest; seen && !slices.Contains(r.state.BeyondDouble, i) && !slices.Contains(entry.BeyondDouble, i) {
			entry.BeyondDouble = append(entry.BeyondDouble, i)
		}
	}
	return slices.ContainsFunc(builders, func(b *rowBuilder) bool { return b.flawed })
}
