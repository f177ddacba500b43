package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// outgrown reports whether a group is due to be split. The margin keeps a split and a clustering from undoing each other.
func outgrown(s *state.State, g *state.Group) bool {
	size := s.Config.Compact.GroupSize
	return g.Rows > 1 && g.Bytes-size > size/2
}

// needsCopy reports whether a group of a copy-on-write table is due to be written again, as another table's would be compacted.
func needsCopy(s *state.State, g *state.Group) bool {
	return s.CopyOnWrite() && s.Unlisted(g.Current())
}

// split cuts each group whose rows have grown into several, the largest first.
func (r *run) split(ctx context.Context, s *state.State) error {
	var due []*state.Group
	for g := range s.Live() {
		if (outgrown(s, g) || needsCopy(s, g)) && rewritable(s, g) {
			due = append(due, g)
		}
	}
	slices.SortStableFunc(due, func(a, b *state.Group) int { return cmp.Compare(b.Bytes, a.Bytes) })
	if s.Rewrite != nil && s.Rewrite.Order == nil {
		due = slices.Insert(due, 0, s.Group(s.Rewrite.Inputs[0]))
	}
	if len(due) == 0 {
		r.idle("split", "no file group has outgrown %d bytes (group_size) by half", s.Config.Compact.GroupSize)
	}
	return tryEach(ctx, due, func(g *state.Group) error { return r.splitGroup(ctx, g.ID) })
}

func (r *run) splitGroup(ctx context.Context, id uint64) error {
	s, err := r.current(ctx)
	if err != nil {
		return err
	}
	g := s.Group(id)
	resumed := s.Rewrite != nil && s.Rewrite.Order == nil && s.Rewrite.Inputs[0] == id
	if g == nil || g.Retired != 0 || !resumed && !rewritable(s, g) {
		return nil
	}
	limit := s.Config.Compact.GroupSize
	w := newRewrite(s, []*state.Group{g}, lakefmt.Step{
		Task: "split", Subject: subject(s, g), Bytes: g.Bytes, Reason: fmt.Sprintf("its rows have grown to %d bytes (group_size %d)", g.Bytes, limit),
	})
	// Outputs are alike, and have room to grow. A resumed split stages the rows of its basis, however much the group has shrunk since.
	total := max(g.Bytes, limit)
	w.size, w.limit = total/(total/max(limit-limit/4, 1)+1)+1, limit
	if !resumed && !outgrown(s, g) && needsCopy(s, g) {
		w = newRewrite(s, []*state.Group{g}, lakefmt.Step{Task: "compact", Subject: w.step.Subject, Bytes: g.Bytes, Reason: "a column has changed its type"})
	}
	if resumed {
		w.resume()
	}
	if err := r.reserve(ctx, r.streamBytes(g.Rows, g.Bytes)); err != nil {
		return err
	}
	return r.do(w.step, func(step *lakefmt.Step) (bool, error) {
		err := r.stage(ctx, w, state.FirstGroupID(s.Version, r.Random()), r.saver(ctx, w, s.Rewrite == nil || resumed, 0))
		if err == nil {
			step.Instant, err = r.swap(ctx, w)
		}
		step.Files = len(w.Outputs)
		if errors.Is(err, errOvertaken) {
			return false, nil
		}
		return happened(step.Instant, err)
	})
}

// saver returns what a long rewrite does between two outputs: it saves them every few seconds, and when its turn is over
// and has lasted atLeast. The state has room for one rewrite. Another goes to its end unsaved.
func (r *run) saver(ctx context.Context, w *rewrite, hasRoom bool, atLeast time.Duration) func() error {
	start, last := time.Now(), time.Now()
	return func() error {
		over := r.overBudget() && time.Since(start) >= atLeast
		if !hasRoom || !over && time.Since(last) < r.Lease/6 {
			return nil
		}
		if err := r.save(ctx, w); err != nil {
			return err
		}
		last = time.Now()
		if !over {
			return nil
		}
		step := w.step
		step.Files, step.Reason = len(w.Outputs), step.Reason+"; these files are staged, and the rest follow"
		r.did(step)
		return errBudget
	}
}
