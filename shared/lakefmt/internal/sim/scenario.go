package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// scenario is a world with the settings, the workload and the cast that its seed drew.
// Actors gather in rounds, so that they collide, and between rounds up to hours pass.
type scenario struct {
	*world
	config lakefmt.Config
	source *source
	// logs is what the source has in a simulation. A script has one log.
	logs *logs
	// stepwise means that the table counts as large when it is truncated.
	stepwise bool
	// deadline, if not zero, is how long a writer waits for an answer.
	deadline time.Duration
	skewed   bool
	// ambush seeks the hazards: it puts writers to sleep in mid-commit, and cleans all it may before they wake.
	ambush bool
	rounds []time.Time
	// quota, if set, lets the store fill up.
	quota *quota
	// laterShare is that of the requests which may be published later, and format1Share that of the new replicas which write format 1.
	laterShare, format1Share float64
	// switching means that an operator turns formats on and off.
	switching bool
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
	options.Tuning.ChunkBytes = []int{0, 1, 2, 0, 40}[seed%5]
	s.source.operations = s.source.ordering != byPrecombine && rng.IntN(2) == 0
	s.stepwise = s.source.ordering == byPosition && !s.source.operations && rng.IntN(2) == 0
	if s.stepwise {
		options.Tuning.TruncateRows = 2
	}
	if s.source.ordering == byPrecombine {
		s.config.Precombine = "at"
	}
	s.ambush = seed%ambushEvery == 0
	if s.ambush || seed%(2*fullEvery) == 1 {
		s.config.Retain.Timeline = 0
	}
	s.world, s.slots = newWorld(seed, options), make([]*replica, 1+rng.IntN(3))
	s.source.rng, s.source.partitioned = s.rng, s.config.Partition != nil
	s.logs = drawLogs(seed, s.source)
	s.drawPublishing()
	s.drawFormats(seed)
	s.drawLayout(seed)
	s.drawRewrites(seed)
	if seed%fullEvery == 1 {
		s.quota = &quota{}
	}
	return s
}

const ambushEvery, fullEvery = 6, 3

var loggingModes = []lakefmt.LoggingMode{lakefmt.DataBeforeAfter, lakefmt.DataBefore, lakefmt.OpKeyOnly}

func drawConfig(rng *rand.Rand) lakefmt.Config {
	const month = 30 * 24 * time.Hour
	c := lakefmt.DefaultConfig()
	c.Key, c.Logging = []string{"id"}, pick(rng, loggingModes...)
	if rng.IntN(4) > 0 {
		c.Partition = []lakefmt.PartitionField{{Name: "p"}}
	}
	c.Retain = lakefmt.Retention{
		Changes: pick(rng, 0, time.Hour, month), Snapshots: pick(rng, 0, time.Hour, month), Timeline: pick(rng, 0, 0, time.Minute, time.Hour),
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

// replica returns a running replica, and starts one in the place of a dead or frozen one.
func (s *scenario) replica() *replica {
	slot := &s.slots[s.rng.IntN(len(s.slots))]
	if *slot == nil || (*slot).dead() || time.Until((*slot).frozenUntil) > lease {
		*slot = s.startReplica(s.format1Share > 0 && s.rng.Float64() < s.format1Share)
		if s.skewed {
			s.jump(*slot)
		}
		if s.tamper != nil {
			s.tamper(*slot)
		}
	}
	return *slot
}

// finish ends the faults, kills every replica, and calls the judges: before and after a new one has published what they left.
func (s *scenario) finish() {
	s.fault = func(*call) fault { return noFault }
	s.killAll()
	s.alone(func(r *replica) {
		if view, err := s.ledger.auditor.View(r.ctx); err == nil && view.Status().Publishing[0].Behind > 0 {
			s.check(s.ledger.checkAll(r.ctx, view, 2))
		}
		expectViews := s.promiseViews(s.ledger.newest().instant, "the last publication")
		_, err := r.table.Publish(r.ctx)
		if errors.Is(err, lakefmt.ErrNoTable) {
			s.check(s.explain(nil))
			return
		}
		s.check(describe(err, "the last publication"))
		s.expectPublished(s.ledger.newest().instant, "the last publication")
		expectViews()
		_, err = r.table.Compact(r.ctx, lakefmt.RunOptions{})
		s.check(describe(err, "the last compaction"))
		s.check(s.judge())
	})
	if s.source.logs != nil {
		for name := range s.source.logs.counts {
			s.count(name)
		}
	}
	if s.ledger.upgraded {
		s.count("upgrade: done")
	}
	s.killAll()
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
	return errors.Join(s.explain(letters), s.ledger.checkAll(ctx, view, 2), s.ledger.checkTimeline(ctx, view), s.ledger.checkHudi(len(s.ledger.commits)),
		s.ledger.checkTimeTravel(view.Config()), s.verify(ctx, table))
}

func (s *scenario) explain(letters map[string]bool) error {
	// A refused attempt must have left no trace. Each one in the search would double it.
	attempts := slices.DeleteFunc(slices.Clone(s.attempts), func(a *attempt) bool {
		truncates := slices.ContainsFunc(a.events, func(e event) bool { return e.kind == lakefmt.Truncate })
		return errors.Is(a.err, lakefmt.ErrUnsupported) && (!s.stepwise || !truncates)
	})
	search := search{attempts: attempts, feed: s.ledger.changes(0, lakefmt.Latest), letters: letters, stepwise: s.stepwise}
	return search.run(s.source.partitioned)
}

// simulate plays a seed's scenario to its end.
func (s *scenario) simulate() {
	s.source.logs = s.logs
	if s.ambush || s.quota != nil {
		s.schedule(4)
	} else {
		s.schedule(pick(s.rng, 2, 2, 2, 2, 3, 6))
	}
	s.addFaults()
	s.castAll()
	s.run()
	s.finish()
}
