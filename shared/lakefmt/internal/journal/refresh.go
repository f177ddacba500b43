package journal

import (
	"context"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Refresh returns a head that holds every entry committed before the call.
// It asks for the next entry, and then for ever more at once.
func (j *Journal) Refresh(ctx context.Context) (*state.State, error) {
	head, seen := j.view()
	far := head.Version + 2*lakefmt.Version(j.opts.CheckpointEvery)
	for width := lakefmt.Version(1); head.Version < far && j.leaseLeft(seen) > 0; width = min(4*width, blob.Requests) {
		start := j.now()
		records, err := readEntries(ctx, j.blobs, head.Version+1, head.Version+width)
		if err != nil {
			return nil, err
		}
		if j.leaseLeft(seen) <= 0 {
			break
		}
		j.installPrefix(records, start)
		if head, seen = j.view(); firstMissing(records) >= 0 && j.leaseLeft(seen) > 0 {
			return head, nil
		}
	}
	return j.reload(ctx)
}

func firstMissing(records []record) int {
	return slices.IndexFunc(records, func(r record) bool { return r.Entry == nil })
}

// installPrefix installs records, asked for at start, up to the first that is missing. That one renews the lease.
func (j *Journal) installPrefix(records []record, start moment) *state.State {
	if end := firstMissing(records); end >= 0 {
		return j.install(records[:end], start)
	}
	return j.install(records, moment{})
}

// reload finds the head by listing, and so needs no lease.
func (j *Journal) reload(ctx context.Context) (*state.State, error) {
	for range 3 {
		start := j.now()
		cached, _ := j.view()
		found, err := j.survey(ctx, cached)
		if j.leaseLeft(start) <= 0 && ctx.Err() == nil {
			// The cleaner may have overtaken the reads, so even their failure means nothing.
			continue
		}
		if err != nil {
			return nil, err
		}
		return j.adopt(found, cached, start), nil
	}
	return nil, errSlow
}

// findings is what a survey found: records, which follow base.
type findings struct {
	base       *state.State
	records    []record
	checkpoint lakefmt.Version
}

// survey reads what follows cached, or else what follows the newest checkpoint.
func (j *Journal) survey(ctx context.Context, cached *state.State) (f findings, err error) {
	if f.checkpoint, err = newestCheckpoint(ctx, j.blobs); err != nil {
		return f, err
	}
	if cached.Version > 0 && cached.Version >= f.checkpoint {
		last, err := newestEntry(ctx, j.blobs, cached.Version)
		if err != nil {
			return f, err
		}
		// The head itself is read again, in case the table was removed and made anew.
		if f.records, err = readAll(ctx, j.blobs, cached.Version, last); err != nil {
			return f, err
		}
		if len(f.records) > 0 && f.records[0].ID == cached.EntryID && checkChain(cached, f.records[1:]) == nil {
			f.base = cached
			return f, nil
		}
	}
	return f, j.surveyCold(ctx, &f)
}

func (j *Journal) surveyCold(ctx context.Context, f *findings) error {
	var last lakefmt.Version
	err := stream.Together(ctx,
		func(ctx context.Context) (err error) {
			f.base, err = readCheckpoint(ctx, j.blobs, f.checkpoint)
			return err
		},
		func(ctx context.Context) (err error) {
			if last, err = newestEntry(ctx, j.blobs, f.checkpoint); err == nil {
				f.records, err = readAll(ctx, j.blobs, f.checkpoint+1, last)
			}
			return err
		})
	if err == nil {
		err = checkChain(f.base, f.records)
	}
	if err != nil {
		return err
	}
	newest := f.base.Instant
	if len(f.records) > 0 {
		newest = f.records[len(f.records)-1].Instant
	}
	return j.checkTimeline(ctx, max(last, f.checkpoint), newest)
}

// checkTimeline fails if Hudi's timeline is ahead of the journal. A lost last entry would
// otherwise look like a shorter history, and another writer's table like none.
func (j *Journal) checkTimeline(ctx context.Context, last lakefmt.Version, newest lakefmt.Instant) error {
	after := timeline.TimelineFolder + (newest + 1).String()
	objects, err := j.blobs.List(ctx, storage.Listing{Folder: timeline.TimelineFolder, After: after, Limit: 1, Shallow: true})
	if err != nil {
		return fmt.Errorf("list %s: %w", timeline.TimelineFolder, err)
	}
	if len(objects) == 0 || objects[0].Key[len(timeline.TimelineFolder)] > '9' {
		return nil
	}
	if next, err := readEntries(ctx, j.blobs, last+1, last+1); err != nil || next[0].Entry != nil {
		return err
	}
	return lakefmt.Errorf(lakefmt.ErrCorrupt, "%s is on the timeline, and not in the journal: either %s is lost and must be "+
		"restored, or another Hudi writer wrote this table, and cdclake needs a table of its own", objects[0].Key, EntryKey(last+1))
}

// adopt makes findings the replica's view. A view that has moved on meanwhile is kept.
func (j *Journal) adopt(f findings, cached *state.State, start moment) *state.State {
	j.mu.Lock()
	defer j.mu.Unlock()
	if head := j.headLocked(); f.base != cached && (head == cached || head.Version < f.base.Version) {
		if f.base.Table != head.Table {
			j.blobs.Forget()
		}
		j.published, j.pending, j.checkpoint = f.base, nil, 0
	}
	j.checkpoint = max(j.checkpoint, f.checkpoint)
	return j.installLocked(f.records, start)
}
