package upkeep

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// What a task holds, about: for each byte of rows that it rewrites, each key that it merges, and each object that it lists.
const perRowByte, perKey, perObject = 4, 128, 512

// reserve waits until the caller of the run can spare so many bytes. They are held until the task ends.
func (r *run) reserve(ctx context.Context, bytes int64) error {
	r.release()
	if r.Reserve == nil {
		return nil
	}
	release, ok := r.Reserve(ctx, bytes)
	if !ok {
		r.report.More = true
		return errBudget
	}
	r.reserved = release
	return nil
}

// reserveRows is reserve for a task that rewrites so many bytes of rows, as a dry run does not.
func (r *run) reserveRows(ctx context.Context, bytes int64) error {
	if r.DryRun {
		return nil
	}
	return r.reserve(ctx, perRowByte*bytes)
}

func (r *run) release() {
	if r.reserved != nil {
		r.reserved()
		r.reserved = nil
	}
}

// listingBytes is about what a listing of the table's folder takes. Each instant has up to three files and an entry.
func listingBytes(s *state.State) int64 {
	objects := 4*len(s.Timeline) + len(s.Commits) + len(s.Packs)
	for _, g := range s.Groups {
		objects += len(g.Bases) + len(g.Logs)
	}
	return perObject * int64(objects)
}
