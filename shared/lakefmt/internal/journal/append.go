package journal

import (
	"context"
	"errors"
	"fmt"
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
	entry.Instant = max(lakefmt.InstantAt(j.opts.Now()), base.Instant+2)
}

// Append commits entry as the successor of base, with inline after it in the same object.
// It settles the entry's ID, Version, Instant and Published, and returns a head that holds it.
// After any error but ErrRace, the entry may have been committed, or may yet be.
func (j *Journal) Append(ctx context.Context, base *state.State, entry *state.Entry, inline []byte) (*state.State, error) {
	var (
		own         record
		head        *state.State
		seen, start moment
	)
	err := j.Leased(ctx, func(ctx context.Context) (err error) {
		if head, seen = j.view(); head.Version != base.Version || head.EntryID != base.EntryID {
			return ErrRace
		}
		if own, err = j.seal(base, entry, inline); err != nil {
			return err
		}
		start = j.now()
		return j.blobs.Create(ctx, EntryKey(entry.Version), own.body)
	})
	switch {
	case errors.Is(err, ErrRace):
		return head, err
	case own.Entry == nil:
		return nil, err
	case err == nil && j.leaseLeft(seen) > 0:
		return j.install([]record{own}, start), nil
	}
	return j.learnOutcome(ctx, own, seen, err)
}

// seal numbers and encodes an entry. The record is decoded from those bytes, as every other replica's will be.
func (j *Journal) seal(base *state.State, entry *state.Entry, inline []byte) (record, error) {
	published, _ := j.Pending()
	// An instant's age must stay small beside the margins that the cleaner leaves.
	maxAge := min(j.opts.Lease/30, time.Second)
	if retry := entry.Version != 0; retry || entry.Instant < base.Instant+2 || j.opts.Now().Sub(entry.Instant.Time()) > maxAge {
		j.Propose(base, entry)
	}
	entry.ID, entry.Follows, entry.Version, entry.Published = j.opts.Random(), base.EntryID, base.Version+1, published.Version
	header, err := frame.AppendJSON(nil, frame.Fast, entry)
	if err != nil {
		return record{}, err
	}
	body := append(append(make([]byte, 0, len(header)+len(inline)), header...), inline...)
	return decodeEntry(entry.Version, body)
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

// Checkpoint stores the newest published state, so that cold replicas start from there.
func (j *Journal) Checkpoint(ctx context.Context) error {
	s, _ := j.Pending()
	body, err := frame.AppendJSON(nil, frame.Small, s)
	if err == nil {
		err = j.blobs.Put(ctx, CheckpointKey(s.Version), body)
	}
	if err == nil {
		j.noteCheckpoint(s.Version)
	}
	return err
}

func (j *Journal) noteCheckpoint(v lakefmt.Version) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.checkpoint = max(j.checkpoint, v)
}

// Lags reports whether at least n entries follow the newest checkpoint. It asks the store before it says yes.
func (j *Journal) Lags(ctx context.Context, n int) (bool, error) {
	lags := func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return j.headLocked().Version >= j.checkpoint+lakefmt.Version(n)
	}
	if !lags() {
		return false, nil
	}
	newest, err := newestCheckpoint(ctx, j.blobs)
	j.noteCheckpoint(newest)
	return err == nil && lags(), err
}
