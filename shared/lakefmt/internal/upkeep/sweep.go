package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// abandonedGraces is how many grace periods an upload may wait for its entry. A long index merge needs that.
const abandonedGraces = 4

func (r *run) grace() time.Duration { return journal.GraceLeases * r.Lease }

// lastSweep is what a replica remembers of its last sweep, so that it need not list the folder in every run.
type lastSweep struct {
	at      time.Time
	entryID uint64
	// spotless means that no object was garbage, and none would become so by waiting.
	spotless bool
}

// idleSweepEvery is for a spotless table. Until its next entry, only a writer that dies can leave garbage.
const idleSweepEvery = 24 * time.Hour

// sweepWaits says why the folder need not be listed now, or returns "".
func (r *run) sweepWaits(head *state.State) string {
	last := r.swept.Load()
	if last == nil || r.Force {
		return ""
	}
	switch ago := r.Now().Sub(last.at).Abs().Truncate(time.Second); {
	case last.spotless && last.entryID == head.EntryID && ago < idleSweepEvery:
		return fmt.Sprintf("nothing was left to delete %s ago, and the table has not changed", ago)
	case r.busy(head) && ago < head.Config.Clean.MaxDelay/2 && head.Figures.LastClean < before(last.at, r.grace()):
		// A busy table always has a little garbage, and each sweep takes a listing and a write.
		return fmt.Sprintf("the table is busy, and was swept %s ago (half of max_delay %s)", ago, head.Config.Clean.MaxDelay)
	}
	return ""
}

// sweep deletes what nobody can need any more, and then archives what that has freed.
func (r *run) sweep(ctx context.Context, head *state.State) error {
	if reason := r.sweepWaits(head); reason != "" {
		r.idle("sweep", "%s", reason)
		return nil
	}
	start := r.Now()
	g, err := r.findGarbage(ctx, head)
	if err != nil {
		return err
	}
	err = cmp.Or(r.collect(ctx, head, g), g.viewFailure)
	if err == nil && !r.DryRun {
		r.swept.Store(&lastSweep{at: start, entryID: head.EntryID, spotless: g.spotless})
	}
	return err
}

func (r *run) collect(ctx context.Context, head *state.State, g garbage) error {
	if g.objects() == 0 {
		r.idle("sweep", "no object has been unneeded for %s", r.grace())
	}
	if err := r.deleteGarbage(ctx, g); err != nil {
		return err
	}
	if err := r.archive(ctx, head, g.archivable); err != nil || g.fence == 0 {
		return err
	}
	step := lakefmt.Step{Task: "fence", Files: g.strays, Reason: fmt.Sprintf(
		"no entry refers to these uploads after %s; once none may, a later run deletes them", abandonedGraces*r.grace())}
	return r.do(step, func(*lakefmt.Step) (bool, error) {
		return happened(r.commit(ctx, head, state.Fence(g.fence), func(head *state.State) bool { return head.Fence < g.fence }))
	})
}

func (r *run) deleteGarbage(ctx context.Context, g garbage) error {
	r.sweptViews = r.sweptViews || len(g.versions) > 0
	unneeded := fmt.Sprintf("they have been unneeded for over %s", r.grace())
	for _, part := range []struct {
		task, reason string
		objects      []storage.Object
		atOnce       int
	}{
		{"archive", "their instants are in the history", g.instants, 1},
		{"sweep", unneeded, g.versions, 1},
		{"sweep", unneeded, g.files, blob.Requests},
		// This raises the floor, which must happen first: see package journal.
		{"trim", "a later checkpoint has replaced them, and " + unneeded, g.checkpoints, blob.Requests},
		{"trim", "a checkpoint has replaced them, and " + unneeded, g.entries, blob.Requests},
	} {
		if err := r.deleteAll(ctx, lakefmt.Step{Task: part.task, Reason: part.reason}, part.objects, part.atOnce); err != nil {
			return err
		}
	}
	return nil
}

// findGarbage plans by the store's clock. Reading that is a write, so it first asks our own whether there is any point.
func (r *run) findGarbage(ctx context.Context, head *state.State) (garbage, error) {
	s, err := r.survey(ctx, head)
	if err != nil {
		return garbage{}, err
	}
	guess := r.Now()
	if s.newest.After(guess) {
		guess = s.newest
	}
	g, err := s.planAt(ctx, guess)
	if err != nil || r.DryRun {
		return g, err
	}
	if g.objects()+g.strays == 0 && !r.archiveDue(head, g.archivable) {
		g.spotless = guess.Sub(s.newest) > abandonedGraces*r.grace()
		return g, nil
	}
	now, err := r.storeTime(ctx)
	if err != nil {
		return garbage{}, err
	}
	return s.plan(ctx, now)
}

// deleteAll checks the budget between chunks. What is left is found again by the next run.
func (r *run) deleteAll(ctx context.Context, step lakefmt.Step, objects []storage.Object, atOnce int) error {
	for chunk := range slices.Chunk(objects, 100*atOnce) {
		step.Files, step.Bytes = len(chunk), 0
		for _, object := range chunk {
			step.Bytes += object.Size
		}
		if err := r.do(step, func(*lakefmt.Step) (bool, error) { return true, r.delete(ctx, chunk, atOnce) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) delete(ctx context.Context, objects []storage.Object, atOnce int) error {
	return stream.Parallel(ctx, len(objects), atOnce, func(ctx context.Context, i int) error {
		if err := r.Blobs.Delete(ctx, objects[i].Key); err != nil {
			return fmt.Errorf("delete %s: %w", objects[i].Key, err)
		}
		return nil
	})
}

func (r *run) archiveDue(s *state.State, actions []*state.Action) bool {
	return len(actions) > 0 && (r.Force || actions[0].Instant <= s.Forgotten() || len(actions) >= s.Config.Clean.ArchiveBatch)
}

// archive moves the oldest instants to the published history.
func (r *run) archive(ctx context.Context, s *state.State, actions []*state.Action) error {
	reason := fmt.Sprintf("%d of %d active instants have no log or replaced file left (archive_batch %d)", len(actions), len(s.Timeline), s.Config.Clean.ArchiveBatch)
	if !r.archiveDue(s, actions) {
		r.idle("archive", "%s", reason)
		return nil
	}
	plan, err := r.publisher.Format.Archive(s, actions)
	if err != nil {
		return err
	}
	files, unfinished := plan.Instants, false
	err = r.do(lakefmt.Step{Task: "archive", Reason: reason, Files: len(files)}, func(*lakefmt.Step) (bool, error) {
		if err := r.Blobs.Put(ctx, plan.File, plan.Body); err != nil {
			return false, err
		}
		done, err := happened(r.commit(ctx, s, plan.Entry, func(head *state.State) bool { return head.Manifest == s.Manifest }))
		// These were published before the horizon, so no publisher can bring them back.
		for ; done && err == nil && len(files) > 0 && !r.overBudget(); files = files[1:] {
			err = r.delete(ctx, files[:1], 1)
		}
		unfinished = done && len(files) > 0
		return done, err
	})
	if err == nil && unfinished {
		return errBudget
	}
	return err
}
