package resolve

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/rows"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// A table with no key is a multiset of rows. Each row gets a record key from the change that inserted it, and keeps that
// through updates. Replays are judged for each change (replay.Judge.Copy), and an old row is found by its content (equal.go).

// keylessEvent is what an event has in place of a key.
type keylessEvent struct {
	// old is the row that it takes, in the table's schema, or nil. It was sent with oldShape, and lies in oldPartition.
	old          schema.Row
	oldShape     *lakefmt.Shape
	oldPartition *placement.Partition
	// name identifies the change. change and run are reserved keys, or nil if nothing can show a replay.
	name        []byte
	change, run *keyState
	search      *search
	// owed is the reserved key of the old row's debts, and repaid that of the new row's. See resolver.debts.
	owed, repaid *keyState
}

func (e *event) buildKeyless(b *rows.Builder) error {
	if e.named() {
		return e.buildNamed(b)
	}
	if len(e.Unavailable) > 0 || e.Action == lakefmt.Tombstone {
		return errors.New("the table has no key, so the record needs whole rows: in PostgreSQL, set REPLICA IDENTITY FULL")
	}
	var own, old rows.Built
	if err := b.BuildWhole(e.Shape, e.Row, &own); err != nil {
		return err
	}
	k, details := &keylessEvent{}, e.Details()
	if e.Action == lakefmt.Put {
		e.NewRow, e.partition = own.Row, own.Partition
	}
	switch {
	case e.Action == lakefmt.Delete:
		old, k.oldShape = own, e.Shape
	case details.Before != nil:
		if err := b.BuildWhole(details.BeforeShape, details.Before, &old); err != nil {
			return fmt.Errorf("the old row: %w", err)
		}
		k.oldShape = details.BeforeShape
	case e.Position.Snapshot && e.Position.Log != 0:
		// An earlier snapshot or insert may have brought this very row.
		old, k.oldShape = own, e.Shape
	}
	k.old, k.oldPartition, k.name, e.keyless = old.Row, old.Partition, e.changeName(), k
	return nil
}

// changeName returns what a change has in common with its replays alone. It starts with the change's place, so that keys rise.
func (e *event) changeName() []byte {
	p, details := &e.Position, e.Details()
	place, digest := cmp.Or(p.Transaction, p.Log), details.Digest
	if digest == 0 {
		digest = digestOf(details.Before, []byte{byte(e.Action)}, e.Row)
	}
	parts := []uint64{digest, uint64(e.Origin.Table), uint64(p.Time)}
	switch {
	case p.Log == 0 && e.Stream == 0:
		return nil
	case p.Log == 0:
		place, parts = uint64(e.Place.Offset), append(parts, e.Stream, uint64(e.Life), uint64(e.Place.Time))
	case p.Snapshot:
		parts[2] = 0 // That is when the row was read.
	case p.Transaction != 0:
		parts = append(parts, uint64(e.Origin.Server))
	}
	hashed := make([]byte, 0, 8*len(parts))
	for _, part := range parts {
		hashed = binary.BigEndian.AppendUint64(hashed, part)
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, place), xxhash.Sum64(hashed))
}

// linkKeyless names the reserved keys that judging an event takes.
func (r *resolver) linkKeyless(e *event) {
	if k := e.keyless; k.name != nil {
		partition := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, e.Stream), e.Origin.Table)
		k.change, k.run = r.keys.reserved(reservedChange, k.name), r.keys.reserved(reservedRun, partition)
	}
	if e.Stream != 0 {
		r.partitioned()
	}
}

// partitioned is a reserved key that has been written if some topic of the table has several partitions.
func (r *resolver) partitioned() *keyState { return r.keys.reserved(reservedRun, nil) }

// keyKeyless drops the replays, and gives each other event the record key of the row that it may insert.
func (r *resolver) keyKeyless(ctx context.Context) error {
	if !r.config.Keyless {
		return nil
	}
	// An event has up to three more keys than in other tables.
	if err := r.budget.hold(ctx, 2*bytesPerEvent*int64(r.eventCount())); err != nil {
		return err
	}
	random, made := r.table.Random(), 0
	for e := range r.all {
		k := e.keyless
		if k == nil {
			continue
		}
		if e.Place.Partition > 0 && e.Stream != 0 && r.partitioned().Touched == 0 {
			r.partitioned().Touched = index.Now
		}
		var key []byte
		if k.name == nil {
			key, made = fmt.Appendf(nil, "%016x%016x-%x", r.state.Version, random, made), made+1
		} else if n := r.judge.Copy(&e.Event, &k.change.State, &k.run.State, e.request.IdempotencyKey != ""); n > 0 {
			key = fmt.Appendf(nil, "%x-%x", k.name, n)
		} else {
			e.request.Replays++
			continue
		}
		key = fmt.Appendf(key, "-%x", r.rows.Width(e.Shape))
		e.state = r.keys.get(key, index.Hash(key))
		e.Key = &e.state.KeyState
	}
	for _, q := range r.requests {
		q.events = slices.DeleteFunc(q.events, func(e event) bool { return e.keyless != nil && e.state == nil })
	}
	for e := range r.all {
		k := e.keyless
		if k == nil || e.Stream == 0 {
			continue
		}
		// The first partition may be read before any other shows that there are several.
		if !e.Position.Snapshot {
			k.owed = r.debts(e, k.old)
		}
		if r.partitioned().Touched != 0 {
			k.repaid = r.debts(e, e.NewRow)
		}
	}
	return r.loadKeys(ctx)
}

// widthOf reads the last part of a record key.
func widthOf(key []byte) int {
	width, _ := strconv.ParseUint(string(key[bytes.LastIndexByte(key, '-')+1:]), 16, 16)
	return int(width)
}

// mayComeLater reports whether another partition may yet bring the row that an event takes.
func (r *resolver) mayComeLater(e *event) bool { return e.Stream != 0 && r.partitioned().Touched != 0 }

// debts returns the reserved key that lists the updates and deletes which found no such row. Each cancels one later insert of it.
func (r *resolver) debts(e *event, row schema.Row) *keyState {
	if row == nil {
		return nil
	}
	// Columns that are added meanwhile only append nulls.
	hash := xxhash.Sum64(bytes.TrimRight(row, "\x00"))
	return r.keys.reserved(reservedDebt, binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, hash), e.Origin.Table))
}

func (r *resolver) applyKeyless(ctx context.Context, e *event) error {
	q, k := e.request, e.keyless
	v := r.judge.Verdict(&e.Event, q.Exact)
	switch {
	case v == replay.Truncated:
		q.Truncated++
		return nil
	case v == replay.Replayed || e.state.group != nil:
		// A row under the event's own record key can only come from an earlier delivery of it.
		q.Replays++
		return nil
	}
	taken := r.takeEqual(e)
	if taken == nil && k.old != nil && !e.Position.Snapshot {
		if e.Action == lakefmt.Delete && e.Details().Filler && !r.mayComeLater(e) {
			return r.refuseUnequal(e)
		}
		r.noteUnequal(e)
	}
	if taken != nil {
		e.state, e.Key = taken, &taken.KeyState
		r.judge.Meet(&e.Event)
	}
	if e.Action == lakefmt.Put && (k.repaid == nil || !e.Repay(&k.repaid.State)) {
		err := r.put(ctx, e, replay.New)
		r.offer(e.state)
		return err
	}
	if taken == nil {
		q.Absent++
		return nil
	}
	r.judge.Record(&e.Event, replay.New)
	return r.change(e, taken, nil, nil)
}

const wholeRows = "in PostgreSQL, set REPLICA IDENTITY FULL on the source table; or write to a table with a key"

func (r *resolver) refuseUnequal(e *event) error {
	if change := e.keyless.change; change != nil {
		replay.ForgetCopy(&change.State)
	}
	return r.refuse(e, errors.New("the table has no key and no row equal to the deleted one, of which the source may have sent only a part: "+wholeRows))
}

// noteUnequal deals with an update or a delete that found no row.
func (r *resolver) noteUnequal(e *event) {
	if owed := e.keyless.owed; owed != nil {
		r.judge.Owe(&e.Event, &owed.State)
	}
	notice := lakefmt.Notice{Code: "no-equal-row", Subject: e.Place.Topic, Message: "an update or a delete found no equal row. " +
		"That is harmless if the row is older than the table, or comes later in another partition. Otherwise the source sends only a part of old rows: " + wholeRows}
	if r.judge.Snapshot(e.Origin.Table).Log != 0 && !r.mayComeLater(e) {
		notice.Urgent = true
		notice.Message = "an update or a delete found no equal row, though the table has had a snapshot, so it may keep a row that the source has not. " +
			"If the source sends only a part of old rows: " + wholeRows + ". Then have it send a snapshot, and run cdclake finish-snapshot"
	}
	if e.Position.Log != 0 {
		r.notify(notice)
	}
}

func digestOf(parts ...[]byte) uint64 {
	hash := xxhash.New()
	for _, part := range parts {
		_, _ = hash.Write(part) // It never fails.
	}
	return hash.Sum64()
}
