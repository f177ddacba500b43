package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/transfer"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Copy brings one table's copy in another lake up to date. It only reads the original, and is for one goroutine.
// Its steps are separate, so that a caller can take several tables at nearly one moment: Look, Fetch, Verify, Commit.
// The copy's readers see nothing of them until Commit.
type Copy struct {
	// Alone is for a table that is copied without its sync, and the streams and views that read it.
	// Their pin and holds would never move, so they stay behind.
	Alone bool

	lake           *Lake
	source, target transfer.Folder
	transfer       *transfer.Transfer
	// held is the state of the copy, and taken that of the original as of the last Look.
	held, taken *state.State
	plan        *transfer.Plan
	recorded    bool
}

// OpenCopy looks at the table's folder in the target, which is a lake's store. It fails with ErrConflict
// if that has anything but a copy which nothing has written to. progress may be nil.
func (l *Lake) OpenCopy(ctx context.Context, name string, target storage.Store, progress func(lakefmt.Transferred)) (_ *Copy, err error) {
	t, err := l.Table(name)
	if err == nil {
		err = t.checkWhole(ctx, "a copy")
	}
	if err != nil {
		return nil, err
	}
	source := openTable(l.replica, name, l.folder(name), &upkeep.StoreClock{})
	c := &Copy{lake: l, source: transfer.Folder{Table: source.table, Publisher: source.publisher}, target: l.openFolder(name, target)}
	c.transfer = &transfer.Transfer{Source: c.source.Blobs, Target: c.target.Blobs, Progress: progress}
	if c.recorded, err = c.transfer.LoadRecord(ctx); err != nil {
		return nil, err
	}
	if c.held, err = c.lookAtTarget(ctx); err != nil || c.held.Version > 0 || c.recorded {
		return c, err
	}
	objects, err := c.target.Blobs.List(ctx, storage.Listing{Limit: 1})
	if len(objects) > 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "the target's folder %s has files that no copy has put there: move them away, or copy to another place", name)
	}
	return c, err
}

func (c *Copy) lookAtTarget(ctx context.Context) (*state.State, error) {
	head, err := c.target.Journal.Refresh(ctx)
	if err != nil {
		return nil, fmt.Errorf("the target's table %s: %w", c.target.Name, err)
	}
	if head.Version > 0 && !head.UntouchedCopy() {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "the target's table %s has been written to on its own, by a writer or a table service, "+
			"and a copy would destroy that: copy to another place, or delete that table's folder there", c.target.Name)
	}
	return head, nil
}

// Begun reports whether an earlier run has written to the table's folder in the target.
func (c *Copy) Begun() bool { return c.recorded || c.held.Version > 0 }

// Look takes the original's newest state, with a few small requests. It fails with ErrNoTable if there is none.
func (c *Copy) Look(ctx context.Context) (err error) {
	c.plan = nil
	if c.taken, err = c.source.Existing(c.source.Look(ctx)); err != nil {
		return err
	}
	return c.taken.CheckWritable()
}

// Instant is the newest commit of the state that Look took.
func (c *Copy) Instant() lakefmt.Instant { return c.taken.LastWrite }

// Unrelated reports whether the copy is not of the original's past: it is of an earlier table of that name, or of a history that the original has left.
// Only after Remove can the table then be copied.
func (c *Copy) Unrelated() bool { return c.held.Version > 0 && !c.taken.Continues(c.held) }

func (c *Copy) makePlan(ctx context.Context) (err error) {
	arrival := state.Arrival{Name: c.taken.Arrival.Name, Copy: true, Branch: c.taken.Branch()}
	taken := *c.taken
	if c.Alone {
		taken.Holds, taken.Pins = nil, maps.Clone(taken.Pins)
		delete(taken.Pins, lakefmt.SyncMark)
	}
	if c.plan, err = transfer.NewPlan(ctx, c.source, &taken, c.target.Blobs.Store, arrival); err != nil || len(c.plan.Missing) == 0 {
		return err
	}
	return lakefmt.Errorf(lakefmt.ErrStale, "table %s lacks %s", c.source.Name, c.plan.Missing[0])
}

// Measure counts what Fetch would write, and writes nothing.
func (c *Copy) Measure(ctx context.Context) (lakefmt.Transferred, error) {
	if err := c.makePlan(ctx); err != nil && !errors.Is(err, lakefmt.ErrStale) {
		return lakefmt.Transferred{}, err
	}
	return c.transfer.Measure(ctx, c.plan)
}

// FetchOptions steers a [Copy.Fetch].
type FetchOptions struct {
	// Rough fetches only what a later state is likely to need too. Verify and Commit cannot follow it.
	Rough bool
	// ReadBack compares each object that is written with its original.
	ReadBack bool
}

// Fetch writes the objects that the copy lacks. It fails with ErrStale if the original has lost one since Look: look again.
func (c *Copy) Fetch(ctx context.Context, opts FetchOptions) (err error) {
	if c.Unrelated() {
		return lakefmt.Errorf(lakefmt.ErrConflict, "table %s was replaced or set back during the copy: run the copy again", c.source.Name)
	}
	ctx, leave := c.lake.Account().Enter(ctx, account.Tending)
	defer leave()
	err = c.makePlan(ctx)
	if err == nil && !c.recorded {
		_, err = c.transfer.SaveRecord(ctx, nil)
		c.recorded = err == nil
	}
	if err == nil {
		// An earlier run may have been cut short after its commit.
		err = c.target.Journal.Install(ctx, c.held)
	}
	if err == nil {
		c.transfer.ReadBack = opts.ReadBack
		err = c.transfer.Fetch(ctx, c.plan, !opts.Rough)
	}
	if errors.Is(err, transfer.ErrOvertaken) {
		return lakefmt.Errorf(lakefmt.ErrStale, "table %s: %w", c.source.Name, err)
	}
	return err
}

// Figures counts what has been fetched.
func (c *Copy) Figures() lakefmt.Transferred { return c.transfer.Figures() }

// Changed reports whether Commit would give the copy anything new.
func (c *Copy) Changed() bool { return c.held.EntryID != c.taken.EntryID || c.Figures().Copied > 0 }

// Verify is [Table.Verify] for the copy as it will be after Commit.
func (c *Copy) Verify(ctx context.Context) (lakefmt.Verdict, error) {
	return openTable(c.lake.replica, c.target.Name, c.transfer.Preview(c.plan), &upkeep.StoreClock{}).Verify(ctx)
}

// Commit makes what was fetched the copy's state, and then deletes and counts the objects that it no longer needs.
func (c *Copy) Commit(ctx context.Context) (removed int, _ error) {
	ctx, leave := c.lake.Account().Enter(ctx, account.Tending)
	defer leave()
	now, err := c.lookAtTarget(ctx)
	if err == nil && now.EntryID != c.held.EntryID {
		err = lakefmt.Errorf(lakefmt.ErrConflict, "another run has copied table %s meanwhile: let only one copy to a target at a time", c.target.Name)
	}
	if err = cmp.Or(err, c.target.Prove(ctx)); err == nil {
		err = c.transfer.Commit(ctx, c.plan)
	}
	if err != nil {
		return 0, err
	}
	c.held = c.plan.State
	// The handle remembers how far the last state was published.
	settled := openTable(c.lake.replica, c.target.Name, c.target.Blobs.Store, &upkeep.StoreClock{})
	if err := (transfer.Folder{Table: settled.table, Publisher: settled.publisher}).Settle(ctx); err != nil {
		return 0, err
	}
	return c.transfer.Prune(ctx, c.plan, viewFormats)
}

// Remove deletes the copy, and counts its objects.
func (c *Copy) Remove(ctx context.Context) (int, error) {
	held, err := c.lookAtTarget(ctx)
	if err != nil {
		return 0, err
	}
	removed, err := transfer.Clear(ctx, c.target.Blobs, held.Version, true)
	if err == nil {
		c.held, c.recorded = &state.State{}, false
		c.transfer = &transfer.Transfer{Source: c.source.Blobs, Target: c.target.Blobs, Progress: c.transfer.Progress}
	}
	return removed, err
}
