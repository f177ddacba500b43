package pgsync

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// A round commits every table's changes up to the stream's position, stores the cursor with the cut, and only then acknowledges.

const (
	// concurrentTables bounds the tables that commit at once.
	concurrentTables = 8
	// maxPacedWait is the longest that the commit rate holds back a change.
	maxPacedWait = 30 * time.Second
	// With nothing to commit, the cursor is stored after so long, or so many bytes of other databases' WAL.
	idleStore, idleBytes = 30 * time.Second, 16 << 20
)

// takes reports whether a table can commit a change now. The transaction that is coming in waits for its end, unless it is too large to.
func (s *session) takes(t *table, from *origin) bool {
	// What waits for a wave may leave it no room.
	fits := s.openBytes < s.batchBytes()/2 && (s.wave == nil || !s.isFull())
	switch {
	case t.copier != nil, from.Commit == s.open.Commit && fits:
		return false
	case t.Copy != nil:
		return s.wave != nil && s.wave.Sees(from.xid)
	}
	return true
}

func (s *session) isRoundDue() bool {
	paced := time.Now().Before(s.nextRound) && !s.isFull()
	return s.anyTable(func(t *table) bool {
		return len(t.queue.origin) > 0 && (!paced || t.config.Publish.Interval() == 0) && s.takes(t, &t.queue.origin[0])
	}) || !paced && s.isStoreDue() || s.isFull() && s.wave != nil && !s.wave.started
}

func (s *session) isStoreDue() bool {
	return time.Since(s.nextStore) > 0 || uint64(s.cursor()) > s.source.Cursor+idleBytes ||
		s.cutHasMoved() || s.isHealthNews()
}

// cursor is where the stream would have to start again.
func (s *session) cursor() postgres.LSN {
	cursor := s.position
	for _, t := range s.tables {
		if len(t.queue.origin) > 0 {
			cursor = min(cursor, t.queue.origin[0].Commit)
		}
	}
	return max(cursor, postgres.LSN(s.source.Cursor))
}

// split takes from a table's queue what it can commit now. It returns that, and the progress to go on from.
func (t *table) split(cursor uint64, takes func(*origin) bool) (taken queue, from progress) {
	var left queue
	from = t.progress
	from.Held = slices.DeleteFunc(slices.Clone(from.Held), func(h place) bool { return uint64(h.Commit) < cursor })
	q, passed := t.queue, 0
	first := slices.IndexFunc(q.origin, func(o origin) bool { return !takes(&o) })
	if first < 0 {
		t.queue = queue{}
		return q, from
	}
	taken = queue{q.events[:first], q.origin[:first]}
	for i := first; i < len(q.events); i++ {
		if !takes(&q.origin[i]) {
			left.events, left.origin = append(left.events, q.events[i]), append(left.origin, q.origin[i])
			continue
		}
		for ; passed < len(left.origin); passed++ {
			from.hold(left.origin[passed].place)
		}
		taken.events, taken.origin = append(taken.events, q.events[i]), append(taken.origin, q.origin[i])
	}
	t.queue = left
	return taken, from
}

func (s *session) round(ctx context.Context) error {
	began := time.Now()
	var writing errgroup.Group
	writing.SetLimit(concurrentTables)
	failures := map[*table]*error{}
	for _, t := range s.tables {
		if t.copier != nil || len(t.queue.events) == 0 {
			continue
		}
		taken, from := t.split(s.source.Cursor, func(from *origin) bool { return s.takes(t, from) })
		// With no key, no row can be told to be copied already. The copy brings all that its snapshot sees.
		if len(taken.events) == 0 || t.Copy != nil && t.config.Keyless {
			continue
		}
		failure, notices := new(error), t.unfit.notices()
		failures[t], t.unfit = failure, nil
		writing.Go(func() error {
			*failure = t.apply(ctx, taken, from, notices)
			return nil
		})
	}
	_ = writing.Wait() // Each table has its own error.
	for t, failure := range failures {
		if err := s.contain(ctx, t, *failure); err != nil {
			return err
		}
	}
	s.measureQueues()
	s.slab.reset(s.buffered > 0)
	if s.CommitRate > 0 {
		s.nextRound = began.Add(time.Duration(min(float64(len(failures)+1)/s.CommitRate, maxPacedWait.Seconds()) * float64(time.Second)))
	}
	if len(failures) == 0 && !s.isStoreDue() {
		return nil
	}
	return s.store(ctx)
}

func (s *session) measureQueues() {
	s.buffered, s.openBytes = 0, 0
	for _, t := range s.tables {
		for i := range t.queue.events {
			s.buffered += weight(&t.queue.events[i])
			if t.queue.origin[i].Commit == s.open.Commit {
				s.openBytes += weight(&t.queue.events[i])
			}
		}
	}
}

// members returns the tables of a cut at the stream's position, or false if there can be none. A table that has
// been in a cut must be in the next, so the cuts wait while it is copied again or has only part of a transaction.
func (s *session) members() (map[string]lakefmt.Instant, bool) {
	members := map[string]lakefmt.Instant{}
	for _, t := range s.tables {
		isExact := t.follows() && t.Copy == nil && t.isWithin(s.position) && (len(t.queue.origin) == 0 || t.queue.origin[0].Commit >= s.position)
		if isExact {
			members[t.name] = t.instant
		} else if t.cutAt != lakefmt.Latest {
			return nil, false
		}
	}
	return members, true
}

func (s *session) cutHasMoved() bool {
	members, ok := s.members()
	return ok && !maps.Equal(members, s.source.Cut.Tables)
}

func (s *session) store(ctx context.Context) error {
	next, underWay := *s.source, s.isUnderWay()
	if underWay {
		delete(s.notes, noteID{code: failing})
	}
	next.Cursor, next.Health, next.Followed = uint64(s.cursor()), s.describe(), nil
	next.Include, next.Exclude = s.Include, s.Exclude
	for _, t := range s.tables {
		if t.follows() {
			next.Followed = append(next.Followed, t.name)
		}
	}
	if members, ok := s.members(); ok {
		next.Cut = cut.Cut{Number: next.Number + 1, Position: s.position.String(), Time: s.lastTime, Tables: members}
	}
	if err := s.save(ctx, &next); err != nil {
		return err
	}
	s.source, s.nextStore, s.nextLook = &next, time.Now().Add(idleStore), time.Now().Add(time.Second)
	if underWay {
		s.failures = 0
	}
	s.report.Cut, s.report.Notes = next.Cut.Number, append([]cut.Note{}, next.Notes...)
	for _, t := range s.tables {
		if at, member := next.Cut.Tables[t.name]; member && t.follows() && (t.cutAt != lakefmt.Latest || next.Cut.Number == next.Number) {
			t.cutAt = at
		}
	}
	s.stored.Store(next.Cursor)
	select {
	case s.nudge <- struct{}{}:
	default:
	}
	return nil
}
