// Package history finds a table's commits and loads their change sets, packed or not.
package history

import (
	"context"
	"iter"
	"sort"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Reader reads one state's history. It is safe for concurrent use.
type Reader struct {
	Blobs *blob.Store
	State *state.State
}

// Commits streams the commits in (after, through] that are kept. They stay valid.
func (r Reader) Commits(ctx context.Context, after, through lakefmt.Instant) iter.Seq2[*state.Commit, error] {
	after = max(after, r.State.Bounds.Kept())
	return stream.Of(func(emit func(*state.Commit) error) error {
		emitRange := func(commits []*state.Commit) error {
			commits = state.CommitsThrough(commits, through)
			return stream.Each(stream.Values(commits[len(state.CommitsThrough(commits, after)):]), emit)
		}
		for _, pack := range r.State.Packs {
			if pack.Last <= after || pack.First > through {
				continue
			}
			commits, err := r.directory(ctx, pack)
			if err == nil {
				err = emitRange(commits)
			}
			if err != nil {
				return err
			}
		}
		return emitRange(r.State.Commits)
	})
}

// Latest returns the newest commit at or before a bound, or nil if none that old is kept.
func (r Reader) Latest(ctx context.Context, bound lakefmt.Instant) (_ *state.Commit, err error) {
	commits, packs := r.State.Commits, r.State.Packs
	if len(state.CommitsThrough(commits, bound)) == 0 {
		if n := sort.Search(len(packs), func(i int) bool { return packs[i].First > bound }); n > 0 {
			commits, err = r.directory(ctx, packs[n-1])
		}
	}
	if n := len(state.CommitsThrough(commits, bound)); n > 0 && commits[n-1].Instant > r.State.Bounds.Kept() {
		return commits[n-1], nil
	}
	return nil, err
}

// Resolve returns the instant of the newest commit at or before a bound, or the bound if that is cleaned.
func (r Reader) Resolve(ctx context.Context, bound lakefmt.Instant) (lakefmt.Instant, error) {
	commit, err := r.Latest(ctx, bound)
	if commit == nil {
		return min(bound, r.State.Bounds.Kept()), err
	}
	return commit.Instant, nil
}

func (r Reader) directory(ctx context.Context, pack state.Pack) ([]*state.Commit, error) {
	ref := pack.Directory
	if commits, ok := r.Blobs.Cached(ref.Object, ref.Offset).([]*state.Commit); ok {
		return commits, nil
	}
	var commits []*state.Commit
	if err := r.Blobs.OpenJSON(ctx, ref, &commits); err != nil {
		return nil, err
	}
	for _, commit := range commits {
		commit.Changes.Object = ref.Object
	}
	const perCommit = 200
	r.Blobs.Keep(ref.Object, ref.Offset, commits, int64(perCommit*len(commits)))
	return commits, nil
}
