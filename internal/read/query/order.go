package query

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// The orders in which the timeline and the dead letters can be read.
const (
	OldestFirst = "oldest"
	NewestFirst = "newest"
)

// settleOrder sets the order of a new query, or checks it against its cursor's.
func settleOrder(order *string, given, cursor string) error {
	if cursor == "" {
		*order = given
		return nil
	}
	return agree("order", given, cmp.Or(*order, OldestFirst))
}

// timelineBackward streams the instants in (after, through], newest first. The
// timeline reads forwards only, so it is read back in ever longer stretches.
func timelineBackward(ctx context.Context, view *lake.View, after, through lakefmt.Instant) iter.Seq2[lakefmt.TimelineEntry, error] {
	const firstStretch, growth = 60_000, 4
	return func(yield func(lakefmt.TimelineEntry, error) bool) {
		for end, stretch := through, lakefmt.Instant(firstStretch); end > after; {
			start := max(min(end, view.Instant())-stretch, after)
			entries, whole, err := lastInstants(ctx, view, start, end)
			if err != nil {
				yield(lakefmt.TimelineEntry{}, err)
				return
			}
			for _, entry := range slices.Backward(entries) {
				if !yield(entry, nil) {
					return
				}
			}
			if whole {
				end, stretch = start, stretch*growth
			} else {
				end = entries[0].Instant - 1
			}
		}
	}
}

// lastInstants returns the instants in (after, through], or only the last thousands if that would not bound the memory.
func lastInstants(ctx context.Context, view *lake.View, after, through lakefmt.Instant) (entries []lakefmt.TimelineEntry, whole bool, _ error) {
	const most = 20_000
	whole = true
	for entry, err := range view.Timeline(ctx, after) {
		if err != nil || entry.Instant > through {
			return entries, whole, err
		}
		if len(entries) == most {
			entries, whole = slices.Delete(entries, 0, most/2), false
		}
		entries = append(entries, entry)
	}
	return entries, whole, nil
}
