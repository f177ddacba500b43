package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cdclake/cdclake/internal/source/framing"
)

const (
	// loadBatch is how much of a long input goes into one commit.
	loadBatch = 32 << 20
	// loadPause is how long the records from a slow pipe wait for more.
	loadPause = time.Second
)

// Load ingests inputs of any length in batches, and tells progress the sum of the answers after each.
// An overwrite is one commit, so its inputs together have the limit of a body. With an error come
// the answer to the batches before it, and the index of the input that it concerns, or -1.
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
	in := newReadAhead(ctx, r, req.IdempotencyKey == "")
	p := piece{form: formOf(req, "")}
	for batch := req; !p.final || len(p.text) > 0; {
		if p.text, p.final, err = in.more(ctx, p.text, int(min(loadBatch, s.maxBody/4))); err != nil {
			return err
		}
		if req.IdempotencyKey != "" {
			batch.IdempotencyKey = fmt.Sprintf("%s/%d", req.IdempotencyKey, total.Received)
		}
		answer, rest, err := s.text(ctx, batch, &p)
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
	blocks    chan []byte
	err       error
	impatient bool
}

// newReadAhead starts a goroutine that ends with the input, or with its first read after ctx is done.
func newReadAhead(ctx context.Context, r io.Reader, impatient bool) *readAhead {
	const blockSize, blocksAhead = 1 << 20, 64
	ahead := &readAhead{blocks: make(chan []byte, blocksAhead), impatient: impatient}
	go func() {
		defer close(ahead.blocks)
		if r, ahead.err = framing.Open(r, ""); ahead.err != nil {
			return
		}
		for block := []byte(nil); ahead.err == nil; {
			if len(block) == 0 {
				block = make([]byte, blockSize)
			}
			n, err := r.Read(block[:min(len(block), blockSize/4)])
			ahead.err = err
			if err != nil && !errors.Is(err, io.EOF) {
				ahead.err = framing.Unreadable(err)
			}
			select {
			case ahead.blocks <- block[:n]:
				block = block[n:]
			case <-ctx.Done():
				ahead.err = ctx.Err()
			}
		}
	}()
	return ahead
}

// more appends to text until it has a batch's worth, or twice what it had, or the input pauses or ends.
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
			text = append(text, block...)
			if pause == nil && ahead.impatient {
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
