package intake

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// patience is how long a body that is still arriving may hold memory.
const patience = 2 * time.Second

// chunk is all that a client holds while it is waited for.
type chunk [64 << 10]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// receive returns a body as it was sent.
func (l Limit) receive(ctx context.Context, source Source) (body, error) {
	buffer, _ := chunks.Get().(*chunk)
	defer chunks.Put(buffer)
	share := account.From(ctx)
	start, err := framing.Fill(source.Reader, buffer[:0], len(buffer))
	if size := int64(len(start)); errors.Is(err, io.EOF) {
		share.Count(size)
		return body{bytes.Clone(start), func() { share.Drop(size) }}, nil
	} else if err != nil {
		return body{}, framing.Unreadable(err)
	}
	c := &collector{share: share}
	c.extend(max(source.Length, int64(len(start))))
	spilled := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(spilled)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.spill()
	})
	most := l.most(start)
	if err = c.add(start); err == nil {
		err = l.copy(c, source.Reader, buffer, most-int64(len(start)))
	}
	if !timer.Stop() {
		<-spilled
	}
	return c.finish(err)
}

// copy collects the rest of a reader, which may have so many bytes left.
func (l Limit) copy(c *collector, r io.Reader, buffer *chunk, left int64) error {
	for {
		data, ended := framing.Fill(r, buffer[:0], len(buffer))
		left -= int64(len(data))
		if left < 0 {
			return l.Passed
		}
		if err := c.add(data); err != nil || errors.Is(ended, io.EOF) {
			return err
		}
		if ended != nil {
			return framing.Unreadable(ended)
		}
	}
}
