package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// A step that kills its process leaves no trace but its work, which stays undone. So a task counts as stuck once that is long overdue.

const (
	planPatience    = 15 * time.Minute
	rewritePatience = time.Hour
)

func planIsStuck(s *state.State, now time.Time) bool {
	return s.Plan != nil && s.Plan.Instant < before(now, planPatience)
}

func rewriteIsStuck(s *state.State, now time.Time) bool {
	return s.Rewrite != nil && s.Rewrite.Saved < before(now, rewritePatience)
}

func packIsStuck(s *state.State, now time.Time) bool {
	return len(s.Commits) > 0 && s.Commits[0].Instant < before(now, 2*overdue*s.Config.Compact.PackAfter+planPatience)
}

// errLater sends a task to the back of the queue.
var errLater = errors.New("the task comes last")

// lastIf lets all other tasks go before one that is stuck, so that they are done even if it dies again.
func (r *run) lastIf(stuck func(*state.State, time.Time) bool, t task) task {
	waited := r.Force
	return func(ctx context.Context, s *state.State) error {
		if !waited && stuck(s, r.Now()) {
			waited = true
			return errLater
		}
		return t(ctx, s)
	}
}

// stuckNotices leaves a stuck plan to the status, which has its instant.
func stuckNotices(s *state.State, now time.Time) (notices []lakefmt.Notice) {
	remedy := "The compactor has stopped, or fails or is killed at it: read its log, or run: cdclake compact " + s.Table.Name
	if rewriteIsStuck(s, now) {
		notices = append(notices, lakefmt.Notice{
			Code: "rewrite-stuck", Instant: s.Rewrite.Saved, Urgent: true,
			Message: "a rewrite of file groups has made no progress for over an hour, and no history after its start can expire. " + remedy,
		})
	}
	notices = append(notices, rebuildNotices(s, now)...)
	// A table that no compactor tends has warnings enough.
	if packIsStuck(s, s.Figures.LastCompaction.Time()) {
		notices = append(notices, lakefmt.Notice{
			Code: "pack-stuck", Instant: s.Commits[0].Instant,
			Message: fmt.Sprintf("change sets from %s ago are not packed yet, so the journal grows. %s", age(now, s.Commits[0].Instant), remedy),
		})
	}
	return notices
}
