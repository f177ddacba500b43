package write

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// commit is a draft on its way into the journal, and from there to other engines.
type commit struct {
	*resolve.Draft
	// share and arena hold the draft.
	share   *account.Share
	arena   *account.Arena
	entry   state.Entry
	content publish.Content
	// users counts who still reads the draft's memory.
	users sync.WaitGroup
}

func newCommit(d *resolve.Draft, share *account.Share, arena *account.Arena) *commit {
	return &commit{
		Draft: d, share: share, arena: arena, entry: state.Entry{Header: state.Header{Audit: d.Audit}, Body: &d.Ingest},
		content: publish.Content{Commits: [][]changeset.Change{d.Changes}, Files: d.Files},
	}
}

// free gives the draft's memory back. The answer need not wait while that is cleared.
func (a *attempt) free(c *commit) {
	free := func(context.Context) {
		c.users.Wait()
		c.content.DropEarly()
		c.Loan.Return()
		c.arena.Close()
		c.share.Close()
	}
	if !a.table.Background.Go(free) {
		free(context.Background())
	}
}

// commit races for an entry until it wins or the draft no longer holds, and then sees to its publication.
func (a *attempt) commit(ctx context.Context, c *commit) error {
	if err := a.claimFolder(ctx, &c.Ingest); err != nil {
		return err
	}
	inline, uploads, err := encode(ctx, a.table, c.Draft)
	if err == nil && len(uploads) > 0 {
		if w := c.Ingest.Write; w != nil && c.Ingest.Schema == nil && (w.Alone() || !c.Later && a.head.Open.Empty()) {
			a.publisher.EncodeEarly(ctx, a.head, &c.entry, w, &c.content)
		}
		err = upload(ctx, a.table, uploads)
	}
	if err == nil {
		err = a.race(ctx, c, inline)
	}
	if errors.Is(err, errAgain) {
		a.discardUnmasked(ctx, c.Draft, uploads)
	}
	if err != nil {
		return err
	}
	a.report(c.Draft, &c.entry)
	if c.Later {
		a.handOverLater(c)
		a.publishLater(ctx, c)
	} else if err := a.publishNow(ctx, c); err != nil {
		return err
	}
	a.services.Tidy(ctx, c.entry.Version)
	return nil
}

func (a *attempt) race(ctx context.Context, c *commit, inline []byte) error {
	for {
		if holds, err := c.HoldsFor(ctx, a.table.Blobs, a.head); !holds {
			a.conflicts++
			return again(err)
		}
		if w := c.Ingest.Write; w != nil {
			w.Later = c.Later && !w.Alone() && !a.publisher.Closes(a.head, w)
		}
		if err := a.append(ctx, &c.entry, inline); !errors.Is(err, journal.ErrRace) {
			return err
		}
		if err := a.takeTurns(ctx); err != nil {
			return err
		}
	}
}

// append offers an entry to the journal, and moves a.head on whether it wins or loses.
func (a *attempt) append(ctx context.Context, entry *state.Entry, inline []byte) error {
	head, err := a.table.Journal.Append(ctx, a.head, entry, inline)
	if errors.Is(err, journal.ErrRace) {
		a.losses, a.contended = a.losses+1, true
	}
	if head != nil {
		a.head, a.current = head, a.current || err == nil
	}
	return err
}

// handOver caches the commit's rows for the next, and lets that begin.
func (a *attempt) handOver(c *commit) {
	if c.Ingest.Write != nil && a.head.Config.Logging != lakefmt.OpKeyOnly {
		c.Remember(a.table, a.head, c.entry.Instant)
	}
	a.release()
	a.table.Rows.Trim()
}

// handOverLater does not keep the answer waiting for a large commit's rows to be cached.
// If the next commit comes before that, it finds them in the overlay.
func (a *attempt) handOverLater(c *commit) {
	c.users.Add(1)
	handOver := func(context.Context) {
		defer c.users.Done()
		a.handOver(c)
	}
	if len(c.Changes) < stream.MinPerGoroutine || !a.table.Background.Go(handOver) {
		handOver(context.Background())
	}
}

// publishNow returns once other engines see the commit, and all before it. The next commit overlaps it.
func (a *attempt) publishNow(ctx context.Context, c *commit) error {
	var caching sync.WaitGroup
	defer caching.Wait()
	caching.Go(func() { a.handOver(c) })
	if err := a.publisher.Finish(ctx, c.entry.Version, &c.content); err != nil {
		return err
	}
	// An entry with no write has closed no range, and may repeat a commit that is in one.
	return a.publisher.Through(ctx, c.entry.Version)
}

// publishLater finishes what the entry has decided, in the background if there is room. The commit stands whatever happens here.
func (a *attempt) publishLater(ctx context.Context, c *commit) {
	version := c.entry.Version
	defer a.publisher.Owe(version)
	if !slices.ContainsFunc(a.head.Pending, func(p *state.Publication) bool { return p.Version == version }) {
		return
	}
	c.users.Add(1)
	finish := func(ctx context.Context) {
		defer c.users.Done()
		a.table.Warn(ctx, "commits are stored, and could not be published: this is tried again", a.publisher.Finish(ctx, version, &c.content))
	}
	if !a.table.Background.TryGo(finish) {
		finish(ctx)
	}
}
