// Package resolve works out what batches do to one state of a table. It reads and never writes:
// its result is a Draft, which may be thrown away.
//
// This package orders the steps, and reads what they need. Each subject has a package below it:
//
//   - evolve changes the schema to fit the events.
//   - rows builds each event's key, row and partition.
//   - replay judges whether an event is new.
//   - placement chooses the file group of each row.
//   - aside keeps dead letters and waiting events.
package resolve

import (
	"context"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/placement"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/replay"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/rows"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Request is a batch on its way to a commit.
type Request struct {
	*lakefmt.Batch
	// Step marks the lone truncate of a large table, whose sender goes on for as long as
	// there is a NextGroup. FromGroup is where this step carries on.
	Step      bool
	FromGroup uint64
	// Removal, if set, gives the keys of the batch's deletes. Such a request is resolved alone.
	Removal *Removal
	// Restoration, if set, makes the batch a part of a restore.
	Restoration *Restoration
	// Actor is who sent it.
	Actor string
}

// Outcome is what a request did.
type Outcome struct {
	lakefmt.Result
	// NextGroup, if not zero, is the FromGroup of the truncate's next step.
	NextGroup uint64
	// Postponed means that waiting events are free to apply, and were left to the next commit for lack of memory.
	Postponed bool
	// Overtaken counts the events of a restore whose rows others have written first.
	Overtaken int64
}

// RequestError blames one of several requests. The others can be resolved without it.
type RequestError struct {
	Index int
	Err   error
}

func (e *RequestError) Error() string { return e.Err.Error() }
func (e *RequestError) Unwrap() error { return e.Err }

// SplitError means that the event at At truncates a large table, and must be sent in steps.
type SplitError struct{ At int }

func (e *SplitError) Error() string { return fmt.Sprintf("event %d needs commits of its own", e.At) }

type request struct {
	Request
	Outcome
	index  int
	events []event
	// repeated means that its Idempotency-Key has been seen.
	repeated bool
}

func (q *request) fail(err error) error { return &RequestError{q.index, err} }

// event is a source event, prepared for the table.
type event struct {
	replay.Event
	request *request
	// state is nil for a truncate.
	state     *keyState
	recordKey []byte
	hash      uint64
	partition *placement.Partition
	// keyless is set in a table with no key.
	keyless *keylessEvent
	// replayed means that the event was applied under an earlier key of the table.
	replayed bool
	// bad says why the record cannot be applied.
	bad error
	// since is when an event that an earlier commit left waiting began to wait.
	since lakefmt.Instant
}

func (e *event) source() *lakefmt.Event { return e.Event.Event }

// resolver carries one commit through the steps.
type resolver struct {
	table    *table.Table
	state    *state.State
	requests []*request
	op       lakefmt.Operation
	config   *lakefmt.Config
	images   changeset.Images
	// held holds the events that earlier commits left waiting.
	held []event
	// truncates means that some event is a truncate.
	truncates bool

	// masks is nil if the commit has nothing to mask.
	masks  *masking
	schema *evolve.Evolution
	rows   *rows.Builder
	judge  replay.Judge
	placer *placement.Placer
	keys   keySet
	equal  equalRows
	budget budget
	// clusterColumns caches the state's.
	clusterColumns []int

	draft   *Draft
	changes []changeset.Change
	counts  lakefmt.Counts

	letters []lakefmt.DeadLetter
	// waiting counts the events that are queued behind their keys.
	waiting int
	// awaited holds the positions of the inserts that need a deleted row.
	awaited map[uint64]bool
	// changeSets caches the change sets that hold the old rows of changed keys.
	changeSets     map[lakefmt.Instant][]changeset.Change
	changeSetBytes int64
	// released counts the images of the held events that have been applied.
	released int64
}

var eventPool spare.Pool[event]

// Resolve applies requests, in order, to a state. They must be Joinable.
// The draft's rows lie in the arena, and the rest is held of the context's share. The caller closes both once it is done with the draft.
func Resolve(ctx context.Context, t *table.Table, s *state.State, requests []Request, arena *account.Arena) (*Draft, error) {
	r := &resolver{
		table: t, state: s, op: operation(requests[0].Batch),
		budget: budget{share: account.From(ctx), arena: arena, keeper: account.Keeper{Arena: arena}},
		draft:  &Draft{Basis: s, checked: s}, awaited: map[uint64]bool{}, changeSets: map[lakefmt.Instant][]changeset.Change{},
	}
	for i, q := range requests {
		r.requests = append(r.requests, &request{Request: q, index: i})
	}
	for _, step := range []func(context.Context) error{
		r.configure, r.validate, r.openBudget, r.applyMasks, r.evolveSchema, r.prepare, r.loadKeys, r.checkRequests,
		r.checkRemoval, r.keyKeyless, r.loadTruncated, r.dropGroups, r.findEqualRows, r.loadRows, r.offerStored,
		r.applyEvents, r.settleWaiting, r.settleLetters,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return r.finish(), nil
}

func (r *resolver) eventCount() (n int) {
	for _, q := range r.requests {
		n += len(q.Events)
	}
	return n
}

// all visits the held events and then the requests', in the order in which they apply.
func (r *resolver) all(yield func(*event) bool) {
	for i := range r.held {
		if !yield(&r.held[i]) {
			return
		}
	}
	for _, q := range r.requests {
		for i := 0; i < len(q.events) && !q.repeated; i++ {
			if !yield(&q.events[i]) {
				return
			}
		}
	}
}

func (r *resolver) applyEvents(ctx context.Context) error {
	r.placer.NewGroupsOnly = r.overwrites() || r.op == lakefmt.OpBulkInsert || r.isSnapshotLoad()
	r.changes = changeset.Pool.Make(&r.draft.Loan, r.eventCount())[:0]
	for e := range r.all {
		if err := r.apply(ctx, e); err != nil {
			return err
		}
	}
	return nil
}
