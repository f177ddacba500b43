package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// A siphon lies between a connection and pgx, which would hold a very large row in memory.
// It takes the body of such a message into a buffer on disk, and passes on an empty message of the same kind.
type siphon struct {
	in *bufio.Reader
	// open is set by whoever will call take after each row.
	open bool
	// left counts what pgx has yet to read of an ordinary message, and stub is that of an empty one.
	left       int
	stub, body []byte
}

// A header is a message's kind and its length, which counts its own four bytes.
const headerSize = 5

// stubs are a DataRow with no columns, and a CopyData with no data.
var stubs = map[byte]string{'D': "D\x00\x00\x00\x06\x00\x00", 'd': "d\x00\x00\x00\x04"}

// addSiphon is for the settings of one connection.
func addSiphon(config *pgconn.Config) {
	var s *siphon
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		s = &siphon{in: bufio.NewReaderSize(r, 64<<10)}
		return pgproto3.NewFrontend(s, w)
	}
	config.AfterConnect = func(_ context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()["siphon"] = s
		return nil
	}
}

func siphonOf(conn *pgconn.PgConn) *siphon {
	s, _ := conn.CustomData()["siphon"].(*siphon)
	return s
}

// take returns the body of the message that pgx has just given, or nil if that was whole.
func (s *siphon) take() (body []byte) {
	body, s.body = s.body, nil
	return body
}

// Read waits only if it has nothing to give.
func (s *siphon) Read(p []byte) (n int, err error) {
	for len(s.stub) == 0 && err == nil && n < len(p) && (n == 0 || s.in.Buffered() >= headerSize) {
		if s.left > 0 {
			var more int
			more, err = s.in.Read(p[n:min(len(p), n+s.left)])
			n, s.left = n+more, s.left-more
			continue
		}
		header, err := s.in.Peek(headerSize)
		if err != nil {
			return n, err
		}
		switch size := 1 + int(binary.BigEndian.Uint32(header[1:])); {
		case !s.open || !paging.IsLarge(size) || stubs[header[0]] == "":
			s.left = size
		case n > 0:
			// Once pgx asks again it has used all that came before, so the body belongs to its next message.
			return n, nil
		default:
			stub, message := stubs[header[0]], paging.Make(size)
			if _, err := io.ReadFull(s.in, message); err != nil {
				return 0, err
			}
			s.stub, s.body = []byte(stub), message[headerSize:]
		}
	}
	given := copy(p[n:], s.stub)
	s.stub = s.stub[given:]
	return n + given, err
}
