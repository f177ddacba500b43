package pgcheck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// mayRepair reports whether a row that differs is to be written. If that was asked for and is refused, the report says why.
func (t *table) mayRepair(s *suspect, source []schema.Value, behind lag, isLast bool) bool {
	why := t.refusal
	switch {
	case !t.Repair:
		return false
	case why != "":
	case s.maybeLag:
		why = behind.remedy
	case isLast:
		why = "Some rows differ again after each repair. Find what else writes the table."
	case s.source.count > s.lake.count && t.unreadable != "":
		why = fmt.Sprintf("A missing row cannot be added without its column %q, which cannot be compared.", t.unreadable)
	case s.source.count >= s.lake.count:
		for i := range t.columns {
			if _, fits := t.columns[i].inLake(new(schema.Row), source[t.columns[i].sourceAt]); !fits {
				why = fmt.Sprintf("Column %q has a value that the lake's type cannot hold. Have the source send the row again.", t.columns[i].name)
			}
		}
	}
	if why != "" {
		t.report.Refusal = why
	}
	return why == ""
}

// repair writes rows as the database has them. Each commit holds only if the table has not changed since its feed was
// last read, and a smaller one is more likely to fit between a live writer's.
//
// A writer's delete of a row that the lake lacks leaves no trace in the feed. So the caller tries the rows once more.
func (t *table) repair(ctx context.Context, view *lake.View, open suspects, wrong []*suspect) error {
	const mostEvents, leastPatience = 10_000, 10 * time.Second
	shape := &lakefmt.Shape{}
	for _, c := range t.stored.Columns {
		if !c.Dropped && !c.Derived {
			shape.Columns = append(shape.Columns, c)
		}
	}
	watched := maps.Clone(open)
	for room, wrote := int64(mostEvents), time.Now(); len(wrong) > 0; {
		t.Doing("repairing %s", t.report.Table)
		batch := lakefmt.Batch{Exact: true, PublishLater: true, IfUnchangedSince: new(view.Instant())}
		var counts []int64
		for _, s := range wrong {
			count := min(s.rows(), room-int64(len(batch.Events)))
			if count == 0 {
				break
			}
			rows, err := t.split(s)
			if err != nil {
				return err
			}
			counts = append(counts, count)
			batch.Events = append(batch.Events, slices.Repeat([]lakefmt.Event{t.mend(shape, s, rows)}, int(count))...)
		}
		result, err := t.handle.Write(ctx, &batch)
		switch {
		case err == nil:
			for i, count := range counts {
				wrong[i].wrote(count)
			}
			if s := t.stalls[t.report.Table]; s != nil && s.place == uint64(view.Instant()) {
				s.place = uint64(max(view.Instant(), result.Instant)) // This commit is no sign of the feeder.
			}
			room, wrote = min(2*room, mostEvents), time.Now()
		case errors.Is(err, lakefmt.ErrStale) && time.Since(wrote) > max(t.Wait, leastPatience):
			return fmt.Errorf("%w. No repair has fitted between its writer's commits: give that a lower --commit-rate", err)
		case errors.Is(err, lakefmt.ErrStale), errors.Is(err, lakefmt.ErrTooLarge) && len(batch.Events) > 1:
			room = max(int64(len(batch.Events))/2, 1)
		default:
			return err
		}
		// No other change lies between the view and this repair's own commit.
		if view, err = t.follow(ctx, max(view.Instant(), result.Instant), watched); err != nil {
			return err
		}
		wrong = slices.DeleteFunc(wrong, func(s *suspect) bool { return s.moved || s.lake == s.source })
	}
	return nil
}

// wrote takes in some events of a repair. Many equal rows may take several commits.
func (s *suspect) wrote(count int64) {
	s.mended += count
	switch {
	case count == s.rows():
		s.lake = s.source
	case s.lake.count < s.source.count:
		s.lake.count += count
	default:
		s.lake.count -= count
	}
}

// mend returns an event that has no position, so that it makes none of the feeder's look like a replay.
// A column that is not compared keeps its value.
func (t *table) mend(shape *lakefmt.Shape, s *suspect, rows bothRows) lakefmt.Event {
	e, source, values := lakefmt.Event{Shape: shape}, rows.source, rows.lake
	if s.source.count < s.lake.count {
		e.Kind = lakefmt.Delete
	} else {
		if s.source.count > s.lake.count {
			values = make([]schema.Value, len(t.stored.Columns))
		}
		for i := range t.columns {
			// A value that is the same keeps its spelling, on which a key depends.
			if c := &t.columns[i]; !c.agrees(source[c.sourceAt], values[c.lakeAt]) {
				values[c.lakeAt], _ = c.inLake(new(schema.Row), source[c.sourceAt])
			}
		}
	}
	for i, c := range t.stored.Columns {
		if !c.Dropped && !c.Derived {
			e.Row = e.Row.AppendValue(c.Type.Kind, values[i])
		}
	}
	return e
}
