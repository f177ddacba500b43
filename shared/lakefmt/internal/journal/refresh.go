package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Refresh returns a head that holds every entry committed before the call.
func (j *Journal) Refresh(ctx context.Context) (*state.State, error) {
	head, err := j.follow(ctx)
	if head == nil && err == nil {
		head, err = j.reload(ctx)
	}
	if err != nil {
		return nil, err
	}
	return head, head.CheckReadable()
}

// follow finds the head without listing, or returns nil if it cannot.
func (j *Journal) follow(ctx context.Context) (*state.State, error) {
	base, seen := j.view()
	_, floor := j.newestKnown()
	if base.Replaceable() || j.leaseLeft(seen) <= 0 && (base.Format <= 1 || floor < base.FormatSince) {
		return nil, nil
	}
	records, ended, err := j.readOn(ctx, base.Version)
	if err != nil || ended.monotonic.IsZero() || checkChain(base, records) != nil {
		return nil, err
	}
	if j.leaseLeft(seen) <= 0 {
		for _, r := range records {
			floor = max(floor, r.Checkpoint)
		}
		if floor > base.Version+lakefmt.Version(len(records)) {
			return nil, nil
		}
		if stands, err := j.stands(ctx, base.Table, floor); !stands {
			return nil, err
		}
	} else if j.unconfirmed() && j.removed(ctx, base) {
		// A replica that polls would otherwise renew its lease for ever, on a table that is gone.
		return nil, nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.leaseLeft(ended) <= 0 || base.Version > 0 && j.head.Table != base.Table {
		return nil, nil
	}
	if j.leaseLeft(seen) <= 0 {
		j.confirmed = ended
	}
	return j.installLocked(records, ended), nil
}

func (j *Journal) unconfirmed() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.leaseLeft(j.confirmed) <= 0
}

// readOn reads the entries after a version, ever more at once, up to the first that is missing. ended is a time
// at which that one was. It is zero if there are so many that starting from a checkpoint would be quicker.
func (j *Journal) readOn(ctx context.Context, after lakefmt.Version) (records []record, ended moment, _ error) {
	for width := lakefmt.Version(1); len(records) < 2*j.opts.CheckpointEvery; width = min(2*width, blob.Requests) {
		start, first := j.now(), after+lakefmt.Version(len(records))+1
		more, err := readEntries(ctx, j.blobs, first, first+width-1)
		if err != nil {
			return nil, moment{}, err
		}
		if end := firstMissing(more); end >= 0 {
			return append(records, more[:end]...), start, nil
		}
		records = append(records, more...)
	}
	return nil, moment{}, nil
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
		if j.replacedMeanwhile(ctx, found, err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		return j.adopt(found, cached, start), nil
	}
	return nil, errSlow
}

// replacedMeanwhile tells what looks like damage from a table that has arrived or left during the survey. Either changes the newest checkpoint.
func (j *Journal) replacedMeanwhile(ctx context.Context, f findings, failure error) bool {
	if !errors.Is(failure, lakefmt.ErrCorrupt) {
		return false
	}
	newest, err := newestCheckpoint(ctx, j.blobs)
	return err == nil && newest != f.checkpoint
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
	if f.base.Seal != nil {
		return nil // A tombstone does not care what stalled publishers have left.
	}
	newest := f.base.Instant
	if len(f.records) > 0 {
		newest = f.records[len(f.records)-1].Instant
	}
	return j.checkPublished(ctx, max(last, f.checkpoint), newest)
}

// checkPublished fails if what is published is ahead of the journal. A lost last entry
// would otherwise look like a shorter history, and another writer's table like none.
func (j *Journal) checkPublished(ctx context.Context, last lakefmt.Version, newest lakefmt.Instant) error {
	ahead, err := j.opts.PublishedAfter(ctx, newest)
	if ahead == "" || err != nil {
		return err
	}
	if next, err := readEntries(ctx, j.blobs, last+1, last+1); err != nil || next[0].Entry != nil {
		return err
	}
	return lakefmt.Errorf(lakefmt.ErrCorrupt, "%s is on the timeline, and not in the journal: either %s is lost and must be "+
		"restored, or another program wrote this table, and cdclake needs a table of its own", ahead, EntryKey(last+1))
}

// adopt makes findings the replica's view. A view that has moved on meanwhile is kept.
func (j *Journal) adopt(f findings, cached *state.State, start moment) *state.State {
	j.mu.Lock()
	defer j.mu.Unlock()
	if f.base != cached && (j.head.EntryID == cached.EntryID || j.head.Version < f.base.Version) {
		j.resetLocked(f.base)
	}
	j.checkpoint, j.confirmed = max(j.checkpoint, f.checkpoint), start
	return j.installLocked(f.records, start)
}
