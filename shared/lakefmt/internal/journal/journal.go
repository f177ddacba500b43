package journal

import (
	"context"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// GraceLeases is how many leases an object outlives the need for it.
const GraceLeases = 4

// Options are what a journal takes from its replica.
type Options struct {
	Lease           time.Duration
	Now             func() time.Time
	Random          func() uint64
	CheckpointEvery int
	// Format is the one to write.
	Format int
	// PublishedAfter returns an object that was published for an instant after the given one, or "".
	PublishedAfter func(context.Context, lakefmt.Instant) (string, error)
}

// Journal is one replica's knowledge of one table's journal. It is safe for concurrent use.
type Journal struct {
	blobs *blob.Store
	opts  Options

	// mu is never held across a request.
	mu sync.Mutex
	// head is the newest state read, with all that this replica has seen published since.
	head *state.State
	// seen is a time at which no entry after the head existed.
	seen moment
	// confirmed is a time at which the table had not been deleted.
	confirmed moment
	// checkpoint is the newest that this replica has written or listed.
	checkpoint lakefmt.Version
}

// Open makes no request.
func Open(blobs *blob.Store, opts Options) *Journal {
	return &Journal{blobs: blobs, opts: opts, head: &state.State{}}
}

// moment is a reading of both clocks. The monotonic one stands still while
// a machine is suspended, and the wall clock may be set back.
type moment struct{ monotonic, wall time.Time }

func (j *Journal) now() moment { return moment{time.Now(), j.opts.Now().Round(0)} }

func (j *Journal) since(m moment) time.Duration {
	return max(time.Since(m.monotonic), j.opts.Now().Round(0).Sub(m.wall))
}

// Stopwatch returns a function that tells how long ago it was called at most, as leases are timed.
func (j *Journal) Stopwatch() func() time.Duration {
	start := j.now()
	return func() time.Duration { return j.since(start) }
}

// leaseLeft returns what remains of a lease that began at m.
func (j *Journal) leaseLeft(m moment) time.Duration {
	if m.monotonic.IsZero() {
		return 0
	}
	return j.opts.Lease - j.since(m)
}

// view returns the head and when it was seen to be the head.
func (j *Journal) view() (*state.State, moment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.head, j.seen
}

// Known returns the head as last read. Only inside Leased is that good enough to act on.
func (j *Journal) Known() *state.State {
	head, _ := j.view()
	return head
}

// Recent returns a head that is less than a lease old, with no request if one is at hand.
func (j *Journal) Recent(ctx context.Context) (head *state.State, refreshed bool, err error) {
	if head, seen := j.view(); head.Version > 0 && !head.Replaceable() && j.leaseLeft(seen) > j.opts.Lease/2 {
		return head, false, head.CheckReadable()
	}
	head, err = j.Refresh(ctx)
	return head, true, err
}

// Leased runs a request that depends on the head, with the end of the lease as its deadline.
// The head may move before the call, so request must look at it afresh.
func (j *Journal) Leased(ctx context.Context, request func(ctx context.Context) error) error {
	_, seen := j.view()
	if j.leaseLeft(seen) <= j.opts.Lease/2 {
		if _, err := j.Refresh(ctx); err != nil {
			return err
		}
		_, seen = j.view()
	}
	left := j.leaseLeft(seen)
	if left <= 0 {
		return errSlow
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	return request(ctx)
}

var errSlow = lakefmt.Errorf(lakefmt.ErrRetry, "reading the journal took longer than a lease: try again, and check the store's health")

// Advance records that a table's publisher has finished all publications through a version. The next entry passes that on.
func (j *Journal) Advance(table state.Identity, format lakefmt.Format, through lakefmt.Version) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.head.Table == table {
		j.head = j.head.Advance(state.Cursors{format: through})
	}
}

// install applies the records that continue the head. If seen is set, nothing followed them then.
func (j *Journal) install(records []record, seen moment) *state.State {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.installLocked(records, seen)
}

func (j *Journal) installLocked(records []record, seen moment) *state.State {
	for _, r := range records {
		head := j.head
		if r.Version != head.Version+1 {
			continue
		}
		if r.Follows != head.EntryID {
			// The head belongs to another history, such as a removed table's, so it has no lease.
			j.seen = moment{}
			return head
		}
		j.blobs.Remember(EntryKey(r.Version), r.body)
		j.head = head.Apply(r.Entry)
	}
	if !seen.monotonic.Before(j.seen.monotonic) && !seen.monotonic.IsZero() {
		j.seen = seen
	}
	return j.head
}

// resetLocked replaces the head with a state that need not follow from it, and has no lease yet.
func (j *Journal) resetLocked(s *state.State) {
	if s.Table == j.head.Table {
		s = s.Advance(j.head.Cursors)
	} else {
		j.blobs.Forget()
	}
	j.head, j.seen, j.confirmed, j.checkpoint = s, moment{}, moment{}, 0
}
