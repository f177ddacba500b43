package read

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// Timeline streams the commits that are in the feed, merged with the other instants of the active timeline.
func (r Reader) Timeline(ctx context.Context, after lakefmt.Instant) iter.Seq2[lakefmt.TimelineEntry, error] {
	s := r.State
	return stream.Of(func(emit func(lakefmt.TimelineEntry) error) error {
		active := activeAfter(s, after)
		err := stream.Each(r.history().Commits(ctx, max(after, s.Bounds.Changes), lakefmt.Latest), func(commit *state.Commit) error {
			for ; len(active) > 0 && active[0].Instant < commit.Instant; active = active[1:] {
				if err := emit(active[0].entry()); err != nil {
					return err
				}
			}
			entry := describe(s, commit, active)
			if len(active) > 0 && active[0].Instant == commit.Instant {
				active = active[1:]
			}
			return emit(entry)
		})
		for ; err == nil && len(active) > 0; active = active[1:] {
			err = emit(active[0].entry())
		}
		return err
	})
}

// instant is an action, and whether its publication is finished.
type instant struct {
	*state.Action
	finished bool
}

func (i instant) entry() lakefmt.TimelineEntry {
	entry := i.TimelineEntry
	if !i.finished {
		entry.State, entry.Completed = state.Committed, 0
	}
	return entry
}

// activeAfter lists the active timeline and the pending plan, by requested time.
func activeAfter(s *state.State, after lakefmt.Instant) (active []instant) {
	finished := len(s.Finished())
	for i, action := range s.Timeline {
		active = append(active, instant{action, i < finished})
	}
	if s.Plan != nil {
		active = append(active, instant{&state.Action{TimelineEntry: lakefmt.TimelineEntry{
			Instant: s.Plan.Instant, Action: state.ActionPlan, State: state.Requested,
			Version: s.Plan.Version, Operation: "COMPACT", Files: len(s.Plan.Groups),
		}}, true})
	}
	active = slices.DeleteFunc(active, func(i instant) bool { return i.Instant <= after })
	slices.SortFunc(active, func(a, b instant) int { return cmp.Compare(a.Instant, b.Instant) })
	return active
}

// describe says what has become of a commit, given the active instants from its own on.
func describe(s *state.State, commit *state.Commit, active []instant) lakefmt.TimelineEntry {
	entry := commit.TimelineEntry()
	entry.Archived = commit.Instant <= s.Archived()
	if entry.Archived {
		return entry
	}
	if commit.Instant > s.PublishedThrough() {
		entry.State, entry.Completed = state.Committed, 0
		return entry
	}
	// A service's instant may lie inside the range, but no other write's.
	if i := slices.IndexFunc(active, func(i instant) bool { return i.Action.Action == entry.Action }); i >= 0 {
		entry.Completed = active[i].Completed
		if active[i].Instant != commit.Instant {
			entry.Published = active[i].Instant
		}
	}
	return entry
}

// DeadLetters streams the records that are set aside, a file at a time.
func (r Reader) DeadLetters(ctx context.Context) iter.Seq2[lakefmt.DeadLetter, error] {
	return stream.Of(func(emit func(lakefmt.DeadLetter) error) error {
		for _, file := range r.State.Letters {
			letters, err := r.history().Letters(ctx, file)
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
