package journal_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
	"github.com/cdclake/cdclake/shared/lakefmt/storage/memory"
)

const lease = 30 * time.Second

// rig is a folder that counts its listings.
type rig struct {
	*testing.T
	storage.Store
	lists int
}

func (r *rig) List(ctx context.Context, q storage.Listing) ([]storage.Object, error) {
	r.lists++
	return r.Store.List(ctx, q)
}

func withRig(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&rig{T: t, Store: memory.New(nil)}) })
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(format int) *journal.Journal {
	blobs := blob.NewStore(r, blob.Caches{Objects: cache.NewObjects(nil, 1<<20)}, lease, rand.Uint64)
	return journal.Open(blobs, journal.Options{
		Lease: lease, Now: time.Now, Random: rand.Uint64, CheckpointEvery: 64, Format: format,
		PublishedAfter: func(context.Context, lakefmt.Instant) (string, error) { return "", nil },
	})
}

func (r *rig) head(j *journal.Journal) *state.State {
	r.Helper()
	head, err := j.Refresh(r.Context())
	r.must(err)
	return head
}

// grow appends entries through a version, and writes a checkpoint there.
func (r *rig) grow(j *journal.Journal, through lakefmt.Version) {
	r.Helper()
	for head := r.head(j); head.Version < through; head = r.head(j) {
		ingest := &state.Ingest{Marks: map[string]string{"at": fmt.Sprint(head.Version + 1)}}
		if head.Version == 0 {
			ingest.Create, ingest.Config = &state.Identity{ID: rand.Uint64()}, &lakefmt.Config{}
		}
		_, err := j.Append(r.Context(), head, &state.Entry{Body: ingest}, nil)
		r.must(err)
	}
	r.must(j.Checkpoint(r.Context()))
}

func (r *rig) remove(keys ...string) {
	for _, key := range keys {
		r.must(r.Delete(r.Context(), key))
	}
}

func TestOneOfTwoAppendsWins(t *testing.T) {
	withRig(t, func(r *rig) {
		a, b := r.open(2), r.open(2)
		r.grow(a, 1)
		stale := r.head(b)
		r.grow(a, 2)
		head, err := b.Append(r.Context(), stale, &state.Entry{Body: state.Fence(1)}, nil)
		if !errors.Is(err, journal.ErrRace) || head.EntryID != a.Known().EntryID || head.Fence != 0 {
			r.Errorf("the loser got %v and %+v", err, head)
		}
	})
}

func TestASleeperFindsTheHeadWithoutListing(t *testing.T) {
	withRig(t, func(r *rig) {
		writer, sleeper := r.open(2), r.open(2)
		r.grow(writer, 3)
		r.head(sleeper)
		time.Sleep(time.Hour)
		r.grow(writer, 6)
		r.grow(writer, 7)
		// The entries tell of a newer floor than the one that is gone.
		r.remove(journal.CheckpointKey(3))
		r.lists = 0
		if head := r.head(sleeper); head.Version != 7 || r.lists > 0 {
			r.Errorf("it finds version %d with %d listings", head.Version, r.lists)
		}
	})
}

func TestASleeperIsNotMisledByAHole(t *testing.T) {
	for _, format := range []int{1, 2} {
		withRig(t, func(r *rig) {
			writer, sleeper := r.open(format), r.open(2)
			r.grow(writer, 3)
			r.head(sleeper)
			r.grow(writer, 6)
			time.Sleep(time.Hour)
			r.remove(journal.EntryKey(4))
			// The cleaner of format 1 may delete an entry before the checkpoint below it.
			if format > 1 {
				r.remove(journal.CheckpointKey(3))
			}
			if head := r.head(sleeper); head.Version != 6 {
				r.Errorf("in format %d it finds version %d", format, head.Version)
			}
		})
	}
}

func TestAnotherTablesCheckpointIsNoFloor(t *testing.T) {
	withRig(t, func(r *rig) {
		sleeper := r.open(2)
		r.grow(sleeper, 2)
		r.remove(journal.EntryKey(1), journal.EntryKey(2), journal.CheckpointKey(2))
		remade := r.open(2)
		r.grow(remade, 2)
		time.Sleep(time.Hour)
		if head := r.head(sleeper); head.Table != remade.Known().Table {
			r.Errorf("it still has table %v", head.Table)
		}
	})
}

func TestALostEntryIsNotTakenForADeletedTable(t *testing.T) {
	withRig(t, func(r *rig) {
		j := r.open(2)
		r.grow(j, 3)
		r.remove(journal.EntryKey(3))
		r.grow(j, 4)
		if head := r.head(r.open(2)); head.Version != 4 {
			r.Errorf("the head is %d", head.Version)
		}
	})
}

func TestWhatANewerReleaseWroteIsRefused(t *testing.T) {
	for _, c := range []struct {
		format                int
		members               string
		readError, writeError string
	}{
		{2, `"marks":{"a":"b"}`, "", ""},
		{1, `"erase":{"keys":3}`, `"erase"`, `"erase"`},
		{2, `"erase":{"keys":3}`, `"erase"`, `"erase"`},
		{2, `"write":{"operation":"UPSERT","vectors":true}`, `"vectors"`, `"vectors"`},
		{2, `"requires":{"reader":["masks"]},"write":{"files":[{"group":9}]}`, "masks", "masks"},
		{2, `"requires":{"writer":["savepoints"]},"savepoint":"monday"`, "", "savepoints"},
		{3, `"marks":{"a":"b"}`, "format version 3", "format version 3"},
	} {
		withRig(t, func(r *rig) {
			check := func(verb string, err error, want string) {
				refused := errors.Is(err, lakefmt.ErrUnsupported) && !errors.Is(err, lakefmt.ErrCorrupt) && strings.Contains(err.Error(), want)
				if want == "" && err != nil || want != "" && !refused {
					r.Errorf("%s after %s gives %v, want %q", verb, c.members, err, want)
				}
			}
			warm := r.open(2)
			r.grow(warm, 1)
			base := warm.Known()
			entry := fmt.Appendf(nil, `{"id":7,"follows":%d,"version":2,"instant":"%s",%s}`, base.EntryID, base.Instant+2, c.members)
			r.must(r.Create(r.Context(), journal.EntryKey(2), frame.AppendVersion(nil, c.format, frame.Plain, entry)))
			_, err := r.open(2).Refresh(r.Context())
			check("reading", err, c.readError)
			head, err := warm.Append(r.Context(), base, &state.Entry{Body: state.Fence(1)}, nil)
			if errors.Is(err, journal.ErrRace) {
				_, err = warm.Append(r.Context(), head, &state.Entry{Body: state.Fence(1)}, nil)
			}
			check("writing", err, c.writeError)
			_ = warm.Checkpoint(r.Context()) // Whether it fails or not, it must not hide the entry.
			_, err = r.open(2).Refresh(r.Context())
			check("reading after a checkpoint", err, c.readError)
		})
	}
}
