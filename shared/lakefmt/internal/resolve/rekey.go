package resolve

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A change of primary key arrives as a delete and an insert with one position, in either order
// and perhaps far apart. Values that the insert leaves out are in the deleted row, its donor.
// So a delete leaves an index key, named by its position, that points at its change.

// awaitsOldRow reports whether an event is such an insert. Where changes share positions, none names a donor.
func awaitsOldRow(e *event) bool {
	return e.Fresh && len(e.Unavailable) > 0 && e.Position.Log != 0 && e.Position.Digest == 0
}

// isDonor reports whether a delete may be half of a change of key. If before images are not
// kept anyway, it takes a sign: the source says so, an insert waits for it, or its row is large.
func (r *resolver) isDonor(e *event) bool {
	likely := e.Rekey || r.awaited[e.Position.Log] || e.slot.Flags&index.Large != 0
	return e.Position.Log != 0 && e.Position.Digest == 0 && (likely || !r.images.OmitBefore || e.slot.lastChange > 0)
}

func (r *resolver) donorSlot(e *event) *slot {
	return r.slots.reserved(reservedDonor, binary.BigEndian.AppendUint64(nil, e.Position.Log))
}

// donate records a delete's row, which is nil if there was none, and lets go the events that wait for it.
func (r *resolver) donate(ctx context.Context, e *event, row schema.Row) error {
	donor, change := r.donorSlot(e), 0
	if row != nil {
		change = len(r.changes)
		r.changes[change-1].Pinned = true
	}
	donor.Touched, donor.Extra, donor.row = index.Now, binary.AppendUvarint(nil, uint64(change)), row
	waiters := donor.blocked
	donor.blocked = nil
	for _, first := range waiters {
		events := first.slot.blocked
		first.slot.blocked, r.waiting = nil, r.waiting-len(events)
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
	old := e.slot.row
	if awaitsOldRow(e) {
		donor := r.donorSlot(e)
		if donor.Touched == 0 && !r.outwaited(e) {
			donor.blocked = append(donor.blocked, e)
			r.block(e)
			return false, nil
		}
		if old, err = r.donorRow(ctx, donor); err != nil {
			return false, err
		}
	}
	if old == nil {
		return false, r.refuse(e, fmt.Errorf("the source left out column %q as unchanged, and the table has no earlier value: "+
			"set REPLICA IDENTITY FULL on the source table, and have the row sent again", e.Shape.Columns[e.Unavailable[0]].Name))
	}
	if err := r.rows.fill(e, old); err != nil {
		return false, r.refuse(e, err)
	}
	return true, nil
}

// donorRow returns a deleted row in the commit's schema, or nil if it is unknown or cleaned.
func (r *resolver) donorRow(ctx context.Context, donor *slot) (schema.Row, error) {
	change, _ := binary.Uvarint(donor.Extra)
	if donor.Touched == index.Now || change == 0 {
		return donor.row, nil
	}
	changes, known := r.donors[donor.Touched]
	if !known {
		commit, err := r.table.History(r.state).Latest(ctx, donor.Touched)
		if commit != nil && commit.Instant == donor.Touched {
			changes, err = r.table.History(r.state).Stored(ctx, commit)
		}
		if r.donors[donor.Touched] = changes; err != nil {
			return nil, err
		}
	}
	if change > uint64(len(changes)) {
		return nil, nil
	}
	row, err := r.state.Converter(r.state.SchemaIndex(donor.Touched), len(r.state.Schemas)-1).Convert(changes[change-1].Before)
	if err != nil {
		return nil, err
	}
	return schema.NewConverter([]*schema.Schema{r.schema.stored, r.schema.Schema}).Convert(row)
}

// fill takes an event's unavailable values from an older row of the table's schema.
func (b *rowBuilder) fill(e *event, old schema.Row) error {
	var errOld, errNew error
	b.input, errOld = b.schema.Split(old, b.input)
	if b.values, errNew = b.schema.Split(e.row, b.values); errOld != nil || errNew != nil {
		return lakefmt.Errorf(lakefmt.ErrCorrupt, "the stored row of key %.80q: %w", e.slot.Key, errors.Join(errOld, errNew))
	}
	for _, unavailable := range e.Unavailable {
		if i, ok := b.schema.position[e.Shape.Columns[unavailable].Name]; ok {
			b.values[i] = b.input[i]
		}
	}
	return b.assemble(e, nil)
}

// block queues an event behind its key's others, unless it is a resend of one of them.
func (r *resolver) block(e *event) {
	same := func(other *event) bool {
		return other.kind == e.kind && other.Position.Log == e.Position.Log && bytes.Equal(other.Row, e.Row) &&
			(e.Position.Log != 0 || other.stream == e.stream && other.Place.Offset == e.Place.Offset)
	}
	if queue := e.slot.blocked; len(queue) > 0 && !follows(e, queue[len(queue)-1]) && slices.ContainsFunc(queue, same) {
		e.request.Replays++
		return
	}
	e.slot.blocked, r.waiting = append(e.slot.blocked, e), r.waiting+1
}

// follows reports whether an event is surely no resend of another, or of one before that.
func follows(e, other *event) bool {
	if e.Position.Log != 0 {
		return other.Position.Log != 0 && e.Position.Log > other.Position.Log
	}
	return e.stream == 0 || e.stream == other.stream && e.Place.Offset > other.Place.Offset
}
