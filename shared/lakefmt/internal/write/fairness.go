package write

import (
	"context"
	"errors"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// An attempt asks for a reservation once it has had to start over, or has lost a number, this often.
const (
	patientConflicts = 2
	patientLosses    = 16
)

// rivalry is how an attempt has fared against other writers. A large batch can lose
// to small ones for ever, so it may reserve the next commit. That is a courtesy which
// lapses by itself: safety never rests on it, and a holder that dies blocks nobody for long.
type rivalry struct {
	conflicts, losses int
	// cost is how long the last try took.
	cost time.Duration
	// holder names this attempt in its reservations.
	holder uint64
}

// takeTurns sits out another's reservation, and makes one if this attempt keeps losing.
func (a *attempt) takeTurns(ctx context.Context) error {
	for {
		switch r := a.head.Reservation; {
		case r != nil && r.Holder == a.holder:
			return nil
		case r != nil && r.Holder != a.waited:
			if err := a.sitOut(ctx, *r); err != nil {
				return err
			}
		case a.head.Version == 0 || a.conflicts < patientConflicts && a.losses < patientLosses:
			return nil
		default:
			a.holder = a.table.Random()
			term := min(3*a.cost+250*time.Millisecond, a.table.Lease/3)
			err := a.table.Prove(ctx)
			if err == nil {
				err = a.append(ctx, &state.Entry{Body: &state.Reservation{Holder: a.holder, Millis: term.Milliseconds()}}, nil)
			}
			if !errors.Is(err, journal.ErrRace) {
				return err
			}
		}
	}
}

// sitOut polls until a reservation is used or has run out, by this replica's own clock.
func (a *attempt) sitOut(ctx context.Context, r state.Reservation) error {
	a.waited, a.contended, a.losses = r.Holder, true, a.losses+1
	term := time.Duration(r.Millis) * time.Millisecond
	for start := time.Now(); a.head.Reservation != nil && *a.head.Reservation == r && time.Since(start) < term; {
		if err := stream.Pause(ctx, time.Millisecond+time.Since(start)/8, nil); err != nil {
			return err
		}
		if err := a.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}
