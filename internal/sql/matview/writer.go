//go:build sql

package matview

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/duck"
	"github.com/cdclake/cdclake/internal/sql/syntax"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// writer commits the result of a step. One change may have any number of effects, so a large result takes several commits,
// in the order of its keys. Only the last moves the cursor, and the others note how far they have come.
type writer struct {
	*step
	target *marked
	layout
	// next is the mark from which the step set out.
	next   mark
	events []lakefmt.Event
	size   budget
}

func (s *step) newWriter(target *marked, l layout, next mark) *writer {
	const eventsPerChange = 2
	w := &writer{step: s, target: target, layout: l, next: next, size: budget{Limits: s.Limits}}
	w.size.Changes *= eventsPerChange
	return w
}

// take runs a query for "#id", "#w" and the columns, and commits all but the last part of its answer.
func (w *writer) take(ctx context.Context, db *duck.DB, query string) error {
	rows := &schema.Schema{Columns: slices.Concat(identities.Columns, []schema.Column{{Name: "#put", Type: schema.Type{Kind: schema.Bool}}}, w.shape.Columns)}
	casts := make([]string, len(w.stored))
	for i, stored := range w.stored {
		casts[i] = fmt.Sprintf("(%s)::%s", stored, db.TypeName(w.shape.Columns[i].Type))
	}
	last := ""
	if w.next.Page != nil {
		last = w.next.Page.Through
	}
	query = fmt.Sprintf(`SELECT #1 AS "#key", #2 > 0 AS "#put", %s FROM (%s) WHERE #1 > %s ORDER BY 1, 2 DESC`, strings.Join(casts, ", "), query, syntax.Literal(last))
	for row, err := range db.Rows(ctx, query, rows) {
		if err != nil {
			return err
		}
		key, rest, _ := rows.Columns[0].Type.Cut(row)
		put, rest, _ := rows.Columns[1].Type.Cut(rest)
		if string(key.Bytes()) == last {
			continue
		}
		if w.size.full() {
			if err := w.commitPart(ctx, last); err != nil {
				return err
			}
		}
		last = string(key.Bytes())
		if !put.Bool() {
			rest = nil
		}
		if err := w.add(ctx, last, rest); err != nil {
			return err
		}
	}
	return nil
}

// add puts a row, or with nil deletes one.
func (w *writer) add(ctx context.Context, key string, row schema.Row) error {
	e := lakefmt.Event{Kind: lakefmt.Delete, Keyless: &lakefmt.Keyless{Key: []byte(key)}, Place: lakefmt.Place{Record: len(w.events) + 1}}
	if row != nil {
		e.Kind, e.Shape, e.Row = lakefmt.Put, w.shape, paging.Clone(row)
	}
	w.events = append(w.events, e)
	const perEvent = 320
	return w.size.add(ctx, perEvent+len(row))
}

func (w *writer) commitPart(ctx context.Context, through string) error {
	w.next.Partial = true
	if w.plan.Flow != nil {
		w.next.Page = &page{Changes: w.read, Through: through}
	}
	return w.commit(ctx)
}

// finish commits the rest, and moves the cursor to some places.
func (w *writer) finish(ctx context.Context, after map[string]place) error {
	w.next.Sources, w.next.Page, w.next.Partial = after, nil, !w.finished(after)
	w.Changes += w.fromInputs
	return w.commit(ctx)
}

func (w *writer) commit(ctx context.Context) error {
	batch, next := &lakefmt.Batch{Events: w.events, PublishLater: true}, w.next
	next.Fill, next.Round = w.Fill, w.Round
	if w.target == w.view {
		next.Control = w.controlAfter(batch, next.Partial)
	} else {
		batch.Declare = w.shape
	}
	result, err := w.target.commit(ctx, batch, next)
	if err != nil {
		return err
	}
	account.From(ctx).Drop(w.size.held)
	w.events, w.size, w.committed = nil, budget{Limits: w.size.Limits}, true
	w.Steps++
	w.Wrote(w.target.table.Name())
	if w.target == w.view {
		w.Written.Add(result.Counts)
	}
	return nil
}

// controlAfter completes a batch of the view itself, and returns the control that goes with it.
func (w *writer) controlAfter(batch *lakefmt.Batch, partial bool) *control {
	c := w.control
	batch.PublishLater = !w.PublishNow
	// A plan of stages knows only the rows that it has written itself.
	if w.view.Fill != w.Fill && w.plan.Flow != nil && w.view.Status().Rows > 0 {
		batch.Operation = lakefmt.OpInsertOverwriteTable
	}
	if partial {
		// SQL reads the view as it last settled, however long this takes.
		if c.Filled {
			batch.Pin = &lakefmt.Pin{Name: lakefmt.ViewMark, At: c.Settled}
		}
		return &c
	}
	if w.view.Partial {
		batch.Pin = &lakefmt.Pin{Name: lakefmt.ViewMark, At: lakefmt.Latest}
	}
	c.Applied, c.Filled, c.Began = c.Goal, true, 0
	c.Busy, c.Settled = false, 0
	c.Net, c.Rejected, c.Error = false, false, ""
	c.Shrink = max(0, c.Shrink-1)
	return &c
}
