package pgsync

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/jackc/pglogrepl"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// decoding is the state of the stream between messages.
type decoding struct {
	relations    map[uint32]*relation
	lastRelation *relation
	// open is the last change of the transaction that is coming in, and is zero between transactions. openBytes is what that has queued.
	open      origin
	openTime  time.Time
	openBytes int64
	// lastTime is when the last whole transaction committed.
	lastTime time.Time

	slab     slab
	old, row [][]byte
}

// slab gives many rows one allocation, and takes the next rows in the same memory. Touching fresh pages costs more than decoding.
type slab struct {
	chunks        [][]byte
	used          int
	free, scratch []byte
}

func (s *slab) keep(b []byte) []byte {
	const size = 256 << 10
	s.scratch = b[:0]
	if len(b) > size/8 {
		s.scratch = nil
		return slices.Clip(b)
	}
	if len(b) > len(s.free) {
		if s.used == len(s.chunks) {
			s.chunks = append(s.chunks, make([]byte, size))
		}
		s.free, s.used = s.chunks[s.used], s.used+1
	}
	kept := s.free[:len(b):len(b)]
	s.free = s.free[copy(kept, b):]
	return kept
}

// reset ends the life of all that was kept. If some is still in use, the memory is left to it.
func (s *slab) reset(inUse bool) {
	if inUse {
		s.chunks = nil
	}
	s.used, s.free = 0, nil
}

// unfit collects the columns in which a value had to be stored as null.
type unfit []string

func (u *unfit) row(slab *slab, d *postgres.Decoder, tuple [][]byte) schema.Row {
	row, column := d.Append(slab.scratch, tuple)
	if column != "" && !slices.Contains(*u, column) {
		*u = append(*u, column)
	}
	return slab.keep(row)
}

func (u unfit) notices() (notices []lakefmt.Notice) {
	for _, column := range u {
		notices = append(notices, lakefmt.Notice{Code: "value-unfit", Subject: column, Urgent: true, Message: fmt.Sprintf(
			"column %.80q has had a value that its type cannot hold here, such as a decimal's NaN or an array of two dimensions, and is null in those rows. "+
				"To keep every value as text, declare it a string under columns in the tables file, and start the sync again", column)})
	}
	return notices
}

// letter stands for a change that the table sets aside. The source still has the row, so no copy of it is kept.
var letter = []byte("Mend the cause, run cdclake check --repair, and discard this letter.")

func weight(e *lakefmt.Event) int64 {
	size := int(unsafe.Sizeof(*e)+unsafe.Sizeof(origin{})) + len(e.Row) + len(e.Source)
	if e.Keyless != nil {
		size += int(unsafe.Sizeof(*e.Keyless)) + len(e.Keyless.Before)
	}
	return int64(size)
}

func (s *session) decode(ctx context.Context, chunk postgres.Chunk) error {
	for m, err := range chunk.Messages() {
		if err == nil {
			err = s.take(ctx, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) take(ctx context.Context, message postgres.Message) (err error) {
	switch m := message.Message.(type) {
	case nil:
		if s.open.Commit == 0 {
			s.position = max(s.position, message.At)
		}
	case *pglogrepl.BeginMessage:
		s.open, s.openTime, s.openBytes = origin{place: place{Commit: m.FinalLSN}, xid: m.Xid}, m.CommitTime, 0
	case *pglogrepl.CommitMessage:
		s.open, s.openBytes, s.lastTime, s.position = origin{}, 0, m.CommitTime, max(s.position, m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		s.addRelation(m)
	case *postgres.RowMessage:
		return s.change(ctx, message.At, m.RelationID, m.Old, m.New)
	case *pglogrepl.TruncateMessage:
		for i := 0; err == nil && i < len(m.RelationIDs); i++ {
			err = s.change(ctx, message.At, m.RelationIDs[i], nil, nil)
		}
	}
	return err
}

// change queues an insert, an update, a delete or, with neither tuple, a truncate.
func (s *session) change(ctx context.Context, at postgres.LSN, oid uint32, before, after *pglogrepl.TupleData) error {
	s.open.Ordinal++
	r, err := s.relationOf(ctx, oid)
	if r == nil {
		return err
	}
	t, from := r.table, s.open
	e := lakefmt.Event{
		Shape: r.decoder.Shape, Source: s.sourceOf(at), Raw: letter,
		Position: lakefmt.Position{Time: s.openTime.UnixMilli()}, Place: lakefmt.Place{Record: int(from.Ordinal)},
	}
	s.report.Changes++
	s.old, _ = values(s.old[:0], before, nil)
	var missing []int
	s.row, missing = values(s.row[:0], after, s.old)
	switch {
	case after == nil && before == nil:
		e.Kind = lakefmt.Truncate
	case after == nil:
		e.Kind, e.Row = lakefmt.Delete, t.unfit.row(&s.slab, r.decoder, s.old)
	default:
		e.Row = t.unfit.row(&s.slab, r.decoder, s.row)
		if missing != nil {
			e.Unavailable, e.Large = r.decoder.Columns(missing), true
		}
	}
	switch {
	case after == nil || before == nil:
	case len(r.key) == 0:
		e.Keyless = &lakefmt.Keyless{BeforeShape: e.Shape, Before: t.unfit.row(&s.slab, r.decoder, s.old)}
	case slices.ContainsFunc(r.key, func(i int) bool { return !bytes.Equal(s.old[i], s.row[i]) }):
		// The table finds the values that the new row lacks by the position which it shares with the delete.
		e.Position.Log = uint64(from.Commit)
		gone := e
		gone.Kind, gone.Rekey, gone.Row, gone.Unavailable = lakefmt.Delete, true, t.unfit.row(&s.slab, r.decoder, s.old), nil
		s.enqueue(t, &gone, from)
		e.Fresh = true
		for i := 0; missing != nil && i < len(copyKey(t.config)); i++ {
			from.moved = append(from.moved, string(s.row[r.key[i]]))
		}
	}
	s.enqueue(t, &e, from)
	return nil
}

// relationOf returns nil for a change that is to be skipped.
func (s *session) relationOf(ctx context.Context, oid uint32) (*relation, error) {
	r := s.relations[oid]
	if r == nil {
		return nil, fmt.Errorf("the server sent a change of table %d without describing it", oid)
	}
	// What is sent again may have older columns, which must not count as DDL.
	if t := s.tables[r.path]; uint64(s.open.Commit) < s.source.Cursor || !r.bound && t != nil && t.has(s.open.place) {
		return nil, nil
	}
	if !r.bound {
		if err := s.bind(ctx, r); err != nil {
			return nil, err
		}
	}
	if r.table == nil || !r.table.follows() || r.table.has(s.open.place) {
		return nil, nil
	}
	return r, nil
}

func (s *session) enqueue(t *table, e *lakefmt.Event, from origin) {
	t.queue.events, t.queue.origin = append(t.queue.events, *e), append(t.queue.origin, from)
	s.buffered += weight(e)
	s.openBytes += weight(e)
}

// values lists a tuple's, in which a null is nil. It takes a large value that has not changed from the old row, or else reports it missing.
func values(into [][]byte, tuple *pglogrepl.TupleData, old [][]byte) (_ [][]byte, missing []int) {
	if tuple == nil {
		return into, nil
	}
	for i, column := range tuple.Columns {
		value := column.Data
		if column.DataType == pglogrepl.TupleDataTypeToast && i < len(old) {
			value = old[i]
		}
		if column.DataType == pglogrepl.TupleDataTypeToast && value == nil {
			missing = append(missing, i)
		}
		into = append(into, value)
	}
	return into, missing
}

// sourceOf returns what the feed tells of a change, under Debezium's names.
func (s *session) sourceOf(at postgres.LSN) []byte {
	b := strconv.AppendInt(append(s.slab.scratch, `{"ts_ms":`...), s.openTime.UnixMilli(), 10)
	b = strconv.AppendUint(append(b, `,"txId":`...), uint64(s.open.xid), 10)
	b = strconv.AppendUint(append(b, `,"lsn":`...), uint64(at), 10)
	return s.slab.keep(append(b, '}'))
}
