package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/redact"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Writer commits for the services, as the ingestor would.
type Writer interface {
	Write(context.Context, *lakefmt.Batch) (lakefmt.Result, error)
	// Redact deletes or masks the present rows of some record keys, and counts those that changed.
	Redact(ctx context.Context, redaction lakefmt.Instant, keys [][]byte) (int64, error)
}

// redacting is a [state.Redaction] under way. Its stages are those of [lakefmt.RedactionStage].
//
// The present rows change in ordinary commits, so that streams, caches and other engines follow as they always do.
// Compaction then leaves the old values only in history, which is written anew object by object. Each of those
// steps is a fence, so no work that read the old values can commit after it. The sweep deletes what they free.
type redacting struct {
	*run
	state.Redaction
	writer Writer
	rule   *redact.Rule
	// at is the state that the next step is based on, and savedAt when this run last made progress.
	at      *state.State
	savedAt time.Time
}

// waitError says what a redaction cannot go on without.
type waitError string

func (e waitError) Error() string { return string(e) }
func (waitError) Unwrap() error   { return lakefmt.ErrRetry }

// Redact carries on with the redactions that are under way.
func (sv *Services) Redact(ctx context.Context, opts lakefmt.RunOptions, w Writer) (lakefmt.Report, error) {
	r := sv.newRun(opts)
	return r.perform(ctx, r.redactWith(w))
}

func (r *run) newRedacting(redaction state.Redaction, w Writer) *redacting {
	return &redacting{run: r, Redaction: redaction, writer: w, savedAt: time.Now()}
}

func (r *run) redactWith(w Writer) task {
	return func(ctx context.Context, s *state.State) error {
		return tryEach(ctx, s.Redacting(), func(pending state.Redaction) error {
			next := r.newRedacting(pending, w)
			err := next.carryOn(ctx, "")
			if wait, ok := errors.AsType[waitError](err); ok {
				r.idle(next.task(), "%s waits %s", next.name(), wait)
			} else if err != nil {
				return fmt.Errorf("%s: %w", next.name(), err)
			}
			return nil
		})
	}
}

func (w *redacting) task() string {
	if w.Keys == 0 {
		return "mask-history"
	}
	return "erase"
}

func (w *redacting) name() string { return redactionName(&w.Redaction) }

func redactionName(r *state.Redaction) string {
	if r.Keys == 0 {
		return "the masking of history " + r.ID.String()
	}
	return "erasure " + r.ID.String()
}

// carryOn goes through the stages, until it has to wait. Unless only is empty, it does just that one.
func (w *redacting) carryOn(ctx context.Context, only lakefmt.RedactionStage) error {
	if w.DryRun {
		w.did(lakefmt.Step{Task: w.task(), Subject: w.ID.String(), Reason: "it is " + string(w.Stage)})
		return nil
	}
	w.acted = true
	stages := map[lakefmt.RedactionStage]func(context.Context) error{
		lakefmt.Changing: w.change, lakefmt.Compacting: w.compactTouched, lakefmt.Revising: w.revise,
		lakefmt.Deleting: w.deleteOld, lakefmt.Proving: w.prove, lakefmt.Closing: w.finish,
	}
	for lost := 0; lost <= patientTries; {
		if err := w.reload(ctx); err != nil || w.Stage == lakefmt.Finished || w.Stage != cmp.Or(only, w.Stage) {
			return err
		}
		err := cmp.Or(w.proceed(), w.loadRule(ctx))
		if err == nil {
			err = stages[w.Stage](ctx)
		}
		if errors.Is(err, errOvertaken) || errors.Is(err, lakefmt.ErrStale) {
			lost++
		} else if err != nil {
			return err
		}
	}
	return waitError("for another run, which is changing the same objects")
}

// reload takes the redaction as the head has it.
func (w *redacting) reload(ctx context.Context) (err error) {
	if w.at, err = w.current(ctx); err != nil {
		return err
	}
	w.Stage = lakefmt.Finished
	if stored := w.at.Redaction(w.ID); stored != nil {
		w.Redaction = *stored
	}
	return nil
}

func (w *redacting) loadRule(ctx context.Context) (err error) {
	if w.Stage == lakefmt.Closing {
		return nil
	}
	if err := w.reserve(ctx, w.streamBytes(w.at.Rows(), w.at.Bytes())+2*perKey*int64(w.Keys)); err != nil {
		return err
	}
	w.rule, err = redact.Load(ctx, w.Blobs, w.at, w.Redaction, w.Table.Masks())
	return err
}

// refresh lets the next step see all that is published, unless another run has taken the redaction further.
func (w *redacting) refresh(ctx context.Context) error {
	s, err := w.current(ctx)
	if err != nil {
		return err
	}
	w.at = s
	if !w.isAsIn(s) {
		return errOvertaken
	}
	return nil
}

func (w *redacting) isAsIn(s *state.State) bool {
	stored := s.Redaction(w.ID)
	return stored != nil && stored.Version == w.Version
}

func (w *redacting) finder() redact.Finder {
	return redact.Finder{Rule: w.rule, Blobs: w.Blobs, State: w.at}
}

// step commits a revision with the redaction as it now stands. holds may be nil.
func (w *redacting) step(ctx context.Context, revision state.Revision, holds func(head *state.State) bool) error {
	revision.Redaction = w.Redaction
	done, err := happened(w.commit(ctx, w.at, &revision, func(head *state.State) bool { return w.isAsIn(head) && (holds == nil || holds(head)) }))
	if !done || err != nil {
		return cmp.Or(err, errOvertaken)
	}
	// Another run may have gone on already, and then the next step fails.
	w.at, w.savedAt = w.Journal.Known(), time.Now()
	if stored := w.at.Redaction(w.ID); stored != nil && stored.Stage == w.Stage && stored.Cursor == w.Cursor {
		w.Redaction = *stored
	}
	return nil
}

// advance enters the next stage, and reports what the last one did.
func (w *redacting) advance(ctx context.Context, next lakefmt.RedactionStage, revision state.Revision, holds func(*state.State) bool, did string) error {
	w.Stage, w.Cursor = next, state.RedactionCursor{}
	err := w.step(ctx, revision, holds)
	if err == nil {
		w.did(lakefmt.Step{Task: w.task(), Subject: w.ID.String(), Reason: did, Instant: w.Saved})
	}
	return err
}

// pause comes between two objects. It saves the cursor every few seconds, and when the run's turn is over.
func (w *redacting) pause(ctx context.Context) error {
	over := w.overBudget()
	if !over && time.Since(w.savedAt) < w.Lease/6 {
		return nil
	}
	if err := w.step(ctx, state.Revision{}, nil); err != nil {
		return err
	}
	w.did(lakefmt.Step{Task: w.task(), Subject: w.ID.String(), Files: w.Rewritten + w.Scanned, Reason: "it is still " + string(w.Stage)})
	if over {
		return errBudget
	}
	return nil
}

// redactionPatience is how long a redaction may go without progress before it counts against the table's health.
const redactionPatience = time.Hour

func redactionNotices(s *state.State, now time.Time) (notices []lakefmt.Notice) {
	for _, r := range s.Redacting() {
		notice := lakefmt.Notice{Code: "redacting", Subject: r.ID.String(), Instant: r.Saved}
		notice.Message = fmt.Sprintf("%s is at the stage %s, so the old values are still stored. The compactor finishes it", redactionName(&r), r.Stage)
		if late := lateHolds(s, &r); late != nil {
			notice.Message += ", once these have caught up or are dropped: " + strings.Join(late, ", ")
		}
		if notice.Urgent = r.Saved < before(now, redactionPatience); notice.Urgent {
			notice.Message += ". It has made no progress for over an hour: run cdclake compact " + s.Name()
		}
		notices = append(notices, notice)
	}
	return notices
}
