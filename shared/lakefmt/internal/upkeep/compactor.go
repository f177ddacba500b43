package upkeep

import (
	"context"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Compact runs the compactor's tasks.
func (sv *Services) Compact(ctx context.Context, opts lakefmt.RunOptions, w Writer) (lakefmt.Report, error) {
	r := sv.newRun(opts)
	expireWaiting := func(ctx context.Context, s *state.State) error {
		waited := age(r.Now(), s.Waiting.Since)
		if s.Waiting.Count == 0 || waited < s.Config.MaxWait {
			return nil
		}
		step := lakefmt.Step{Task: "expire-waiting", Reason: fmt.Sprintf("a changed key has waited %s for its old row (max_wait %s)", waited, s.Config.MaxWait)}
		return r.do(step, func(*lakefmt.Step) (bool, error) {
			_, err := w.Write(ctx, &lakefmt.Batch{})
			return true, err
		})
	}
	r.splits = true
	pack, compact, split := r.lastIf(packIsStuck, r.pack), r.lastIf(planIsStuck, r.compactDue), r.lastIf(rewriteIsStuck, r.split)
	order := r.lastIf(rewriteIsStuck, r.order)
	// Whole file groups come last, since they take longest.
	return r.perform(ctx, expireWaiting, r.publishDue, r.redactWith(w), pack, r.mergeIndex, r.mergeLetters, compact, r.resumeRebuild, order, split, r.cluster, r.publishViews)
}

// CompactAll leaves no current slice with a log, or a share of the open range, that it had at the start.
func (sv *Services) CompactAll(ctx context.Context) error {
	r := sv.newRun(lakefmt.RunOptions{Force: true})
	// A write waits for this, so base files that could merely be smaller are left alone.
	compactLogs := func(ctx context.Context, s *state.State) error {
		return r.compact(ctx, s, func(d debt) bool { return len(d.Logs) > 0 && d.since() <= s.Instant })
	}
	_, err := r.perform(ctx, r.publishDue, compactLogs)
	return err
}

// Recode rewrites the file groups that are outdated by the schema, and compacts any other that is due.
func (sv *Services) Recode(ctx context.Context) error {
	r := sv.newRun(lakefmt.RunOptions{})
	_, err := r.perform(ctx, r.compactDue)
	return err
}

// publishDue closes the open range for a writer that has died.
func (r *run) publishDue(ctx context.Context, s *state.State) error {
	if s.Open.Empty() {
		r.idle("publish", "no commit is waiting to be published")
		return nil
	}
	reason := fmt.Sprintf("the oldest unpublished commit, of %d, is %s old (publish.every %s)", s.Open.Writes, age(r.Now(), s.Open.First), s.Config.Publish.Interval())
	if !r.Force && !publish.Overdue(s, r.Now()) {
		r.idle("publish", "%s", reason)
		return nil
	}
	return r.do(lakefmt.Step{Task: "publish", Reason: reason, Instant: s.Open.Last, Bytes: s.Open.Size}, func(*lakefmt.Step) (bool, error) {
		return true, r.publisher.Through(ctx, s.Version)
	})
}
