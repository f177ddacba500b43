package resolve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

func operation(b *lakefmt.Batch) lakefmt.Operation { return cmp.Or(b.Operation, lakefmt.OpUpsert) }

func (r *resolver) overwrites() bool {
	return r.op == lakefmt.OpInsertOverwrite || r.op == lakefmt.OpInsertOverwriteTable
}

// Joinable reports whether two batches may share a commit.
func Joinable(a, b *lakefmt.Batch) bool {
	plain := func(b *lakefmt.Batch) bool {
		return b.IfUnchangedSince == nil && b.Mark == nil && b.Pin == nil && b.Audit == nil && len(b.Mended) == 0 &&
			slices.Contains([]lakefmt.Operation{lakefmt.OpUpsert, lakefmt.OpInsert, lakefmt.OpDelete}, operation(b)) &&
			!slices.ContainsFunc(b.Events, func(e lakefmt.Event) bool { return e.Kind == lakefmt.Truncate })
	}
	return operation(a) == operation(b) && SameConfig(a.Config, b.Config) && plain(a) && plain(b)
}

func (r *resolver) idempotencyKey(q *request) *keyState {
	digest := sha256.Sum256([]byte(q.IdempotencyKey))
	return r.keys.reserved(reservedRequest, digest[:16])
}

// checkRequests recognises repeated requests, and tests the others' preconditions.
func (r *resolver) checkRequests(context.Context) error {
	if err := r.checkWriter(); err != nil {
		return err
	}
	for _, q := range r.requests {
		if err := r.checkRepeat(q); err != nil {
			return q.fail(err)
		}
		if q.repeated {
			q.Replays = len(q.Events)
			continue
		}
		if err := r.checkPreconditions(q); err != nil {
			return q.fail(err)
		}
		for _, notice := range q.Notices {
			r.notify(notice)
		}
	}
	return nil
}

func (r *resolver) checkRepeat(q *request) error {
	if q.IdempotencyKey == "" {
		return nil
	}
	s, digest := r.idempotencyKey(q), binary.LittleEndian.AppendUint64(nil, q.Digest)
	switch {
	case s.Touched == 0:
		s.Touched, s.Extra = index.Now, digest
	case bytes.Equal(s.Extra, digest):
		q.repeated = true
	default:
		return lakefmt.Errorf(errors.Join(lakefmt.ErrConflict, lakefmt.ErrKeyReused),
			"Idempotency-Key %.80q was used for a different request: give each request a key of its own", q.IdempotencyKey)
	}
	return nil
}

func (r *resolver) checkPreconditions(q *request) error {
	if since := q.IfUnchangedSince; since != nil {
		r.draft.exclusive = true
		if r.state.LastWrite > *since {
			return lakefmt.Errorf(lakefmt.ErrStale, "table %s changed at %s, after it was read at %s", r.table.Name, r.state.LastWrite, *since)
		}
	}
	if pin := q.Pin; pin != nil {
		r.draft.Ingest.Pins = state.Holds{pin.Name: &pin.At}
		if pin.At == lakefmt.Latest {
			r.draft.Ingest.Pins[pin.Name] = nil
		}
	}
	if mark := q.Mark; mark != nil {
		r.draft.mark = mark
		if r.state.Marks[mark.Name] != mark.From {
			return lakefmt.Errorf(lakefmt.ErrStale, "another writer has moved %q of table %s", mark.Name, r.table.Name)
		}
		if mark.To != mark.From {
			r.draft.Ingest.Marks = map[string]string{mark.Name: mark.To}
		}
	}
	return nil
}

// notify raises a notice, unless it was raised within the last day.
func (r *resolver) notify(notice lakefmt.Notice) {
	const day = 24 * 60 * 60 * 1000
	same := func(n lakefmt.Notice) bool {
		return n.Code == notice.Code && n.Subject == notice.Subject && (n.Urgent || !notice.Urgent)
	}
	entry := &r.draft.Ingest
	if slices.ContainsFunc(entry.Notices, same) {
		return
	}
	// Advice takes no room from a warning.
	taken := len(entry.Notices)
	for _, n := range r.state.Notices {
		if n.Urgent || !notice.Urgent {
			taken++
		}
	}
	i := slices.IndexFunc(r.state.Notices, same)
	if i < 0 && taken < state.MaxNotices || entry.Config != nil || i >= 0 && r.state.Notices[i].Instant < lakefmt.InstantAt(r.table.Now())-day {
		entry.Notices = append(entry.Notices, notice)
	}
}
