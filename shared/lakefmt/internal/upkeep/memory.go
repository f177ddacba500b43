package upkeep

import (
	"cmp"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// What a task holds, about: for each key that it merges, each object that it lists, and each byte of a side file.
const perKey, perObject, perStoredByte = 128, 512, 4

// reserve waits, within the run's time, until the task has so many bytes. They are held until it ends.
func (r *run) reserve(ctx context.Context, bytes int64) error {
	waiting := ctx
	if r.Budget > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, r.start.Add(r.Budget))
		defer cancel()
	}
	if account.From(ctx).Reserve(waiting, bytes) == nil {
		return nil
	}
	r.report.More = true
	return cmp.Or(ctx.Err(), errBudget)
}

// streamBytes is [datafile.StreamWeight], or nothing in a dry run.
func (r *run) streamBytes(rows, bytes int64) int64 {
	if r.DryRun {
		return 0
	}
	return datafile.StreamWeight(int64(r.Limits.SortBytes), rows, bytes)
}

// listingBytes is about what a listing of the table's folder takes. Each instant has up to three files and an entry.
func listingBytes(s *state.State) int64 {
	objects := 4*len(s.Timeline) + len(s.Commits) + len(s.Packs)
	for _, g := range s.Groups {
		objects += len(g.Bases) + len(g.Logs)
	}
	return perObject * int64(objects)
}
