package publish

import (
	"context"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
)

// patience is how long a writer leaves a range open. It stops short of the table's interval, to be done
// within that: by more if the views took long the last time, though never by over a quarter.
func (p *Publisher) patience(s *state.State) time.Duration {
	every := s.Config.Publish.Interval()
	return every - min(max(every/30, 2*time.Duration(p.Views.took.Load())), every/4)
}

// Closes reports whether a write that may be published later should close the open range all the same. It does if
// the range is full, or if the next write would probably come too late to close it: that spares an entry.
func (p *Publisher) Closes(head *state.State, w *state.Write) bool {
	open, limits := head.Open, p.table.Limits
	if open.Writes+1 >= limits.RangeWrites || open.Size+w.Size >= int64(limits.RangeBytes) {
		return true
	}
	if open.Empty() {
		return false
	}
	age := p.table.Now().Sub(open.First.Time())
	return age+age/time.Duration(open.Writes) >= p.patience(head)
}

// Overdue reports whether the open range's writer has failed to publish it in time.
// A range that begins far in the future was written by a clock that is ahead, and its age is unknown.
func Overdue(s *state.State, now time.Time) bool {
	return !s.Open.Empty() && now.Sub(s.Open.First.Time()).Abs() >= s.Config.Publish.Interval()
}

// MakeRoom comes before a write. Readers hold what is unpublished in memory, so that must not grow without bound.
func (p *Publisher) MakeRoom(ctx context.Context) error {
	head, limits := p.table.Journal.Known(), p.table.Limits
	backlog := head.Backlog()
	// No write may add to a group that is about to be relocated.
	if backlog.Writes < 2*limits.RangeWrites && backlog.Size < 2*int64(limits.RangeBytes) && len(p.overlong(head)) == 0 {
		return nil
	}
	if err := p.Through(ctx, head.Version); err != nil {
		return lakefmt.Errorf(lakefmt.ErrRetry, "table %s takes no more writes until its %d unpublished commits are published, and that fails: %w",
			p.table.Name, backlog.Writes, err)
	}
	return nil
}

// Owe records that this replica has left its commit for later, and sees to it that it is published in time.
func (p *Publisher) Owe(version lakefmt.Version) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owed = max(p.owed, version)
	if p.wake != nil {
		select {
		case p.wake <- struct{}{}:
		default:
		}
		return
	}
	if wake := make(chan struct{}, 1); p.table.Background.Go(func(ctx context.Context) { p.watch(ctx, wake) }) {
		p.wake = wake
	}
}

// Flush publishes what this replica owes.
func (p *Publisher) Flush(ctx context.Context) error {
	p.mu.Lock()
	owed := p.owed
	p.mu.Unlock()
	if backlog := p.table.Journal.Known().Backlog(); !backlog.Empty() && backlog.Version <= owed {
		return p.table.Background.Admit(ctx, func(ctx context.Context) error { return p.Through(ctx, owed) })
	}
	return nil
}

// watch publishes each range when it falls due, for as long as this replica owes any commit.
func (p *Publisher) watch(ctx context.Context, wake <-chan struct{}) {
	var (
		oldest         lakefmt.Version
		since, retryAt time.Time
	)
	for head := p.owing(); head != nil; head = p.owing() {
		backlog := head.Backlog()
		if backlog.Version != oldest {
			oldest, since = backlog.Version, time.Now()
		}
		// The range's own clock may be ahead of ours, so it is at least as old as our knowledge of it.
		age := max(p.table.Now().Sub(backlog.First.Time()), time.Since(since))
		if wait := max(p.patience(head)-age, time.Until(retryAt)); wait > 0 {
			if !p.sleep(wait, wake) {
				return
			}
			continue
		}
		if err := p.table.Background.Admit(ctx, func(ctx context.Context) error { return p.Through(ctx, oldest) }); err != nil {
			p.table.Warn(ctx, "commits are stored, and could not be published: this is tried again", err)
			retryAt = time.Now().Add(p.table.Lease / 6)
		}
	}
}

// owing returns the head if some commit that this replica owes is unpublished. Otherwise it ends the watch.
func (p *Publisher) owing() *state.State {
	p.mu.Lock()
	defer p.mu.Unlock()
	head := p.table.Journal.Known()
	if backlog := head.Backlog(); !backlog.Empty() && backlog.Version <= p.owed {
		return head
	}
	p.wake = nil
	return nil
}

// sleep reports whether the replica carries on.
func (p *Publisher) sleep(d time.Duration, wake <-chan struct{}) bool {
	return stream.Pause(p.table.Background.UntilClosed(), d, wake) == nil
}

// Status says how far each format is behind.
func Status(t *table.Table, s *state.State) []lakefmt.PublishStatus {
	status := lakefmt.PublishStatus{Format: state.Primary, Instant: s.LastWrite}
	if backlog := s.Backlog(); !backlog.Empty() {
		status.Instant, status.Behind, status.Oldest = backlog.After, backlog.Writes, backlog.First
	}
	if len(s.Pending) > 0 {
		decided := max(s.Pending[0].Instant, s.Pending[0].Completed)
		// The limit in bytes is left out, since it depends on the writer's memory.
		status.Failing = t.Now().Sub(decided.Time()) > journal.GraceLeases*t.Lease || status.Behind >= 2*t.Limits.RangeWrites
	}
	return []lakefmt.PublishStatus{status}
}
