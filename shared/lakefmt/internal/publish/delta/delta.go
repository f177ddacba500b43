// Package delta publishes snapshots as a Delta Lake table, whose log lies in the table's root.
//
// The table is unpartitioned, since a null and an empty partition value share a file; readers skip files by
// their bounds. A mask becomes a deletion vector. A version writes one file with its new vectors, any files of the
// change data feed, and the commit that makes it visible. Every tenth adds a checkpoint, and points the hint at it.
package delta

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Format implements [view.Format].
type Format struct{}

// Publish implements [view.Format].
func (f Format) Publish(ctx context.Context, job *view.Job) error {
	c := &commit{Job: job, differences: job.Differences()}
	if err := stream.Together(ctx, c.recallVectors, c.writeVectors, c.writeFeed); err != nil {
		return err
	}
	after := c.vectorsAfter()
	actions, err := c.actions(after)
	if err != nil {
		return err
	}
	steps := []func() error{
		func() error { return writeCommit(ctx, job, actions) },
		func() error { return writeCheckpoint(ctx, job, after) },
	}
	if job.Previous == nil {
		// If the format was on before, its old commits lie before a gap in the log, which readers cross only by a checkpoint.
		steps[0], steps[1] = steps[1], steps[0]
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	after.keep(job.Store, &job.Version)
	switch {
	case hasCheckpoint(&job.Version):
		return raiseHint(ctx, job.Store, job.Number, checkpointRows(job.Snapshot))
	case job.Since > 1:
		// A cleaner that began while the format was off may have deleted the hint since.
		return f.RestoreHint(ctx, job.Store, &job.Version)
	}
	return nil
}

// Published implements [view.Format].
func (Format) Published(ctx context.Context, store view.Reader, v *view.Version) (bool, error) {
	err := checkCommit(ctx, store, v)
	if err == nil && hasCheckpoint(v) {
		err = checkHint(ctx, store, v)
	}
	if errors.Is(err, lakefmt.ErrCorrupt) {
		return false, nil // Publish writes it, or says what is wrong.
	}
	return err == nil, err
}
