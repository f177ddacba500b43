package resolve

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// tooLarge reports whether one commit of a truncate cannot hold so many rows, or bytes of them.
func (r *resolver) tooLarge(rows, size int64) bool {
	return rows > int64(r.table.Limits.TruncateRows) || size > r.table.Memory/16
}

// loadTruncated reads the rows that a truncate may remove. In a small table those are all, and
// they go one by one amid the batch's other changes. A large one is truncated in steps of its own.
func (r *resolver) loadTruncated(ctx context.Context) error {
	if !r.truncates {
		return nil
	}
	q := r.requests[0]
	first := slices.IndexFunc(q.events, func(e event) bool { return e.Action == lakefmt.Truncate && r.judge.IsNewTruncate(&e.Event) })
	if first < 0 || q.repeated {
		return nil
	}
	e := &q.events[first]
	if r.overwrites() {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "%s: op %s cannot take a truncate: send it with op=upsert", e.Place, r.op)
	}
	r.draft.exclusive = true
	var err error
	switch {
	case !r.tooLarge(r.state.Rows(), r.state.Bytes()):
		err = r.loadTable(ctx)
	case !q.Step:
		err = &SplitError{At: q.indexOf(e)}
	default:
		r.draft.droppedBy = e.source().Source
		err = r.loadTruncateStep(ctx, &e.Event)
	}
	if err != nil {
		return err
	}
	return r.loadKeys(ctx)
}

// indexOf returns an event's place in its batch, which also holds those that were set aside.
func (q *request) indexOf(e *event) (at int) {
	for &q.Events[at] != e.source() {
		at++
	}
	return at
}

func (r *resolver) loadTable(ctx context.Context) error {
	if err := r.budget.hold(ctx, r.state.Rows()*bytesPerKey); err != nil {
		return err
	}
	for g := range r.state.Live() {
		err := stream.Each(r.scan(ctx, g), func(record *groupfile.Record) error {
			r.addRow(record)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return r.budget.load(0)
}

// loadTruncateStep drops the groups in which no row survives, and reads the others' doomed rows, up to a step's worth.
// A step may end inside a group. The next then reads that group again, less the rows that have gone.
func (r *resolver) loadTruncateStep(ctx context.Context, truncate *replay.Event) error {
	q := r.requests[0]
	r.images = changeset.Images{}
	r.judge.Observe(truncate)
	sparesNone := r.judge.SparesNone(truncate, r.state.Figures.Log)
	step := &truncateStep{resolver: r, truncate: truncate, room: min(int64(r.table.Limits.TruncateRows), r.table.Memory/memoryPerDoomed)}
	for g := range r.state.Live() {
		switch {
		case g.ID < q.FromGroup:
			continue
		case sparesNone:
			r.drop(g)
			continue
		case r.tooLarge(step.readRows, step.readBytes):
			q.NextGroup = g.ID
			return nil
		}
		if err := step.take(ctx, g); err != nil {
			return err
		}
		if step.full {
			q.NextGroup = g.ID
			return nil
		}
	}
	return nil
}

// truncate deletes the older rows of its source table, and leaves a watermark that refuses older events and its own replay.
func (r *resolver) truncate(e *event) error {
	if !r.judge.IsNewTruncate(&e.Event) {
		e.request.Replays++
		return nil
	}
	r.judge.Observe(&e.Event)
	for _, s := range r.keys.all {
		if s.group != nil && !r.judge.Survives(&s.State, &e.Event) {
			s.Extra = nil
			if err := r.change(e, s, nil, nil); err != nil {
				return err
			}
		}
	}
	r.judge.Truncate(&e.Event, e.request.NextGroup != 0)
	return nil
}
