package upkeep

import (
	"context"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// MaxHold is the longest that a reader's hold keeps changes beyond the retention.
const MaxHold = 30 * 24 * time.Hour

func timelineWindow(config *lakefmt.Config) time.Duration {
	return min(config.Retain.Timeline, config.Retain.Snapshots)
}

// cutoffs returns the bounds that a retention allows at a time. Changes and Snapshots are still times, not commits.
func cutoffs(s *state.State, config *lakefmt.Config, now time.Time) state.Bounds {
	changes := before(now, config.Retain.Changes)
	longest := changes - lakefmt.Instant(MaxHold.Milliseconds())
	for _, hold := range s.Holds {
		changes = min(changes, max(hold, longest))
	}
	snapshots, window := before(now, config.Retain.Snapshots), max(before(now, timelineWindow(config)), s.Redacted)
	for _, pin := range s.Pins {
		changes, snapshots = min(changes, pin), min(snapshots, pin)
	}
	changes, snapshots, window = max(changes, s.Forgotten()), max(snapshots, s.Forgotten()), max(window, s.Hurried())
	// A rewrite reads the slices of its basis, and the changes since.
	if s.Rewrite != nil {
		changes, window = min(changes, s.Rewrite.Basis), min(window, s.Rewrite.Basis)
	}
	if b := s.Rebuild; b != nil && b.Basis != 0 {
		changes, window = min(changes, b.Basis), min(window, b.Basis)
	}
	b := s.Bounds
	allowed := s.LimitForViews(state.Bounds{Changes: changes, Timeline: window})
	// An unpublished commit's change set is the only copy of its rows.
	b.Changes = max(b.Changes, min(allowed.Changes, s.PublishedThrough()))
	b.Snapshots = max(b.Snapshots, min(snapshots, s.PublishedThrough()))
	for _, g := range s.Groups {
		if g.Retired <= b.Snapshots {
			b.Layout = max(b.Layout, g.Retired)
		}
	}
	// A pending compaction and a lean change set both read slices that the timeline's bound would free.
	window = allowed.Timeline
	if s.Plan != nil {
		window = min(window, s.Plan.Instant-1)
	}
	if i := slices.IndexFunc(s.Commits, func(c *state.Commit) bool { return c.Lean() && c.Instant > b.Kept() }); i >= 0 {
		window = min(window, s.Commits[i].Instant-1)
	}
	for _, action := range s.Finished() {
		if action.Instant <= window && action.Action != state.ActionClean {
			b.Timeline = max(b.Timeline, action.Instant)
		}
	}
	return b
}

// bounds is cutoffs, with each time taken back to the commit before it.
func bounds(ctx context.Context, h history.Reader, config *lakefmt.Config, now time.Time) (b state.Bounds, err error) {
	b = cutoffs(h.State, config, now)
	if b.Changes, err = h.Resolve(ctx, b.Changes); err == nil {
		b.Snapshots, err = h.Resolve(ctx, b.Snapshots)
	}
	b.Layout = max(b.Layout, b.Snapshots)
	return b, err
}

func expiredBytes(s *state.State, b state.Bounds) int64 {
	return s.StoredBytes() - s.Cleaned(b).StoredBytes()
}

// Expiry says what the cleaner would remove at a time under some settings.
func Expiry(ctx context.Context, h history.Reader, config *lakefmt.Config, now time.Time) (lakefmt.Expiry, error) {
	b, err := bounds(ctx, h, config, now)
	if err != nil {
		return lakefmt.Expiry{}, err
	}
	expiry := lakefmt.Expiry{Bytes: expiredBytes(h.State, b), EarliestChange: b.Changes, EarliestSnapshot: b.Snapshots}
	err = stream.Each(h.Commits(ctx, h.State.Bounds.Changes, b.Changes), func(*state.Commit) error {
		expiry.Commits++
		return nil
	})
	return expiry, err
}
