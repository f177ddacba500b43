package ingest

import (
	"context"
	"errors"
	"io"
	"mime"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Body ingests a body. Tables commit independently, so an error may come with commits.
func (s *Service) Body(ctx context.Context, req Request, body Body) (Answer, error) {
	req, err := s.checked(req)
	if err != nil {
		return newAnswer(), err
	}
	if body.Length > s.maxBody {
		return newAnswer(), s.errBodyTooLarge()
	}
	held := reservation{service: s}
	defer held.release()
	text, err := held.read(ctx, body)
	if err != nil {
		return newAnswer(), err
	}
	defer spareBodies.give(text)
	answer, _, err := s.text(ctx, req, &piece{text: text, form: formOf(req, body.ContentType), final: true, whole: true})
	return answer, err
}

func (s *Service) errBodyTooLarge() error {
	return tooLarge("the body is over %s once decompressed, which is a quarter of LAKE_MEMORY: send it in parts, or raise that setting",
		humanize.IBytes(uint64(s.maxBody)))
}

func formOf(req Request, contentType string) form {
	f := form{asText, req.Input == inputRows, req.operation() == lakefmt.OpDelete}
	switch media, _, _ := mime.ParseMediaType(contentType); media {
	case "application/vnd.kafka.json.v2+json":
		f.as = asKafkaJSON
	case "application/vnd.kafka.binary.v2+json":
		f.as = asKafkaBinary
	}
	return f
}

var errNoRoom = lakefmt.Errorf(lakefmt.ErrRetry, "other requests fill the memory: send this one again, or raise LAKE_MEMORY")

// reservation is the room that one body holds.
type reservation struct {
	service *Service
	size    int64
	// overdrawn means that it holds the service's overdraft.
	overdrawn bool
}

func (r *reservation) release() {
	r.service.room.Release(r.size)
	if r.overdrawn {
		r.service.overdraft.Release(1)
	}
}

// grow waits until the body may have a size. Bodies that waited for more room while holding some
// could block each other for ever, so they queue for the overdraft, with which one at a time goes on.
func (r *reservation) grow(ctx context.Context, size int64) error {
	room, overdraft := r.service.room, r.service.overdraft
	switch {
	case r.overdrawn:
		return nil
	case r.size == 0:
		if room.Acquire(ctx, size) != nil {
			return errNoRoom
		}
	case !room.TryAcquire(size - r.size):
		if overdraft.Acquire(ctx, 1) != nil {
			return errNoRoom
		}
		// Room may have come free meanwhile.
		if r.overdrawn = !room.TryAcquire(size - r.size); r.overdrawn {
			return nil
		}
		overdraft.Release(1)
	}
	r.size = size
	return nil
}

// read returns a body's text. It fills blocks and joins them at the end, since
// a buffer that grew by copying would take several times the limit to reach it.
func (r *reservation) read(ctx context.Context, body Body) ([]byte, error) {
	reader, err := framing.Open(body.Reader, body.Encoding)
	if err != nil {
		return nil, err
	}
	const smallest, largest = 32 << 10, 4 << 20
	var blocks [][]byte
	limit, total := r.service.maxBody, int64(0)
	// One byte to spare finds the end of a body whose length is known.
	for size := max(body.Length+1, smallest); ; size = min(total, largest) {
		size = min(size, limit+1-total)
		if err := r.grow(ctx, min(total+size, limit)); err != nil {
			return nil, err
		}
		block, err := fill(reader, spareBodies.take(int(size))[:0], int(size))
		blocks, total = append(blocks, block), total+int64(len(block))
		switch {
		case total > limit:
			return nil, r.service.errBodyTooLarge()
		case errors.Is(err, io.EOF):
			return join(blocks, total), nil
		case err != nil:
			return nil, framing.Unreadable(err)
		}
	}
}

// fill reads until the buffer has a size. Unlike io.ReadFull, it tells the end of the input from one that was cut short.
func fill(r io.Reader, buffer []byte, size int) (_ []byte, err error) {
	for len(buffer) < size && err == nil {
		var n int
		n, err = r.Read(buffer[len(buffer):size])
		buffer = buffer[:len(buffer)+n]
	}
	return buffer, err
}

func join(blocks [][]byte, total int64) []byte {
	if len(blocks) == 1 {
		return blocks[0]
	}
	text := make([]byte, 0, total)
	for i := range blocks {
		text, blocks[i] = append(text, blocks[i]...), nil
	}
	return text
}

// piece is some of a text, which starts at the start of a record.
type piece struct {
	text []byte
	form form
	// final means that nothing follows, and whole that all of it must go into one batch.
	final, whole bool
	splitter     framing.Splitter
	// before counts the records of earlier pieces.
	before int
}

// text ingests the records of a piece as one batch, and returns the text that is left.
func (s *Service) text(ctx context.Context, req Request, p *piece) (answer Answer, rest []byte, err error) {
	records, rest, guessed := p.splitter.Lines(p.text, p.final, s.maxRecords)
	for ; ; guessed = false {
		if !guessed {
			if records, rest, err = p.splitter.Split(p.text, p.final, s.maxRecords); err != nil {
				return newAnswer(), nil, err
			}
		}
		if p.whole && len(rest) > 0 {
			return newAnswer(), nil, tooLarge("there are more than %d records for one commit: send them in parts, or raise LAKE_MEMORY", s.maxRecords)
		}
		in := input{count: len(records), guessed: guessed}
		in.read = func(d *decoder, i int) { d.text(records[i], p.form, lakefmt.Place{Record: p.before + i + 1}) }
		if req.IdempotencyKey != "" {
			in.digest = xxhash.Sum64(p.text[:len(p.text)-len(rest)])
		}
		if answer, err = s.run(ctx, req, in); !errors.Is(err, errBadGuess) {
			return answer, rest, err
		}
	}
}
