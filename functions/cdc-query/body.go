package cdcquery

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"
)

const (
	// chunkSize is how much is gathered before it is sent. An error within the first chunk still gets its own status.
	chunkSize = 256 << 10
	// maxStall is how long a client may leave a chunk unread.
	maxStall = time.Minute
)

// body sends a long answer in chunks, and commits to its status and header only with the first.
type body struct {
	to      http.ResponseWriter
	header  http.Header
	buf     []byte
	started bool
}

// Write implements [io.Writer].
func (b *body) Write(p []byte) (int, error) {
	if b.started && len(p) >= chunkSize/2 {
		// It is too large to be worth copying.
		if err := b.send(); err != nil {
			return 0, err
		}
		n, err := b.to.Write(p)
		return n, hungUp(err)
	}
	b.buf = append(b.buf, p...)
	return len(p), b.spill()
}

// spill sends what is gathered, if that makes a chunk.
func (b *body) spill() error {
	if len(b.buf) < chunkSize {
		return nil
	}
	return b.send()
}

func (b *body) send() error {
	if !b.started {
		maps.Copy(b.to.Header(), b.header)
		b.started = true
	}
	_ = http.NewResponseController(b.to).SetWriteDeadline(time.Now().Add(maxStall)) // not every writer has one
	_, err := b.to.Write(b.buf)
	b.buf = b.buf[:0]
	return hungUp(err)
}

// hungUp marks a failure to write as the caller's doing.
func hungUp(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", context.Canceled, err)
}
