package resolve

import (
	"bytes"
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// largeRow is about where PostgreSQL starts to store values out of line.
const largeRow = 2000

func (r *resolver) apply(ctx context.Context, e *event) error {
	q, s := e.request, e.state
	switch {
	case e.Action == lakefmt.Truncate:
		return r.truncate(e)
	case q.Removal != nil && e.since == 0 && q.Removal.Redaction != 0:
		return r.redact(e)
	case q.Removal != nil && e.since == 0:
		return r.removeLacking(e)
	case q.Restoration != nil && e.since == 0:
		return r.restore(ctx, e)
	case e.keyless != nil:
		return r.applyKeyless(ctx, e)
	case len(s.blocked) > 0:
		r.block(e)
		return nil
	case e.since != 0 && r.released > r.table.Limits.ImageBytes/2:
		// No sender can halve what has waited, so it is spread over commits here.
		q.Postponed = true
		r.block(e)
		return nil
	case e.Action == lakefmt.Tombstone && e.IsStaleTombstone():
		q.Tombstones++
		return nil
	}
	switch v := r.judge.Verdict(&e.Event, q.Exact); {
	case v == replay.Replayed:
		q.Replays++
		r.judge.RecordReplay(&e.Event)
	case v == replay.Truncated:
		q.Truncated++
		r.judge.RecordReplay(&e.Event)
	case e.Action == lakefmt.Put:
		return r.put(ctx, e, v)
	default:
		return r.delete(ctx, e, v)
	}
	return nil
}

func (r *resolver) put(ctx context.Context, e *event, v replay.Verdict) (err error) {
	q, s := e.request, e.state
	if s.group != nil && (r.op == lakefmt.OpInsert || r.op == lakefmt.OpBulkInsert) {
		return q.fail(lakefmt.Errorf(lakefmt.ErrConflict, "%s: key %.80q exists already: use op=upsert to replace rows", e.Place, s.Key))
	}
	if len(e.Unavailable) > 0 {
		if complete, err := r.complete(ctx, e); !complete {
			return err
		}
	}
	if e.named() && s.group != nil && bytes.Equal(s.Row, e.NewRow) {
		q.Unchanged++
		return nil
	}
	r.judge.Record(&e.Event, v)
	// A dead letter or a waiting event has the columns of an earlier time.
	if e.SetAside == 0 && e.since == 0 {
		r.schema.Applied(e.Shape)
	}
	if e.Position.Snapshot && s.group != nil && bytes.Equal(s.Row, e.NewRow) {
		q.Unchanged++
		return nil
	}
	to := s.group
	if to == nil || to.Partition != e.partition || r.leavesCell(s, e.NewRow) {
		if to, err = r.placer.GroupFor(e.partition); err != nil {
			return q.fail(err)
		}
	}
	return r.change(e, s, e.NewRow, to)
}

func (r *resolver) delete(ctx context.Context, e *event, v replay.Verdict) error {
	s, before, oldKey := e.state, e.state.Row, r.mayChangeKey(e)
	// With nothing to order it by, the delete of an absent row leaves nothing to remember.
	if s.group != nil || e.Position.Log != 0 || e.Stream != 0 || e.Precombine != nil {
		r.judge.Record(&e.Event, v)
	}
	if s.group == nil {
		e.request.Absent++
	} else if err := r.change(e, s, nil, nil); err != nil {
		return err
	}
	if oldKey {
		return r.recordDelete(ctx, e, before)
	}
	return nil
}

// change adds one change of a row to the commit. For a delete, after and to are nil.
func (r *resolver) change(e *event, s *keyState, after schema.Row, to *placement.Group) error {
	c := changeset.Change{
		Op: changeset.OpOf(s.group != nil, to != nil), Repeat: s.LastChange > 0, Key: s.Key, Source: e.Source,
		Before: s.Row, After: after, Origin: s.origin, Previous: s.Previous, Pinned: r.inOpenRange(s),
	}
	if c.Repeat {
		r.changes[s.LastChange-1].Superseded = true
	}
	if from := s.group; from != nil {
		c.From, from.Grown = from.ID, from.Grown-s.size()
	}
	if to != nil {
		c.To, to.Grown = to.ID, to.Grown+int64(len(after))
	}
	r.changes = append(r.changes, c)
	changeset.Count(&e.request.Counts, c.Op)
	changeset.Count(&r.counts, c.Op)
	if s.Live != (to != nil) {
		r.judge.CountMissing(&s.KeyState, to == nil)
	}
	s.moveTo(to)
	s.Row, s.LastChange = after, len(r.changes)
	s.Group, s.Changed, s.Touched, s.Flags = c.To, index.Now, index.Now, s.Flags&^(index.Large|index.Erased)
	if len(after) >= largeRow {
		s.Flags |= index.Large
	}
	size := int64(len(c.Before) + len(c.After))
	r.budget.changed += size
	if e.since != 0 {
		// The request is not to blame for these.
		r.released, r.budget.limit = r.released+size, r.budget.limit+size
	}
	return r.budget.check(r.budget.changed)
}

// size is that of the key's row, or its group's average if the row was not read.
func (s *keyState) size() int64 {
	if stored := s.group.Stored; s.Row == nil && stored != nil {
		return stored.Bytes / max(stored.Rows, 1)
	}
	return int64(len(s.Row))
}

// refuse sets an event aside, or fails its request. One that has waited cannot fail a request, since its own has been answered.
func (r *resolver) refuse(e *event, reason error) error {
	if errors.Is(reason, lakefmt.ErrCorrupt) {
		return reason
	}
	if e.Key != nil {
		e.NoteSeen()
	}
	letter := lakefmt.DeadLetter{Place: e.Place, Reason: reason.Error(), Raw: e.Raw, Format: e.Format, Instant: e.SetAside, Key: string(e.recordKey)}
	letter, err := r.masks.letter(letter)
	if err != nil {
		return err
	}
	letter.Reason = reason.Error() // It is about the masked event.
	return r.setAside(e.request, letter, e.since != 0)
}
