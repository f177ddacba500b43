package upkeep

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Services is one replica's way to look after one table. It is safe for concurrent use.
type Services struct {
	// Rebuilt gives the schema that a rebuild leads to. It must be set.
	Rebuilt func(*state.State, *state.Rebuild) (*schema.Schema, error)

	table     *table.Table
	publisher *publish.Publisher
	clock     *StoreClock
	// tidying is set while one of the process's writers has chores under way.
	tidying atomic.Bool
	swept   atomic.Pointer[lastSweep]
}

// New makes no request.
func New(t *table.Table, p *publish.Publisher, clock *StoreClock) *Services {
	return &Services{table: t, publisher: p, clock: clock}
}

// Tidy does the chores that keep a commit's cost flat with no service running, if the caller's entry makes them due.
// The entry is committed whatever happens here, and what fails is due again soon, so a failure is only logged.
func (sv *Services) Tidy(ctx context.Context, version lakefmt.Version) {
	t := sv.table
	// The author of every so-manyth entry has the duty, and anybody once it has been missed.
	duty := version%lakefmt.Version(t.Limits.CheckpointEvery) == 0
	if !duty && t.Journal.HasFloor() && t.Journal.Lag() < 2*t.Limits.CheckpointEvery || !sv.tidying.CompareAndSwap(false, true) {
		return
	}
	tidy := func(ctx context.Context, inline bool) {
		defer sv.tidying.Store(false)
		t.Warn(ctx, "a writer's upkeep failed: it is tried again, and the compactor does the same work", sv.chores(ctx, duty, inline))
	}
	if !t.Background.Go(func(ctx context.Context) { tidy(ctx, false) }) {
		tidy(ctx, true)
	}
}

// chores holds up an answer if it runs inline. It then compacts no more than a file group's worth.
func (sv *Services) chores(ctx context.Context, duty, inline bool) error {
	t := sv.table
	if !duty {
		if err := t.Journal.FindCheckpoint(ctx); err != nil {
			return err
		}
		duty = t.Journal.Lag() >= 2*t.Limits.CheckpointEvery
		if !duty && t.Journal.HasFloor() {
			return nil
		}
	}
	// The checkpoint comes first: it ends the duty, so a chore that keeps failing is not tried by every commit.
	if err := t.Journal.Checkpoint(ctx); err != nil || !duty {
		return err
	}
	return t.Background.Chore(ctx, func() error {
		s, err := sv.publisher.Settle(ctx)
		if err != nil {
			return err
		}
		ctx, leave := t.Account.Enter(ctx, account.Tending)
		defer leave()
		r := sv.newRun(lakefmt.RunOptions{})
		if inline {
			r.planBytes = s.Config.Compact.GroupSize
		}
		return errors.Join(r.foldIndex(ctx, s), r.mergeLetters(ctx, s), r.compactNeglected(ctx, s), r.splitNeglected(ctx, s))
	})
}
