package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// Compact runs the compactor's tasks. write commits a batch as the ingestor would.
func Compact(
	ctx context.Context, t *table.Table, opts lakefmt.RunOptions, write func(context.Context, *lakefmt.Batch) (lakefmt.Result, error),
) (lakefmt.Report, error) {
	r := newRun(t, opts)
	expireWaiting := func(ctx context.Context, s *state.State) error {
		waited := age(r.Now(), s.Waiting.Since)
		if s.Waiting.Count == 0 || waited < s.Config.MaxWait {
			return nil
		}
		step := lakefmt.Step{Task: "expire-waiting", Reason: fmt.Sprintf("a changed key has waited %s for its old row (max_wait %s)", waited, s.Config.MaxWait)}
		return r.do(step, func(*lakefmt.Step) (bool, error) {
			_, err := write(ctx, &lakefmt.Batch{})
			return true, err
		})
	}
	return r.perform(ctx, expireWaiting, r.compactDue, r.pack, r.mergeIndex, r.mergeLetters, r.cluster)
}

// CompactAll leaves no current slice with a log that it had at the start.
func CompactAll(ctx context.Context, t *table.Table) error {
	r := newRun(t, lakefmt.RunOptions{Force: true})
	_, err := r.perform(ctx, r.compactDue)
	return err
}

// neglect is by what factor a table must pass the compactor's thresholds before its writers step in.
const neglect = 4

// Tidy does the chores that keep a commit's cost flat with no service running, if the caller's
// entry makes them due. The entry is committed whatever happens here, and what fails is due again
// soon, so there is no error: one that lasts is reported by the compactor, which does the same work.
func Tidy(ctx context.Context, t *table.Table, version lakefmt.Version) {
	every := t.Limits.CheckpointEvery
	if !t.Tidying.CompareAndSwap(false, true) {
		return
	}
	defer t.Tidying.Store(false)
	// The author of every so-manyth entry has the duty, and anybody once it has been missed.
	if version%lakefmt.Version(every) != 0 {
		if missed, _ := t.Journal.Lags(ctx, 2*every); !missed {
			return
		}
	}
	// The checkpoint comes first: it ends the duty, so a chore that keeps failing is not tried by every commit.
	if t.Journal.Checkpoint(ctx) != nil {
		return
	}
	r := newRun(t, lakefmt.RunOptions{})
	if s, err := t.Settle(ctx); err == nil {
		_ = errors.Join(r.foldIndex(ctx, s), r.mergeLetters(ctx, s), r.compactNeglected(ctx, s))
	}
}
