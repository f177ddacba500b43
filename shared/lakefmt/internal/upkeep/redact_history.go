package upkeep

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/keys"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// revise writes anew each object of history that holds the values. It also moves all else out of the journal's
// entries up to the cut, since an entry can only go as a whole.
//
// The order keeps every state readable. The index leads to a key's changes, and those to the rows of data files.
func (w *redacting) revise(ctx context.Context) error {
	for _, part := range []func(context.Context) error{w.publishRestarted, w.forget, w.reviseIndex, w.revisePacks, w.packToCut, w.cleanToCut, w.reviseFiles, w.reviseLetters} {
		if err := part(ctx); err != nil {
			return err
		}
		if err := w.refresh(ctx); err != nil {
			return err
		}
	}
	successors, err := w.reviseSuccessors(ctx)
	if err != nil {
		return err
	}
	basis := w.at
	same := func(head *state.State) bool {
		return slices.Equal(head.Notices, basis.Notices) && slices.EqualFunc(head.Successors, basis.Successors, state.Succession.Equal)
	}
	revision := state.Revision{Notices: w.rule.Notices(basis.Notices), Successors: successors}
	err = w.advance(ctx, lakefmt.Deleting, revision, same, fmt.Sprintf("%d changes and %d dead letters are taken out of history", w.Changes, w.DeadLetters))
	if err != nil {
		return err
	}
	return w.Journal.Checkpoint(ctx)
}

// publishRestarted gives Iceberg and Delta their first new version, before the files of the old ones go.
func (w *redacting) publishRestarted(ctx context.Context) error {
	return w.publisher.Views.Publish(ctx, func(s *state.State, format lakefmt.Format) bool {
		return s.Newest(format) == nil && publish.Lacking(s, format)
	})
}

func (w *redacting) reviseIndex(ctx context.Context) error {
	// The run of one commit shares its object with the commit's changes.
	shares := func(run index.Run) bool {
		basis, _ := blob.ParseUpload(run.Shards[0].Object)
		return single(&run) && run.From < w.Entered && basis < w.Entered
	}
	if at := slices.IndexFunc(w.at.Runs, shares); at >= 0 && at < len(w.at.Runs)-1 {
		if _, err := w.mergeRuns(ctx, w.at, w.at.Runs[at:], false); err != nil {
			return err
		}
		if err := w.refresh(ctx); err != nil {
			return err
		}
	}
	for _, run := range w.at.Runs {
		for _, shard := range run.Shards {
			if err := w.reviseShard(ctx, run, shard, shares(run)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *redacting) reviseShard(ctx context.Context, run index.Run, shard index.Shard, anyway bool) (err error) {
	find, found := w.finder(), anyway
	if !found && find.MayBeInShard(shard) {
		found, err = find.InShard(ctx, run, shard)
	}
	if !found || err != nil {
		return err
	}
	out := w.newRunWriter(w.at, false)
	err = stream.Each(find.Items(ctx, run, shard), func(item *index.Item) error {
		if w.rule.Item(item) {
			return nil
		}
		return out.add(ctx, item)
	})
	if err == nil {
		err = out.flush(ctx)
	}
	if err != nil {
		return err
	}
	w.Rewritten++
	revised := &state.RevisedShard{Old: shard.Ref, New: out.shards}
	if err := w.step(ctx, state.Revision{Shard: revised}, func(head *state.State) bool { return head.HasShard(shard.Ref) }); err != nil {
		return err
	}
	return w.pause(ctx)
}

// revisePacks goes from the oldest on, so that what is left of a key's history always ends with its delete.
func (w *redacting) revisePacks(ctx context.Context) error {
	for _, pack := range w.at.Packs {
		if pack.Last <= w.Cursor.Commit || pack.First > w.Cut {
			continue
		}
		commits, err := w.finder().Commits(ctx, pack)
		if err != nil {
			return err
		}
		found, err := w.finder().InCommits(ctx, commits)
		w.Cursor.Commit = pack.Last
		if found {
			err = w.repack(ctx, commits, math.MaxInt, func(head *state.State) bool { return slices.Contains(head.Packs, pack) })
		}
		if err == nil {
			err = w.pause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *redacting) packToCut(ctx context.Context) error {
	for {
		if n := len(w.at.Packs); n > 0 && w.at.Packs[n-1].Last > w.Cursor.Commit && w.at.Packs[n-1].First <= w.Cut {
			// The compactor has packed some of them meanwhile.
			if err := w.revisePacks(ctx); err != nil {
				return err
			}
			continue
		}
		commits := state.CommitsThrough(w.at.Commits, w.Cut)
		if len(commits) == 0 {
			return nil
		}
		isNext := func(head *state.State) bool {
			return len(head.Commits) > 0 && head.Commits[0].Instant == commits[0].Instant
		}
		if err := w.repack(ctx, commits[:min(len(commits), commitsPerPack)], w.Limits.PackBytes, isNext); err != nil {
			return err
		}
		if err := w.pause(ctx); err != nil {
			return err
		}
	}
}

// repack commits a redacted pack of as many of some commits as fit a size.
func (w *redacting) repack(ctx context.Context, commits []*state.Commit, size int, holds func(*state.State) bool) error {
	pack, err := w.writePack(ctx, w.at, commits, size, func(set history.Set) error {
		n, err := w.rule.Changes(set.Changes, set.Instant, w.at.SchemaIndex(set.Instant))
		w.Changes += n
		return err
	})
	if err != nil {
		return err
	}
	w.Rewritten, w.Cursor.Commit = w.Rewritten+1, pack.Last
	return w.step(ctx, state.Revision{Pack: pack}, holds)
}

// cleanToCut takes the slices before the cut from Hudi's readers. Ours get those rows by undoing changes.
func (w *redacting) cleanToCut(ctx context.Context) error {
	bounds := w.at.Bounds
	if bounds.Timeline >= w.Cut {
		return nil
	}
	bounds.Timeline = w.Cut
	if instant, err := w.clean(ctx, w.at, bounds, w.Now()); instant != 0 || err != nil {
		return err
	}
	return errOvertaken
}

func (w *redacting) reviseLetters(ctx context.Context) error {
	for _, file := range w.at.Letters {
		letters, err := w.History(w.at).Letters(ctx, file)
		if err != nil {
			return err
		}
		kept, n, err := w.rule.Letters(ctx, letters)
		if err != nil {
			return err
		} else if n == 0 {
			continue
		}
		edit := &state.LetterEdit{Remove: []string{file.Object}, Add: state.SideFile{Count: len(kept)}}
		if len(kept) > 0 {
			if edit.Add.Ref, err = w.Blobs.UploadJSON(ctx, w.at.Version, state.LetterFile(kept)); err != nil {
				return err
			}
		}
		w.Rewritten, w.DeadLetters = w.Rewritten+1, w.DeadLetters+n
		if err := w.step(ctx, state.Revision{Letters: edit}, func(head *state.State) bool { return slices.Contains(head.Letters, file) }); err != nil {
			return err
		}
	}
	return nil
}

// reviseSuccessors moves each bound that is an erased key down to the next key that there is. It returns nil if none is.
func (w *redacting) reviseSuccessors(ctx context.Context) (revised []state.Succession, _ error) {
	below := map[string][]byte{}
	for _, e := range w.at.Successors {
		if w.rule.Names(e.Last) {
			below[string(e.Last)] = []byte{0}
		}
	}
	if len(below) == 0 {
		return nil, nil
	}
	err := stream.Each(index.Scan(ctx, w.Blobs, w.at.Runs), func(item *index.Item) error {
		for bound, nearest := range below {
			if item.Key[0] != keys.Reserved && string(item.Key) <= bound && bytes.Compare(item.Key, nearest) > 0 {
				below[bound] = bytes.Clone(item.Key)
			}
		}
		return nil
	})
	for _, e := range w.at.Successors {
		if nearest, moves := below[string(e.Last)]; moves {
			e.Last = nearest
		}
		revised = append(revised, e)
	}
	return revised, err
}
