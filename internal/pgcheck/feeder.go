package pgcheck

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/pgsync"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// A feeder is whatever brings the database's changes to a table.
type feeder interface {
	// isCopying reports a table that is too early to compare. It notes that in the report, or else that the table is not fed.
	isCopying(ctx context.Context) (bool, error)
	// await waits until the table has all that a closed snapshot saw, or gets no further. The view is from before the snapshot.
	await(ctx context.Context, view *lake.View, snapshot *postgres.Snapshot) (lag, error)
}

// lag is the zero value if a table has caught up.
type lag struct {
	// why says what holds it back, and remedy how to go on to a repair.
	why, remedy string
	// horizon, if not zero, is a transaction ID before which all changes have arrived nonetheless.
	horizon uint32
}

const pollInterval = 100 * time.Millisecond

// stall is since when a feeder has been at a place.
type stall struct {
	place uint64
	since time.Time
}

// stalled returns how long a feeder has been seen at one place.
func (c *checker) stalled(name string, place uint64) time.Duration {
	if s := c.stalls[name]; s == nil || s.place != place {
		c.stalls[name] = &stall{place, time.Now()}
	}
	return time.Since(c.stalls[name].since)
}

// syncFeeder is a sync, which need not be running.
type syncFeeder struct {
	*table
	name string
}

// syncState is a sync's record, its slot, and its progress in one table.
type syncState struct {
	record  *cut.Source
	slot    postgres.Slot
	readers postgres.Readers
	mark    pgsync.Standing
}

// isDown allows for the gaps between the calls of cdc-sync.
func (s *syncState) isDown(wait time.Duration) bool {
	return !s.readers.Active && (s.record.Once || s.record.Removed || time.Since(s.record.Seen) > wait)
}

// knows reports whether the table has been through all DDL, which may change rows with no event.
func (s *syncState) knows(now *postgres.Table) bool {
	old := s.mark.Layout
	return s.mark.Stopped || !s.mark.Copying && old != nil && sameColumns(old, now) && slices.Equal(old.Files, now.Files) &&
		old.Memberships[pgsync.Publications(s.record).Of(old)] == now.Memberships[pgsync.Publications(s.record).Of(now)]
}

// look reads the record before the table, so the table is at least as far as the record says.
func (f *syncFeeder) look(ctx context.Context) (s syncState, err error) {
	if s.record, err = cut.Load(ctx, f.Lake.Store(), f.name); err != nil {
		return s, err
	}
	if s.slot, err = f.db.Slot(ctx, pgsync.SlotName(s.record)); err != nil {
		return s, err
	}
	if s.readers, err = f.db.Readers(ctx, pgsync.SlotName(s.record)); err != nil {
		return s, err
	}
	view, err := f.handle.View(ctx)
	if err == nil {
		s.mark, err = pgsync.StandingOf(view)
	}
	return s, err
}

func (f *syncFeeder) isCopying(ctx context.Context) (bool, error) {
	s, err := f.look(ctx)
	if err == nil && (s.mark.Stopped || s.slot.Lost) {
		f.report.Note = "No sync follows the table any longer, so it gets no changes. See cdclake status."
	}
	if err != nil || !s.mark.Copying {
		return false, err
	}
	f.report.Outcome, f.report.Note = Copying, "The sync is still copying it."
	if s.isDown(f.Wait) {
		f.report.Outcome, f.report.Note = Behind, "Its copy is not finished, and no sync is running. Run cdclake sync."
	}
	return true, nil
}

func (f *syncFeeder) await(ctx context.Context, _ *lake.View, snapshot *postgres.Snapshot) (lag, error) {
	// A sync with nothing to commit stores its cursor only now and then, so the slot is asked too.
	const firstPeek, peekInterval = time.Second, 5 * time.Second
	const remedy = "A repair now would be undone or doubled by the changes that are on their way. Let cdclake sync catch up, and repair again."
	source, fence, nextPeek := snapshot.Table(f.source.Path()), snapshot.Fence, time.Now().Add(firstPeek)
	for {
		s, err := f.look(ctx)
		switch {
		case err != nil:
			return lag{}, err
		case s.slot.Lost, s.knows(source) && s.record.Cursor >= uint64(fence):
			return lag{}, nil
		case s.mark.Copying:
			return lag{}, errReshaped
		}
		isDown, isStuck := s.isDown(f.Wait), f.stalled("source "+f.name, s.record.Cursor) > f.Wait
		if s.slot.Flushed >= fence && s.knows(source) && (isDown || isStuck || time.Now().After(nextPeek)) {
			if f.db.Drained(ctx, pgsync.SlotName(s.record), pgsync.Publications(s.record), source, fence) {
				return lag{}, nil
			}
			nextPeek = time.Now().Add(peekInterval)
		}
		if isStuck || isDown && s.slot.Flushed >= fence {
			behind := lag{why: "No sync is running, and the lake may be behind the database. Run cdclake sync --once, and check again.", remedy: remedy}
			if s.readers.Active {
				behind.why = fmt.Sprintf("The sync has got no further in %s, so the lake is behind the database. See cdclake status.", f.Wait)
			}
			if s.knows(source) {
				behind.horizon = s.readers.Horizon
			}
			return behind, nil
		}
		if err := pause(ctx, pollInterval); err != nil {
			return lag{}, err
		}
	}
}

// otherFeeder is Debezium, or whoever else writes the table. A slot's position shows only what has reached Kafka,
// so the proof is in the table: a change from a later time of the database's clock.
type otherFeeder struct{ *table }

func (*otherFeeder) isCopying(context.Context) (bool, error) { return false, nil }

func (f *otherFeeder) await(ctx context.Context, view *lake.View, _ *postgres.Snapshot) (lag, error) {
	readers, err := f.db.Readers(ctx, "")
	if err != nil {
		return lag{}, err
	}
	const remedy = "A repair would be undone or doubled by any changes that are on their way. " +
		"Make sure that the connector and cdclake connect are running with no lag, and then add --caught-up."
	// The grace is for the topic's other partitions, and for the last changes of a feeder that is not waited for.
	grace, began := f.Wait/10, time.Now()
	newest, advanced := view.Status().SourceTime, began
	for {
		if now := view.Status().SourceTime; now.After(newest) {
			newest, advanced = now, time.Now()
			if newest.After(readers.Now) {
				return lag{}, pause(ctx, grace)
			}
		}
		switch quiet := f.stalled(f.report.Table, uint64(view.Instant())); {
		case readers.Others == 0 && quiet > grace, f.CaughtUp && min(quiet, time.Since(began)) > grace:
			return lag{}, nil
		case quiet > f.Wait && !f.CaughtUp:
			const why = "No change has reached the table in %s. That is so if it is quiet, but also if Debezium or cdclake connect is stopped or behind."
			return lag{why: fmt.Sprintf(why, f.Wait), remedy: remedy}, nil
		case time.Since(advanced) > f.Wait+grace:
			return lag{why: "The table is being written, but with no later time of the source, as during a snapshot.", remedy: "Repair again once that is over."}, nil
		}
		if err = pause(ctx, pollInterval); err == nil {
			view, err = f.handle.View(ctx)
		}
		if err != nil {
			return lag{}, err
		}
	}
}
