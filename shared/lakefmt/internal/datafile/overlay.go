package datafile

import (
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// The overlay is the change sets of the commits that are not published. It gives the rows of the open
// range, which has no files, and stands in for the files that a decided publication has yet to write.

// Unpublished streams the changes of a commit that is not published, frame by frame, with all after images.
// They point into the arena, or with none into the heap.
func (r Reader) Unpublished(ctx context.Context, commit *state.Commit, arena *account.Arena) iter.Seq2[[]changeset.Change, error] {
	return stream.Of(func(emit func([]changeset.Change) error) error {
		var staged blob.Ref
		if p := r.State.PendingAt(commit.Instant); p != nil {
			staged = p.Staged
		}
		nextImages, stop := iter.Pull2(r.Blobs.Payloads(ctx, staged))
		defer stop()
		left, keeper := commit.Total(), account.Keeper{Arena: arena}
		keep := func(payload []byte) []byte {
			if arena == nil {
				return payload
			}
			return keeper.Keep(payload)
		}
		err := stream.Each(r.Blobs.Payloads(ctx, commit.Changes), func(payload []byte) error {
			changes, err := changeset.Decode(nil, keep(payload))
			if err != nil {
				return blob.Damaged(commit.Changes.Object, err)
			}
			if staged.Length > 0 {
				images, err, _ := nextImages()
				if err == nil {
					err = blob.Damaged(staged.Object, changeset.Unstage(changes, keep(images)))
				}
				if err != nil {
					return err
				}
			}
			left -= int64(len(changes))
			return emit(changes)
		})
		if err == nil && left != 0 {
			return blob.Damaged(commit.Changes.Object, changeset.ErrCount)
		}
		return err
	})
}

// commitRecords is what one commit, or a piece of it, did to each file group. Records are sorted by key.
type commitRecords map[uint64][]groupfile.Record

// pieces streams a commit's records frame by frame. No key is in two.
func (r Reader) pieces(ctx context.Context, commit *state.Commit) iter.Seq2[commitRecords, error] {
	return stream.Of(func(emit func(commitRecords) error) error {
		var earlier int64
		return stream.Each(r.Unpublished(ctx, commit, nil), func(changes []changeset.Change) error {
			piece := commitRecords{}
			for id, file := range changeset.Files(changes, nil) {
				for i := range file.Records {
					file.Records[i].Instant, file.Records[i].Seq = commit.Instant, earlier+file.Records[i].Seq
				}
				slices.SortFunc(file.Records, byKey)
				piece[id] = file.Records
			}
			earlier += int64(len(changes))
			return emit(piece)
		})
	})
}

// overlayOf decodes a commit once for all groups and all readers, as long as the cache has room.
func (r Reader) overlayOf(ctx context.Context, commit *state.Commit) ([]commitRecords, error) {
	const name, perRecord = "overlay", 96
	all, ok := r.Blobs.Cached(name, int64(commit.Version)).([]commitRecords)
	if ok {
		return all, nil
	}
	size := 0
	err := stream.Each(r.pieces(ctx, commit), func(piece commitRecords) error {
		for _, records := range piece {
			for i, record := range records {
				records[i], size = detach(record), size+perRecord+len(record.Key)+len(record.Row)
			}
		}
		all = append(all, piece)
		return nil
	})
	if err == nil {
		r.Blobs.Keep(name, int64(commit.Version), all, int64(size))
	}
	return all, err
}

// detach copies a record, so that it does not keep its whole frame in memory.
func detach(record groupfile.Record) groupfile.Record {
	both := paging.Concat(record.Key, record.Row)
	record.Key = both[:len(record.Key)]
	if record.Row != nil {
		record.Row = both[len(record.Key):]
	}
	return record
}

// overlay streams the records of commits, the newest commit first. One that is larger than the account's window
// is not kept, but read anew each time. Such a commit closes its range, and so is soon published.
func (r Reader) overlay(ctx context.Context, commits []*state.Commit) iter.Seq2[commitRecords, error] {
	newestFirst := slices.Clone(commits)
	slices.Reverse(newestFirst)
	weight := func(commit *state.Commit) int64 {
		if commit.Weight() > account.From(ctx).Window() {
			return 0
		}
		return commit.Weight()
	}
	loaded := stream.Ahead(ctx, stream.Values(newestFirst), weight, func(loading context.Context, commit *state.Commit) (iter.Seq2[commitRecords, error], error) {
		if weight(commit) == 0 {
			return r.pieces(ctx, commit), nil
		}
		all, err := r.overlayOf(loading, commit)
		return stream.Values(all), err
	})
	return stream.Of(func(emit func(commitRecords) error) error {
		return stream.Each(loaded, func(pieces iter.Seq2[commitRecords, error]) error { return stream.Each(pieces, emit) })
	})
}
