package upkeep

import (
	"context"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// publishViews brings Iceberg and Delta up to date, for a writer that has died or after a table service.
func (r *run) publishViews(ctx context.Context, s *state.State) error {
	views, need := r.publisher.Views, publish.Need(publish.Lacking)
	if r.Force {
		need = views.LackingOrMoved
	}
	if s = views.Observe(ctx, s); !views.Due(s, need) {
		return nil
	}
	// A live writer gets time to finish. One whose range this run had to close is not alive.
	margin := min(r.Lease/3, s.Config.Publish.Interval())
	if slices.ContainsFunc(r.report.Steps, func(step lakefmt.Step) bool { return step.Task == "publish" }) {
		margin = 0
	}
	every := s.Config.Publish.Interval()
	if !r.Force && !views.Overdue(s, margin) {
		r.idle("publish-views", "Iceberg or Delta is behind, and not yet by %s (publish.every)", every)
		return nil
	}
	return r.addVersion(ctx, fmt.Sprintf("Iceberg or Delta is behind (publish.every %s)", every), need)
}

// forceViews lets a forced cleaner free what only the views' last versions still list. Otherwise that is the compactor's job.
func (r *run) forceViews(ctx context.Context, s *state.State) error {
	if !r.Force {
		return nil
	}
	return r.publishViews(ctx, s)
}

// expireViews adds a version that has no changes and a shorter history. On a table that is written to, each version does that in passing.
func (r *run) expireViews(ctx context.Context, s *state.State) error {
	now := lakefmt.InstantAt(r.Now())
	need := func(s *state.State, format lakefmt.Format) bool {
		first, last, ok := s.Expiries(format)
		return ok && first <= now && (r.Force || last <= now || first <= before(r.Now(), s.Config.Clean.MaxDelay))
	}
	// A version that is about to come for other reasons spares this one.
	due := func(format lakefmt.Format) bool {
		return need(s, format) && (r.Force || !publish.Lacking(s, format) && s.Open.Empty())
	}
	if !slices.ContainsFunc(state.ViewFormats, due) {
		return nil
	}
	return r.addVersion(ctx, fmt.Sprintf("old versions of Iceberg or Delta were replaced over %s ago (retain.timeline)", timelineWindow(s.Config)), need)
}

func (r *run) addVersion(ctx context.Context, reason string, need publish.Need) error {
	return r.do(lakefmt.Step{Task: "publish-views", Reason: reason}, func(*lakefmt.Step) (bool, error) {
		sequence := r.Journal.Known().Views.Sequence
		err := r.publisher.Views.Publish(ctx, need)
		r.committed = r.committed || r.Journal.Known().Views.Sequence != sequence
		return true, err
	})
}

// restoreHints undoes the deletion of a hint whose format has been turned on again, by this run or by one that died.
// It comes after the sweep has given back its memory, which the publisher that it may wait for could need.
func (r *run) restoreHints(ctx context.Context) (err error) {
	s := r.Journal.Known()
	if r.sweptViews {
		if s, err = r.Head(ctx); err != nil {
			return err
		}
	}
	restarted := func(format lakefmt.Format) bool { return s.Views.Series[format].Since > 1 }
	if r.DryRun || !slices.ContainsFunc(state.ViewFormats, restarted) {
		return nil
	}
	// Without its hint, the last version may count as unfinished.
	views, noNewVersion := r.publisher.Views, func(*state.State, lakefmt.Format) bool { return false }
	if err := views.Publish(ctx, noNewVersion); err != nil {
		return err
	}
	return views.RestoreHints(ctx, r.Journal.Known())
}
