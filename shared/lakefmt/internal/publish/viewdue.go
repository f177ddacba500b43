package publish

import (
	"context"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// behindSince returns the oldest change that a format's readers do not see, leaving the open range aside.
func behindSince(s *state.State, format lakefmt.Format) (state.Lack, bool) {
	if s.Unfinished(format) {
		// A snapshot is taken once its oldest change is about an interval old.
		return state.Lack{Since: s.Newest(format).Time - lakefmt.Instant(s.Config.Publish.Interval().Milliseconds())}, true
	}
	return s.Lacks(format)
}

// Overdue reports whether some format has been behind for longer than the table's interval and a margin.
func (v *Views) Overdue(s *state.State, margin time.Duration) bool {
	return slices.ContainsFunc(v.on(s), func(f lakefmt.Format) bool {
		lack, behind := behindSince(s, f)
		return behind && v.table.Now().Sub(lack.Since.Time()).Abs() >= s.Config.Publish.Interval()+margin
	})
}

// Owe makes this replica responsible for getting the entries through a version into the views in time.
// It starts a goroutine that waits until they fall due.
func (v *Views) Owe(version lakefmt.Version) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.owed = max(v.owed, version)
	if v.wake != nil {
		select {
		case v.wake <- struct{}{}:
		default:
		}
		return
	}
	if _, owes := v.debtLocked(v.table.Journal.Known()); !owes {
		return
	}
	if wake := make(chan struct{}, 1); v.table.Background.Go(func(ctx context.Context) { v.watch(ctx, wake) }) {
		v.wake = wake
	}
}

// oweFinished is Owe for an entry whose publications this replica has written.
func (v *Views) oweFinished(version lakefmt.Version) {
	// The list is capped, since only the background empties it. A version that is left out only delays a snapshot a little.
	const remembered = 1 << 14
	v.mu.Lock()
	if len(v.finished) < remembered && len(v.on(v.table.Journal.Known())) > 0 {
		v.finished = append(v.finished, version)
	}
	v.mu.Unlock()
	v.Owe(version)
}

// debtLocked returns the oldest change that some format lacks, if this replica is responsible for publishing it.
func (v *Views) debtLocked(s *state.State) (oldest state.Lack, owes bool) {
	for _, format := range v.on(s) {
		lack, behind := behindSince(s, format)
		if shown := s.Shown(format); !behind || v.owed == 0 || shown != nil && shown.Basis >= v.owed {
			continue
		}
		if !owes || lack.Since < oldest.Since {
			oldest, owes = lack, true
		}
	}
	return oldest, owes
}

// Flush publishes what this replica owes.
func (v *Views) Flush(ctx context.Context) error {
	v.mu.Lock()
	_, owes := v.debtLocked(v.table.Journal.Known())
	v.mu.Unlock()
	if !owes {
		return nil
	}
	return v.Publish(ctx, Lacking)
}

// watch publishes the views when they fall due, for as long as this replica owes anything.
func (v *Views) watch(ctx context.Context, wake <-chan struct{}) {
	var (
		oldest         state.Lack
		since, retryAt time.Time
	)
	for {
		lack, patience, owes := v.owing()
		if !owes {
			return
		}
		if lack != oldest {
			oldest, since = lack, time.Now()
		}
		// The table's clock may be ahead of ours, so the lack is at least as old as our knowledge of it.
		age := max(v.table.Now().Sub(lack.Since.Time()), time.Since(since))
		if wait := max(patience-age, time.Until(retryAt)); wait > 0 {
			if !v.primary.sleep(wait, wake) {
				return
			}
			continue
		}
		start := time.Now()
		if err := v.publishOwed(ctx, lack); err != nil {
			v.table.Warn(ctx, "commits are stored, and could not be published as Iceberg or Delta: this is tried again", err)
			// Work that keeps failing gets a fifth of the time at most.
			retryAt = time.Now().Add(max(v.table.Lease/6, 4*time.Since(start)))
		}
	}
}

// publishOwed does nothing if another replica turns out to have seen to the lack.
func (v *Views) publishOwed(ctx context.Context, lack state.Lack) error {
	need := func(s *state.State, format lakefmt.Format) bool {
		present, lacks := s.Lacks(format)
		return lacks && (present.Since <= lack.Since || v.table.Now().Sub(present.Since.Time()) >= v.primary.patience(s))
	}
	head, _, err := v.table.Journal.Recent(ctx)
	if err != nil {
		return err
	}
	// If the range that is due was closed early, as for a compaction, the open one may soon need a snapshot of its own.
	// A snapshot costs about three times the requests of closing a range. So an open range that is
	// over a quarter of the interval old is closed now, and one snapshot serves both.
	advanced := !head.Open.Empty() && v.table.Now().Sub(head.Open.First.Time()) > v.primary.patience(head)/4
	if advanced && slices.ContainsFunc(v.on(head), func(f lakefmt.Format) bool { return !head.Unfinished(f) && need(head, f) }) {
		err = v.table.Background.Admit(ctx, func(ctx context.Context) error { return v.primary.Through(ctx, head.Version) })
	}
	if err != nil {
		return err
	}
	return v.Publish(ctx, need)
}

// owing returns the oldest change that this replica must publish, and how old it may get first. If there is none, it ends the watch.
func (v *Views) owing() (_ state.Lack, patience time.Duration, owes bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	head := v.table.Journal.Known()
	lack, owes := v.debtLocked(head)
	if !owes {
		v.wake, v.finished = nil, nil
		return lack, 0, false
	}
	v.finished = slices.DeleteFunc(v.finished, func(version lakefmt.Version) bool { return version < lack.Write })
	patience = v.primary.patience(head)
	// Whoever published the oldest range goes first, so that several writers do not all build one snapshot.
	if !slices.Contains(v.finished, lack.Write) {
		patience += min(v.table.Lease/6, patience)
	}
	return lack, patience, true
}

// Status says how far each view is behind.
func (v *Views) Status(s *state.State) (all []lakefmt.PublishStatus) {
	for _, format := range v.on(s) {
		status := lakefmt.PublishStatus{Format: format}
		if shown := s.Shown(format); shown != nil {
			status.Instant = shown.Instant
			// Delta's names are relative.
			if format == lakefmt.Iceberg && shown.Location != storage.Location(v.table.Blobs.Store) {
				status.MovedFrom = shown.Location
			}
		}
		if status.Behind, status.Oldest = commitsAfter(s, status.Instant); status.Behind > 0 && s.Shown(format) == nil {
			status.Oldest = max(status.Oldest, s.Views.Series[format].Configured)
		}
		lack, behind := behindSince(s, format)
		status.Failing = behind && v.table.Now().Sub(lack.Since.Time()) > s.Config.Publish.Interval()+journal.GraceLeases*v.table.Lease &&
			(status.Behind > 0 || s.Unfinished(format))
		all = append(all, status)
	}
	return all
}

// commitsAfter counts the commits after an instant, and finds the oldest. It is an estimate once they are
// packed or cleaned: a pack counts with all its commits, and those that are cleaned count as one.
func commitsAfter(s *state.State, instant lakefmt.Instant) (n int, oldest lakefmt.Instant) {
	if instant >= s.LastWrite {
		return 0, 0
	}
	commits := s.CommitsIn(instant+1, lakefmt.Latest)
	if n, oldest = len(commits), s.LastWrite; n > 0 {
		oldest = commits[0].Instant
	}
	for _, pack := range s.Packs {
		if pack.Last > instant {
			n, oldest = n+pack.Commits, min(oldest, max(pack.First, instant+1))
		}
	}
	return max(n, 1), oldest
}
