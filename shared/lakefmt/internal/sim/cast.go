package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// cast adds an actor that takes part in some of the rounds.
func (s *scenario) cast(name string, share float64, act func(*actor)) {
	s.spawn(name, func(a *actor) {
		for _, round := range s.rounds {
			if a.waitUntil(round) && s.rng.Float64() < share && a.waitUntil(round.Add(s.jitter())) {
				act(a)
			}
		}
	})
}

// castAll adds writers, readers and table services, two of a kind where they could get in each other's way.
func (s *scenario) castAll() {
	s.castWriters()
	s.castServices()
	s.castOthers()
}

func (s *scenario) castWriters() {
	for i := range pick(s.rng, 2, 3) {
		config := s.config
		if s.rng.IntN(4) == 0 {
			config.Logging, config.Compact.GroupSize = pick(s.rng, loggingModes...), pick[int64](s.rng, 1, 1<<20)
		}
		if config.Type == lakefmt.CopyOnWrite {
			config.Logging = lakefmt.DataBeforeAfter
		}
		// Requests keep coming while an earlier one is stalled.
		s.cast(fmt.Sprint("writer ", i), 0.8, func(a *actor) {
			s.spawn(fmt.Sprint(a.name, " at ", time.Now().UnixNano()), func(a *actor) {
				// Several in a row make ranges of several commits.
				for range pick(s.rng, 1, 1, 2) {
					s.send(a, &config)
				}
			})
		})
	}
}

func (s *scenario) castServices() {
	for i := range 2 {
		s.cast(fmt.Sprint("compactor ", i), 0.2, func(*actor) { s.serve((*lake.Table).Compact) })
		s.cast(fmt.Sprint("cleaner ", i), 0.25, func(*actor) { s.serve((*lake.Table).Clean) })
	}
	s.cast("splitter", 0.3, s.split)
	if s.config.ClusterBy != nil {
		s.cast("clusterer", 0.8, s.cluster)
	}
}

func (s *scenario) castOthers() {
	var (
		feed  = follower{holds: s.rng.IntN(4) == 0}
		pages scanner
	)
	s.cast("follower", 0.5, func(*actor) { s.readPage(feed.read, pick(s.rng, 1, 4, noLimit)) })
	s.cast("scanner", 0.4, func(*actor) { s.readPage(pages.read, pick(s.rng, 1, 4)) })
	s.cast("prober", 0.5, func(*actor) { s.read(s.probe(s.source)) })
	s.cast("verifier", 0.05, func(*actor) {
		r := s.replica()
		s.tolerate(s.verify(r.ctx, r.table))
	})
	s.cast("publisher", 0.15, func(*actor) { _ = s.publish(s.replica()) }) // The next one carries on.
	s.cast("operator", 0.1, func(*actor) { s.exit(s.replica()) })
	if s.rewrites {
		s.cast("rewriter", 0.9, s.rewrite)
	}
	if s.switching {
		s.cast("switcher", 0.7, s.switchFormats)
	}
	if s.format1Share > 0 {
		s.mixed = true
		s.spawn("upgrade", s.upgrade)
	}
	s.cast("bad store", 0.04, s.writeToBadStore)
	if s.ambush || s.quota != nil || s.rng.IntN(3) == 0 {
		s.spawn("janitor", s.tidy)
	}
}

// tidy removes all that it may just before the last round.
func (s *scenario) tidy(a *actor) {
	for i, run := range []service{(*lake.Table).Compact, (*lake.Table).Clean, (*lake.Table).Clean} {
		if a.waitUntil(s.lastRound().Add(time.Duration(i-2) * 5 * lease)) {
			_ = s.upkeep(s.replica(), run, lakefmt.RunOptions{Force: true})
		}
	}
}

// send offers one request until it has an answer, as a connector does.
func (s *scenario) send(a *actor, config *lakefmt.Config) {
	request := new(*s.source.next()) // A resend shares its request with the first sender.
	request.later = s.rng.Float64() < s.laterShare
	for range 3 {
		r := s.replica()
		ctx, cancel, config := r.ctx, func() {}, *config
		if r.format1 {
			config.Publish, config.ClusterBy = lakefmt.PublishPolicy{}, nil
		}
		if s.deadline > 0 {
			ctx, cancel = context.WithTimeout(ctx, s.deadline)
		}
		attempt := s.write(ctx, r, request, &config)
		cancel()
		if !a.waitUntil(time.Now()) || attempt.certain() {
			return
		}
	}
}

type service = func(*lake.Table, context.Context, lakefmt.RunOptions) (lakefmt.Report, error)

func (s *scenario) serve(run service) {
	opts := lakefmt.RunOptions{Force: s.rng.IntN(3) == 0, Budget: pick(s.rng, 0, 0, 0, 50*time.Millisecond)}
	_ = s.upkeep(s.replica(), run, opts) // The next run carries on.
}

func (s *scenario) read(ask func(*replica, *lake.View)) {
	r := s.replica()
	if view := s.view(r, s.config.Retain); view != nil {
		ask(r, view)
	}
}

func (s *scenario) readPage(ask func(*world, *replica, *lake.View, int), limit int) {
	s.read(func(r *replica, view *lake.View) { ask(s.world, r, view, limit) })
}

// writeToBadStore goes through a store that ignores the condition. The model never hears of the request, so it must leave no trace.
func (s *scenario) writeToBadStore(*actor) {
	r := s.newReplica()
	r.unconditional = func(string) bool { return true }
	request := &request{op: lakefmt.OpUpsert, ordering: byRequestKey, events: []event{{record: record{id: "-1"}}}}
	switch _, err := r.table.Write(r.ctx, request.batch(&s.config)); {
	case errors.Is(err, storage.ErrUnconditional):
		s.count(hazardUnconditional)
	case err == nil:
		s.check(errors.New("a store that ignores the condition was trusted"))
	default:
		s.tolerate(err)
	}
}
