package depart

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/transfer"
)

// Finish carries on with whatever is moving into a name, or out of it. It reports false if some of that is left for later.
func (l *Lake) Finish(ctx context.Context, name string) (finished bool, _ error) {
	ctx, leave := l.Account.Enter(ctx, account.Tending)
	defer leave()
	for {
		err := l.step(ctx, name)
		wait, waits := errors.AsType[*waitError](err)
		if !waits {
			return err == nil, err
		}
		if l.NoWait || !l.Until.IsZero() && time.Now().Add(wait.Duration).After(l.Until) {
			return false, nil
		}
		l.tell("%s: waiting, since %s", name, wait.why)
		if err := stream.Pause(ctx, wait.Duration, nil); err != nil {
			return false, err
		}
	}
}

func (l *Lake) step(ctx context.Context, name string) error {
	c, err := l.claim(ctx, name)
	if err != nil {
		return err
	}
	f := l.Open(name, c)
	head, err := f.Journal.Refresh(ctx)
	switch {
	case err != nil:
	case head.Seal == nil:
		err = l.settle(ctx, name)
	case head.Seal.From != "":
		err = l.arrive(ctx, c, f, head)
	default:
		err = l.leave(ctx, c, f, head)
	}
	if err != nil {
		c.release(ctx)
		return err
	}
	return c.remove(ctx)
}

// settle leaves a table that has arrived published in every format.
func (l *Lake) settle(ctx context.Context, name string) error {
	return l.Open(name, l.Store).Settle(ctx)
}

// arrive seals the table that a reservation is for, and brings it. If that table has gone another way, the reservation is removed.
func (l *Lake) arrive(ctx context.Context, c *claim, target transfer.Folder, reservation *state.State) error {
	source, audit := l.Open(reservation.Seal.From, l.Store), reservation.Audit[0]
	err := seal(ctx, source, reservation.Table, state.Seal{To: target.Name, Reservation: reservation.EntryID}, audit, &reservation.Seal.Arrived)
	if errors.Is(err, errGone) {
		return l.vacate(ctx, target, reservation)
	}
	if err != nil {
		return err
	}
	// A claim that has been released is enough to keep the old name out of the list of tables.
	if old, err := l.claim(ctx, source.Name); err == nil {
		old.release(ctx)
	}
	// The record's age tells when the old name is free, so that wait runs beside the copying.
	if _, err := l.record(ctx, source.Name, source.Journal.Known()); err != nil {
		return err
	}
	moving, pause := context.WithCancelCause(ctx)
	defer pause(nil)
	t := &transfer.Transfer{Source: l.Open(source.Name, c).Blobs, Target: target.Blobs, ReadBack: true, Frozen: true, Progress: func(n lakefmt.Transferred) {
		l.tell("%s: moved %s of %s", target.Name, humanize.IBytes(uint64(n.CopiedBytes)), humanize.IBytes(uint64(n.Bytes)))
		if !l.Until.IsZero() && time.Now().After(l.Until) {
			pause(&waitError{why: "the time is up"})
		}
	}}
	plan, err := l.fetch(moving, t, source, target.Name)
	if err != nil && ctx.Err() == nil && moving.Err() != nil {
		return context.Cause(moving)
	}
	if err == nil {
		err = t.Commit(ctx, plan)
	}
	if err != nil {
		return fmt.Errorf("move table %s to %s, which the compactor carries on with: %w", source.Name, target.Name, err)
	}
	return l.settle(ctx, target.Name)
}

// fetch plans again if a publisher that has yet to see the seal finishes, and so deletes its staged rows.
// A table that has lost objects for good still moves, since it could otherwise be used under neither name.
func (l *Lake) fetch(ctx context.Context, t *transfer.Transfer, source transfer.Folder, to string) (*transfer.Plan, error) {
	for attempt := 1; ; attempt++ {
		head, err := source.Look(ctx)
		if err != nil {
			return nil, err
		}
		// That cannot be while this process has its claim.
		if head.Seal == nil || head.Seal.To != to {
			return nil, errLapsed
		}
		plan, err := transfer.NewPlan(ctx, source, head, l.Open(to, l.Store).Blobs.Store, state.Arrival{Name: to, Branch: head.Branch()})
		if err != nil {
			return nil, err
		}
		if len(plan.Missing) > 0 && attempt < lookAgain {
			continue
		}
		if err := t.Fetch(ctx, plan, true); !errors.Is(err, transfer.ErrOvertaken) || attempt == lookAgain {
			return plan, err
		}
	}
}

// leave empties the folder of a sealed table.
func (l *Lake) leave(ctx context.Context, c *claim, f transfer.Folder, sealed *state.State) error {
	if to := sealed.Seal.To; to != "" {
		there, err := l.Open(to, l.Store).Journal.Refresh(ctx)
		if err != nil {
			return err
		}
		if there.Seal != nil && there.EntryID == sealed.Seal.Reservation {
			if err := l.step(ctx, to); err != nil {
				return err
			}
			return &waitError{why: "the table had yet to arrive"}
		}
	}
	recorded, err := l.record(ctx, f.Name, sealed)
	if err == nil {
		err = l.entomb(ctx, f, sealed)
	}
	if err != nil {
		return err
	}
	l.tell("%s: deleting its files", f.Name)
	if _, err := transfer.Clear(ctx, f.Blobs, sealed.Version, false); err != nil {
		return err
	}
	if l.Done != nil {
		l.Done()
		l.Done = nil
	}
	now, err := c.storeTime(ctx)
	if err != nil {
		return err
	}
	if left := l.patience() - now.Sub(recorded); left > 0 {
		return &waitError{left, fmt.Sprintf("a writer may hold the name for %s more", left.Round(time.Second))}
	}
	_, err = transfer.Clear(ctx, f.Blobs, sealed.Version, true)
	return err
}

// vacate removes a reservation at once. No replica has held a table in its folder.
func (l *Lake) vacate(ctx context.Context, f transfer.Folder, reservation *state.State) error {
	if err := l.entomb(ctx, f, reservation); err != nil {
		return err
	}
	_, err := transfer.Clear(ctx, f.Blobs, reservation.Version, true)
	return err
}

func (*Lake) entomb(ctx context.Context, f transfer.Folder, sealed *state.State) error {
	body, err := journal.EncodeTombstone(sealed)
	if err != nil {
		return err
	}
	return f.Blobs.Put(ctx, journal.CheckpointKey(sealed.Version), body)
}
