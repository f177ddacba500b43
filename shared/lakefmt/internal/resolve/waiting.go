package resolve

import (
	"cmp"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/aside"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Every commit reads all waiting events. So once there are maxWaiting, no further key may begin to wait,
// and at twice that number all become dead letters without waiting for max_wait.
const maxWaiting = 10_000

// loadWaiting puts the held events before the batch's. Other operations leave them be.
func (r *resolver) loadWaiting(ctx context.Context) (err error) {
	if r.state.Waiting.Count == 0 || r.op != lakefmt.OpUpsert {
		return nil
	}
	var held aside.Waiting
	if err := r.table.Blobs.OpenJSON(ctx, r.state.Waiting.Ref, &held); err != nil {
		return err
	}
	for i := range held.Events {
		size := int64(len(held.Events[i].Row) + len(held.Events[i].Raw))
		r.budget.limit += inputMultiple * size
		r.budget.share.Count(size)
	}
	events, since := make([]*lakefmt.Event, len(held.Events)), make([]lakefmt.Instant, len(held.Events))
	for i := range events {
		events[i], since[i] = held.Event(i)
		r.maskEvent(events[i]) // It may be older than a mask.
	}
	r.held, err = r.admit(len(events), func(e *event, i int) {
		e.Event.Event, e.since = events[i], since[i]
		e.Action, e.request = e.Kind, r.requests[0]
	})
	return err
}

// mustNotWait reports whether an event may not begin to wait, or has waited long enough.
func (r *resolver) mustNotWait(e *event) bool {
	if e.since == 0 {
		return r.op != lakefmt.OpUpsert || r.waiting >= maxWaiting
	}
	return r.table.Now().Sub(e.since.Time()) >= r.config.MaxWait || r.state.Waiting.Count > 2*maxWaiting
}

// settleWaiting stores the events that still wait, if they are not the same as before.
func (r *resolver) settleWaiting(context.Context) error {
	if r.op != lakefmt.OpUpsert || r.waiting == 0 && r.state.Waiting.Count == 0 {
		return nil
	}
	held, now, added := &aside.Waiting{}, lakefmt.InstantAt(r.table.Now()), false
	file := &state.SideFile{Count: r.waiting, Since: now}
	for _, s := range r.keys.all {
		if s.Key[0] == keys.Reserved {
			continue
		}
		for i, e := range s.blocked {
			if e.since == 0 {
				e.request.Waiting, added = e.request.Waiting+1, true
			}
			masked, err := r.masks.record(e.source())
			if err != nil {
				return err
			}
			held.Add(masked, e.Action, cmp.Or(e.since, now))
			if i == 0 {
				file.Since = min(file.Since, cmp.Or(e.since, now))
			}
		}
	}
	switch {
	case r.waiting == 0:
		r.draft.Ingest.Waiting = &state.SideFile{}
	case added || r.waiting != r.state.Waiting.Count:
		r.draft.Ingest.Waiting, r.draft.Waiting = file, held
	}
	return nil
}
