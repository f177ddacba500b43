package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// A rebuild takes these steps, and saves its progress after each:
//
//  1. Stage the rows as of its basis, some file groups at a time.
//  2. Catch up with the feed, in rounds, until little is left.
//  3. Ask writers to wait, carry the rest over, and swap.
//
// Any run can take the next step. Of two that race, the first to save counts.

const rebuildTask = "rewrite"

// unfitError is a reason why a rebuild can never finish.
type unfitError struct{ error }

func (e unfitError) Unwrap() error { return e.error }

// errRedacting holds a rebuild up, since it would stage the values that are being removed.
var errRedacting = lakefmt.Errorf(lakefmt.ErrRetry, "the rewrite waits for an erasure or a masking of history, which cdclake receipts shows")

func unfit(format string, args ...any) error {
	return unfitError{lakefmt.Errorf(lakefmt.ErrConflict, format, args...)}
}

// Rebuild carries one out, in place of any other that is under way. If the same is under way, it joins in.
// A dry run reads all rows, and fails as the rebuild would.
func (sv *Services) Rebuild(ctx context.Context, b *state.Rebuild, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	r := sv.newRun(opts)
	r.author = true
	var began lakefmt.Instant
	return r.perform(ctx, func(ctx context.Context, s *state.State) (err error) {
		if began == 0 {
			if began, err = r.beginRebuild(ctx, s, b); err != nil || r.DryRun {
				return err
			}
		}
		if s, err = r.advanceRebuild(ctx, began); err != nil || slices.ContainsFunc(s.Rebuilt, func(done state.Rebuilt) bool { return done.Began == began }) {
			return err
		}
		if i := slices.IndexFunc(s.Notices, func(n lakefmt.Notice) bool { return n.Code == state.FailedRebuild && n.Instant > began }); i >= 0 {
			return lakefmt.Errorf(lakefmt.ErrConflict, "%s", s.Notices[i].Message)
		}
		return lakefmt.Errorf(lakefmt.ErrConflict, "another run of apply --rewrite has ended this one, which changed nothing: see what the table has now, and apply again")
	})
}

func (r *run) beginRebuild(ctx context.Context, s *state.State, b *state.Rebuild) (lakefmt.Instant, error) {
	w, err := r.newRebuilder(s, b)
	if err != nil {
		return 0, err
	}
	if w.effect.Switches() && !storage.CanUpdate(r.Blobs.Store) {
		return 0, lakefmt.Errorf(lakefmt.ErrConflict, "this rewrite must replace hoodie.properties, which this store cannot: copy the table to one that can")
	}
	if r.DryRun {
		return 0, w.rehearse(ctx)
	}
	var began lakefmt.Instant
	entry, err := r.publisher.Commit(ctx, func(head *state.State) (state.Body, error) {
		if head.Table != s.Table || len(head.Rebuilt) != len(s.Rebuilt) {
			return nil, lakefmt.Errorf(lakefmt.ErrRetry, "the table has just been rewritten: apply again")
		}
		if head.Rebuild.Same(b) {
			began = head.Rebuild.Began
			return nil, nil
		}
		b.Attended, b.MaskKey = true, w.MaskKey
		return b, nil
	})
	if entry != nil {
		began, r.committed = entry.Instant, true
	}
	return began, err
}

// resumeRebuild is the compactor's task.
func (r *run) resumeRebuild(ctx context.Context, s *state.State) error {
	switch b := s.Rebuild; {
	case b == nil:
		return nil
	case b.Attended && !r.Force && age(r.Now(), b.Saved) < r.grace():
		r.idle(rebuildTask, "its author saved progress %s ago, and is left alone for %s", age(r.Now(), b.Saved), r.grace())
		return nil
	case len(s.Redacting()) > 0:
		r.idle(rebuildTask, "%v", errRedacting)
		return nil
	case r.DryRun:
		r.did(lakefmt.Step{Task: rebuildTask, Reason: "an earlier run began it: " + b.Audit.Detail, Bytes: s.Bytes()})
		return nil
	}
	_, err := r.advanceRebuild(ctx, s.Rebuild.Began)
	if errors.As(err, new(unfitError)) {
		// The table is in order, and its status tells.
		r.idle(rebuildTask, "%v", err)
		return nil
	}
	return err
}

// advanceRebuild takes steps for as long as the table has the rebuild, and returns the state that does not.
func (r *run) advanceRebuild(ctx context.Context, began lakefmt.Instant) (*state.State, error) {
	for rounds := 0; ; {
		s, err := r.current(ctx)
		if err != nil || s.Rebuild == nil || s.Rebuild.Began != began {
			return s, err
		}
		r.acted = true
		if err = r.proceed(); err == nil {
			err = r.rebuildStep(ctx, s, &rounds)
		}
		if errors.As(err, new(unfitError)) {
			if abandoned, failure := r.abandon(ctx, s, err); abandoned || failure != nil {
				return nil, errors.Join(err, failure)
			}
		} else if err != nil {
			return nil, err
		}
	}
}

func (r *run) abandon(ctx context.Context, s *state.State, cause error) (bool, error) {
	end := &state.Rebuild{Abandoned: true}
	if !r.author {
		end.Failure = "apply --rewrite has stopped, and changed nothing: " + cause.Error()
	}
	return happened(r.commit(ctx, s, end, func(head *state.State) bool { return head.Rebuild != nil && head.Rebuild.Began == s.Rebuild.Began }))
}

// patientRounds is how many rounds of catching up may leave much to do, before writers are asked to wait all the same.
const patientRounds = 4

func (r *run) rebuildStep(ctx context.Context, s *state.State, rounds *int) error {
	if len(s.Redacting()) > 0 {
		return errRedacting
	}
	if s.Rebuild.Stale(s) {
		return r.saveRebuild(ctx, s, s.Rebuild.Restarted(), "it starts again, since columns or masks have changed, or rows were overwritten or erased")
	}
	w, err := r.newRebuilder(s, s.Rebuild)
	if err != nil {
		return err
	}
	if err := r.reserve(ctx, w.weight()); err != nil {
		return err
	}
	switch inputs := w.inputs(); {
	case len((&index.Run{Shards: w.Shards}).Layers()) > maxLayers:
		return w.step(ctx, w.mergeLayers(ctx), "the staged index is merged")
	case len(inputs) > 0:
		err := w.stageRows(ctx, inputs)
		return w.step(ctx, err, fmt.Sprintf("%d rows are staged", w.rows()))
	case w.effect.Rekeyed && w.Indexed == 0:
		return w.step(ctx, w.carryIndex(ctx), "the source's positions are carried over")
	}
	var behind int64
	err = stream.Each(r.History(s).Commits(ctx, w.Through, lakefmt.Latest), func(commit *state.Commit) error {
		behind += commit.Total()
		return nil
	})
	// A swap that has failed is followed by a round, so that the next has less to do.
	*rounds++
	switch {
	case err != nil:
		return err
	case behind > 0 && *rounds%patientRounds != 0 && (behind > int64(5*r.Limits.BulkRows) || *rounds > patientRounds):
		return r.catchUpRebuild(ctx, s)
	case s.Plan != nil || s.Recoding():
		return r.compact(ctx, s, func(d debt) bool { return d.outdated })
	}
	*rounds = max(*rounds, patientRounds)
	return r.swapRebuild(ctx, s)
}

// catchUpRebuild is one round. It takes only published commits, whose rows know their instants.
func (r *run) catchUpRebuild(ctx context.Context, s *state.State) error {
	if err := r.publisher.Through(ctx, s.Version); err != nil {
		return err
	}
	head := r.Journal.Known()
	if !sameProgress(head, s) {
		return nil
	}
	w, err := r.newRebuilder(head, head.Rebuild)
	if err == nil {
		err = w.catchUp(ctx, head.PublishedThrough())
	}
	return w.step(ctx, err, "it has caught up with the commits through "+head.PublishedThrough().String())
}

// sameProgress reports whether a step that began on s may be committed on head.
func sameProgress(head, s *state.State) bool {
	return head.Table == s.Table && head.Rebuild != nil && head.Rebuild.Saved == s.Rebuild.Saved && !head.Rebuild.Stale(head)
}

// step saves what the rebuilder has done, unless that failed.
func (w *rebuilder) step(ctx context.Context, err error, reason string) error {
	if err != nil {
		return err
	}
	return w.run.saveRebuild(ctx, w.state, &w.Rebuild, reason)
}

func (r *run) saveRebuild(ctx context.Context, s *state.State, b *state.Rebuild, reason string) error {
	b.Attended = r.author
	done, err := happened(r.commit(ctx, s, b, func(head *state.State) bool {
		return sameProgress(head, s) || b.Basis == 0 && head.Rebuild != nil && head.Rebuild.Saved == s.Rebuild.Saved
	}))
	if done {
		r.did(lakefmt.Step{Task: rebuildTask, Reason: reason, Files: len(b.Outputs)})
	}
	return err
}

// swapRebuild tries a few times to commit. The last changes take reads and uploads, and so would lose every race to a steady writer.
func (r *run) swapRebuild(ctx context.Context, s *state.State) error {
	holder := r.Random()
	for tries := 0; tries < patientTries; {
		entry, err := r.Append(ctx, func(head *state.State) (state.Body, error) {
			if !sameProgress(head, s) || head.Plan != nil || head.Recoding() || tries >= patientTries {
				tries = patientTries
				return nil, nil
			}
			quiet := tries == 0 && head.LastWrite <= head.Rebuild.Through
			if !quiet && (head.Reservation == nil || head.Reservation.Holder != holder) {
				holder = r.Random()
				return &state.Reservation{Holder: holder, Millis: (r.Lease / 6).Milliseconds()}, nil
			}
			tries++
			return r.finishedRebuild(ctx, head)
		})
		if entry == nil {
			return err
		}
		r.committed = true
		if done, ok := entry.Body.(*state.Rebuild); ok {
			r.did(lakefmt.Step{Task: rebuildTask, Reason: "the table has its new form, which is now published", Instant: entry.Instant, Files: len(done.Outputs)})
			return r.publisher.Finish(ctx, entry.Version, nil)
		}
	}
	return nil
}

func (r *run) finishedRebuild(ctx context.Context, head *state.State) (state.Body, error) {
	w, err := r.newRebuilder(head, head.Rebuild)
	if err == nil {
		err = w.catchUp(ctx, head.Instant)
	}
	if err != nil {
		return nil, err
	}
	if w.rows() != head.Rows() {
		return nil, unfitError{lakefmt.Errorf(lakefmt.ErrCorrupt, "%d rows are staged, and the journal counts %d: run cdclake verify", w.rows(), head.Rows())}
	}
	w.Done = w.target
	return state.Audited{Body: &w.Rebuild, Audit: w.Audit}, nil
}

// rehearse converts every row and compares the new keys. It stores nothing.
func (w *rebuilder) rehearse(ctx context.Context) error {
	r, s := w.run, w.state
	w.Basis = s.Instant
	if err := r.reserve(ctx, w.weight()); err != nil {
		return err
	}
	err := w.stageRows(ctx, w.inputs())
	if err == nil {
		r.did(lakefmt.Step{Task: rebuildTask, Bytes: s.Bytes(), Reason: fmt.Sprintf("all %d rows can be rewritten", s.Rows())})
	}
	return err
}
