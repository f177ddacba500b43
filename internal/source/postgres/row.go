package postgres

import (
	"encoding/binary"
	"errors"

	"github.com/jackc/pglogrepl"
)

// RowMessage is an insert, an update or a delete. Its values point into the chunk.
// It is parsed here because pglogrepl copies every value to the heap, however large.
type RowMessage struct {
	kind       pglogrepl.MessageType
	RelationID uint32
	// Old is nil if the server sent no old key or row, and New for a delete.
	Old, New *pglogrepl.TupleData
}

// Type implements [pglogrepl.Message].
func (m *RowMessage) Type() pglogrepl.MessageType { return m.kind }

var errMalformedRow = errors.New("the server sent a change that is malformed")

// parseOutput reads one of pgoutput's messages.
func parseOutput(data []byte) (pglogrepl.Message, error) {
	kind := pglogrepl.MessageType(data[0])
	if kind != pglogrepl.MessageTypeInsert && kind != pglogrepl.MessageTypeUpdate && kind != pglogrepl.MessageTypeDelete {
		return pglogrepl.Parse(data)
	}
	if len(data) <= 5 {
		return nil, errMalformedRow
	}
	m := &RowMessage{kind: kind, RelationID: binary.BigEndian.Uint32(data[1:])}
	for rest := data[5:]; len(rest) > 0; {
		tuple := &m.Old
		if rest[0] == 'N' {
			tuple = &m.New
		}
		if *tuple, rest = cutTuple(rest[1:]); *tuple == nil {
			return nil, errMalformedRow
		}
	}
	if (m.New == nil) != (kind == pglogrepl.MessageTypeDelete) {
		return nil, errMalformedRow
	}
	return m, nil
}

// cutTuple returns nil for a tuple that is cut short.
func cutTuple(data []byte) (_ *pglogrepl.TupleData, rest []byte) {
	if len(data) < 2 {
		return nil, nil
	}
	count, rest := binary.BigEndian.Uint16(data), data[2:]
	tuple, columns := &pglogrepl.TupleData{Columns: make([]*pglogrepl.TupleDataColumn, count)}, make([]pglogrepl.TupleDataColumn, count)
	for i := range columns {
		if len(rest) == 0 {
			return nil, nil
		}
		c := &columns[i]
		tuple.Columns[i], c.DataType, rest = c, rest[0], rest[1:]
		if c.DataType != pglogrepl.TupleDataTypeText {
			continue
		}
		if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
			return nil, nil
		}
		end := 4 + binary.BigEndian.Uint32(rest)
		c.Data, rest = rest[4:end:end], rest[end:]
	}
	return tuple, rest
}
