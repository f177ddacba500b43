package resolve

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// A commit's images are its rows before and after each change. They lie in the draft's arena, and so on the disk if need be.
// Still, a small request must not make gigabytes of them: it is refused past Limits.MaxImageBytes, or inputMultiple times its size.
const inputMultiple = 8

// bytesPerEvent is what an event takes beside its rows: its key's state, its change, its index item and its place in a file.
// A row that a truncate removes takes bytesPerKey.
const bytesPerEvent, bytesPerKey = 800, 560

// ErrTogether means that the requests are too large for one commit, though none may be by itself.
var ErrTogether = errors.New("the requests need commits of their own")

// budget counts a commit's images as they are built or read.
type budget struct {
	share *account.Share
	arena *account.Arena
	// limit is where the commit is refused.
	limit  int64
	shared bool
	// loaded counts the rows that were built or read, and changed the images of the changes.
	// The first foretells the second, so the larger counts and not their sum.
	loaded  atomic.Int64
	changed int64

	// mu guards keeper.
	mu     sync.Mutex
	keeper account.Keeper
}

// openBudget waits for the memory that cannot spill: that of the events, and a buffer for the largest row.
func (r *resolver) openBudget(ctx context.Context) error {
	var input, largest int64
	for _, q := range r.requests {
		for i := range q.Events {
			input, largest = input+inputSize(&q.Events[i]), max(largest, int64(len(q.Events[i].Row)))
		}
	}
	b := &r.budget
	b.limit, b.shared = max(inputMultiple*input, r.table.Limits.MaxImageBytes), len(r.requests) > 1
	if !b.shared && isOneRecord(r.requests[0].Events) {
		b.limit = math.MaxInt64 / 2
	}
	return b.hold(ctx, int64(r.eventCount()+r.state.Waiting.Count)*bytesPerEvent+largest)
}

func inputSize(e *lakefmt.Event) int64 { return int64(max(len(e.Raw), len(e.Row)+len(e.Source))) }

// isOneRecord allows for a record that changes a key, which is two events.
func isOneRecord(events []lakefmt.Event) bool {
	return len(events) < 2 || len(events) == 2 && events[0].Place == events[1].Place
}

// hold waits for bytes, which the commit keeps until it is published.
func (b *budget) hold(ctx context.Context, bytes int64) error {
	if err := b.share.Hold(ctx, bytes); err != nil {
		return lakefmt.Errorf(lakefmt.ErrRetry, "other commits fill the memory: send the request again, or raise LAKE_MEMORY (%w)", err)
	}
	return nil
}

// keep counts a row that was read, and copies it into the arena. It is safe for concurrent use.
func (b *budget) keep(row []byte) ([]byte, error) {
	if err := b.load(len(row)); err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.keeper.Keep(row), nil
}

// load counts rows that have come into the arena. It is safe for concurrent use.
func (b *budget) load(size int) error {
	if err := b.arena.Err(); err != nil {
		return lakefmt.Errorf(lakefmt.ErrRetry, "%w", err)
	}
	return b.check(b.loaded.Add(int64(size)))
}

func (b *budget) check(size int64) error {
	switch {
	case size <= b.limit:
		return nil
	case b.shared:
		return ErrTogether
	}
	return lakefmt.Errorf(lakefmt.ErrTooLarge, "the rows that these records change come to over %s, before and after, "+
		"which is far more than the records and too much for one commit: send fewer at once, or raise LAKE_MEMORY", humanize.IBytes(uint64(b.limit)))
}
