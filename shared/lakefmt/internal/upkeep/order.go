package upkeep

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// One ordering takes a batch of rows, all of which pass through TMPDIR: batchBytes of them, as far as that makes
// from minCells to maxCells groups. Sixteen are the fewest of which a filter on one of two columns opens a quarter.
const (
	batchBytes         = 1 << 30
	minCells, maxCells = 16, 256
)

func batchLimit(groupSize int64) int64 {
	groupSize = min(groupSize, math.MaxInt64/maxCells)
	return min(max(batchBytes, minCells*groupSize), maxCells*groupSize)
}

// batch is some groups of one partition.
type batch struct {
	groups []*state.Group
	bytes  int64
}

// take adds all of another batch, if that leaves this one within a limit.
func (b *batch) take(other batch, limit int64) bool {
	if b.bytes+other.bytes > limit {
		return false
	}
	b.groups, b.bytes = append(b.groups, other.groups...), b.bytes+other.bytes
	return true
}

// layout sorts a partition's groups by how well they are ordered.
type layout struct {
	// loose holds the unclustered groups, and those of a batch that has lost most of its rows. sparse means that there is such a batch.
	loose  []*state.Group
	sparse bool
	// ordered holds the other batches, smallest first.
	ordered []batch
	written lakefmt.Instant
}

func layoutOf(groups []*state.Group, groupSize int64) (l layout) {
	batches := map[lakefmt.Instant]batch{}
	for _, g := range groups {
		b := batches[g.Clustered]
		batches[g.Clustered], l.written = batch{append(b.groups, g), b.bytes + g.Bytes}, max(l.written, g.Written)
	}
	for _, instant := range slices.Sorted(maps.Keys(batches)) {
		b := batches[instant]
		sparse := instant != 0 && len(b.groups) > 1 && b.bytes/int64(len(b.groups)) < groupSize/4
		if instant == 0 || sparse {
			l.loose, l.sparse = append(l.loose, b.groups...), l.sparse || sparse
		} else {
			l.ordered = append(l.ordered, b)
		}
	}
	slices.SortStableFunc(l.ordered, func(a, b batch) int { return cmp.Compare(a.bytes, b.bytes) })
	return l
}

// plan returns the groups to order next, or none if the partition has to wait. reason has the figures for either.
func (l layout) plan(policy lakefmt.CompactPolicy, now time.Time, force bool) (_ batch, reason string) {
	var (
		b      batch
		full   bool
		oldest = lakefmt.InstantAt(now)
	)
	limit := batchLimit(policy.GroupSize)
	for _, g := range l.loose {
		// One that is too large for any batch is split first.
		full = !b.take(batch{[]*state.Group{g}, g.Bytes}, limit) && g.Bytes <= limit || full
		oldest = min(oldest, g.Created)
	}
	quiet, waited := age(now, l.written), age(now, oldest)
	reason = fmt.Sprintf("%d unclustered bytes (group_size %d), which began to gather %s ago, and no write for %s (quiet_for %s)",
		b.bytes, policy.GroupSize, waited, quiet, policy.QuietFor)
	enough := b.bytes >= policy.GroupSize || l.sparse
	// A partition that is never quiet must not stay unclustered for ever.
	due := enough && (quiet >= policy.QuietFor || waited/neglect >= policy.QuietFor || full)
	if !due && !force {
		return batch{}, reason
	}
	// Larger batches skip better. Joining only those of a like size bounds how often a row is rewritten.
	gain, joined := len(b.groups) > 0, 0
	for _, older := range l.ordered {
		if !force && older.bytes/4 > b.bytes || !b.take(older, limit) {
			break
		}
		joined++
	}
	if !gain && joined < 2 || b.bytes <= policy.GroupSize && !l.sparse {
		return batch{}, reason
	}
	return b, reason
}

// orderings plans a rewrite for each partition that is due, the largest first. waiting describes the worst of the others.
func orderings(s *state.State, now time.Time, force bool) (due []*rewrite, waiting string) {
	partitions, worst := map[string][]*state.Group{}, 0
	for g := range s.Live() {
		if rewritable(s, g) {
			partitions[g.Partition] = append(partitions[g.Partition], g)
		}
	}
	waiting = "no file group is unclustered"
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		l := layoutOf(partitions[partition], s.Config.Compact.GroupSize)
		b, reason := l.plan(s.Config.Compact, now, force)
		if len(b.groups) > 0 {
			due = append(due, newRewrite(s, b.groups, lakefmt.Step{Task: orderTask, Subject: partition, Bytes: b.bytes, Reason: reason}))
		} else if len(l.loose) > worst {
			worst, waiting = len(l.loose), "the worst partition has "+reason
		}
	}
	slices.SortStableFunc(due, func(a, b *rewrite) int { return cmp.Compare(b.step.Bytes, a.step.Bytes) })
	return due, waiting
}
