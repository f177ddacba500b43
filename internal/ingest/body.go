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
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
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
	answer, _, err := s.text(ctx, req, &chunk{text: text, form: formOf(req, body.ContentType), final: true, whole: true})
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

var errMemoryFull = lakefmt.Errorf(lakefmt.ErrRetry, "other requests fill the memory: send this one again, or raise LAKE_MEMORY")

// reservation is the part of the service's bodyBytes that one body holds.
type reservation struct {
	service *Service
	size    int64
	// overdrawn means that it holds the service's overdraft.
	overdrawn bool
	// loan holds the body's memory, if it came from the pool.
	loan *spare.Loan
}

func (r *reservation) release() {
	if r.loan != nil {
		returnLater(r.loan)
	}
	r.service.bodyBytes.Release(r.size)
	if r.overdrawn {
		r.service.overdraft.Release(1)
	}
}

// grow waits until the reservation has a size. If bodies waited for more memory while holding some,
// they could deadlock. So a body that cannot grow at once queues for the overdraft, which lets
// one body at a time go past the budget.
func (r *reservation) grow(ctx context.Context, size int64) error {
	bodyBytes, overdraft := r.service.bodyBytes, r.service.overdraft
	switch {
	case r.overdrawn:
		return nil
	case r.size == 0:
		if bodyBytes.Acquire(ctx, size) != nil {
			return errMemoryFull
		}
	case !bodyBytes.TryAcquire(size - r.size):
		if overdraft.Acquire(ctx, 1) != nil {
			return errMemoryFull
		}
		// Memory may have come free meanwhile.
		if r.overdrawn = !bodyBytes.TryAcquire(size - r.size); r.overdrawn {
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
	// Asking for one byte more than the known length finds the end within the first block.
	for size := max(body.Length+1, smallest); ; size = min(total, largest) {
		size = min(size, limit+1-total)
		if err := r.grow(ctx, min(total+size, limit)); err != nil {
			return nil, err
		}
		var loan *spare.Loan
		// Blocks that are joined must be free to go at once, so only a first one is borrowed.
		if total == 0 && size >= minPooledBody {
			r.loan = new(spare.Loan)
			loan = r.loan
		}
		block, err := fill(reader, spare.Bytes.Make(loan, int(size))[:0], int(size))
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

// chunk is a part of a text. It starts at the start of a record.
type chunk struct {
	text []byte
	form form
	// final means that nothing follows, and whole that all of it must go into one batch.
	final, whole bool
	splitter     framing.Splitter
	// before counts the records of earlier chunks.
	before int
}

// text ingests the records of a chunk as one batch, and returns the text that is left.
func (s *Service) text(ctx context.Context, req Request, p *chunk) (answer Answer, rest []byte, err error) {
	records, rest, byLines := p.splitter.Lines(p.text, p.final, s.maxRecords)
	for ; ; byLines = false {
		if !byLines {
			if records, rest, err = p.splitter.Split(p.text, p.final, s.maxRecords); err != nil {
				return newAnswer(), nil, err
			}
		}
		if p.whole && len(rest) > 0 {
			return newAnswer(), nil, tooLarge("there are more than %d records for one commit: send them in parts, or raise LAKE_MEMORY", s.maxRecords)
		}
		in := input{count: len(records), byLines: byLines}
		in.read = func(d *decoder, i int) { d.text(records[i], p.form, lakefmt.Place{Record: p.before + i + 1}) }
		if req.IdempotencyKey != "" {
			in.digest = xxhash.Sum64(p.text[:len(p.text)-len(rest)])
		}
		if answer, err = s.run(ctx, req, in); !errors.Is(err, errNotLines) {
			return answer, rest, err
		}
	}
}
