package postgres

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

func TestTheSiphonPairsEachLargeBodyWithItsMessage(t *testing.T) {
	const large = 20_000
	paging.Above(large)
	defer paging.Above(0)
	r := rand.New(rand.NewPCG(1, 2))
	var wire []byte
	sent := make([][]byte, 200)
	for i := range sent {
		sent[i] = bytes.Repeat([]byte{byte(i)}, 1+r.IntN([]int{10, large / 2, 3 * large}[r.IntN(3)]))
		wire, _ = (&pgproto3.CopyData{Data: sent[i]}).Encode(wire)
	}
	for name, deliver := range map[string]func(io.Reader) io.Reader{"in halves": iotest.HalfReader, "by bytes": iotest.OneByteReader, "with the end": iotest.DataErrReader} {
		s := &siphon{in: bufio.NewReader(deliver(bytes.NewReader(wire))), open: true}
		frontend := pgproto3.NewFrontend(s, io.Discard)
		for i, want := range sent {
			message, err := frontend.Receive()
			if err != nil {
				t.Fatalf("%s, message %d: %v", name, i, err)
			}
			passed, taken := message.(*pgproto3.CopyData).Data, s.take()
			if len(passed) > large || !bytes.Equal(append(taken, passed...), want) {
				t.Fatalf("%s, of the %d bytes of message %d, %d are passed on and %d taken", name, len(want), i, len(passed), len(taken))
			}
		}
	}
}
