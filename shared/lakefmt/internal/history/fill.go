package history

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// filler reads the images that change sets leave to the data files. Their size is known only once they are read,
// so it counts them as they come, and starts again with fewer changes if they outgrow their memory.
type filler struct {
	Reader
	Selection
	share *account.Share
	// rowBytes is the size of the table's average row.
	rowBytes int64
}

var errTooMany = errors.New("the images outgrow their memory")

func (f *filler) lacksImages(commit *state.Commit) bool {
	return f.Whole != nil && (commit.OmitBefore || commit.OmitAfter)
}

// guess is about what the omitted images of so many changes take, with room for rows above the average.
func (f *filler) guess(changes int64) int64 { return (3*f.rowBytes + 64) * changes }

// allowance is the memory for filling some commits ahead of the consumer. It is zero if they are too large for that.
func (f *filler) allowance(commits []*state.Commit) (size int64) {
	for _, commit := range commits {
		if f.lacksImages(commit) {
			size += f.guess(commit.Total())
		}
	}
	if size > f.share.Window()/4 {
		return 0
	}
	return size
}

// fillAhead fills a batch of small commits, so that many can wait for the store at once.
func (f *filler) fillAhead(ctx context.Context, b *batch) error {
	var spent atomic.Int64
	room := f.allowance(b.Item)
	for _, set := range b.sets {
		if !f.lacksImages(set.Commit) {
			continue
		}
		if room == 0 {
			return nil
		}
		if err := f.fill(ctx, set, &spent, room); errors.Is(err, errTooMany) {
			return nil
		} else if err != nil {
			return err
		}
	}
	b.filled = true
	return nil
}

// fillByParts emits a set in parts whose images take at most a window, or are those of one change.
func (f *filler) fillByParts(ctx context.Context, set Set, emit func(Set) error) error {
	if set.Instant == f.From.Instant {
		skip := min(max(f.From.Seq-set.DroppedRows-set.First, 0), int64(len(set.Changes)))
		set.First, set.Changes = set.First+skip, set.Changes[skip:]
	}
	if !f.lacksImages(set.Commit) {
		return emit(set)
	}
	room := f.share.Window()
	if !f.share.TryHold(room) {
		room /= 8
		if err := f.share.Hold(ctx, room); err != nil {
			return err
		}
	}
	defer f.share.Drop(room)
	for n := max(int(room/f.guess(1)), 1); ; {
		var spent atomic.Int64
		// A copy, so that the images go when the consumer is done with them.
		part := Set{set.Commit, set.First, slices.Clone(set.Changes[:min(n, len(set.Changes))])}
		err := f.fill(ctx, part, &spent, room)
		if errors.Is(err, errTooMany) {
			n = max(len(part.Changes)/4, 1)
			continue
		}
		if err == nil {
			err = emit(part)
		}
		set.First, set.Changes = set.First+int64(len(part.Changes)), set.Changes[len(part.Changes):]
		if err != nil || len(set.Changes) == 0 {
			return err
		}
		if spent.Load() < room/4 {
			n *= 2
		}
	}
}

// fill reads after images from the commit's own files, and before images from the slices just before it.
// If it fails it has changed nothing.
func (f *filler) fill(ctx context.Context, set Set, spent *atomic.Int64, room int64) error {
	var wants []datafile.Want
	for i := range set.Changes {
		c := &set.Changes[i]
		if !f.Whole(set.Commit, c) {
			continue
		}
		from, to := f.State.Group(c.From), f.State.Group(c.To)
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
	files := datafile.Reader{Blobs: f.Blobs, State: f.State, Schema: f.State.SchemaIndex(set.Instant)}
	err := files.FetchInto(ctx, wants, func(row []byte) ([]byte, error) {
		if spent.Add(int64(len(row))) > room && len(set.Changes) > 1 {
			return nil, errTooMany
		}
		return paging.Clone(row), nil
	})
	for i := 0; err != nil && i < len(wants); i++ {
		*wants[i].Into = nil
	}
	return err
}
