package write

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/tuning"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// portion counts the rows of one of a restore's commits, and their images.
type portion struct{ rows, bytes int64 }

// takes adds a row, unless that must go to the next commit.
func (p *portion) takes(c *lakefmt.Change, limits *tuning.Limits) bool {
	next := portion{p.rows + 1, p.bytes + int64(len(c.Before)+len(c.After))}
	if p.rows > 0 && (next.rows > int64(limits.RestoreRows) || next.bytes > limits.MaxImageBytes/4) {
		return false
	}
	*p = next
	return true
}

// measure counts the changes that undo a difference, and the commits that they need.
func (r *restoreRun) measure(difference *read.Difference) (counts lakefmt.Counts, commits int, _ error) {
	var p portion
	err := stream.Each(difference.All(), func(c *lakefmt.Change) error {
		changeset.Count(&counts, changeset.OpOf(c.After != nil, c.Before != nil))
		if !p.takes(c, &r.table.Limits) {
			p = portion{}
			p.takes(c, &r.table.Limits)
		}
		if p.rows == 1 {
			commits++
		}
		return nil
	})
	return counts, commits, err
}

// restoreBatch gathers the events of one commit. Their rows may spill to the disk.
type restoreBatch struct {
	portion
	events []lakefmt.Event
	keeper account.Keeper
}

// bytesPerRestored is what an event takes until it is resolved, beside its row.
const bytesPerRestored = 400

func (r *restoreRun) commitAll(ctx context.Context, s *state.State, difference *read.Difference, total int64) error {
	share, most := account.From(ctx), min(total, int64(r.table.Limits.RestoreRows))
	if err := share.Hold(ctx, most*bytesPerRestored); err != nil {
		return err
	}
	defer share.Drop(most * bytesPerRestored)
	b := restoreBatch{events: make([]lakefmt.Event, 0, most), keeper: account.Keeper{Arena: account.NewArena(share)}}
	defer func() { b.keeper.Arena.Close() }()
	var done int64
	flush := func() error {
		err := r.commitBatch(ctx, s, &b)
		b.keeper.Arena.Close()
		done += b.rows
		b = restoreBatch{events: b.events[:0], keeper: account.Keeper{Arena: account.NewArena(share)}}
		if err == nil && r.Progress != nil {
			r.Progress(done, total)
		}
		if err == nil && done < total && !r.until.IsZero() && time.Now().After(r.until) {
			return errPaused
		}
		return err
	}
	shape := shapeOf(s)
	err := stream.Each(difference.All(), func(c *lakefmt.Change) error {
		if !b.takes(c, &r.table.Limits) {
			if err := flush(); err != nil {
				return err
			}
			b.takes(c, &r.table.Limits)
		}
		b.add(c, shape, s.Config.Keyless)
		return nil
	})
	if err != nil || b.rows == 0 {
		return err
	}
	return flush()
}

// shapeOf returns the shape of a table's own rows. It is not Whole, so it drops no column and brings none back.
func shapeOf(s *state.State) *lakefmt.Shape {
	return &lakefmt.Shape{Schema: schema.Schema{Columns: slices.Clone(s.Schema().Columns)}}
}

// add undoes a change.
func (b *restoreBatch) add(c *lakefmt.Change, shape *lakefmt.Shape, keyless bool) {
	e := lakefmt.Event{Shape: shape, Fresh: c.After == nil, Place: lakefmt.Place{Record: len(b.events) + 1}}
	if c.Before == nil {
		e.Kind, e.Row = lakefmt.Delete, b.keeper.Keep(c.After)
	} else {
		e.Row = b.keeper.Keep(c.Before)
	}
	if keyless {
		e.Keyless = &lakefmt.Keyless{Key: b.keeper.Keep(c.Key)}
	}
	b.events = append(b.events, e)
}

func (r *restoreRun) commitBatch(ctx context.Context, s *state.State, b *restoreBatch) error {
	if err := b.keeper.Arena.Err(); err != nil {
		return lakefmt.Errorf(lakefmt.ErrRetry, "%w", err)
	}
	batch := &lakefmt.Batch{Events: b.events, Exact: true}
	if !r.begun {
		batch.Audit = r.audit()
	}
	if source := s.Config.Source; source != "" {
		batch.Notices = []lakefmt.Notice{{Code: "restored", Message: "the table was restored to " + r.To.String() + ", so it may differ from its source, " +
			source + ", whose next change to a row wins"}}
	}
	outcome, err := r.enqueue(ctx, resolve.Request{Batch: batch, Restoration: &resolve.Restoration{From: s}}, true)
	r.result.Add(outcome.Counts)
	r.result.Kept, r.result.Instant = r.result.Kept+outcome.Overtaken, cmp.Or(outcome.Instant, r.result.Instant)
	if outcome.Total() > 0 {
		r.result.Commits++
	}
	return err
}
