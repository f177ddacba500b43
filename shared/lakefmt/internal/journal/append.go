package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// ErrRace means that another entry took the number. Append has then returned a newer head.
var ErrRace = errors.New("another entry came first")

// raceWidth is how many entries a loser asks for at once, to catch up in one round trip.
const raceWidth = 3

// Propose gives an entry its Instant early. The first Append keeps it, unless it has gone stale or been passed.
func (j *Journal) Propose(base *state.State, entry *state.Entry) {
	entry.Instant = max(lakefmt.InstantAt(j.opts.Now()), base.NextInstant())
}

// Append commits entry as the successor of base, with inline after it in the same object.
// It fills in the entry's header, and returns a head that holds it.
// After any error but ErrRace, the entry may have been committed, or may yet be.
func (j *Journal) Append(ctx context.Context, base *state.State, entry *state.Entry, inline []byte) (*state.State, error) {
	if err := j.Install(ctx, base); err != nil {
		return nil, err
	}
	if base.Format < j.opts.Format && j.opts.Format > 1 {
		if err := j.identify(ctx, base, entry); errors.Is(err, ErrRace) {
			return j.Known(), err
		} else if err != nil {
			return nil, err
		}
	}
	var (
		own         record
		seen, start moment
		removed     bool
	)
	err := j.Leased(ctx, func(ctx context.Context) (err error) {
		var head *state.State
		if head, seen = j.view(); head.Version != base.Version || head.EntryID != base.EntryID {
			return ErrRace
		}
		if own, err = j.seal(head, entry, inline); err != nil {
			return err
		}
		start = j.now()
		var checking sync.WaitGroup
		defer checking.Wait()
		checking.Go(func() { removed = j.removed(ctx, head) })
		return j.blobs.Create(ctx, EntryKey(entry.Version), own.body)
	})
	switch {
	case errors.Is(err, ErrRace):
		return j.Known(), err
	case own.Entry == nil:
		return nil, err
	case removed:
		return nil, errors.Join(errRemoved(base.Table), j.withdraw(ctx, own))
	case err == nil && j.leaseLeft(seen) > 0:
		return j.install([]record{own}, start), nil
	}
	return j.learnOutcome(ctx, own, seen, err)
}

// seal numbers and encodes an entry. The record is decoded from those bytes, as every other replica's will be.
func (j *Journal) seal(base *state.State, entry *state.Entry, inline []byte) (record, error) {
	if err := base.CheckWritable(); err != nil {
		return record{}, err
	}
	if base.Format > j.opts.Format {
		return record{}, lakefmt.Errorf(lakefmt.ErrUnsupported, "the table has format %d, and this replica writes %d", base.Format, j.opts.Format)
	}
	// An instant's age must stay small beside the margins that the cleaner leaves.
	maxAge := min(j.opts.Lease/30, time.Second)
	if retry := entry.Version != 0; retry || entry.Instant < base.NextInstant() || j.opts.Now().Sub(entry.Instant.Time()) > maxAge {
		j.Propose(base, entry)
	}
	_, checkpoint := j.newestKnown()
	entry.ID, entry.Follows, entry.Version = j.opts.Random(), base.EntryID, base.Version+1
	entry.Format, entry.Cursors, entry.Checkpoint = j.opts.Format, base.Cursors, checkpoint
	if features := base.Requiring(entry.Body); features != nil {
		entry.Requires = features
	}
	payload, err := entry.Encode()
	if err != nil {
		return record{}, err
	}
	header := frame.AppendVersion(nil, entry.Format, frame.Fast, payload)
	return decodeEntry(entry.Version, slices.Concat(header, inline))
}

// learnOutcome reads what stands at an entry's number, after a create that failed or outlasted
// the lease. Even a refusal may be the answer to a repeat of our own successful attempt.
func (j *Journal) learnOutcome(ctx context.Context, own record, seen moment, createErr error) (*state.State, error) {
	key, start := EntryKey(own.Version), j.now()
	records, err := readEntries(ctx, j.blobs, own.Version, own.Version+raceWidth-1)
	if createErr != nil && !errors.Is(createErr, storage.ErrExists) && (err != nil || records[0].Entry == nil) {
		return nil, fmt.Errorf("write %s: %w", key, createErr)
	}
	if err != nil {
		return nil, err
	}
	unknown := lakefmt.Errorf(lakefmt.ErrRetry, "the commit of %s stalled, and its outcome is unknown: send the request again", key)
	if records[0].Entry == nil {
		return nil, unknown
	}
	var head *state.State
	if j.leaseLeft(seen) > 0 {
		head = j.installPrefix(records, start)
	} else {
		// The number may have been used, deleted and then taken again, by us or by another sleeper.
		if floor, err := newestCheckpoint(ctx, j.blobs); err != nil || floor >= own.Version {
			return nil, errors.Join(unknown, err)
		}
		if head, err = j.reload(ctx); err != nil {
			return nil, err
		}
	}
	if records[0].ID != own.ID {
		return head, ErrRace
	}
	return head, nil
}
