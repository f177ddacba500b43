package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Clean runs the cleaner's tasks. Raising the bounds deletes nothing: the sweep of a later run does.
func (sv *Services) Clean(ctx context.Context, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	r := sv.newRun(opts)
	defer func() {
		r.Warn(ctx, "a hint of Iceberg or Delta may be lost: the next run looks again", r.restoreHints(ctx))
	}()
	report, err := r.perform(ctx, r.forceViews, r.expireViews, r.raiseBounds, r.sweep)
	if err == nil || r.DryRun || ctx.Err() != nil || r.Journal.Known().Version == 0 {
		return report, err
	}
	// All of that may need a write. Deleting needs none, and may be what lets writes succeed again.
	switch roomErr := r.makeRoom(ctx); {
	case errors.Is(roomErr, errBudget):
		r.report.More = true
	case roomErr != nil:
		r.Warn(ctx, "the cleaner failed, and could not delete what is garbage already either", roomErr)
	case len(r.report.Steps) > len(report.Steps):
		r.report.Idle, r.report.More = []lakefmt.Step{}, false
		return r.perform(ctx, r.forceViews, r.expireViews, r.raiseBounds, r.sweep)
	}
	return r.report, err
}

// cleaning is a plan to raise the bounds.
type cleaning struct {
	state.Bounds
	due     bool
	expired int64
	reason  string
}

func (r *run) planCleaning(ctx context.Context, s *state.State, now time.Time) (c cleaning, err error) {
	policy := s.Config.Clean
	if c.Bounds, err = bounds(ctx, r.History(s), s.Config, now); err != nil {
		return c, err
	}
	late, err := bounds(ctx, r.History(s), s.Config, now.Add(-policy.MaxDelay))
	overdue := late.Changes > s.Bounds.Changes || late.Snapshots > s.Bounds.Snapshots || expiredBytes(s, late) > 0 || len(s.Removed(s.Cleaned(late))) > 0
	lapsed := 0
	for _, action := range s.Timeline {
		if s.Bounds.Timeline < action.Instant && action.Instant <= c.Timeline && action.Action != state.ActionClean {
			lapsed++
		}
	}
	c.expired = expiredBytes(s, c.Bounds)
	share := float64(c.expired) / float64(max(s.StoredBytes(), 1))
	c.due = c.Bounds != s.Bounds && (r.Force || overdue || c.expired > 0 && share >= policy.ExpiredShare || lapsed >= policy.ArchiveBatch)
	c.reason = fmt.Sprintf("%d bytes have expired, %.2f of all (expired_share %g); %s for over %s (max_delay); %d instants have left the window (archive_batch %d)",
		c.expired, share, policy.ExpiredShare, map[bool]string{true: "some", false: "none"}[overdue], policy.MaxDelay, lapsed, policy.ArchiveBatch)
	return c, err
}

func (r *run) raiseBounds(ctx context.Context, s *state.State) error {
	now := r.Now()
	c, err := r.planCleaning(ctx, s, now)
	if err == nil && c.due && !r.DryRun {
		// A clock that has jumped ahead must not expire history.
		var storeNow time.Time
		if storeNow, err = r.storeTime(ctx); err == nil && now.Sub(storeNow) > r.Lease {
			now = storeNow
			c, err = r.planCleaning(ctx, s, now)
		}
	}
	if err != nil || !c.due {
		r.idle("clean", "%s", c.reason)
		return err
	}
	step := lakefmt.Step{Task: "clean", Reason: c.reason, Files: len(s.Removed(s.Cleaned(c.Bounds))), Bytes: c.expired}
	return r.do(step, func(step *lakefmt.Step) (_ bool, err error) {
		step.Instant, err = r.clean(ctx, s, c.Bounds, now)
		return happened(step.Instant, err)
	})
}

// clean commits higher bounds, if the table allows them at a time. It returns the entry's instant, or zero.
func (r *run) clean(ctx context.Context, s *state.State, b state.Bounds, now time.Time) (lakefmt.Instant, error) {
	next := s.Cleaned(b)
	if err := r.fillAttic(ctx, s, next, s.Removed(next)); err != nil {
		return 0, err
	}
	return r.commit(ctx, s, &state.Clean{Bounds: b}, func(head *state.State) bool {
		allowed := cutoffs(head, head.Config, now)
		return head.Bounds == s.Bounds && allowed.Changes >= b.Changes && allowed.Snapshots >= b.Snapshots && allowed.Timeline >= b.Timeline
	})
}

// fillAttic copies the files that leave the partition folders and that the feed or as_of still reads.
// A copy that an earlier run made counts, so a run that is cut short is not wasted.
func (r *run) fillAttic(ctx context.Context, s, next *state.State, removed []state.File) error {
	needed := next.Needs()
	const copies = 4
	return stream.Parallel(ctx, len(removed), copies, func(ctx context.Context, i int) error {
		key := state.Attic + removed[i].Key()
		if !needed[key] {
			return nil
		}
		if _, err := r.Blobs.Stat(ctx, key); !errors.Is(err, storage.ErrNotFound) {
			return blob.ReadFailure(key, err)
		}
		body := stream.NewBuffer(ctx)
		defer body.Close()
		err := datafile.Current(r.Blobs, s).Copy(ctx, body, removed[i])
		if err == nil {
			err = r.Blobs.PutFrom(ctx, key, body)
		}
		if err == nil && r.overBudget() {
			return errBudget
		}
		return err
	})
}
