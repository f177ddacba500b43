package publish

import (
	"context"
	"errors"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// An entry's author is probably publishing it, so others give it a moment before they do the same work.
const (
	basePatience = 200 * time.Millisecond
	maxPatience  = 2 * time.Second
)

// Await returns once the publications that the entries through a version decided are finished, by their authors or else by the caller.
func (p *Publisher) Await(ctx context.Context, through lakefmt.Version) error {
	err := p.await(ctx, through, basePatience)
	if relocated := p.table.Journal.Known().Relocated; err == nil && relocated > through {
		// Until that entry is published, other engines see rows in a partition that is not theirs.
		return p.Await(ctx, relocated)
	}
	return err
}

func (p *Publisher) await(ctx context.Context, through lakefmt.Version, patience time.Duration) error {
	start := time.Now()
	for lastProgress := start; ; {
		pending := p.pending(through)
		if len(pending) == 0 {
			return nil
		}
		if done, left := p.announced(pending), p.table.Lease-time.Since(start); done != nil && left > 0 {
			if err := stream.Pause(ctx, left, done); err != nil {
				return err
			}
			continue
		}
		progress, err := p.probe(ctx, through)
		switch waited := time.Since(lastProgress); {
		case err != nil:
		case progress:
			lastProgress = time.Now()
		case waited < patience:
			// Markers appear one after another, so any delay of the next in line holds up all writers.
			pause := waited / 4
			if len(pending) == 1 {
				pause = waited / 32
			}
			err = stream.Pause(ctx, time.Millisecond+pause, nil)
		default:
			err = p.Finish(ctx, pending[0].Version, nil)
		}
		if err != nil {
			return err
		}
	}
}

// probe looks for the markers of pending publications, and reports whether it found one.
func (p *Publisher) probe(ctx context.Context, through lakefmt.Version) (progress bool, err error) {
	before := len(p.pending(through))
	if before == 0 {
		return false, nil
	}
	err = p.table.Journal.Leased(ctx, func(ctx context.Context) error {
		head := p.table.Journal.Known()
		pending := head.PendingThrough(through)
		return stream.Parallel(ctx, len(pending), blob.Requests, func(ctx context.Context, i int) error {
			version := pending[i].Version
			if i+1 < len(pending) && pending[i+1].Version == version {
				return nil // The cursor moves by whole entries.
			}
			marker := p.Format.Marker(head, pending[i])
			_, err := p.table.Blobs.Stat(ctx, marker)
			if err == nil {
				p.table.Journal.Advance(head.Table, state.Primary, version)
			} else if !errors.Is(err, storage.ErrNotFound) {
				return blob.ReadFailure(marker, err)
			}
			// Past the lease, a marker may be missing because it was archived.
			return ctx.Err()
		})
	})
	return len(p.pending(through)) < before, err
}
