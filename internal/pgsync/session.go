package pgsync

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// session is one connection to the slot. After any failure the next starts from what is stored, so nothing here has to be undone.
// One goroutine runs it. Others only receive chunks, acknowledge the cursor, and copy.
type session struct {
	*Sync
	source *cut.Source
	// tables goes by the source's path. unchecked has the paths that await their turn in checkNextMark.
	tables    map[string]*table
	unchecked []string

	decoding
	// position is where the stream stands: every transaction that commits before it has been taken in.
	position postgres.LSN
	// target is the end of the log when the session began.
	target postgres.LSN
	// stored is the cursor to acknowledge, and nudge says that it has moved.
	stored atomic.Uint64
	nudge  chan struct{}

	// buffered is the memory that the queues hold, of which the share knows counted.
	buffered, counted int64
	share             *account.Share

	wave                                     *wave
	nextWave, nextRound, nextPoll, nextStore time.Time
	health
}

// batchBytes bounds the events of a round, and of each range that a copy has read.
func (s *Sync) batchBytes() int64 { return min(s.Memory/24, 48<<20) }

func (s *Sync) runSession(ctx context.Context) error {
	// Making a slot may wait for long, and there is nothing to store until it is done.
	attaching, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() {
		select {
		case <-s.Stop:
			cancel()
		case <-attaching.Done():
		}
	})
	stream, source, err := s.attach(attaching)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer stream.Close()
	x := &session{
		Sync: s, source: source, tables: map[string]*table{}, position: postgres.LSN(source.Cursor), nudge: make(chan struct{}, 1),
		share: s.Lake.Account().OpenLasting(account.Receiving),
	}
	defer x.share.Close()
	defer x.abandonWave(ctx)
	x.stored.Store(source.Cursor)
	in := &inbox{chunks: make(chan postgres.Chunk, 1<<14), size: s.batchBytes() / 2}
	in.room = semaphore.NewWeighted(in.size)
	running.Go(func() { in.fill(ctx, stream) })
	running.Go(func() { x.acknowledge(ctx, stream) })
	s.Log.Log(ctx, s.routine(), "reading the slot", "slot", SlotName(source), "database", s.db.String(), "position", x.position.String())
	err = x.run(ctx, in)
	switch {
	case err == nil:
		x.release(ctx, stream, in)
		return nil
	case isLasting(err):
		return s.recordFailure(ctx, x.source, err)
	}
	x.noteFailing(ctx, err)
	return err
}

// inbox holds what has been received and not yet decoded. When it is full, the server waits.
type inbox struct {
	chunks chan postgres.Chunk
	room   *semaphore.Weighted
	size   int64
	// err is set before chunks is closed.
	err error
}

func (in *inbox) weight(chunk postgres.Chunk) int64 { return min(int64(cap(chunk)), in.size) }

func (in *inbox) fill(ctx context.Context, stream *postgres.Stream) {
	defer close(in.chunks)
	for in.err == nil {
		var chunk postgres.Chunk
		if chunk, in.err = stream.Receive(); in.err == nil {
			in.err = in.room.Acquire(ctx, in.weight(chunk))
		}
		if in.err == nil {
			select {
			case in.chunks <- chunk:
			case <-ctx.Done():
				in.err = ctx.Err()
			}
		}
	}
}

func (in *inbox) failure() error {
	if postgres.Is(in.err, postgres.Undefined) {
		return fmt.Errorf("the slot can go no further (%s), %w", in.err.Error(), errGap)
	}
	return fmt.Errorf("read the slot: %w", in.err)
}

// acknowledge goes on while the lake is slow, since the server ends a connection that is silent.
func (s *session) acknowledge(ctx context.Context, stream *postgres.Stream) {
	for ticks := time.Tick(time.Second); stream.Acknowledge(ctx, postgres.LSN(s.stored.Load())) == nil; {
		select {
		case <-ticks:
		case <-s.nudge:
		case <-ctx.Done():
			return
		}
	}
}

// release gives the server a moment to take the last acknowledgement. If it does not, it only sends more again.
func (s *session) release(ctx context.Context, stream *postgres.Stream, in *inbox) {
	if stream.Acknowledge(ctx, postgres.LSN(s.source.Cursor)) != nil || stream.End() != nil {
		return
	}
	for patience := time.After(time.Second); ; {
		select {
		case chunk, open := <-in.chunks:
			if !open {
				return
			}
			in.room.Release(in.weight(chunk))
		case <-patience:
			return
		}
	}
}

// tick is how often the session looks for work that has fallen due while nothing came.
const tick = 20 * time.Millisecond

func (s *session) run(ctx context.Context, in *inbox) (err error) {
	if err := s.begin(ctx); err != nil {
		return err
	}
	for ticks := time.Tick(tick); err == nil; {
		chunks := in.chunks
		if s.isFull() {
			chunks = nil
		}
		select {
		case chunk, open := <-chunks:
			if !open {
				return in.failure()
			}
			err = s.decode(ctx, chunk)
			in.room.Release(in.weight(chunk))
		case <-ticks:
		case <-s.Stop:
			return s.finish(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
		// What is waiting already joins the round, so that a backlog goes in few large commits.
		if err == nil && (len(in.chunks) == 0 || s.isFull() || time.Since(s.nextPoll) > 0) {
			err = s.work(ctx)
		}
		if err == nil && s.Once && s.isCaughtUp() {
			return s.finish(ctx)
		}
	}
	return err
}

func (s *session) begin(ctx context.Context) (err error) {
	s.beginHealth()
	if err := s.openFollowed(ctx); err != nil {
		return err
	}
	if err := s.poll(ctx); err != nil {
		return err
	}
	s.target, _, err = s.db.Fence(ctx)
	return err
}

func (s *session) isFull() bool { return s.buffered >= s.batchBytes() }

func (s *session) isCaughtUp() bool {
	return s.position >= s.target && !s.anyTable(isCopying) && !s.anyTable(awaitsPublication)
}

func (s *session) anyTable(holds func(*table) bool) bool {
	for _, t := range s.tables {
		if holds(t) {
			return true
		}
	}
	return false
}

// work does what is due.
func (s *session) work(ctx context.Context) error {
	if time.Since(s.nextPoll) > 0 {
		if err := s.poll(ctx); err != nil {
			return err
		}
	}
	if err := s.tendWave(ctx); err != nil {
		return err
	}
	if s.isRoundDue() {
		return s.round(ctx)
	}
	s.share.Count(s.buffered - s.counted)
	s.counted = s.buffered
	return nil
}

// finish stores all that can be, and says what could not.
func (s *session) finish(ctx context.Context) error {
	if err := s.endWave(ctx); err != nil {
		return err
	}
	s.report.CaughtUp = s.isCaughtUp()
	s.noteOverBudget()
	delete(s.notes, noteID{code: failing})
	s.nextStore = time.Time{}
	if err := s.poll(ctx); err != nil {
		return err
	}
	return s.round(ctx)
}
