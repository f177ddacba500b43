package upkeep

import (
	"context"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Dead letters never expire, so small files of them are merged to keep the state small.
const (
	mergeLetterFiles = 32
	letterFileBytes  = 1 << 20
)

func (r *run) mergeLetters(ctx context.Context, s *state.State) error {
	from, left := len(s.Letters), int64(letterFileBytes)
	for ; from > 0 && s.Letters[from-1].Length <= left && len(s.Letters)-from < neglect*mergeLetterFiles; from-- {
		left -= s.Letters[from-1].Length
	}
	files := s.Letters[from:]
	if len(files) < mergeLetterFiles {
		return nil
	}
	if err := r.reserve(ctx, perStoredByte*(letterFileBytes-left)); err != nil {
		return err
	}
	step := lakefmt.Step{Task: "merge-dead-letters", Files: len(files), Reason: fmt.Sprintf("dead letters lie in %d small objects", len(files))}
	return r.do(step, func(*lakefmt.Step) (_ bool, err error) {
		var all state.LetterFile
		edit := &state.LetterEdit{}
		for _, file := range files {
			letters, err := r.History(s).Letters(ctx, file)
			if err != nil {
				return false, err
			}
			all, edit.Remove = append(all, letters...), append(edit.Remove, file.Object)
		}
		edit.Add.Count = len(all)
		if edit.Add.Ref, err = r.Blobs.UploadJSON(ctx, s.Version, all); err != nil {
			return false, err
		}
		return happened(r.commit(ctx, s, &state.Ingest{Letters: edit}, func(head *state.State) bool {
			return !slices.ContainsFunc(files, func(p state.SideFile) bool { return !slices.Contains(head.Letters, p) })
		}))
	})
}
