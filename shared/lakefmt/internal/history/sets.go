package history

import (
	"context"
	"errors"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Set is a commit with its changes, whose images are in the commit's schema.
type Set struct {
	*state.Commit
	Changes []changeset.Change
}

// Sets loads commits in order. It reads the omitted images of those changes for which whole is true.
// A set is valid until the next.
func (r Reader) Sets(
	ctx context.Context, commits iter.Seq2[*state.Commit, error], whole func(*state.Commit, *changeset.Change) bool,
) iter.Seq2[Set, error] {
	// Rows may compress far better than usual, so their size in the table counts too.
	images := 2 * r.State.Bytes() / max(r.State.Rows(), 1)
	weight := func(sharing []*state.Commit) int64 {
		const expansion, perChange = 3, 300
		var changes int64
		for _, commit := range sharing {
			changes += commit.Total()
		}
		return max(expansion*sharing[0].Changes.Length, images*changes) + perChange*changes
	}
	type loaded struct {
		sets []Set
		loan *spare.Loan
	}
	frames := stream.Ahead(ctx, byFrame(commits), weight, func(ctx context.Context, sharing []*state.Commit) (f loaded, err error) {
		f.loan = &spare.Loan{}
		f.sets, err = r.decode(ctx, sharing, f.loan)
		for i := 0; err == nil && i < len(f.sets); i++ {
			err = r.fill(ctx, f.sets[i], whole)
		}
		return f, err
	})
	return stream.Of(func(emit func(Set) error) error {
		return stream.Each(frames, func(f loaded) error {
			// A consumer that stops may keep the item that it stopped at.
			err := stream.Each(stream.Values(f.sets), emit)
			if err == nil {
				f.loan.Return()
			}
			return err
		})
	})
}

// byFrame gathers the consecutive commits that share a frame of a pack.
func byFrame(commits iter.Seq2[*state.Commit, error]) iter.Seq2[[]*state.Commit, error] {
	return stream.Of(func(emit func([]*state.Commit) error) error {
		var sharing []*state.Commit
		err := stream.Each(commits, func(commit *state.Commit) (err error) {
			if len(sharing) > 0 && sharing[0].Changes != commit.Changes {
				err, sharing = emit(sharing), nil
			}
			sharing = append(sharing, commit)
			return err
		})
		if err == nil && len(sharing) > 0 {
			err = emit(sharing)
		}
		return err
	})
}

// Stored returns a commit's changes with only the images that its change set holds.
func (r Reader) Stored(ctx context.Context, commit *state.Commit) ([]changeset.Change, error) {
	sets, err := r.decode(ctx, []*state.Commit{commit}, nil)
	if err != nil {
		return nil, err
	}
	return sets[0].Changes, nil
}

func (r Reader) decode(ctx context.Context, sharing []*state.Commit, loan *spare.Loan) (sets []Set, err error) {
	var payload []byte
	ref := sharing[0].Changes
	if ref.Length > 0 {
		if payload, err = r.Blobs.Borrow(ctx, ref, loan); err != nil {
			return nil, err
		}
	}
	for _, commit := range sharing {
		own := payload
		if commit.End > 0 || commit.Total() == 0 {
			own = payload[min(commit.Start, len(payload)):min(commit.End, len(payload))]
		}
		changes, err := changeset.Decode(own, commit.Total(), loan)
		if err != nil {
			return nil, blob.Damaged(ref.Object, err)
		}
		sets = append(sets, Set{commit, changes})
	}
	return sets, nil
}

// fill reads after images from the commit's own files, and before images from the slices just before it.
func (r Reader) fill(ctx context.Context, set Set, whole func(*state.Commit, *changeset.Change) bool) error {
	if !set.OmitBefore && !set.OmitAfter {
		return nil
	}
	var wants []datafile.Want
	for i := range set.Changes {
		c := &set.Changes[i]
		if !whole(set.Commit, c) {
			continue
		}
		from, to := r.State.Group(c.From), r.State.Group(c.To)
		if c.LacksBefore() && from == nil || c.LacksAfter() && to == nil {
			return lakefmt.Errorf(lakefmt.ErrCorrupt, "commit %s: %w", set.Instant, errNoGroup)
		}
		if c.LacksBefore() {
			wants = append(wants, datafile.WantAt(from, set.Instant-1, c.Previous, c.Key, &c.Before))
		}
		if c.LacksAfter() {
			wants = append(wants, datafile.Want{Group: to, File: set.Instant, Key: c.Key, Into: &c.After})
		}
	}
	return datafile.Reader{Blobs: r.Blobs, State: r.State, Schema: r.State.SchemaIndex(set.Instant)}.Fetch(ctx, wants)
}

var errNoGroup = errors.New("it names a file group that the journal does not have: run cdclake verify")

// DroppedSlice returns the last slice of a group that a commit dropped.
func (r Reader) DroppedSlice(commit *state.Commit, id uint64) (state.Slice, error) {
	if g := r.State.Group(id); g != nil && len(g.Bases) > 0 {
		return g.Current(), nil
	}
	return state.Slice{}, lakefmt.Errorf(lakefmt.ErrCorrupt, "commit %s: %w", commit.Instant, errNoGroup)
}
