package history

import (
	"context"
	"errors"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/spare"
)

// Set is consecutive changes of a commit, whose images are in the commit's schema. A large commit comes as several.
type Set struct {
	*state.Commit
	// First is the number of the first change within the commit's change set.
	First   int64
	Changes []changeset.Change
}

// Ends reports whether the set has the last of its commit's changes.
func (s Set) Ends() bool { return s.First+int64(len(s.Changes)) == s.Total() }

// Selection says which changes a consumer wants. The zero value is all of them, as they are stored.
type Selection struct {
	// Whole, if set, says for which changes the omitted images are read.
	Whole func(*state.Commit, *changeset.Change) bool
	// From is a place in the feed. Sets that end before it may be left out.
	From lakefmt.FeedPlace
}

// batch is some frames of the commits that share them, and then what they decode to.
type batch struct {
	blob.Batch[[]*state.Commit]
	sets []Set
	loan *spare.Loan
	// filled means that the sets have the images that are wanted.
	filled bool
}

// Sets loads commits in order, in memory that does not grow with them. Each gives at least one set, which is valid until the next.
func (r Reader) Sets(ctx context.Context, commits iter.Seq2[*state.Commit, error], wanted Selection) iter.Seq2[Set, error] {
	f := filler{Reader: r, Selection: wanted, share: account.From(ctx), rowBytes: r.State.Bytes() / max(r.State.Rows(), 1)}
	frames := blob.Frames(ctx, r.Blobs, byFrame(commits), func(sharing []*state.Commit) blob.Ref { return sharing[0].Changes })
	// Decoded changes take about as much again as their payload.
	weight := func(b blob.Batch[[]*state.Commit]) int64 { return 2*b.Weight() + f.allowance(b.Item) }
	batches := stream.Ahead(ctx, frames, weight, func(ctx context.Context, frames blob.Batch[[]*state.Commit]) (*batch, error) {
		b := &batch{Batch: frames, loan: &spare.Loan{}}
		if err := b.decode(); err != nil {
			return nil, blob.Damaged(b.Item[0].Changes.Object, err)
		}
		return b, f.fillAhead(ctx, b)
	})
	return stream.Of(func(emit func(Set) error) error {
		var earlier int64
		return stream.Each(batches, func(b *batch) (err error) {
			for i := 0; err == nil && i < len(b.sets); i++ {
				set := b.sets[i]
				set.First, earlier = earlier, earlier+int64(len(set.Changes))
				if b.Last && earlier != set.Total() || earlier > set.Total() {
					return blob.Damaged(set.Commit.Changes.Object, changeset.ErrCount)
				} else if b.Last {
					earlier = 0
				}
				if b.filled {
					err = emit(set)
				} else {
					err = f.fillByParts(ctx, set, emit)
				}
			}
			// A consumer that stops may keep the item that it stopped at.
			if err == nil {
				b.loan.Return()
			}
			return err
		})
	})
}

// decode gives each commit one set. Commits share a frame only if it holds all their changes.
func (b *batch) decode() (err error) {
	payloads := make([][]byte, len(b.Frames))
	for i := 0; err == nil && i < len(payloads); i++ {
		payloads[i], err = frame.Borrow(b.Frames[i], b.loan)
	}
	clear(b.Frames) // A frame is as large as its largest change.
	for i := 0; err == nil && i < len(b.Item); i++ {
		set, own := Set{Commit: b.Item[i]}, payloads
		if len(payloads) > 0 && (set.End > 0 || set.Total() == 0) {
			own = [][]byte{payloads[0][min(set.Start, set.End, len(payloads[0])):min(set.End, len(payloads[0]))]}
		}
		set.Changes, err = changeset.Decode(b.loan, own...)
		b.sets = append(b.sets, set)
	}
	return err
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

// Stored returns all of a commit's changes, with only the images that its change set holds.
func (r Reader) Stored(ctx context.Context, commit *state.Commit) ([]changeset.Change, error) {
	b := batch{Batch: blob.Batch[[]*state.Commit]{Item: []*state.Commit{commit}}}
	err := stream.Each(blob.Frames(ctx, r.Blobs, stream.Values(b.Item), func(c *state.Commit) blob.Ref { return c.Changes }), func(more blob.Batch[*state.Commit]) error {
		b.Frames = append(b.Frames, more.Frames...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err = b.decode(); err == nil && int64(len(b.sets[0].Changes)) != commit.Total() {
		err = changeset.ErrCount
	}
	if err != nil {
		return nil, blob.Damaged(commit.Changes.Object, err)
	}
	return b.sets[0].Changes, nil
}

var errNoGroup = errors.New("it names a file group that the journal does not have: run cdclake verify")

// DroppedSlice returns the last slice of a group that a commit dropped.
func (r Reader) DroppedSlice(commit *state.Commit, id uint64) (state.Slice, error) {
	if g := r.State.Group(id); g != nil && len(g.Bases) > 0 {
		return g.Current(), nil
	}
	return state.Slice{}, lakefmt.Errorf(lakefmt.ErrCorrupt, "commit %s: %w", commit.Instant, errNoGroup)
}
