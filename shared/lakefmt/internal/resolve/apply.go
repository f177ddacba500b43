package resolve

import (
	"bytes"
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// largeRow is about where PostgreSQL starts to store values out of line.
const largeRow = 2000

func (r *resolver) apply(ctx context.Context, e *event) error {
	q, s := e.request, e.slot
	switch {
	case e.kind == lakefmt.Truncate:
		r.truncate(e)
		return nil
	case len(s.blocked) > 0:
		r.block(e)
		return nil
	case e.kind == lakefmt.Tombstone && (s.group == nil || s.Flags&index.AfterDelete != 0 || seenOffset(e)):
		q.Tombstones++
		return nil
	}
	switch v := r.judge(e); {
	case v == replayed:
		q.Replays++
		noteReplay(e)
	case v == truncated:
		q.Truncated++
	case e.kind == lakefmt.Put:
		return r.put(ctx, e, v)
	default:
		return r.delete(ctx, e, v)
	}
	return nil
}

func (r *resolver) put(ctx context.Context, e *event, v verdict) (err error) {
	q, s := e.request, e.slot
	if s.group != nil && (r.op == lakefmt.OpInsert || r.op == lakefmt.OpBulkInsert) {
		return q.fail(lakefmt.Errorf(lakefmt.ErrConflict, "%s: key %.80q exists already: use op=upsert to replace rows", e.Place, s.Key))
	}
	if len(e.Unavailable) > 0 {
		if complete, err := r.complete(ctx, e); !complete {
			return err
		}
	}
	if r.record(e, v); e.Shape.Whole && e.SetAside == 0 && e.since == 0 {
		r.schema.last = e.Shape
	}
	if e.Position.Snapshot && s.group != nil && bytes.Equal(s.row, e.row) {
		q.Unchanged++
		return nil
	}
	to := s.group
	if to == nil || to.partition != e.partition {
		if to, err = r.placer.place(e.partition); err != nil {
			return q.fail(err)
		}
	}
	r.change(e, s, e.row, to)
	return nil
}

func (r *resolver) delete(ctx context.Context, e *event, v verdict) error {
	s, before, donor := e.slot, e.slot.row, r.isDonor(e)
	// With nothing to order it by, the delete of an absent row leaves nothing to remember.
	if s.group != nil || e.Position.Log != 0 || e.stream != 0 || e.order != nil {
		r.record(e, v)
	}
	if s.group == nil {
		e.request.Absent++
	} else {
		r.change(e, s, nil, nil)
	}
	if donor {
		return r.donate(ctx, e, before)
	}
	return nil
}

// change adds one change of a row to the commit. For a delete, after and to are nil.
func (r *resolver) change(e *event, s *slot, after schema.Row, to *group) {
	c := changeset.Change{
		Op: changeset.OpOf(s.group != nil, to != nil), Repeat: s.lastChange > 0, Key: s.Key, Source: e.Source,
		Before: s.row, After: after, Origin: s.origin, Previous: s.previous, Pinned: r.inOpenRange(s),
	}
	if c.Repeat {
		r.changes[s.lastChange-1].Superseded = true
	}
	if from := s.group; from != nil {
		c.From, from.grown = from.id, from.grown-s.size()
	}
	if to != nil {
		c.To, to.grown = to.id, to.grown+int64(len(after))
	}
	r.changes = append(r.changes, c)
	changeset.Count(&e.request.Counts, c.Op)
	changeset.Count(&r.counts, c.Op)
	s.group, s.row, s.lastChange = to, after, len(r.changes)
	s.Group, s.Changed, s.Touched, s.Flags = c.To, index.Now, index.Now, s.Flags&^index.Large
	if len(after) >= largeRow {
		s.Flags |= index.Large
	}
}

// size is that of the slot's row, or its group's average if the row was not read.
func (s *slot) size() int64 {
	if stored := s.group.stored; s.row == nil && stored != nil {
		return stored.Bytes / max(stored.Rows, 1)
	}
	return int64(len(s.row))
}

// refuse sets an event aside, or fails its request. The sender of a held event has had its answer.
func (r *resolver) refuse(e *event, reason error) error {
	if errors.Is(reason, lakefmt.ErrCorrupt) {
		return reason
	}
	letter := lakefmt.DeadLetter{Place: e.Place, Reason: reason.Error(), Raw: e.Raw, Format: e.Format, Instant: e.SetAside}
	return r.setAside(e.request, letter, e.since != 0)
}
