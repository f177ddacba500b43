package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// scenario is a world with the settings, the workload and the cast that its seed drew.
// Actors gather in rounds, so that they collide, and between rounds up to hours pass.
type scenario struct {
	*world
	config lakefmt.Config
	source *source
	// stepwise means that the table counts as large when it is truncated.
	stepwise bool
	// deadline, if not zero, is how long a writer waits for an answer.
	deadline time.Duration
	skewed   bool
	rounds   []time.Time
	// slots holds the running replicas.
	slots []*replica
	// tamper, if set, spoils each new replica.
	tamper func(*replica)
}

// newScenario draws everything but faults and actors. Sizes are tiny, so that a few rows reach every path.
func newScenario(seed uint64) *scenario {
	rng := rand.New(rand.NewPCG(seed, 1))
	s := &scenario{config: drawConfig(rng), source: &source{
		ordering: pick(rng, byPosition, byPosition, byPosition, byOffset, byPrecombine, byRequestKey),
		keys:     pick(rng, 3, 6, 12), partitions: []string{"", "a", "b"}[:pick(rng, 2, 3)],
	}}
	options := lake.Options{Memory: pick[int64](rng, 64<<10, 64<<20), Tuning: tuning.Limits{
		CheckpointEvery: pick(rng, 2, 4, 16), InlineBytes: pick(rng, 1, 200, 0), ShardKeys: pick(rng, 3, 0), BlockBytes: pick(rng, 16, 0),
		SortBytes: pick(rng, 200, 1<<20, 1<<20, 1<<20, 1<<20, 1<<20), BulkRows: pick(rng, 1, 0), PackBytes: pick(rng, 400, 1<<20),
	}}
	s.source.operations = s.source.ordering != byPrecombine && rng.IntN(2) == 0
	if s.stepwise = s.source.ordering == byPosition && !s.source.operations && rng.IntN(2) == 0; s.stepwise {
		options.Tuning.TruncateRows = 2
	}
	if s.source.ordering == byPrecombine {
		s.config.Precombine = "at"
	}
	s.world, s.slots = newWorld(seed, options), make([]*replica, 2+rng.IntN(3))
	s.source.rng, s.source.partitioned = s.rng, s.config.Partition != nil
	return s
}

var loggingModes = []lakefmt.LoggingMode{lakefmt.DataBeforeAfter, lakefmt.DataBefore, lakefmt.OpKeyOnly}

func drawConfig(rng *rand.Rand) lakefmt.Config {
	const month = 30 * 24 * time.Hour
	c := lakefmt.DefaultConfig()
	c.Key, c.Logging = []string{"id"}, pick(rng, loggingModes...)
	if rng.IntN(4) > 0 {
		c.Partition = []lakefmt.PartitionField{{Name: "p"}}
	}
	c.Retain = lakefmt.Retention{
		Changes: pick(rng, time.Hour, month), Snapshots: pick(rng, 0, time.Hour, month), Timeline: pick(rng, 0, 0, time.Minute, time.Hour),
	}
	c.Compact = lakefmt.CompactPolicy{
		MaxLogs: pick(rng, 1, 3, 100), MaxLogShare: pick(rng, 0.5, 100), MaxLogAge: pick(rng, time.Minute, time.Hour),
		GroupSize: pick[int64](rng, 30, 100, 1<<20), QuietFor: pick(rng, 0, time.Minute), MaxIndexRuns: pick(rng, 1, 4),
		PackAfter: pick(rng, 0, time.Minute), PackCommits: pick(rng, 1, 3),
	}
	c.Clean = lakefmt.CleanPolicy{ExpiredShare: pick(rng, 0, 0.2), MaxDelay: pick(rng, 0, time.Minute), ArchiveBatch: pick(rng, 1, 3)}
	return c
}

// schedule sets the times of the rounds.
func (s *scenario) schedule(rounds int) {
	at := time.Now()
	for range rounds - 1 {
		s.rounds, at = append(s.rounds, at), at.Add(pick(s.rng, time.Second, lease/2, 5*lease, 15*time.Minute, 3*time.Hour))
	}
	s.rounds = append(s.rounds, at.Add(20*lease))
}

// addFaults skews the clocks, and spoils some calls: most often writes, since those decide.
func (s *scenario) addFaults() {
	rate, ambush := pick(s.rng, 30, 100, 400), s.rng.IntN(2) == 0
	s.skewed, s.deadline = s.rng.IntN(3) > 0, pick(s.rng, 0, 0, time.Second, 2*lease)
	s.fault = func(c *call) fault {
		if s.skewed && s.rng.IntN(200) == 0 {
			s.jump(c.replica)
		}
		if n := s.rng.IntN(2 * rate); n == 0 || n <= 5 && c.op == opCreate {
			return pick(s.rng, failBefore, failAfter, repeat, landLate, stallBefore, stallBefore, stallAfter, stallAfter, stallAfter, dieBefore, dieAfter)
		}
		// Only a sleeper in the middle of a commit meets the hazards, so those are not left to chance.
		if ambush && c.op == opCreate && (isEntry(c.key) || !isPrivate(c.key)) && s.rng.IntN(15) == 0 {
			return stallBefore
		}
		return noFault
	}
	s.stall = func() time.Time {
		if round := s.rounds[min(s.rng.IntN(2*len(s.rounds)), len(s.rounds)-1)]; time.Until(round) > 0 && s.rng.IntN(4) > 0 {
			return round.Add(s.jitter())
		}
		return time.Now().Add(time.Duration(s.rng.Int64N(int64(6 * lease))))
	}
}

func (s *scenario) jitter() time.Duration {
	return time.Duration(s.rng.Int64N(int64(pick(s.rng, 10*time.Millisecond, 300*time.Millisecond))))
}

func (s *scenario) jump(r *replica) {
	r.setSkew(time.Duration(s.rng.Int64N(int64(2*maxSkew))-int64(maxSkew)) / pick[time.Duration](s.rng, 1, 100))
	s.count("fault: clock jump")
}

// replica returns a running replica, and starts one in the place of a dead or frozen one.
func (s *scenario) replica() *replica {
	slot := &s.slots[s.rng.IntN(len(s.slots))]
	if *slot == nil || (*slot).dead() || time.Until((*slot).frozenUntil) > lease {
		if *slot = s.newReplica(); s.skewed {
			s.jump(*slot)
		}
		if s.tamper != nil {
			s.tamper(*slot)
		}
	}
	return *slot
}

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
	for i := range pick(s.rng, 2, 3) {
		config := s.config
		if s.rng.IntN(4) == 0 {
			config.Logging, config.Compact.GroupSize = pick(s.rng, loggingModes...), pick[int64](s.rng, 1, 1<<20)
		}
		s.cast(fmt.Sprint("writer ", i), 0.85, func(a *actor) { s.send(a, &config) })
	}
	for i := range 2 {
		s.cast(fmt.Sprint("compactor ", i), 0.2, func(*actor) { s.serve((*lake.Table).Compact) })
		s.cast(fmt.Sprint("cleaner ", i), 0.25, func(*actor) { s.serve((*lake.Table).Clean) })
	}
	var (
		feed  follower
		pages scanner
	)
	s.cast("follower", 0.5, func(*actor) { s.readPage(feed.read, pick(s.rng, 1, 4, noLimit)) })
	s.cast("scanner", 0.4, func(*actor) { s.readPage(pages.read, pick(s.rng, 1, 4)) })
	s.cast("prober", 0.5, func(*actor) { s.read(s.probe(s.source)) })
	s.cast("verifier", 0.03, func(*actor) {
		r := s.replica()
		s.tolerate(s.verify(r.ctx, r.table))
	})
	s.cast("bad store", 0.02, s.writeToBadStore)
	if s.rng.IntN(3) > 0 {
		s.spawn("janitor", s.tidy)
	}
}

// tidy removes all that it may just before the last round, in which most stalled calls resume.
func (s *scenario) tidy(a *actor) {
	last := s.rounds[len(s.rounds)-1]
	for i, run := range []service{(*lake.Table).Compact, (*lake.Table).Clean, (*lake.Table).Clean} {
		if a.waitUntil(last.Add(time.Duration(i-2) * 5 * lease)) {
			_ = s.upkeep(s.replica(), run, lakefmt.RunOptions{Force: true})
		}
	}
}

// send offers one request until it has an answer, as a connector does.
func (s *scenario) send(a *actor, config *lakefmt.Config) {
	request := s.source.next()
	for range 3 {
		r := s.replica()
		ctx, cancel := r.ctx, func() {}
		if s.deadline > 0 {
			ctx, cancel = context.WithTimeout(ctx, s.deadline)
		}
		attempt := s.write(ctx, r.table, request, config)
		if cancel(); !a.waitUntil(time.Now()) || attempt.certain() {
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

// finish ends the faults, lets a new replica publish what the dead left, and calls the judges.
func (s *scenario) finish() {
	s.fault = func(*call) fault { return noFault }
	s.alone(func(r *replica) {
		_, err := r.table.Compact(r.ctx, lakefmt.RunOptions{})
		if errors.Is(err, lakefmt.ErrNoTable) {
			s.check(s.explain(nil))
			return
		}
		s.check(describe(err, "the last compaction"))
		s.check(s.judge())
	})
}

// judge checks a table in which all is published.
func (s *scenario) judge() error {
	ctx, table := context.Background(), s.coldTable()
	view, err := table.View(ctx)
	if err != nil {
		return err
	}
	letters := map[string]bool{}
	for letter, err := range view.DeadLetters(ctx) {
		if err != nil || letters[string(letter.Raw)] {
			return errors.Join(fmt.Errorf("dead letter %s is unreadable, or there twice", letter.Raw), err)
		}
		letters[string(letter.Raw)] = true
	}
	return errors.Join(s.explain(letters), s.ledger.checkAll(ctx, view, 3), s.ledger.checkHudi(len(s.ledger.commits)), s.verify(ctx, table))
}

func (s *scenario) explain(letters map[string]bool) error {
	search := search{attempts: s.attempts, feed: s.ledger.changes(0, lakefmt.Latest), letters: letters, stepwise: s.stepwise}
	return search.run(s.source.partitioned)
}

// simulate plays a seed's scenario to its end.
func (s *scenario) simulate() {
	s.schedule(pick(s.rng, 2, 3, 3, 4, 7))
	s.addFaults()
	s.castAll()
	s.run()
	s.finish()
}
