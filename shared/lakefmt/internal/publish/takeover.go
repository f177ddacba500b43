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
		waited, own := time.Since(lastProgress), p.announced(pending[:1])
		switch {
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
		case own != nil:
			// This process is still at it, as with a large rewrite, so there is nothing to take over.
			err = stream.Pause(ctx, maxPatience, own)
		default:
			err = p.takeOver(ctx, through)
		}
		if err != nil {
			return err
		}
	}
}

// takeOver finishes publications in order. Their authors have had their time, so it does not wait again for each.
func (p *Publisher) takeOver(ctx context.Context, through lakefmt.Version) error {
	// This may be the replica's first write, and a store that ignores the condition would let it replace a published file.
	err := p.table.Prove(ctx)
	if err == nil {
		err = p.table.Upgrade(ctx)
	}
	for pending := p.pending(through); err == nil && len(pending) > 0 && p.announced(pending[:1]) == nil; pending = p.pending(through) {
		err = p.Finish(ctx, pending[0].Version, nil)
	}
	return err
}

// probeAtOnce is the most markers that are looked for in one round. They appear in order, so more are bisected.
const probeAtOnce = 8

// probe looks for the markers of pending publications, and reports whether it found one.
func (p *Publisher) probe(ctx context.Context, through lakefmt.Version) (progress bool, err error) {
	before := len(p.pending(through))
	if before == 0 {
		return false, nil
	}
	err = p.table.Journal.Leased(ctx, func(ctx context.Context) error {
		head := p.table.Journal.Known()
		unknown := lastOfEachEntry(head.PendingThrough(through))
		for len(unknown) > probeAtOnce {
			last := len(unknown) - 1
			found, err := p.markersExist(ctx, head, unknown[0], unknown[last/2], unknown[last])
			switch {
			case err != nil, found[2], !found[0]:
				return err
			case found[1]:
				unknown = unknown[last/2+1 : last]
			default:
				unknown = unknown[1 : last/2]
			}
		}
		_, err := p.markersExist(ctx, head, unknown...)
		return err
	})
	return len(p.pending(through)) < before, err
}

// lastOfEachEntry leaves out the publications that do not move the cursor, which goes by whole entries.
func lastOfEachEntry(pending []*state.Publication) (last []*state.Publication) {
	for i, publication := range pending {
		if i+1 == len(pending) || pending[i+1].Version != publication.Version {
			last = append(last, publication)
		}
	}
	return last
}

// markersExist moves the cursor past those that do.
func (p *Publisher) markersExist(ctx context.Context, head *state.State, publications ...*state.Publication) ([]bool, error) {
	found := make([]bool, len(publications))
	return found, stream.Parallel(ctx, len(publications), probeAtOnce, func(ctx context.Context, i int) error {
		marker := p.Format.Marker(head, publications[i])
		_, err := p.table.Blobs.Stat(ctx, marker)
		found[i] = err == nil
		if found[i] {
			p.table.Journal.Advance(head.Table, state.Primary, publications[i].Version)
		} else if !errors.Is(err, storage.ErrNotFound) {
			return blob.ReadFailure(marker, err)
		}
		// Past the lease, a marker may be missing because it was archived.
		return ctx.Err()
	})
}
