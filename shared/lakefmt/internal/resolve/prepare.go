package resolve

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/rows"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// countEvery is how many bytes of rows a goroutine gathers before it tells the budget, which all share.
const countEvery = 64 << 10

// prepare gives each event its key's state, its partition and its row in the table's schema.
func (r *resolver) prepare(ctx context.Context) (err error) {
	limits := placement.Limits{GroupSize: r.config.Compact.GroupSize, MaxPath: r.table.MaxPartition()}
	r.placer = placement.New(r.state, limits, r.table.Random())
	r.keys, r.rows = newKeySet(&r.draft.Loan, r.eventCount()), r.newBuilder()
	r.judge = replay.Judge{
		Overwrites: r.overwrites(), Deletes: r.op == lakefmt.OpDelete, RestoreGap: r.config.RestoreGap,
		Rows:   func() int64 { return r.state.Rows() + r.counts.Inserted - r.counts.Deleted },
		Notify: r.notify, Watermark: r.state.Watermark, Stored: r.state.Sources, Untracked: r.state.HasUntracked(),
		Now: lakefmt.InstantAt(r.table.Now()), Keyless: r.config.Keyless,
	}
	if err := r.loadWaiting(ctx); err != nil {
		return err
	}
	for _, q := range r.requests {
		if q.IdempotencyKey != "" {
			r.idempotencyKey(q)
		}
		r.letters = slices.Grow(r.letters, len(q.Bad))
		for _, letter := range q.Bad {
			if err := r.setAside(q, letter, false); err != nil {
				return err
			}
		}
		replayed, err := r.formerReplays(ctx, q)
		if err != nil {
			return err
		}
		q.events, err = r.admit(len(q.Events), func(e *event, i int) {
			e.Event.Event, e.Action, e.request = &q.Events[i], r.kindOf(&q.Events[i]), q
			e.replayed = replayed != nil && replayed[i]
			e.Unordered = len(q.Events) == 1 || q.NeverReject
			if q.Removal != nil {
				e.recordKey = q.Removal.Keys[i]
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// admit makes count events, whose sources begin fills in. It sets aside the bad ones, and returns the rest, each linked to its key.
func (r *resolver) admit(count int, begin func(e *event, i int)) ([]event, error) {
	events := eventPool.Make(&r.draft.Loan, count)
	anyBad, err := r.build(events, begin)
	if err != nil {
		return nil, err
	}
	if anyBad {
		for i := range events {
			if e := &events[i]; e.replayed {
				e.request.Replays++
			} else if e.bad != nil {
				if err := r.refuse(e, e.bad); err != nil {
					return nil, err
				}
			}
		}
		events = slices.DeleteFunc(events, func(e event) bool { return e.bad != nil })
	}
	for i := range events {
		e := &events[i]
		if e.Action == lakefmt.Truncate {
			r.truncates = true
			continue
		}
		if e.keyless != nil {
			r.linkKeyless(e)
			continue
		}
		s := r.keys.get(e.recordKey, e.hash)
		if s.lastEvent != nil {
			s.lastEvent.Next = &e.Event
		}
		e.state, e.Key, s.lastEvent = s, &s.KeyState, e
		if awaitsOldRow(e) {
			r.deleteAt(e)
			r.awaited[e.Position.Log] = true
		}
	}
	return events, nil
}

func (r *resolver) newBuilder() *rows.Builder {
	return rows.NewBuilder(r.schema, r.config, r.placer, r.budget.arena)
}

// build is the one step in which events do not depend on each other, so it uses every core.
func (r *resolver) build(events []event, begin func(*event, int)) (anyBad bool, err error) {
	workers := max(min(runtime.GOMAXPROCS(0), len(events)/stream.MinPerGoroutine), 1)
	builders, bad := []*rows.Builder{r.rows}, make([]bool, workers)
	failures := make([]error, workers)
	for len(builders) < workers {
		builders = append(builders, r.newBuilder())
	}
	share := func(w int) {
		var names replay.Names
		uncounted := 0
		for i := len(events) * w / workers; i < len(events)*(w+1)/workers; i++ {
			e := &events[i]
			begin(e, i)
			names.Fill(&e.Event)
			if e.bad = e.build(builders[w], r.config.Keyless); e.bad != nil {
				bad[w] = true
			}
			uncounted += r.weight(e)
			if uncounted >= countEvery {
				if failures[w], uncounted = r.budget.load(uncounted), 0; failures[w] != nil {
					return
				}
			}
		}
		failures[w] = r.budget.load(uncounted)
	}
	var running sync.WaitGroup
	for w := 1; w < workers; w++ {
		running.Go(func() { share(w) })
	}
	share(0)
	running.Wait()
	r.noteBeyondDouble(builders)
	return slices.Contains(bad, true), cmp.Or(failures...)
}

// weight is the size of an event's row. A column that it lacks counts once more, since a null costs a file's encoder more than its byte.
func (r *resolver) weight(e *event) int {
	if e.NewRow == nil {
		return 0
	}
	return len(e.NewRow) + max(len(r.schema.Columns)-len(e.Shape.Columns), 0)
}

func (e *event) build(b *rows.Builder, keyless bool) error {
	switch {
	case e.replayed:
		return errFormerReplay
	case e.Action == lakefmt.Truncate:
		return nil
	case e.request.Removal != nil && e.since == 0:
		e.hash = index.Hash(e.recordKey)
		return nil
	case keyless:
		return e.buildKeyless(b)
	}
	var built rows.Built
	err := b.Build(e.source(), e.Action, &built)
	e.recordKey, e.hash = built.Key, index.Hash(built.Key)
	e.NewRow, e.partition, e.Precombine = built.Row, built.Partition, built.Precombine
	return err
}

// noteBeyondDouble adds to the entry the columns that hold a value which a double would round, for the first time.
func (r *resolver) noteBeyondDouble(builders []*rows.Builder) {
	entry := &r.draft.Ingest
	for i := range r.schema.Columns {
		seen := slices.ContainsFunc(builders, func(b *rows.Builder) bool { return b.BeyondDouble[i] })
		if seen && !slices.Contains(r.state.BeyondDouble, i) && !slices.Contains(entry.BeyondDouble, i) {
			entry.BeyondDouble = append(entry.BeyondDouble, i)
		}
	}
}
