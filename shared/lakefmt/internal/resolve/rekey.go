package resolve

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/rows"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A change of primary key arrives as a delete and an insert with one position, in either order
// and perhaps far apart. Values that the insert leaves out are in the deleted row.
// So a delete leaves a reserved key in the index, named by its position, that points at its change.

// awaitsOldRow reports whether an event is such an insert. Where changes share positions, a position cannot identify its delete.
func awaitsOldRow(e *event) bool {
	return e.Fresh && len(e.Unavailable) > 0 && e.Position.Log != 0 && e.Position.Digest == 0
}

// mayChangeKey reports whether a delete may be half of a change of key. Reading its row has a cost in a table that keeps no
// before images, so there it must be likely: the source says so, an insert waits for it, or the row is large.
func (r *resolver) mayChangeKey(e *event) bool {
	likely := e.Rekey || r.awaited[e.Position.Log] || e.state.Flags&index.Large != 0
	return e.Position.Log != 0 && e.Position.Digest == 0 && (likely || !r.images.OmitBefore || e.state.LastChange > 0)
}

// deleteAt returns the reserved key of the delete at an event's position.
func (r *resolver) deleteAt(e *event) *keyState {
	return r.keys.reserved(reservedDelete, binary.BigEndian.AppendUint64(nil, e.Position.Log))
}

// recordDelete records a delete's row, which is nil if there was none, and applies the events that wait for it.
func (r *resolver) recordDelete(ctx context.Context, e *event, row schema.Row) error {
	deleted, change := r.deleteAt(e), 0
	if row != nil {
		change = len(r.changes)
		r.changes[change-1].Pinned = true
	}
	deleted.Touched, deleted.Extra, deleted.Row = index.Now, binary.AppendUvarint(nil, uint64(change)), row
	deleted.Origin.Server = e.Origin.Server
	waiters := deleted.blocked
	deleted.blocked = nil
	for _, first := range waiters {
		events := first.state.blocked
		first.state.blocked, r.waiting = nil, r.waiting-len(events)
		for _, released := range events {
			if err := r.apply(ctx, released); err != nil {
				return err
			}
		}
	}
	return nil
}

// complete fills in the values that the source left out. If it cannot, the event now waits or is set aside.
func (r *resolver) complete(ctx context.Context, e *event) (done bool, err error) {
	old := e.state.Row
	if awaitsOldRow(e) {
		deleted := r.deleteAt(e)
		// Another shard's log may have a delete at the same position.
		arrived := deleted.Touched != 0 && !deleted.Origin.Differs(e.Origin)
		if !arrived && !r.mustNotWait(e) {
			deleted.blocked = append(deleted.blocked, e)
			r.block(e)
			return false, nil
		}
		old = nil
		if arrived {
			if old, err = r.deletedRow(ctx, deleted); err != nil {
				return false, err
			}
		}
	}
	if old == nil && e.request.SkipIncomplete {
		e.request.Absent++
		return false, nil
	}
	if old == nil {
		return false, r.refuse(e, fmt.Errorf("the source left out column %q as unchanged, and the table has no earlier value: "+
			"set REPLICA IDENTITY FULL on the source table, and have the row sent again", e.Shape.Columns[e.Unavailable[0]].Name))
	}
	if old, err = r.maskStored(old); err != nil {
		return false, err
	}
	built := rows.Built{Key: e.recordKey, Row: e.NewRow}
	lost, err := r.rows.Fill(e.source(), old, &built)
	if err != nil {
		return false, r.refuse(e, err)
	}
	if built.Row, err = r.maskStored(built.Row); err != nil {
		return false, err
	}
	for _, column := range lost {
		r.notify(lakefmt.Notice{Code: "value-lost", Urgent: true, Subject: column, Message: fmt.Sprintf("the source left out column %.80q of row %.80q as unchanged, "+
			"and the table has no value that is surely it, as after a rename. It is null there, and may be in other rows: "+
			"have the source send its rows again, as with an incremental snapshot", column, e.recordKey)})
	}
	e.NewRow, e.partition = built.Row, built.Partition
	if e.since == 0 {
		err = r.budget.load(len(built.Row))
	}
	return err == nil, err
}

// deletedRow returns a deleted row in the commit's schema, or nil if it is unknown or cleaned.
func (r *resolver) deletedRow(ctx context.Context, deleted *keyState) (schema.Row, error) {
	change, _ := binary.Uvarint(deleted.Extra)
	if deleted.Touched == index.Now || change == 0 {
		return deleted.Row, nil
	}
	changes, known := r.changeSets[deleted.Touched]
	if !known {
		commit, err := r.table.History(r.state).Latest(ctx, deleted.Touched)
		if commit != nil && commit.Instant == deleted.Touched {
			changes, err = r.readChangeSet(ctx, commit)
		}
		if err != nil {
			return nil, err
		}
		r.changeSets[deleted.Touched] = changes
	}
	if change > uint64(len(changes)) {
		return nil, nil
	}
	row, err := r.state.Converter(r.state.SchemaIndex(deleted.Touched), len(r.state.Schemas)-1).Convert(changes[change-1].Before)
	if err != nil {
		return nil, err
	}
	return r.schema.Converter().Convert(row)
}

// readChangeSet first forgets the others, if they have grown large.
func (r *resolver) readChangeSet(ctx context.Context, commit *state.Commit) ([]changeset.Change, error) {
	if r.changeSetBytes > r.table.Limits.ImageBytes {
		clear(r.changeSets)
		r.budget.share.Drop(r.changeSetBytes)
		r.changeSetBytes = 0
	}
	changes, err := r.table.History(r.state).Stored(ctx, commit)
	if err != nil {
		return nil, err
	}
	size := int64(changeset.Size(changes, changeset.Images{}))
	r.changeSetBytes += size
	r.budget.share.Count(size)
	return changes, nil
}

// block queues an event behind its key's others, unless it is a resend of one of them.
func (r *resolver) block(e *event) {
	queue := e.state.blocked
	repeated := func(other *event) bool { return e.Repeats(&other.Event) }
	if len(queue) > 0 && !e.SurelyAfter(&queue[len(queue)-1].Event) && slices.ContainsFunc(queue, repeated) {
		e.request.Replays++
		return
	}
	e.state.blocked, r.waiting = append(e.state.blocked, e), r.waiting+1
}
