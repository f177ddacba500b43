package write

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// attempt takes one group of calls to a commit.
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
	err := a.begin(ctx)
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

// begin finds a head that may be written to.
func (a *attempt) begin(ctx context.Context) (err error) {
	if a.contended {
		err = a.refresh(ctx)
	} else {
		a.head, a.current, err = a.table.Journal.Recent(ctx)
	}
	a.contended = false
	if err == nil {
		err = a.head.CheckWritable()
	}
	if err == nil {
		err = a.publisher.MakeRoom(ctx)
	}
	a.head = a.table.Journal.Known()
	return err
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
	if a.head.Recoding() {
		return a.finishRecoding(ctx)
	}
	start, requests := time.Now(), make([]resolve.Request, len(a.calls))
	for i, c := range a.calls {
		requests[i] = c.Request
	}
	a.addOwnMasks(requests)
	c, err := a.resolve(ctx, requests)
	if err != nil {
		return a.refuse(ctx, err)
	}
	defer a.free(c)
	draft, ctx := c.Draft, account.With(ctx, c.share)
	switch {
	case draft.Empty():
		return a.answerUnchanged(ctx, draft)
	case len(a.head.Schemas) == 0 && draft.Ingest.Schema != nil:
		return a.bootstrap(ctx, draft)
	case draft.NeedsRecoding:
		return a.beginRecoding(ctx, draft)
	case draft.NeedsCompaction && a.head.HasLogs():
		if err := a.services.CompactAll(ctx); err != nil {
			return err
		}
		a.conflicts, a.cost = a.conflicts+1, time.Since(start)
		return again(a.refresh(ctx))
	}
	err = a.commit(ctx, c)
	a.cost = time.Since(start)
	return err
}

// resolve gives the commit a share of its own, which may outlive the calls.
func (a *attempt) resolve(ctx context.Context, requests []resolve.Request) (c *commit, _ error) {
	share := a.table.Account.Open(account.Committing)
	arena := account.NewArena(share)
	defer func() {
		if c == nil {
			arena.Close()
			share.Close()
		}
	}()
	draft, err := resolve.Resolve(account.With(ctx, share), a.table, a.head, requests, arena)
	if err != nil {
		return nil, err
	}
	return newCommit(draft, share, arena), nil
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
	if !a.current {
		stale := a.head.EntryID
		if err := a.refresh(ctx); err != nil || a.head.EntryID != stale {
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

// settledError lets the caller read what it missed, before it reports a stale precondition. In format 1 that takes a publication.
func (a *attempt) settledError(ctx context.Context, cause error) error {
	if errors.Is(cause, lakefmt.ErrStale) && a.head.Format == 1 {
		if err := a.publisher.Await(ctx, a.head.Version); err != nil {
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
	if err := a.table.Journal.Confirm(ctx); err != nil {
		return err
	}
	a.report(draft, nil)
	if draft.Later {
		// Its writer may have died, and this may be its successor.
		a.publisher.Owe(a.head.Version)
		return nil
	}
	return a.publisher.Through(ctx, a.head.Version)
}

func (a *attempt) report(draft *resolve.Draft, entry *state.Entry) {
	for i, c := range a.calls {
		c.outcome = draft.Outcomes[i]
		if entry != nil && c.outcome.Total() > 0 {
			c.outcome.Instant, c.outcome.Version = entry.Instant, entry.Version
		}
	}
}
