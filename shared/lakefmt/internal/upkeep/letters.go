package upkeep

import (
	"context"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Dead letters never expire, so small parcels of them are merged to keep the state small.
const (
	mergeParcels = 32
	parcelBytes  = 1 << 20
)

func (r *run) mergeLetters(ctx context.Context, s *state.State) error {
	from, room := len(s.Letters), int64(parcelBytes)
	for ; from > 0 && s.Letters[from-1].Length <= room && len(s.Letters)-from < neglect*mergeParcels; from-- {
		room -= s.Letters[from-1].Length
	}
	parcels := s.Letters[from:]
	if len(parcels) < mergeParcels {
		return nil
	}
	step := lakefmt.Step{Task: "merge-dead-letters", Files: len(parcels), Reason: fmt.Sprintf("dead letters lie in %d small objects", len(parcels))}
	return r.do(step, func(*lakefmt.Step) (_ bool, err error) {
		var all []lakefmt.DeadLetter
		edit := &state.LetterEdit{}
		for _, parcel := range parcels {
			letters, err := r.Letters(ctx, parcel)
			if err != nil {
				return false, err
			}
			all, edit.Remove = append(all, letters...), append(edit.Remove, parcel.Object)
		}
		edit.Add.Count = len(all)
		if edit.Add.Ref, err = r.Blobs.UploadJSON(ctx, s.Version, all); err != nil {
			return false, err
		}
		return r.commit(ctx, s, &state.Entry{Letters: edit}, func(head *state.State) bool {
			return !slices.ContainsFunc(parcels, func(p state.Parcel) bool { return !slices.Contains(head.Letters, p) })
		})
	})
}
