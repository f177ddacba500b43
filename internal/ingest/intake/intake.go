// Package intake brings bodies into memory, within a budget that they share.
//
// A body is first received as it was sent, and only then decompressed. So all that depends on
// its client is the first step, which moves to a temporary file if it takes long.
package intake

import (
	"context"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/cdclake/cdclake/internal/source/framing"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// ErrFull means that a request's time ran out while it waited for memory.
var ErrFull = lakefmt.Errorf(lakefmt.ErrRetry, "other requests fill the memory: send this one again, or raise LAKE_MEMORY")

// Budget is the memory of the bodies in flight. It is safe for concurrent use.
type Budget struct {
	limit    int64
	tooLarge error
	bytes    *semaphore.Weighted
	// overdraft lets one body at a time go past bytes.
	overdraft *semaphore.Weighted
}

// New returns a budget of total bytes. A body of over limit bytes, once decoded, fails with tooLarge.
func New(total, limit int64, tooLarge error) *Budget {
	return &Budget{limit: limit, tooLarge: tooLarge, bytes: semaphore.NewWeighted(total), overdraft: semaphore.NewWeighted(1)}
}

// Source is a body as it is sent.
type Source struct {
	Reader io.Reader
	// Length is the announced number of bytes, if it is above zero.
	Length int64
	// Encoding is as in HTTP's Content-Encoding.
	Encoding string
	// Binary takes the bytes as they are, whatever their first ones suggest.
	Binary bool
}

// Read returns a body's UTF-8 text, which is valid until release is called. After an error nothing is held.
func (b *Budget) Read(ctx context.Context, source Source) (text []byte, release func(), err error) {
	if source.Length > b.limit {
		return nil, nil, b.tooLarge
	}
	s := &share{Budget: b}
	defer func() {
		if release == nil {
			s.release()
		}
	}()
	if text, err = s.receive(ctx, source); err != nil {
		return nil, nil, err
	}
	if !source.Binary {
		if text, err = s.decode(ctx, text, source.Encoding); err != nil {
			return nil, nil, err
		}
	}
	if int64(len(text)) > b.limit {
		return nil, nil, b.tooLarge
	}
	return text, s.release, nil
}

// most is how many bytes a body that starts so may have. UTF-16 takes up to twice those of its text.
func (b *Budget) most(start []byte) int64 {
	if framing.IsPlain(start) {
		return b.limit
	}
	return 2*b.limit + 2
}

// share is the part of the budget that one body holds.
type share struct {
	*Budget
	size int64
	// overdrawn means that it holds the overdraft.
	overdrawn bool
	// loan holds the body's memory, if it came from the pool.
	loan *spare.Loan
}

// minPooled is the size below which a buffer is as cheap to allocate.
const minPooled = 256 << 10

// borrow returns an empty buffer, which stays in memory until the share is released.
func (s *share) borrow(size int64) []byte {
	if size < minPooled {
		return make([]byte, 0, size)
	}
	if s.loan == nil {
		s.loan = new(spare.Loan)
	}
	return spare.Bytes.Make(s.loan, int(size))[:0]
}

func (s *share) release() {
	if s.loan != nil {
		// The answer need not wait while megabytes are zeroed, and nothing else uses them.
		go s.loan.Return()
	}
	s.bytes.Release(s.size)
	if s.overdrawn {
		s.overdraft.Release(1)
	}
	*s = share{Budget: s.Budget}
}

// grow waits until the share has a size. If bodies waited for more memory while holding some,
// they could deadlock. So a body that cannot grow at once queues for the overdraft.
func (s *share) grow(ctx context.Context, size int64) error {
	size = min(size, s.limit)
	switch {
	case s.overdrawn || size <= s.size:
		return nil
	case s.size == 0:
		if s.bytes.Acquire(ctx, size) != nil {
			return ErrFull
		}
	case !s.bytes.TryAcquire(size - s.size):
		if s.overdraft.Acquire(ctx, 1) != nil {
			return ErrFull
		}
		// Memory may have come free meanwhile.
		if s.overdrawn = !s.bytes.TryAcquire(size - s.size); s.overdrawn {
			return nil
		}
		s.overdraft.Release(1)
	}
	s.size = size
	return nil
}

// Blocks are joined at the end, since a buffer that grew by copying would take several times the limit to reach it.
const smallestBlock, largestBlock = 32 << 10, 4 << 20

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
