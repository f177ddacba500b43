package ingest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

const (
	// loadBatch is how much of a long input goes into one commit.
	loadBatch = 32 << 20
	// loadPause is how long the records from a slow pipe wait for more.
	loadPause = time.Second
)

// Load ingests inputs of any length in batches, and calls progress with the running total after each.
// An overwrite is one commit, so its inputs together must fit the limit of a body. On an error, Load returns
// the total of the batches before it, and the index of the input at fault, or -1.
func (s *Service) Load(ctx context.Context, req Request, inputs []io.Reader, progress func(Answer)) (_ Answer, failed int, err error) {
	total := newAnswer()
	if req, err = s.checked(req); err != nil {
		return total, -1, err
	}
	if req.overwrites() {
		var texts []io.Reader
		for i, r := range inputs {
			if r, err = framing.Open(r, ""); err != nil {
				return total, i, err
			}
			texts = append(texts, r, strings.NewReader("\n"))
		}
		total, err = s.Body(ctx, req, Body{Reader: io.MultiReader(texts...)})
		return total, -1, err
	}
	for i, r := range inputs {
		if err := s.load(ctx, req, r, &total, progress); err != nil {
			return total, i, err
		}
	}
	return total, -1, nil
}

func (s *Service) load(ctx context.Context, req Request, r io.Reader, total *Answer, progress func(Answer)) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// With an idempotency key, the same input must always give the same batches.
	buffers := s.lake.Account().OpenLasting(account.Receiving)
	defer buffers.Close()
	in, size := newReadAhead(ctx, r, req.IdempotencyKey == "", buffers), int(min(loadBatch, s.body.Bytes/4))
	p := chunk{form: formOf(req, "")}
	for batch := req; !p.final || len(p.text) > 0; {
		if p.text, p.final, err = in.more(ctx, p.text, size); err != nil {
			return err
		}
		if req.IdempotencyKey != "" {
			batch.IdempotencyKey = fmt.Sprintf("%s/%d", req.IdempotencyKey, total.Received)
		}
		receiving, leave := s.lake.Account().Enter(ctx, account.Receiving)
		account.From(receiving).Count(int64(cap(p.text)))
		answer, rest, err := s.text(receiving, batch, &p)
		leave()
		total.Add(answer)
		if err != nil {
			return err
		}
		if answer.Received == 0 && len(rest) > maxRecordSize {
			return tooLarge("record %d is %w", p.before+1, errRecordTooLarge)
		}
		p.text, p.before = p.text[:copy(p.text, rest)], p.before+answer.Received
		progress(*total)
	}
	return nil
}

// readAhead reads on its own goroutine, so that decompression overlaps commits and a pause in a pipe can be noticed.
type readAhead struct {
	// err is set before blocks closes.
	blocks       chan []byte
	err          error
	flushOnPause bool
}

// newReadAhead starts a goroutine that ends with the input, or with its first read after ctx is done.
// It tells the share what it holds.
func newReadAhead(ctx context.Context, r io.Reader, flushOnPause bool, share *account.Share) *readAhead {
	const bufferSize = 1 << 20
	bytesAhead := int(min(max(share.Window(), bufferSize), 16<<20))
	share.Count(int64(bytesAhead))
	// A batch ends at the end of a block. Full blocks make that independent of how the input arrives.
	blockSize, read := 256<<10, framing.Fill
	if flushOnPause {
		blockSize, read = 4<<10, readOnce
	}
	ahead := &readAhead{blocks: make(chan []byte, bytesAhead/blockSize), flushOnPause: flushOnPause}
	go func() {
		defer close(ahead.blocks)
		buffered := bufio.NewReader(r)
		window := framing.Window(buffered)
		if r, ahead.err = framing.Open(buffered, ""); ahead.err != nil {
			return
		}
		for buffer := []byte(nil); ahead.err == nil; {
			if len(buffer) < blockSize {
				buffer = make([]byte, bufferSize)
			}
			block, err := read(r, buffer[:0], blockSize)
			// A decompressor fills its window as the text comes.
			share.Count(min(window, int64(len(block))))
			window, ahead.err = max(window-int64(len(block)), 0), err
			if err != nil && !errors.Is(err, io.EOF) {
				ahead.err = framing.Unreadable(err)
			}
			select {
			case ahead.blocks <- block:
				buffer = buffer[len(block):]
			case <-ctx.Done():
				ahead.err = ctx.Err()
			}
		}
	}()
	return ahead
}

// readOnce is framing.Fill with a single read, which does not wait for a pipe to give more.
func readOnce(r io.Reader, buffer []byte, size int) ([]byte, error) {
	n, err := r.Read(buffer[:size])
	return buffer[:n], err
}

// more appends input to text until it holds a batch, or the input pauses or ends. If text is
// already long, as with one huge record, more doubles it, so that it is rescanned only a few times.
func (ahead *readAhead) more(ctx context.Context, text []byte, batch int) (_ []byte, final bool, err error) {
	var pause <-chan time.Time
	for goal := max(batch, min(2*len(text), maxRecordSize+1)); len(text) < goal; {
		select {
		case block, open := <-ahead.blocks:
			if !open && errors.Is(ahead.err, io.EOF) {
				return text, true, nil
			} else if !open {
				return nil, false, ahead.err
			}
			// A long input gets a whole batch's memory at once, since append would copy it many times over.
			switch room := goal - len(text) + len(block); {
			case len(text) <= 1<<20 || len(text)+len(block) <= cap(text):
			case goal > batch:
				text = paging.Grow(text, room)
			default:
				text = slices.Grow(text, room)
			}
			text = append(text, block...)
			if pause == nil && ahead.flushOnPause {
				pause = time.After(loadPause)
			}
		case <-pause:
			return text, false, nil
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
	return text, false, nil
}
