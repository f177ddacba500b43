package cdcquery

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

const (
	// An answer stops reading once its client has left a chunk unread for so long. A page then ends with its cursor.
	pageStall = 5 * time.Second
	// maxStall is when the connection is broken. That is the last resort, since the gateway hides it from the client.
	maxStall = time.Minute
)

// body sends a long answer in chunks, and commits to its status and header only with the first.
type body struct {
	to      http.ResponseWriter
	header  http.Header
	buf     []byte
	started bool
	// chunkSize is how much is gathered before it is sent. An error within the first chunk still gets its own status.
	chunkSize int
	// count tells the account of the buffers.
	count func()
	// giveUp is called after pageStall. It must make the reader stop, and so let go of its memory.
	giveUp func()
	// stalled, if set, yields the outcome of a write that outlasted pageStall. Meanwhile the rest gathers in buf.
	stalled <-chan error
}

// newBody returns the body of a call's answer. There is at most one.
func (c *call) newBody(header http.Header, giveUp func()) *body {
	c.out = &body{to: c.w, header: header, giveUp: giveUp, chunkSize: c.chunkSize, count: func() {}}
	return c.out
}

// Write implements [io.Writer].
func (b *body) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, b.chunkSize) {
		b.buf = append(b.buf, part...)
		if err := b.spill(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// spill sends what is gathered, if that makes a chunk.
func (b *body) spill() error {
	if len(b.buf) < b.chunkSize {
		return nil
	}
	return b.send(false)
}

// send waits for the client for at most pageStall.
func (b *body) send(flush bool) error {
	if b.stalled != nil {
		return nil
	}
	b.start()
	b.count()
	chunk, written := b.buf, make(chan error, 1)
	go func() { written <- b.write(chunk, flush) }()
	select {
	case err := <-written:
		b.buf = chunk[:0]
		return err
	case <-time.After(pageStall):
		b.buf, b.stalled = nil, written
		b.giveUp()
		return nil
	}
}

// finish sends the rest, for as long as the client takes some of it within maxStall.
func (b *body) finish(flush bool) error {
	b.start()
	_ = b.await() // the next write fails too
	return b.write(b.buf, flush)
}

// await returns once no write is under way.
func (b *body) await() (err error) {
	if b != nil && b.stalled != nil {
		err, b.stalled = <-b.stalled, nil
	}
	return err
}

func (b *body) start() {
	if !b.started {
		maps.Copy(b.to.Header(), b.header)
		b.started = true
	}
}

func (b *body) write(p []byte, flush bool) error {
	connection := http.NewResponseController(b.to)
	for part := range slices.Chunk(p, 2*b.chunkSize) {
		_ = connection.SetWriteDeadline(time.Now().Add(maxStall)) // not every writer has one
		if _, err := b.to.Write(part); err != nil {
			return hungUp(err)
		}
	}
	if flush {
		return hungUp(connection.Flush())
	}
	return nil
}

// hungUp marks a failure to write as the caller's doing.
func hungUp(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", context.Canceled, err)
}
