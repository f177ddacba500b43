package journal

import (
	"context"
	"slices"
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
}

// Journal is one replica's knowledge of one table's journal. It is safe for concurrent use.
type Journal struct {
	blobs *blob.Store
	opts  Options

	// mu is never held across a request.
	mu sync.Mutex
	// published is the newest state known to be published, and pending the steps from it to the head.
	published *state.State
	pending   []Step
	// seen is a time at which no entry after the head existed.
	seen       moment
	checkpoint lakefmt.Version
}

// Step is an entry with the states on either side.
type Step struct {
	Entry         *state.Entry
	Before, After *state.State
}

// Open makes no request.
func Open(blobs *blob.Store, opts Options) *Journal {
	return &Journal{blobs: blobs, opts: opts, published: &state.State{}}
}

// moment is a reading of both clocks. The monotonic one stands still while
// a machine is suspended, and the wall clock may be set back.
type moment struct{ monotonic, wall time.Time }

func (j *Journal) now() moment { return moment{time.Now(), j.opts.Now().Round(0)} }

// leaseLeft returns what remains of a lease that began at m.
func (j *Journal) leaseLeft(m moment) time.Duration {
	if m.monotonic.IsZero() {
		return 0
	}
	return j.opts.Lease - max(time.Since(m.monotonic), j.opts.Now().Round(0).Sub(m.wall))
}

// view returns the head and when it was seen to be the head.
func (j *Journal) view() (*state.State, moment) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.headLocked(), j.seen
}

func (j *Journal) headLocked() *state.State {
	if len(j.pending) == 0 {
		return j.published
	}
	return j.pending[len(j.pending)-1].After
}

// Known returns the head as last read. Only inside Leased is that good enough to act on.
func (j *Journal) Known() *state.State {
	head, _ := j.view()
	return head
}

// Recent returns a head that is less than a lease old, with no request if one is at hand.
func (j *Journal) Recent(ctx context.Context) (head *state.State, refreshed bool, err error) {
	if head, seen := j.view(); head.Version > 0 && j.leaseLeft(seen) > j.opts.Lease/2 {
		return head, false, nil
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

// Pending returns the newest state known to be published, and the steps after it.
func (j *Journal) Pending() (*state.State, []Step) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.published, slices.Clip(j.pending)
}

// MarkPublished records that all entries through a version are published.
func (j *Journal) MarkPublished(through lakefmt.Version) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.markLocked(through)
}

func (j *Journal) markLocked(through lakefmt.Version) {
	n := 0
	for ; n < len(j.pending); n++ {
		step := j.pending[n]
		if step.Entry.Version > through && step.Marker() != "" {
			break
		}
		j.published = step.After
	}
	if n > 0 {
		j.pending = slices.Clone(j.pending[n:])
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
		head := j.headLocked()
		if r.Version != head.Version+1 {
			continue
		}
		if r.Follows != head.EntryID {
			// The head belongs to another history, such as a removed table's, so it has no lease.
			j.seen = moment{}
			return head
		}
		j.blobs.Remember(EntryKey(r.Version), r.body)
		j.pending = append(j.pending, Step{r.Entry, head, head.Apply(r.Entry)})
		j.markLocked(r.Published)
	}
	if !seen.monotonic.Before(j.seen.monotonic) && !seen.monotonic.IsZero() {
		j.seen = seen
	}
	return j.headLocked()
}
