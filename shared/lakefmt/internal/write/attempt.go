package write

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
)

// attempt takes one group of calls to a published commit.
type attempt struct {
	*Writer
	calls   []*call
	release func()

	head *state.State
	// current means that head was read after the calls arrived. A commit needs no such
	// proof, since its create fails on a stale head; an answer without a commit does.
	current bool
	rivalry
}

// errAgain means that the head has moved in a way that needs the calls to be resolved again.
var errAgain = errors.New("resolve again")

func (a *attempt) run(ctx context.Context) {
	var err error
	if a.contended {
		err = a.refresh(ctx)
	} else {
		a.head, a.current, err = a.table.Journal.Recent(ctx)
	}
	a.contended = false
	for again := err == nil; again; again = errors.Is(err, errAgain) {
		err = a.try(ctx)
	}
	if len(a.calls) > 1 && errors.Is(err, context.Canceled) {
		err = lakefmt.Errorf(lakefmt.ErrRetry, "all requests of a commit ran out of time, so send them again: %w", err)
	}
	for _, c := range a.calls {
		c.err = err
	}
}

func (a *attempt) refresh(ctx context.Context) (err error) {
	a.head, err = a.table.Journal.Refresh(ctx)
	a.current = true
	return err
}

func (a *attempt) try(ctx context.Context) error {
	if err := a.takeTurns(ctx); err != nil {
		return err
	}
	start, requests := time.Now(), make([]resolve.Request, len(a.calls))
	for i, c := range a.calls {
		requests[i] = c.Request
	}
	draft, err := resolve.Resolve(ctx, a.table, a.head, requests)
	if err != nil {
		return a.refuse(ctx, err)
	}
	// The answer need not wait while the memory is cleared.
	defer func() { go draft.Loan.Return() }()
	switch {
	case draft.Empty():
		return a.answerUnchanged(ctx, draft)
	case len(a.head.Schemas) == 0 && draft.Entry.Schema != nil:
		return a.bootstrap(ctx, draft)
	case draft.NeedsCompaction && a.head.HasLogs():
		if err := upkeep.CompactAll(ctx, a.table); err != nil {
			return err
		}
		a.conflicts, a.cost = a.conflicts+1, time.Since(start)
		return again(a.refresh(ctx))
	}
	err = a.commit(ctx, draft)
	a.cost = time.Since(start)
	return err
}

// again is errAgain unless err is another.
func again(err error) error {
	if err == nil {
		return errAgain
	}
	return err
}

// refuse fails the call that is to blame, or all, once it is sure that a stale head is not.
func (a *attempt) refuse(ctx context.Context, cause error) error {
	if stale := a.head; !a.current {
		if err := a.refresh(ctx); err != nil || a.head != stale {
			return again(err)
		}
	}
	blamed, ok := errors.AsType[*resolve.RequestError](cause)
	if !ok {
		return cause
	}
	if len(a.calls) == 1 {
		return a.settledError(ctx, blamed.Err)
	}
	a.calls[blamed.Index].err = blamed.Err
	a.calls = slices.Delete(a.calls, blamed.Index, blamed.Index+1)
	return errAgain
}

// settledError publishes the head before it reports a stale precondition, so that the caller can read what it missed.
func (a *attempt) settledError(ctx context.Context, cause error) error {
	if errors.Is(cause, lakefmt.ErrStale) {
		if err := a.table.Await(ctx, a.head.Version); err != nil {
			return err
		}
	}
	return cause
}

// answerUnchanged answers calls that commit nothing. The commit that they repeat may not be published yet.
func (a *attempt) answerUnchanged(ctx context.Context, draft *resolve.Draft) error {
	if !a.current {
		if err := a.refresh(ctx); err != nil {
			return err
		}
		if holds, err := draft.HoldsFor(ctx, a.table.Blobs, a.head); !holds {
			return again(err)
		}
	}
	a.release()
	a.report(draft, nil)
	return a.table.Await(ctx, a.head.Version)
}

func (a *attempt) report(draft *resolve.Draft, entry *state.Entry) {
	for i, c := range a.calls {
		if c.outcome = draft.Outcomes[i]; entry != nil && c.outcome.Total() > 0 {
			c.outcome.Instant, c.outcome.Version = entry.Instant, entry.Version
		}
	}
}

// commit races for an entry until it wins or the draft no longer holds, and then publishes.
func (a *attempt) commit(ctx context.Context, draft *resolve.Draft) error {
	if err := a.claimFolder(ctx, &draft.Entry); err != nil {
		return err
	}
	entry := &draft.Entry
	inline, uploads, err := encode(ctx, a.table, draft)
	if err == nil && len(uploads) > 0 {
		a.table.EncodeEarly(a.head, entry, &draft.Content)
		defer draft.DropEarly()
		err = upload(ctx, a.table, uploads)
	}
	if err != nil {
		return err
	}
	for {
		if holds, err := draft.HoldsFor(ctx, a.table.Blobs, a.head); !holds {
			a.conflicts++
			return again(err)
		}
		err := a.append(ctx, entry, inline)
		if err == nil {
			break
		}
		if !errors.Is(err, journal.ErrRace) {
			return err
		}
		if err := a.takeTurns(ctx); err != nil {
			return err
		}
	}
	a.report(draft, entry)
	err = stream.Together(ctx,
		func(ctx context.Context) error { return a.table.Publish(ctx, entry.Version, &draft.Content) },
		func(context.Context) error {
			if entry.Write != nil && a.head.Config.Logging != lakefmt.OpKeyOnly {
				draft.Remember(a.table.Rows, a.head, entry.Instant)
			}
			a.release()
			a.table.Rows.Trim()
			return nil
		})
	if err == nil {
		upkeep.Tidy(ctx, a.table, entry.Version)
	}
	return err
}

// append offers an entry to the journal, and moves a.head on whether it wins or loses.
func (a *attempt) append(ctx context.Context, entry *state.Entry, inline []byte) error {
	head, err := a.table.Journal.Append(ctx, a.head, entry, inline)
	if errors.Is(err, journal.ErrRace) {
		a.losses, a.contended = a.losses+1, true
	}
	if head != nil {
		a.head, a.current = head, a.current || err == nil
	}
	return err
}
