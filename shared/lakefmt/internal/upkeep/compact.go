package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"runtime"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// planGroups is the most file groups in one plan.
const planGroups = 32

// minRecompressed is the size of rows below which a base file is mostly its footer, and gains nothing from being compressed harder.
const minRecompressed = 64 << 10

// debt is a slice with logs, or with a base file that could be smaller. Its urgency is by what factor it passes the worst of its thresholds.
type debt struct {
	state.Slice
	urgency float64
	share   float64
	age     time.Duration
	// outdated means that the base file has an older schema than other engines can follow. It may have no logs.
	outdated bool
	// unlisted means that Iceberg and Delta keep a copy of all its rows until it is compacted, since a column has widened.
	unlisted bool
}

// debts measures the live groups that have logs, worst first.
func debts(s *state.State, now time.Time) (all []debt) {
	policy := s.Config.Compact
	for g := range s.Live() {
		if d := (debt{Slice: g.Current(), outdated: s.Outdated(g)}); d.outdated {
			d.urgency = math.Inf(1)
			all = append(all, d)
		} else if s.CopyOnWrite() {
			continue // Its writes would overtake a plan. See needsCopy.
		} else if d.unlisted = s.Unlisted(d.Slice); d.unlisted {
			d.urgency = max(1, float64(len(d.Logs))/float64(policy.MaxLogs))
			all = append(all, d)
		} else if len(d.Logs) > 0 {
			// A delete is a small record, but readers still pay for the row that it hides.
			changed := max(d.LogBytes(), d.Base.Bytes-g.Bytes)
			d.share, d.age = float64(changed)/float64(max(d.Base.Bytes, 1)), age(now, d.Logs[0].Instant)
			d.urgency = max(float64(len(d.Logs))/float64(policy.MaxLogs), d.share/policy.MaxLogShare, float64(d.age)/float64(policy.MaxLogAge))
			all = append(all, d)
		} else if d.Base.Light && d.Base.Bytes >= minRecompressed {
			d.age = age(now, d.Base.Instant)
			d.urgency = float64(d.age) / float64(policy.MaxLogAge)
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b debt) int { return cmp.Compare(b.urgency, a.urgency) })
	return all
}

func (d debt) figures(policy lakefmt.CompactPolicy) string {
	if d.outdated || d.unlisted {
		return "a column has changed its type"
	}
	if len(d.Logs) == 0 {
		return fmt.Sprintf("a lightly compressed base file, %s old (max_log_age %s)", d.age, policy.MaxLogAge)
	}
	return fmt.Sprintf("%d logs (max_logs %d), %.2f of the base's size (max_log_share %g), the oldest %s old (max_log_age %s)",
		len(d.Logs), policy.MaxLogs, d.share, policy.MaxLogShare, d.age, policy.MaxLogAge)
}

// since is the instant of the oldest file that a compaction would be for.
func (d debt) since() lakefmt.Instant {
	if len(d.Logs) == 0 {
		return d.Base.Instant
	}
	return d.Logs[0].Instant
}

func subject(s *state.State, g *state.Group) string {
	return path.Join(g.Partition, s.Table.FileID(g.ID))
}

func (r *run) compactDue(ctx context.Context, s *state.State) error {
	// Logs that come later are left to the next run, or this one would never end.
	start := s.Instant
	due := func(d debt) bool {
		return d.outdated || d.since() <= start && (r.Force || d.urgency >= 1) && (!r.splits || !outgrown(s, d.Group))
	}
	switch all := debts(s, r.Now()); {
	case s.Plan != nil || slices.ContainsFunc(all, due):
		return r.compact(ctx, s, due)
	case len(all) == 0:
		r.idle("compact", "no file group has logs")
	default:
		r.idle("compact", "the worst file group has %s", all[0].figures(s.Config.Compact))
	}
	return nil
}

func (r *run) compact(ctx context.Context, s *state.State, due func(debt) bool) error {
	if r.DryRun {
		for _, d := range debts(s, r.Now()) {
			if due(d) || planned(s, d.Group.ID) {
				r.did(lakefmt.Step{Task: "compact", Subject: subject(s, d.Group), Reason: d.figures(s.Config.Compact), Files: len(d.Logs), Bytes: d.Group.Bytes})
			}
		}
		return nil
	}
	// The run that made this plan may have died of it, and then this one will not reach its checkpoint either.
	if s.Plan != nil && age(r.Now(), s.Plan.Instant) > r.grace() && r.needsCheckpoint() {
		r.Warn(ctx, "a checkpoint could not be written: it is tried again after the compaction", r.Journal.Checkpoint(ctx))
	}
	for {
		s, reasons, err := r.plan(ctx, due)
		if err != nil || s.Plan == nil {
			return err
		}
		if err := r.execute(ctx, s, reasons); err != nil {
			return fmt.Errorf("compaction %s: %w", s.Plan.Instant, err)
		}
	}
}

func planned(s *state.State, id uint64) bool {
	return s.Plan != nil && slices.ContainsFunc(s.Plan.Groups, func(p state.PlannedGroup) bool { return p.Group == id })
}

// plan commits a plan unless one is pending, and returns a state in which that is published.
func (r *run) plan(ctx context.Context, due func(debt) bool) (_ *state.State, reasons map[uint64]string, _ error) {
	reasons = map[uint64]string{}
	r.acted = true
	_, err := r.publisher.Commit(ctx, func(head *state.State) (state.Body, error) {
		var plan state.CompactionPlan
		left := r.planBytes
		for _, d := range debts(head, r.Now()) {
			// Outdated groups change together, since the first new file publishes the schema.
			if g := d.Group; d.outdated || due(d) && len(plan) < planGroups && left > 0 {
				plan, left = append(plan, state.PlannedGroup{Group: g.ID, Rows: g.Rows, Bytes: g.Bytes}), left-g.Bytes
				reasons[g.ID] = d.figures(head.Config.Compact)
			}
		}
		if head.Plan != nil || plan == nil {
			return nil, nil
		}
		return plan, r.proceed()
	})
	if err != nil {
		return nil, nil, err
	}
	s, err := r.publisher.Settle(ctx)
	return s, reasons, err
}

// errFinished means that another run has completed the plan.
var errFinished = errors.New("the compaction is complete")

// execute writes the base files that the pending plan still lacks, and completes it.
func (r *run) execute(ctx context.Context, s *state.State, reasons map[uint64]string) error {
	if err := r.Upgrade(ctx); err != nil {
		return err
	}
	plan := s.Plan
	sizes := make([]int64, len(plan.Groups))
	var weight int64
	for _, g := range plan.Groups {
		weight = max(weight, r.streamBytes(g.Rows, g.Bytes))
	}
	if err := r.reserve(ctx, weight); err != nil {
		return err
	}
	// One group is compacted in any case, and others beside it while the account can spare them, unless runs keep dying of the plan.
	workers, others := 1, min(runtime.GOMAXPROCS(0), len(sizes)-1)
	if planIsStuck(s, r.Now()) {
		others = 0
	}
	for share := account.From(ctx); workers <= others && share.TryHold(2*weight); workers++ {
		defer share.Drop(2 * weight)
	}
	err := stream.Parallel(ctx, len(sizes), workers, func(ctx context.Context, i int) (err error) {
		sizes[i], err = r.compactGroup(ctx, s, plan.Groups[i])
		return err
	})
	if err == nil {
		_, err = r.publisher.Commit(ctx, func(head *state.State) (state.Body, error) {
			if !samePlan(head, s) {
				return nil, errFinished
			}
			return &state.Compacted{Sizes: sizes}, nil
		})
	}
	if errors.Is(err, errFinished) {
		return nil
	}
	for i := 0; err == nil && i < len(sizes); i++ {
		slice, _ := s.Group(plan.Groups[i].Group).SliceAt(plan.Instant)
		reason := cmp.Or(reasons[slice.Group.ID], "an earlier run planned it")
		r.committed = true
		r.did(lakefmt.Step{Task: "compact", Subject: subject(s, slice.Group), Reason: reason, Instant: plan.Instant, Files: len(slice.Logs), Bytes: sizes[i]})
	}
	return err
}

func samePlan(head, s *state.State) bool {
	return head.Table == s.Table && head.Plan != nil && head.Plan.Version == s.Plan.Version
}

// compactGroup makes sure that a planned base file exists, and returns its size.
func (r *run) compactGroup(ctx context.Context, s *state.State, planned state.PlannedGroup) (int64, error) {
	slice, _ := s.Group(planned.Group).SliceAt(s.Plan.Instant)
	file := s.BaseFile(slice.Group, s.Plan.Instant)
	object, err := r.Blobs.Stat(ctx, file.Key())
	if !errors.Is(err, storage.ErrNotFound) {
		return object.Size, blob.ReadFailure(file.Key(), err)
	}
	files, body := datafile.Reader{Blobs: r.Blobs, State: s, Schema: s.SchemaIndex(s.Plan.Instant)}, stream.NewBuffer(ctx)
	defer body.Close()
	if err := files.WriteBase(body, file, planned.Rows, files.Scan(ctx, slice)); err != nil {
		return 0, err
	}
	err = r.Journal.Leased(ctx, func(ctx context.Context) error {
		if !samePlan(r.Journal.Known(), s) {
			return errFinished
		}
		// A table that is leaving keeps its plan, but must get no further file in this folder.
		if err := r.Journal.Known().CheckWritable(); err != nil {
			return err
		}
		return r.Blobs.CreateFrom(ctx, file.Key(), body)
	})
	if errors.Is(err, storage.ErrExists) {
		object, err = r.Blobs.Stat(ctx, file.Key())
		return object.Size, blob.ReadFailure(file.Key(), err)
	}
	return body.Size(), err
}
