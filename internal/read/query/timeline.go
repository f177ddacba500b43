package query

import (
	"cmp"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const timelineKind = "timeline"

// TimelineQuery asks for a table's instants. Only Table or Cursor must be given.
type TimelineQuery struct {
	Table string
	// From is the bound after which they start.
	From string
	// Order is OldestFirst, which is the default, or NewestFirst.
	Order  string
	Cursor string
}

// Timeline reads a table's instants.
type Timeline struct {
	plain
	at struct {
		From  string          `json:"from"`
		After lakefmt.Instant `json:"a"`
		Order string          `json:"o,omitempty"`
		// Before is the last instant that was read newest first.
		Before lakefmt.Instant `json:"b,omitempty"`
	}
}

// OpenTimeline checks a query.
func OpenTimeline(ctx context.Context, l *lake.Lake, q TimelineQuery) (*Timeline, error) {
	t := new(Timeline)
	err := t.open(ctx, l, timelineKind, q.Table, q.Cursor, &t.at)
	if err == nil {
		err = settleOrder(&t.at.Order, q.Order, q.Cursor)
	}
	switch {
	case err != nil:
		return nil, err
	case q.Cursor != "":
		return t, agree("from", q.From, t.at.From)
	}
	t.at.From = cmp.Or(q.From, earliest)
	t.at.After, err = Bounds{l, t.name, t.view}.Parse(ctx, "from", t.at.From, lakefmt.Beginning)
	if t.at.After == lakefmt.Latest {
		t.at.After = t.view.Instant()
	}
	return t, err
}

// Cursor leads on to the instants that have not been read. Oldest first, that includes newer ones.
func (t *Timeline) Cursor() string { return encodeCursor(timelineKind, t.name, t.view.ID(), &t.at) }

// Read passes on instants, as far as the page takes them.
func (t *Timeline) Read(ctx context.Context, page *Page, emit func(lakefmt.TimelineEntry) error) (err error) {
	entries, place := t.view.Timeline(ctx, t.at.After), &t.at.After
	if t.at.Order == NewestFirst {
		entries, place = timelineBackward(ctx, t.view, t.at.After, cmp.Or(t.at.Before, lakefmt.Latest)-1), &t.at.Before
	}
	_, t.more, err = fill(page, entries, func(entry lakefmt.TimelineEntry) error {
		*place = entry.Instant
		return emit(entry)
	})
	return err
}

// ReadJSON implements [JSONReader].
func (t *Timeline) ReadJSON(ctx context.Context, page *Page, _ string, emit func([]byte) error) error {
	return t.Read(ctx, page, marshalTo[lakefmt.TimelineEntry](emit))
}
