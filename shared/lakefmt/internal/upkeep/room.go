package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// makeRoom deletes what is garbage already. It needs no write to succeed, and no publication to be finished.
func (r *run) makeRoom(ctx context.Context) error {
	ctx, leave := r.Account.Enter(ctx, account.Tending)
	defer leave()
	g, wait, err := r.provenGarbage(ctx)
	// A run with no budget may be its process's only one, so no later run would know that the time has passed.
	if err == nil && wait > 0 && r.Budget == 0 {
		if err = stream.Pause(ctx, wait, nil); err == nil {
			g, wait, err = r.provenGarbage(ctx)
		}
	}
	if err != nil {
		return err
	}
	if wait > 0 {
		r.idle("sweep", "the store is full, so its clock cannot be read: this replica can delete in %s, when %s have surely passed", wait.Truncate(time.Second), r.grace())
	}
	r.turnEnds = r.Budget
	return r.deleteGarbage(ctx, g)
}

// provenGarbage plans by a lower bound of the store's clock. If the store is full,
// and only that bound keeps the plan empty, it says how long to wait.
func (r *run) provenGarbage(ctx context.Context) (_ garbage, wait time.Duration, _ error) {
	head, err := r.publisher.Observe(ctx)
	if err == nil {
		err = head.CheckWritable()
	}
	if err != nil {
		return garbage{}, 0, err
	}
	s, err := r.survey(ctx, head)
	if err != nil {
		return garbage{}, 0, err
	}
	patience := r.grace() + r.Lease/4
	ripe := s.newest.Add(patience)
	if g, err := s.planAt(ctx, ripe); err != nil || g.objects() == 0 {
		return garbage{}, 0, err
	}
	_, clockErr := r.storeTime(ctx) // If it succeeds, the bound is exact.
	now := r.clock.atLeast()
	g, err := s.plan(ctx, now)
	if g.objects() == 0 && errors.Is(clockErr, storage.ErrFull) {
		wait = min(ripe.Sub(now), patience)
	}
	return g, wait, err
}
