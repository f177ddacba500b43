package publish

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/snapshot"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Views publishes a table in the formats that list the primary one's files. It is safe for concurrent use.
//
// A snapshot is built from any state whose files exist, and counts once its entry is committed. The entry decides one
// version for each format that has published its last, so racing publishers write the same and anybody can finish it.
// A crash before the entry leaves patch files, which the cleaner removes once their snapshot's number is taken.
type Views struct {
	// Formats and Changes are set once, before any use. Changes reads a state's feed in its newest schema.
	Formats map[lakefmt.Format]view.Format
	Changes func(context.Context, *state.State, lakefmt.ChangeQuery) iter.Seq2[*lakefmt.Change, error]

	table   *table.Table
	primary *Publisher
	// turn keeps one replica from doing the same work twice at once.
	turn *semaphore.Weighted
	// took is how many nanoseconds this replica's last snapshot took to build and publish.
	took atomic.Int64

	mu sync.Mutex
	// owed is the newest entry that this replica must get into the views. finished holds the entries whose ranges it has
	// published as Hudi itself. wake is set while a goroutine waits for them to fall due.
	owed     lakefmt.Version
	finished []lakefmt.Version
	wake     chan struct{}
}

// on lists the formats that a state has turned on.
func (v *Views) on(s *state.State) []lakefmt.Format {
	return slices.DeleteFunc(slices.Clone(state.ViewFormats), func(f lakefmt.Format) bool { return v.Formats[f] == nil || !s.Views.Series[f].On() })
}

// A Need says whether a format of a state should get a new version.
type Need func(s *state.State, format lakefmt.Format) bool

// Lacking is the need of a format that lacks anything but the open range.
func Lacking(s *state.State, format lakefmt.Format) bool {
	_, lacks := s.Lacks(format)
	return lacks
}

// LackingOrMoved is also true if the table's folder has moved since the last version, which makes Iceberg's absolute names stale.
func (v *Views) LackingOrMoved(s *state.State, format lakefmt.Format) bool {
	newest := s.Newest(format)
	return Lacking(s, format) || newest != nil && newest.Location != storage.Location(v.table.Blobs.Store)
}

// Due reports whether Publish would have work, as far as a state tells.
func (v *Views) Due(s *state.State, need Need) bool {
	return slices.ContainsFunc(v.on(s), func(f lakefmt.Format) bool { return s.Unfinished(f) || need(s, f) })
}

// Publish finishes the versions that are decided, and adds one if a format needs it. It leaves the open range open.
// A format's failure is returned, and keeps no other back.
func (v *Views) Publish(ctx context.Context, need Need) error {
	if len(v.on(v.table.Journal.Known())) == 0 {
		return nil
	}
	if err := account.From(ctx).While(func() error { return v.turn.Acquire(ctx, 1) }); err != nil {
		return err
	}
	defer v.turn.Release(1)
	ctx, leave := v.table.Account.Enter(ctx, account.Tending)
	defer leave()
	s, err := v.primary.Settle(ctx)
	if err != nil {
		return err
	}
	failures := map[lakefmt.Format]error{}
	// Entries that are committed after this call began are left to the next call, or a busy table would keep this one for ever.
	for start := s.Version; err == nil; s, err = v.primary.Settle(ctx) {
		v.probe(ctx)
		v.finish(ctx, failures)
		needs := func(f lakefmt.Format) bool {
			newest := s.Newest(f)
			return failures[f] == nil && need(s, f) && (newest == nil || newest.Basis < start)
		}
		if !slices.ContainsFunc(v.on(s), needs) {
			break
		}
		var committed bool
		began := time.Now()
		if committed, err = v.takeSnapshot(ctx, s); committed || err != nil {
			v.finish(ctx, failures)
			v.took.Store(int64(time.Since(began)))
			break
		}
	}
	for _, format := range state.ViewFormats {
		if failure := failures[format]; failure != nil {
			err = errors.Join(err, fmt.Errorf("publish %s, which stays behind until the next writer or compactor succeeds: %w", format, failure))
		}
	}
	return err
}

// takeSnapshot reports false if the table has changed so that the snapshot does not hold.
func (v *Views) takeSnapshot(ctx context.Context, s *state.State) (committed bool, _ error) {
	t := v.table
	if err := t.Prove(ctx); err != nil {
		return false, err
	}
	draft, err := snapshot.Build(ctx, t.Blobs, s)
	if err != nil {
		// The cleaner may have overtaken a slow build.
		if head, headErr := t.Head(ctx); headErr == nil && !holds(head, s, s.Instant) {
			return false, nil
		}
		return false, fmt.Errorf("make the snapshot that Iceberg and Delta list: %w", err)
	}
	draft.Location, draft.NoHints = storage.Location(t.Blobs.Store), !storage.CanUpdate(t.Blobs.Store)
	inline := draft.Content
	if len(inline) > t.Limits.InlineBytes {
		upload, err := t.Blobs.Upload(ctx, s.Version, inline)
		if err != nil {
			return false, err
		}
		draft.Details.Object, inline = upload.Object, nil
	}
	for head := t.Journal.Known(); holds(head, s, draft.Floor); {
		draft.Formats = slices.DeleteFunc(v.on(head), head.Unfinished)
		if len(draft.Formats) == 0 {
			break
		}
		// The feed of a version starts at the one before, so it waits for the next if those changes are cleaned.
		before := head.Newest(lakefmt.Delta)
		draft.Feed = head.Config.Publish.HasDeltaFeed() && (before == nil || before.Instant >= head.Bounds.Changes) && draft.Instant >= head.Bounds.Changes
		if head, err = t.Journal.Append(ctx, head, &state.Entry{Body: &draft.NewSnapshot}, inline); !errors.Is(err, journal.ErrRace) {
			return err == nil, err
		}
	}
	return false, nil
}

// holds reports whether a snapshot that was built on basis may be committed after head. It may not
// if another snapshot came first, or if the cleaner may remove its upload or its base files.
func holds(head, basis *state.State, floor lakefmt.Instant) bool {
	return head.Table == basis.Table && head.Views.Sequence == basis.Views.Sequence && head.Fence <= basis.Version && head.Bounds.Timeline <= floor
}

// probe asks the formats whose last version is not known to be published. A failure only leaves that unknown.
func (v *Views) probe(ctx context.Context) {
	head := v.table.Journal.Known()
	v.eachUnfinished(ctx, head, func(ctx context.Context, format lakefmt.Format) {
		history := Versions(head, format)
		if done, err := v.Formats[format].Published(ctx, v.table.Blobs, history[len(history)-1]); done && err == nil {
			v.table.Journal.Advance(head.Table, format, head.Newest(format).Version)
		}
	})
}

// finish publishes the last version of each format that has not failed yet, and notes those that do.
func (v *Views) finish(ctx context.Context, failures map[lakefmt.Format]error) {
	var mu sync.Mutex
	head := v.table.Journal.Known()
	v.eachUnfinished(ctx, head, func(ctx context.Context, format lakefmt.Format) {
		mu.Lock()
		err := failures[format]
		mu.Unlock()
		if err == nil {
			err = v.publishLast(ctx, head, format)
		}
		mu.Lock()
		defer mu.Unlock()
		failures[format] = err
	})
}

func (v *Views) publishLast(ctx context.Context, s *state.State, format lakefmt.Format) error {
	// This may be the replica's first write, before which it must test that the store honours conditional writes.
	if err := v.table.Prove(ctx); err != nil {
		return err
	}
	job, err := v.Job(ctx, s, format)
	if err == nil {
		err = v.carryOut(ctx, format, job)
	}
	if err != nil && !errors.Is(err, errFinished) {
		// What a stalled publisher reads may be gone, once others have moved on.
		if head, headErr := v.table.Head(ctx); headErr != nil || stillDue(head, s, format) {
			return err
		}
	}
	v.table.Journal.Advance(s.Table, format, s.Newest(format).Version)
	return nil
}

// stillDue reports whether a format's last version in s is also its last in head, and is not known to be published.
func stillDue(head, s *state.State, format lakefmt.Format) bool {
	return head.Table == s.Table && head.Unfinished(format) && head.Views.Series[format].Last == s.Views.Series[format].Last
}

func (v *Views) eachUnfinished(ctx context.Context, s *state.State, do func(context.Context, lakefmt.Format)) {
	formats := slices.DeleteFunc(v.on(s), func(f lakefmt.Format) bool { return !s.Unfinished(f) })
	if len(formats) == 0 {
		return
	}
	var running sync.WaitGroup
	defer running.Wait()
	for _, format := range formats {
		running.Go(func() { do(ctx, format) })
	}
}

// Shown returns the newest version that a format's readers are known to see, or nil.
func Shown(s *state.State, format lakefmt.Format) *view.Version {
	versions := Versions(s, format)
	if s.Unfinished(format) {
		versions = versions[:len(versions)-1]
	}
	if len(versions) == 0 {
		return nil
	}
	return versions[len(versions)-1]
}

// Observe returns a state with all versions that are published by now. It writes nothing.
func (v *Views) Observe(ctx context.Context, s *state.State) *state.State {
	v.probe(ctx)
	head := v.table.Journal.Known()
	if head.Table != s.Table {
		return s
	}
	cursors := state.Cursors{}
	for _, format := range v.on(s) {
		cursors[format] = head.Cursors[format]
	}
	return s.Advance(cursors)
}
