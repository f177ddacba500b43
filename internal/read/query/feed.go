package query

import (
	"bytes"
	"cmp"
	"context"

	"github.com/cdclake/cdclake/internal/read/render"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const feedKind = "changes"

// FeedQuery asks for a table's changes. Only Table or Cursor must be given.
type FeedQuery struct {
	Table string
	// From and To are bounds, by default earliest and latest. From may also be "snapshot".
	From, To string
	// Last, in place of From, starts this many changes before To.
	Last   int
	Net    *bool
	Key    *string
	Cursor string
	Format render.Format
}

// feedState is what a feed's cursor holds.
type feedState struct {
	// The query as it was asked.
	From string  `json:"from,omitempty"`
	To   string  `json:"to,omitempty"`
	Last int     `json:"last,omitempty"`
	Net  bool    `json:"net,omitempty"`
	Key  *string `json:"key,omitempty"`

	// The range is (After, Through]. Through is zero once it is complete, and After then its end.
	After   lakefmt.Instant `json:"a"`
	Through lakefmt.Instant `json:"z,omitzero"`
	// The next change is at or after number Seq of the commit at Instant.
	Instant lakefmt.Instant `json:"i,omitzero"`
	Seq     int64           `json:"n,omitempty"`
	// Row is set while the range is the rows at Through, Seq of which have been read.
	Row *lakefmt.RowPlace `json:"r,omitempty"`
}

// Feed reads a table's changes, one range after another.
type Feed struct {
	lake   *lake.Lake
	table  *lake.Table
	view   *lake.View
	format render.Format
	plan   *render.Changes
	key    []string
	at     feedState
	// from is where the first range begins, to where the present one ends, and until where the caller wants the last to end.
	from, to, until lakefmt.Instant
}

// OpenFeed checks a query and ends its range at an existing commit, so that no later one can fall inside it.
func OpenFeed(ctx context.Context, l *lake.Lake, q FeedQuery) (*Feed, error) {
	f := &Feed{lake: l, format: cmp.Or(q.Format, render.Native)}
	var err error
	if f.table, f.view, err = openAt(ctx, l, q.Cursor, feedKind, q.Table, &f.at, &f.at.After); err != nil {
		return nil, err
	}
	if err := f.locate(ctx, q); err != nil {
		return nil, err
	}
	return f, f.compile()
}

// compile prepares for the schema of f.view.
func (f *Feed) compile() (err error) {
	table := render.Table{Name: f.table.Name(), Schema: f.view.Schema(), Key: f.view.Config().Key}
	if f.at.Key != nil {
		if f.key, err = ParseKey(*f.at.Key, table.Key, table.Schema); err != nil {
			return err
		}
	}
	f.plan, err = render.NewChanges(table, f.format)
	return err
}

// Name is the table's name.
func (f *Feed) Name() string { return f.table.Name() }

// From is the commit after which the feed began.
func (f *Feed) From() lakefmt.Instant { return f.from }

// To is the commit at which the range ends. No later commit can fall inside the range.
func (f *Feed) To() lakefmt.Instant { return f.to }

// More reports whether part of the range has yet to be read.
func (f *Feed) More() bool { return f.at.Through != lakefmt.Beginning }

// Cursor resumes the range or, once that is complete, starts a new one over newer commits.
func (f *Feed) Cursor() string { return encodeCursor(feedKind, f.Name(), f.view.ID(), &f.at) }

// ReadJSON implements [JSONReader], in the query's format.
func (f *Feed) ReadJSON(ctx context.Context, page *Page, separator string, emit func([]byte) error) (err error) {
	batch := render.NewBatch(account.From(ctx), f.plan, f.at.Row != nil, separator, emit)
	defer batch.Close()
	defer func() { err = cmp.Or(batch.Drain(), err) }() // the cursor is past these, even after an error
	return f.Read(ctx, page, func(c *lakefmt.Change) error {
		if err := batch.Add(c); err != nil || !page.Singly {
			return err
		}
		return batch.Drain()
	})
}

// AppendDiff appends a change that Read has just passed, for a terminal.
func (f *Feed) AppendDiff(dst []byte, c *lakefmt.Change, colours render.Palette) ([]byte, error) {
	return f.plan.AppendDiff(dst, c, colours)
}

// Read passes on the changes of the range, as far as the page takes them.
func (f *Feed) Read(ctx context.Context, page *Page, emit func(*lakefmt.Change) error) error {
	if !f.More() {
		return nil
	}
	read := f.readChanges
	if f.at.Row != nil {
		read = f.readSnapshot
	}
	more, err := read(ctx, page, emit)
	if !more {
		f.at.After = f.at.Through
		f.at.Through, f.at.Instant, f.at.Seq, f.at.Row = 0, 0, 0, nil
	}
	return err
}

func (f *Feed) readChanges(ctx context.Context, page *Page, emit func(*lakefmt.Change) error) (bool, error) {
	q := lakefmt.ChangeQuery{
		After: f.at.After, Through: f.at.Through.Bound(), Net: f.at.Net, Key: f.key, NoCopy: true,
		Resume: lakefmt.FeedPlace{Instant: f.at.Instant, Seq: f.at.Seq},
	}
	next, more, err := fill(page, f.view.Changes(ctx, q), func(c *lakefmt.Change) error {
		f.at.Instant, f.at.Seq = c.Instant, c.Seq+1
		return emit(c)
	})
	if next != nil {
		f.at.Instant, f.at.Seq = next.Instant, next.Seq
	}
	return more, err
}

// readSnapshot gives the rows at the end of the range as inserts of its last commit.
func (f *Feed) readSnapshot(ctx context.Context, page *Page, emit func(*lakefmt.Change) error) (bool, error) {
	change := lakefmt.Change{Op: lakefmt.Inserted, Instant: f.at.Through}
	for entry, err := range f.view.Timeline(ctx, f.at.Through-1) {
		if err != nil {
			return true, err
		}
		// A cleaned commit's version is unknown. One below the next entry's still sorts before all later changes.
		change.Version = entry.Version
		if entry.Instant != change.Instant {
			change.Version--
		}
		break
	}
	q := lakefmt.RowQuery{AsOf: f.at.Through.Bound(), Resume: *f.at.Row, NoCopy: true}
	q.Resume.Key = bytes.Clone(q.Resume.Key)
	if f.key != nil {
		q.Keys = [][]string{f.key}
	}
	_, more, err := fill(page, f.view.Rows(ctx, q), func(r *lakefmt.Record) error {
		change.Seq, change.After = f.at.Seq, r.Row
		f.at.Seq++
		copyPosition(f.at.Row, r.Next)
		return emit(&change)
	})
	return more, err
}

// Ended reports whether the feed has been read up to the bound that the caller set.
func (f *Feed) Ended() bool { return !f.More() && f.until <= f.view.Instant() }

// Await waits, once a range is complete, until a newer commit makes another.
// It returns false if the feed has ended, or when stop closes.
func (f *Feed) Await(ctx context.Context, watcher *Watcher, stop <-chan struct{}) (bool, error) {
	for !f.More() && !f.Ended() {
		view, err := watcher.next(ctx, f.table, f.view.Instant(), stop)
		if view == nil {
			return false, err
		}
		if view.Instant() < f.view.Instant() {
			continue // the poll began before this feed took its own view
		}
		if view.ID() != f.view.ID() {
			return false, errRebuilt(f.Name())
		}
		if view, err = view.For(ctx); err != nil {
			return false, err
		}
		f.view = view
		if err := f.openRange(ctx); err != nil {
			return false, err
		}
	}
	return f.More(), f.compile()
}
