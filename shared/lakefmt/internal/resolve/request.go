package resolve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

func operation(b *lakefmt.Batch) lakefmt.Operation { return cmp.Or(b.Operation, lakefmt.OpUpsert) }

func (r *resolver) overwrites() bool {
	return r.op == lakefmt.OpInsertOverwrite || r.op == lakefmt.OpInsertOverwriteTable
}

// Joinable reports whether two batches may share a commit.
func Joinable(a, b *lakefmt.Batch) bool {
	plain := func(b *lakefmt.Batch) bool {
		return b.IfUnchangedSince == nil && b.Mark == nil && len(b.Mended) == 0 &&
			slices.Contains([]lakefmt.Operation{lakefmt.OpUpsert, lakefmt.OpInsert, lakefmt.OpDelete}, operation(b)) &&
			!slices.ContainsFunc(b.Events, func(e lakefmt.Event) bool { return e.Kind == lakefmt.Truncate })
	}
	return operation(a) == operation(b) && SameConfig(a.Config, b.Config) && plain(a) && plain(b)
}

// SameConfig compares settings as they are stored.
func SameConfig(a, b *lakefmt.Config) bool {
	if a == b {
		return true
	}
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

// Successor checks that a table can take new settings, and returns them as it would store them.
func Successor(s *state.State, wanted *lakefmt.Config) (*lakefmt.Config, error) {
	if wanted == nil {
		return nil, wanted.Validate()
	}
	next := *wanted
	if s.Config != nil {
		next.Source = cmp.Or(next.Source, s.Config.Source)
	}
	next.Publish = next.Publish.Or(storedPolicy(s))
	// A table that has had only dead letters or deletes is not yet bound to a key.
	if len(s.Schemas) == 0 {
		return &next, next.Validate()
	}
	// The partitioning cannot change, so it is not held to rules that are newer than the table.
	changeable := next
	changeable.Partition = nil
	return &next, cmp.Or(keys.CheckTransforms(s.Config), s.Config.CheckSuccessor(&next), changeable.Validate())
}

func storedPolicy(s *state.State) lakefmt.PublishPolicy {
	if s.Config == nil {
		return lakefmt.PublishPolicy{}
	}
	return s.Config.Publish
}

// configure settles the operation and the settings that the batches run under.
func (r *resolver) configure(context.Context) (err error) {
	s, first := r.state, r.requests[0]
	removes := r.op == lakefmt.OpDelete || r.op == lakefmt.OpDeletePartition
	switch {
	case !removes && !r.overwrites() && !slices.Contains([]lakefmt.Operation{lakefmt.OpUpsert, lakefmt.OpInsert, lakefmt.OpBulkInsert}, r.op):
		return lakefmt.Errorf(lakefmt.ErrInvalid, "op %q: use upsert, insert, bulk_insert, delete, insert_overwrite, insert_overwrite_table or delete_partition", r.op)
	case (r.op == lakefmt.OpDeletePartition) != (len(first.Partitions) > 0), len(first.Partitions) > 0 && len(first.Events) > 0:
		return lakefmt.Errorf(lakefmt.ErrInvalid, "op delete_partition takes a partition and no records, and no other op takes a partition")
	case s.Version == 0 && (first.Config == nil || removes):
		_, err := r.table.Existing(s, nil)
		return err
	}
	if r.config = s.Config; first.Config != nil {
		if r.config, err = r.batchConfig(first.Config); err != nil {
			return err
		}
	}
	if err := keys.CheckTransforms(r.config); err != nil {
		return err
	}
	if !SameConfig(r.config, s.Config) {
		r.draft.Ingest.Config = r.config
	}
	r.draft.Later = r.config.Publish.Interval() > 0 && !slices.ContainsFunc(r.requests, func(q *request) bool { return !q.PublishLater })
	// Spark cannot infer changes from the logs of a replacecommit, so that keeps both images.
	if !r.overwrites() {
		r.images = changeset.ImagesOf(r.config.Logging)
	}
	return nil
}

func (r *resolver) batchConfig(wanted *lakefmt.Config) (*lakefmt.Config, error) {
	config := *wanted
	if stored := r.state.Config; stored != nil {
		config.Retain = lakefmt.Retention{
			Changes:   max(config.Retain.Changes, stored.Retain.Changes),
			Snapshots: max(config.Retain.Snapshots, stored.Retain.Snapshots),
			Timeline:  max(config.Retain.Timeline, stored.Retain.Timeline),
		}
	}
	hasRows := func(q *request) bool { return len(q.Events) > 0 || q.Declare != nil }
	if len(config.Key) == 0 && len(r.state.Schemas) == 0 && !slices.ContainsFunc(r.requests, hasRows) {
		config.Publish = config.Publish.Or(storedPolicy(r.state))
		// Records that could not be decoded do not show their key, so the other settings are checked with a stand-in.
		keyed := config
		keyed.Key = []string{"\x00"}
		return &config, keyed.Validate()
	}
	return Successor(r.state, &config)
}

func (r *resolver) idempotencySlot(q *request) *slot {
	digest := sha256.Sum256([]byte(q.IdempotencyKey))
	return r.slots.reserved(reservedRequest, digest[:16])
}

// checkRequests recognises repeated requests, and tests the others' preconditions.
func (r *resolver) checkRequests(context.Context) error {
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
	s, digest := r.idempotencySlot(q), binary.LittleEndian.AppendUint64(nil, q.Digest)
	switch {
	case s.Touched == 0:
		s.Touched, s.Extra = index.Now, digest
	case bytes.Equal(s.Extra, digest):
		q.repeated = true
	default:
		return lakefmt.Errorf(lakefmt.ErrConflict, "Idempotency-Key %.80q was used for a different request: give each request a key of its own", q.IdempotencyKey)
	}
	return nil
}

func (r *resolver) checkPreconditions(q *request) error {
	if since := q.IfUnchangedSince; since != nil {
		if r.draft.exclusive = true; r.state.LastWrite > *since {
			return lakefmt.Errorf(lakefmt.ErrStale, "table %s changed at %s, after it was read at %s", r.table.Name, r.state.LastWrite, *since)
		}
	}
	if mark := q.Mark; mark != nil {
		if r.draft.mark = mark; r.state.Marks[mark.Name] != mark.From {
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
	same := func(n lakefmt.Notice) bool { return n.Code == notice.Code && n.Subject == notice.Subject }
	entry := &r.draft.Ingest
	if slices.ContainsFunc(entry.Notices, same) {
		return
	}
	i := slices.IndexFunc(r.state.Notices, same)
	if i < 0 && len(r.state.Notices)+len(entry.Notices) < state.MaxNotices || entry.Config != nil ||
		i >= 0 && r.state.Notices[i].Instant < lakefmt.InstantAt(r.table.Now())-day {
		entry.Notices = append(entry.Notices, notice)
	}
}
