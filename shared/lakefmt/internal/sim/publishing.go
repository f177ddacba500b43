package sim

import (
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
)

// notePublished takes down a new timeline file. Incremental readers go by completion times, so those must appear in order.
func (l *ledger) notePublished(file timeline.TimelineFile) error {
	if file.Completed == 0 || file.Action == timeline.ActionClean {
		return nil
	}
	if file.Completed <= l.completed {
		return fmt.Errorf("it completes at %s, and an earlier one at %s", file.Completed, l.completed)
	}
	l.published, l.completed = max(l.published, file.Requested), file.Completed
	return nil
}

// expectPublished fails the run unless Hudi's readers see every commit through an instant.
func (w *world) expectPublished(through lakefmt.Instant, after string) {
	if w.ledger.published < through {
		w.check(fmt.Errorf("after %s, Hudi's readers are at %s and lack commit %s", after, w.ledger.published, through))
	}
}

// publish asks a replica to publish all, which may race with the writers' own publishers.
func (w *world) publish(r *replica) error {
	newest := w.ledger.newest().instant
	expectViews := w.promiseViews(newest, "a call of Publish")
	commits, err := r.table.Publish(r.ctx)
	if err == nil {
		expectViews()
		w.expectPublished(newest, "a call of Publish")
	}
	if commits > 1 {
		w.count("publish: several commits")
	}
	w.tolerate(describe(err, "publish"))
	return err
}

// exit ends a replica cleanly, so it must first publish all that it has acknowledged.
func (w *world) exit(r *replica) {
	acknowledged := r.newestAcknowledged()
	expectViews := w.promiseViews(acknowledged, "a clean exit")
	err := r.lake.Close(r.ctx)
	if err == nil && !r.dead() {
		if w.ledger.views.switches == 0 && !w.mixed {
			expectViews()
		}
		w.expectPublished(acknowledged, "a clean exit")
		w.count("publish: clean exit")
	}
	w.tolerate(describe(err, "close"))
	r.die()
}

// drawPublishing settles how the table is published, and whether it begins in format 1.
func (s *scenario) drawPublishing() {
	s.config.Publish.Every = new(pick(s.rng, 0, time.Second, time.Minute, time.Minute, 5*time.Hour))
	s.laterShare = pick(s.rng, 0, 0.5, 0.9, 1, 1)
	s.options.Background = s.rng.IntN(2) == 0
	s.options.Tuning.RangeWrites = pick(s.rng, 2, 0, 0)
	if s.rng.IntN(5) == 0 {
		s.format1Share = 1
	}
}

// upgrade replaces the replicas one by one, from some round on, so that both releases are at work together.
func (s *scenario) upgrade(a *actor) {
	if !a.waitUntil(pick(s.rng, s.rounds...).Add(s.jitter())) {
		return
	}
	s.format1Share = 0.2
	for i := range s.slots {
		if old := s.slots[i]; old != nil && s.rng.IntN(2) == 0 {
			old.die()
		}
		s.slots[i] = nil
		if !a.waitUntil(time.Now().Add(s.jitter())) {
			return
		}
	}
}
