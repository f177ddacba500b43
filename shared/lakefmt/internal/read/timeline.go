package read

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Timeline streams the archived commits that are still in the feed, and then the active instants.
func (r Reader) Timeline(ctx context.Context, after lakefmt.Instant) iter.Seq2[lakefmt.TimelineEntry, error] {
	s := r.State
	var active []lakefmt.TimelineEntry
	for _, action := range s.Timeline {
		active = append(active, action.TimelineEntry)
	}
	if s.Plan != nil {
		active = append(active, lakefmt.TimelineEntry{
			Instant: s.Plan.Instant, Action: string(timeline.ActionCompaction), State: "requested",
			Version: s.Plan.Version, Operation: "COMPACT", Files: len(s.Plan.Groups),
		})
	}
	active = slices.DeleteFunc(active, func(e lakefmt.TimelineEntry) bool { return e.Instant <= after })
	slices.SortFunc(active, func(a, b lakefmt.TimelineEntry) int { return cmp.Compare(a.Instant, b.Instant) })
	return stream.Of(func(emit func(lakefmt.TimelineEntry) error) error {
		err := stream.Each(r.history().Commits(ctx, max(after, s.Bounds.Changes), s.Archived()), func(commit *state.Commit) error {
			entry := commit.TimelineEntry()
			entry.Archived = true
			return emit(entry)
		})
		if err != nil {
			return err
		}
		return stream.Each(stream.Values(active), emit)
	})
}

// DeadLetters streams the records that are set aside, a parcel at a time.
func (r Reader) DeadLetters(ctx context.Context) iter.Seq2[lakefmt.DeadLetter, error] {
	return stream.Of(func(emit func(lakefmt.DeadLetter) error) error {
		for _, parcel := range r.State.Letters {
			letters, err := r.Table.Letters(ctx, parcel)
			if err == nil {
				err = stream.Each(stream.Values(letters), emit)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
