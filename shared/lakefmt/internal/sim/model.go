package sim

import (
	"maps"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// model is what a table means: rows, and what is needed to tell replays. It takes one request at a time.
type model struct {
	partitioned bool
	rows        map[string]record
	keys        map[string]keyState
	// truncated is the number of each shard's last truncate that had a position or an offset.
	truncated [maxShards]int
	mark      string
	// requests holds the Idempotency-Keys that were used, and letters the events that were set aside.
	requests, letters map[string]bool
}

// keyState holds the highest numbers of a key's applied events, whether or not it still has a row.
type keyState struct {
	streamed, snapshot int
	shard              int
	lastWasSnapshot    bool
	// wasInOldShard means that a row which moves was written before its move.
	wasInOldShard bool
}

func newModel(partitioned bool) *model {
	return &model{
		partitioned: partitioned, rows: map[string]record{}, keys: map[string]keyState{},
		requests: map[string]bool{}, letters: map[string]bool{},
	}
}

func (m *model) clone() *model {
	c := *m
	c.rows, c.keys, c.requests, c.letters = maps.Clone(m.rows), maps.Clone(m.keys), maps.Clone(m.requests), maps.Clone(m.letters)
	return &c
}

// effect is what a request did. A refused one leaves the model unfit for use.
type effect struct {
	refusal error
	result  lakefmt.Result
	// changes is in order, but for runs of deletes with no source, which a drop or a truncate makes in any order.
	changes []change
}

func (m *model) apply(r *request) (e effect) {
	switch {
	case r.key != "" && m.requests[r.key]:
		e.result.Replays = len(r.events)
		return e
	case r.mark != nil && r.mark.From != m.mark:
		return effect{refusal: lakefmt.ErrStale}
	case r.mark != nil:
		m.mark = r.mark.To
	}
	if r.key != "" {
		m.requests[r.key] = true
	}
	m.removeWhere(&e, func(row record) bool { return m.replaces(r, row) })
	for i := 0; i < len(r.events) && e.refusal == nil; i++ {
		for _, part := range r.events[i].parts() {
			m.applyEvent(r, &part, &e)
		}
	}
	return e
}

func (m *model) replaces(r *request, row record) bool {
	switch r.op {
	case lakefmt.OpDeletePartition:
		return row.p == r.partition
	case lakefmt.OpInsertOverwrite:
		return !m.partitioned || slices.ContainsFunc(r.events, func(e event) bool { return e.p == row.p })
	default:
		return r.op == lakefmt.OpInsertOverwriteTable
	}
}

func (m *model) applyEvent(r *request, in *event, e *effect) {
	old, exists := m.rows[in.id]
	row := in.record
	switch {
	case in.kind == lakefmt.Tombstone && (r.ordering == byPosition || !exists || m.isReplay(r.ordering, in)):
		// Where there are positions, each follows its delete.
		e.result.Tombstones++
		return
	case m.isReplay(r.ordering, in):
		e.result.Replays++
		return
	case in.kind == lakefmt.Truncate:
		m.removeWhere(e, func(row record) bool { return r.ordering != byPosition || m.olderThan(row.id, in) })
		if r.ordering != byRequestKey {
			m.truncated[in.shard] = in.number
		}
		return
	case r.ordering == byPosition && in.number < m.truncated[in.shard]:
		e.result.Truncated++
		return
	case in.kind == lakefmt.Delete || in.kind == lakefmt.Tombstone || r.op == lakefmt.OpDelete:
		row = record{}
	case exists && (r.op == lakefmt.OpInsert || r.op == lakefmt.OpBulkInsert):
		e.refusal = lakefmt.ErrConflict
		return
	case in.toast && !exists:
		m.letters[in.source()] = true
		e.result.DeadLettered++
		return
	case in.toast:
		row.v = old.v
	}
	m.remember(r.ordering, in)
	switch {
	case !exists && row == record{}:
		e.result.Absent++
	case in.snapshot && row == old:
		e.result.Unchanged++
	default:
		m.set(e, in.id, row, in.source())
	}
}

func (m *model) isReplay(by ordering, e *event) bool {
	switch seen := m.keys[e.id]; {
	case by == byRequestKey:
		return false
	case e.kind == lakefmt.Truncate:
		return e.number <= m.truncated[e.shard]
	case e.oldKey && e.kind == lakefmt.Delete:
		// It has the number of the insert before it.
		_, exists := m.rows[e.id]
		return !exists && seen.streamed != 0
	case e.oldShard && e.kind == lakefmt.Put:
		return seen.wasInOldShard
	case e.oldShard:
		_, exists := m.rows[e.id]
		return seen.streamed != 0 && (!exists || seen.shard != e.shard)
	case e.arrives:
		return seen.streamed != 0 && seen.shard == e.shard
	case e.snapshot:
		return e.number <= max(seen.streamed, seen.snapshot)
	case by == byPrecombine && e.kind == lakefmt.Delete:
		return e.number < seen.streamed
	default: // A streamed event beats a snapshot row, whatever their positions.
		return e.number <= seen.streamed
	}
}

func (m *model) remember(by ordering, e *event) {
	seen := m.keys[e.id]
	seen.lastWasSnapshot, seen.shard = e.snapshot, e.shard
	seen.wasInOldShard = seen.wasInOldShard || e.oldShard
	if e.snapshot {
		seen.snapshot = e.number
	} else if by != byRequestKey {
		seen.streamed = e.number
	}
	m.keys[e.id] = seen
}

// olderThan reports whether a key was last written before a truncate, and on its shard.
func (m *model) olderThan(id string, truncate *event) bool {
	seen := m.keys[id]
	written := seen.streamed
	if seen.lastWasSnapshot {
		written = seen.snapshot
	}
	return seen.shard == truncate.shard && written < truncate.number
}

func (m *model) removeWhere(e *effect, gone func(record) bool) {
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		if gone(m.rows[id]) {
			m.set(e, id, record{}, "")
		}
	}
}

func (m *model) set(e *effect, id string, row record, source string) {
	old, exists := m.rows[id]
	e.changes = append(e.changes, change{key: id, before: old.row(), after: row.row(), source: source})
	m.rows[id] = row
	switch {
	case row == record{}:
		delete(m.rows, id)
		e.result.Deleted++
	case exists:
		e.result.Updated++
	default:
		e.result.Inserted++
	}
}
