package pgsync

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// ledger commits to one table, each time with its progress. One goroutine has it at a time.
type ledger struct {
	progress
	sync   *Sync
	handle *lake.Table
	// mark is progress as the table has stored it, and instant the table's last commit that is known.
	mark    string
	instant lakefmt.Instant
	// cutAt is the table's instant in the newest cut, or Latest if it is not in that.
	cutAt lakefmt.Instant
}

// openLedger also returns a view of the table, or nil if there is none yet.
func openLedger(ctx context.Context, s *Sync, name string) (l ledger, view *lake.View, err error) {
	l = ledger{sync: s, cutAt: lakefmt.Latest}
	if l.handle, err = s.Lake.Table(name); err != nil {
		return l, nil, err
	}
	if view, err = l.handle.View(ctx); errors.Is(err, lakefmt.ErrNoTable) {
		return l, nil, nil
	} else if err != nil {
		return l, nil, err
	}
	l.mark, l.instant = view.Mark(lakefmt.SyncMark), view.Instant()
	l.progress, err = readProgress(view)
	return l, view, err
}

func readProgress(view *lake.View) (p progress, _ error) {
	if mark := view.Mark(lakefmt.SyncMark); mark != "" {
		if err := json.Unmarshal([]byte(mark), &p); err != nil {
			return p, lakefmt.Errorf(lakefmt.ErrCorrupt, "the table's mark %q is not a sync's: %w", lakefmt.SyncMark, err)
		}
	}
	return p, nil
}

// Standing is where a table stands with its sync. It is zero if none feeds it.
type Standing struct {
	Layout           *postgres.Table
	Choices          postgres.Choices
	Copying, Stopped bool
}

// StandingOf reads it from the table's mark.
func StandingOf(view *lake.View) (Standing, error) {
	p, err := readProgress(view)
	return Standing{p.Layout, p.Choices, p.Copy != nil, p.Stopped}, err
}

// commit writes a batch, which may be empty, and moves the mark to next.
func (l *ledger) commit(ctx context.Context, batch *lakefmt.Batch, next progress) error {
	pin := &lakefmt.Pin{Name: lakefmt.SyncMark, At: l.cutAt}
	if len(batch.Events) == 0 && batch.Operation == "" && l.instant == l.cutAt {
		pin.At = lakefmt.Latest // The cut is the table's present, which needs no keeping.
	}
	next.Pinned = pin.At != lakefmt.Latest
	mark, err := json.Marshal(&next)
	if err != nil {
		return err
	}
	batch.Mark, batch.Pin = &lakefmt.Mark{Name: lakefmt.SyncMark, From: l.mark, To: string(mark)}, pin
	batch.Exact, batch.NeverReject, batch.SkipIncomplete, batch.PublishLater = true, true, l.Copy != nil, !l.sync.PublishNow
	result, err := l.handle.Write(ctx, batch)
	if err != nil {
		return fmt.Errorf("table %s: %w", l.handle.Name(), err)
	}
	l.progress, l.mark, l.instant = next, string(mark), max(l.instant, result.Instant)
	if l.sync.Wrote != nil {
		l.sync.Wrote(l.handle.Name(), result)
	}
	return nil
}

// commitInHalves writes events in as many commits as their old rows demand. through gives the progress once the first n of them are written.
func (l *ledger) commitInHalves(ctx context.Context, batch lakefmt.Batch, through func(n int) progress) error {
	events, whole := batch.Events, batch
	err := l.commit(ctx, &whole, through(len(events)))
	half := len(events) / 2
	if half > 0 && events[half-1].Rekey {
		half++ // The two halves of a change of key stay together.
	}
	if half == 0 || half == len(events) || !errors.Is(err, lakefmt.ErrTooLarge) {
		return err
	}
	batch.Events = events[:half]
	if err := l.commitInHalves(ctx, batch, through); err != nil {
		return err
	}
	batch.Events, batch.Operation = events[half:], ""
	return l.commitInHalves(ctx, batch, func(n int) progress { return through(half + n) })
}

// queue is a table's changes that are not yet committed, in the order of the log.
type queue struct {
	events []lakefmt.Event
	origin []origin
}

// origin is where an event is from.
type origin struct {
	place
	xid uint32
	// moved is the new key of a row that came without its large values.
	moved postgres.Key
}

// maxWanted bounds the keys that a mark lists. Past it, the copy starts over.
const maxWanted = 1000

// apply commits changes. A truncate is a commit of its own, so that it too moves the mark.
func (l *ledger) apply(ctx context.Context, q queue, from progress, notices []lakefmt.Notice) error {
	for len(q.events) > 0 {
		batch := lakefmt.Batch{Notices: notices}
		count := slices.IndexFunc(q.events, func(e lakefmt.Event) bool { return e.Kind == lakefmt.Truncate })
		switch count {
		case 0:
			batch.Operation, count = lakefmt.OpInsertOverwriteTable, 1
		case -1:
			batch.Events, count = q.events, len(q.events)
		default:
			batch.Events = q.events[:count]
		}
		if err := l.commitInHalves(ctx, batch, func(n int) progress { return from.after(q.origin[:max(n, 1)]) }); err != nil {
			return err
		}
		from, q = l.progress, queue{q.events[count:], q.origin[count:]}
	}
	return nil
}

// after returns the progress once some changes are applied.
func (p progress) after(changes []origin) progress {
	p.Held = slices.Clone(p.Held)
	if p.Copy != nil {
		p.Copy = new(*p.Copy)
		p.Copy.Wanted = slices.Clip(p.Copy.Wanted)
	}
	for i := range changes {
		p.advance(changes[i].place)
		if c := p.Copy; c != nil && changes[i].moved != nil && (c.After != nil || c.Read) {
			if c.Wanted = append(c.Wanted, changes[i].moved); len(c.Wanted) > maxWanted {
				c.After, c.Read, c.Rows, c.Wanted = nil, false, 0, nil
			}
		}
	}
	return p
}
