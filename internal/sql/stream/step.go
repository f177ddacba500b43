package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cdclake/cdclake/internal/sql/source"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Limits bounds a step.
type Limits struct{ Changes, Bytes int64 }

// Step is the next part of a stream's input.
type Step struct {
	// Changes counts the source's changes in it.
	Changes int64

	rows   []schema.Row
	bytes  int64
	schema *schema.Schema
	next   cursor
}

// Source returns the step's changes in the delta format.
func (p *Step) Source() source.Source { return source.Of(p.schema, p.rows) }

func (p *Step) add(c *lakefmt.Change) {
	p.rows = source.AppendDelta(p.rows, c)
	p.Changes++
	p.bytes += int64(len(c.Before) + len(c.After))
}

func (p *Step) full(limits Limits) bool {
	return p.Changes >= limits.Changes || p.bytes >= limits.Bytes
}

// Reached reports whether the stream has applied everything through an instant.
func (s *State) Reached(instant lakefmt.Instant) bool {
	return s.cursor().Snapshot == nil && s.cursor().After >= instant
}

// Next reads the next step. It is whole commits of the source, unless one alone is past the limits.
func (s *State) Next(ctx context.Context, limits Limits) (*Step, error) {
	from := s.cursor()
	limits.Changes = max(1, limits.Changes>>from.Shrink)
	read := s.readCommits
	if from.Snapshot != nil {
		read = s.readSnapshot
	}
	step, err := read(ctx, from, limits)
	_, cleaned := errors.AsType[*lakefmt.CleanedError](err)
	if cleaned && from.Snapshot != nil && from.Snapshot.Done == 0 {
		// No row has been applied yet, so the stream can as well start from the source's current rows.
		step, err = s.readSnapshot(ctx, startAt(s.Source), limits)
	} else if cleaned {
		err = fmt.Errorf("the stream fell too far behind %s, so drop it, empty its table and create it again: %w", s.def.Feed.Table, err)
	}
	if err != nil {
		return nil, err
	}
	step.next.Shrink = max(0, from.Shrink-1)
	step.schema, err = source.DeltaSchema(s.Source.Schema())
	return step, err
}

func (s *State) readSnapshot(ctx context.Context, from *cursor, limits Limits) (*Step, error) {
	step, at := &Step{next: cursor{After: from.After}}, *from.Snapshot
	if at.Rows == 0 {
		return step, nil
	}
	for record, err := range s.Source.Rows(ctx, lakefmt.RowQuery{AsOf: from.After.Bound(), Resume: lakefmt.RowPlace(at.Resume)}) {
		if err != nil {
			return nil, err
		}
		step.add(&lakefmt.Change{Op: lakefmt.Inserted, Instant: from.After, Version: at.Version, Seq: at.Done, After: record.Row})
		at.Done++
		if step.full(limits) {
			at.Resume = rowPlace(record.Next)
			at.Resume.Key = bytes.Clone(at.Resume.Key)
			step.next.Snapshot = &at
			break
		}
	}
	return step, nil
}

func (s *State) readCommits(ctx context.Context, from *cursor, limits Limits) (*Step, error) {
	commits, err := s.nextCommits(ctx, from, limits)
	if err != nil {
		return nil, err
	}
	for {
		step, err := s.readRange(ctx, from, commits[len(commits)-1], limits)
		if err != nil || step.next.Inside == (feedPlace{}) || len(commits) == 1 {
			return step, err
		}
		commits = commits[:len(commits)/2]
	}
}

// nextCommits lists the commits that fit a step by their counts, and at least one.
func (s *State) nextCommits(ctx context.Context, from *cursor, limits Limits) (commits []lakefmt.Instant, err error) {
	if from.Inside.Instant != 0 {
		return []lakefmt.Instant{from.Inside.Instant}, nil
	}
	var changes int64
	for entry, err := range s.Source.Timeline(ctx, from.After) {
		if err != nil {
			return nil, err
		}
		if entry.Total() == 0 {
			continue
		}
		changes += entry.Total()
		if changes > limits.Changes && commits != nil {
			break
		}
		commits = append(commits, entry.Instant)
	}
	if commits == nil {
		// They have been cleaned, and the feed will say so.
		commits = append(commits, s.Source.Instant())
	}
	return commits, nil
}

func (s *State) readRange(ctx context.Context, from *cursor, through lakefmt.Instant, limits Limits) (*Step, error) {
	step := &Step{next: cursor{After: through}}
	q := lakefmt.ChangeQuery{After: from.After, Through: through.Bound(), Resume: lakefmt.FeedPlace(from.Inside), Net: s.def.Feed.Net}
	for change, err := range s.Source.Changes(ctx, q) {
		if err != nil {
			return nil, err
		}
		if step.full(limits) {
			step.next = cursor{After: from.After, Inside: feedPlace{Instant: change.Instant, Seq: change.Seq}}
			break
		}
		step.add(change)
	}
	return step, nil
}

// Commit writes a step's result and moves the cursor past the step, both or neither.
// ErrStale means that another run or stream was first.
func (s *State) Commit(ctx context.Context, step *Step, batch *lakefmt.Batch) (lakefmt.Result, error) {
	result, err := s.commit(ctx, batch, &step.next)
	if err == nil {
		_ = s.moveHold(ctx, &step.next) // a hold left behind only keeps more, until the next move
	}
	return result, err
}

// ErrSlowReads is a failure that is not the statement's fault, and that a smaller step may avoid all the same.
var ErrSlowReads = errors.New("time ran out while waiting for the store")

// Fail records why a step of that many changes failed, and leaves the stream's cursor where it is.
// It reports whether a smaller step is worth trying. The same failure again writes nothing.
func (s *State) Fail(ctx context.Context, cause error, changes int64, limits Limits) (again bool) {
	const maxErrorLength, timeout = 2000, 3 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout) // the cause may be ctx's deadline
	defer cancel()
	next := *s.cursor()
	next.Error = fmt.Sprintf("%.*s", maxErrorLength, cause)
	if (errors.Is(cause, lakefmt.ErrTooLarge) || errors.Is(cause, ErrSlowReads)) && changes > 1 {
		for again = true; limits.Changes>>next.Shrink > max(1, changes/4); {
			next.Shrink++
		}
	}
	if next == *s.cursor() {
		return false
	}
	_, err := s.commit(ctx, &lakefmt.Batch{}, &next) // the run reports the cause either way
	return again && err == nil
}
