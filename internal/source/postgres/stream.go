package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// Stream is a connection for logical replication. One goroutine may Receive while another Acknowledges.
type Stream struct {
	pglogrepl.IdentifySystemResult
	conn   *pgconn.PgConn
	siphon *siphon
}

// Replicate connects, and asks the server who it is.
func (db *DB) Replicate(ctx context.Context) (*Stream, error) {
	config := &db.pool.Config().ConnConfig.Config
	config.RuntimeParams["replication"], config.RuntimeParams["wal_sender_timeout"] = "database", "60s"
	addSiphon(config)
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("connect for replication, which needs a free place among max_wal_senders and no pooler in between: %w", err)
	}
	s := &Stream{conn: conn, siphon: siphonOf(conn)}
	if s.IdentifySystemResult, err = pglogrepl.IdentifySystem(ctx, conn); err != nil {
		s.Close()
		return nil, fmt.Errorf("identify the server: %w", err)
	}
	return s, nil
}

// Start takes the slot, and reads from where it was last acknowledged. It fails with InUse if the slot has a reader.
func (s *Stream) Start(ctx context.Context, slot string, p Publications) error {
	s.siphon.open = true
	return pglogrepl.StartReplication(ctx, s.conn, slot, 0, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", fmt.Sprintf("publication_names '%s,%s'", p.All, p.Inserts)},
	})
}

// Close also ends a Receive.
func (s *Stream) Close() { _ = s.conn.Conn().Close() }

// Acknowledge lets the server drop the log before a position, and asks it how far it has read.
func (s *Stream) Acknowledge(ctx context.Context, stored LSN) error {
	return pglogrepl.SendStandbyStatusUpdate(ctx, s.conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: stored, WALFlushPosition: stored, ReplyRequested: true})
}

// End asks the server to stop, which it does once it has taken every acknowledgement. Receive then fails with io.EOF.
func (s *Stream) End() error {
	done, _ := new(pgproto3.CopyDone).Encode(nil) // It has no content to fail on.
	_, err := s.conn.Conn().Write(done)
	return err
}

// Chunk is some of the server's messages, each after its length.
type Chunk []byte

const (
	chunkSize = 256 << 10
	// gather is how long messages pile up between reads. The server sends each by itself, and waking for each costs more than decoding it.
	gather = time.Millisecond
)

// Receive waits for a message, and returns it with those that have come meanwhile.
func (s *Stream) Receive() (chunk Chunk, _ error) {
	frontend := s.conn.Frontend()
	buffered := func() bool { return frontend.ReadBufferLen()+s.siphon.in.Buffered() > 0 }
	if !buffered() {
		time.Sleep(gather)
	}
	for len(chunk) == 0 || len(chunk) < chunkSize && buffered() {
		message, err := frontend.Receive()
		if err != nil {
			return nil, err
		}
		switch message := message.(type) {
		case *pgproto3.CopyData:
			data := s.siphon.take()
			if data == nil {
				data = message.Data
			}
			chunk = paging.Append(binary.BigEndian.AppendUint32(chunk, uint32(len(data))), data)
		case *pgproto3.ErrorResponse:
			return nil, pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CommandComplete:
			return nil, io.EOF
		}
	}
	return chunk, nil
}

// Message is one of pgoutput's, at a position in the log. With no Message, it says that the server has read that far.
type Message struct {
	pglogrepl.Message
	At LSN
}

// Messages parses the chunk. An error is the last item.
func (c Chunk) Messages() iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for rest := c; len(rest) > 0; {
			end := 4 + binary.BigEndian.Uint32(rest)
			m, err := parse(rest[4:end])
			if !yield(m, err) || err != nil {
				return
			}
			rest = rest[end:]
		}
	}
}

func parse(data []byte) (m Message, err error) {
	switch data[0] {
	case pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		return Message{At: keepalive.ServerWALEnd}, err
	case pglogrepl.XLogDataByteID:
		record, err := pglogrepl.ParseXLogData(data[1:])
		if err == nil {
			m.Message, err = parseOutput(record.WALData)
		}
		return Message{m.Message, record.WALStart}, err
	}
	return m, errors.New("the server sent a message that is not of logical replication")
}
