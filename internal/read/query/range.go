package query

import (
	"cmp"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// maxLast is the most changes that FeedQuery.Last may reach back.
const maxLast = 100_000

// locate sets the feed's position and range from the query, or from its cursor.
func (f *Feed) locate(ctx context.Context, q FeedQuery) (err error) {
	oldest, _ := f.view.Earliest()
	if f.until, err = f.bounds().Parse(ctx, "to", cmp.Or(q.To, latest), oldest); err != nil {
		return err
	}
	if q.Cursor != "" {
		err = f.resume(ctx, q)
	} else {
		err = f.begin(ctx, q, oldest)
	}
	f.from = min(f.at.After, f.view.Instant())
	return err
}

func (f *Feed) begin(ctx context.Context, q FeedQuery, oldest lakefmt.Instant) error {
	f.at = feedState{From: cmp.Or(q.From, earliest), To: cmp.Or(q.To, latest), Last: q.Last, Net: isSet(q.Net), Key: q.Key}
	switch {
	case q.Last > 0 && (q.From != "" || q.Key != nil || f.at.Net):
		return invalid("last counts back over all changes: leave out from, key and net, or last")
	case q.Last > maxLast:
		return invalid("last is %d: write at most %d, or use from", q.Last, maxLast)
	case q.From == snapshot:
		err := f.openRange(ctx)
		if f.More() {
			f.at.Row = new(lakefmt.RowPlace)
		}
		return err
	}
	after, err := f.bounds().Parse(ctx, "from", f.at.From, oldest)
	if err != nil {
		return err
	}
	if after == lakefmt.Latest {
		after = f.view.Instant()
	}
	switch {
	case min(after, f.until) < oldest:
		return cmp.Or(f.view.CheckSince(min(after, f.until)), error(&lakefmt.CleanedError{Asked: min(after, f.until), Earliest: oldest, Setting: "retain.changes"}))
	case after > f.until:
		return invalid("from (%s) is after to (%s): swap them", after, f.until)
	}
	// A bound in the future is not rounded down to a commit, or the cursor would return commits that are made before it.
	f.at.After = after
	if after > oldest && after < f.view.Instant() {
		if f.at.After, err = f.view.Resolve(ctx, after); err != nil {
			return err
		}
		f.at.After = max(f.at.After, oldest)
	}
	if err := f.openRange(ctx); err != nil || q.Last == 0 {
		return err
	}
	return f.skipToLast(ctx, int64(q.Last))
}

func (f *Feed) resume(ctx context.Context, q FeedQuery) error {
	if q.From == f.at.After.String() {
		q.From = ""
	}
	if q.To == f.at.Through.String() || !f.More() {
		q.To = "" // after a complete range, to bounds the next
	}
	err := cmp.Or(agree("from", q.From, f.at.From), agree("to", q.To, f.at.To), agree("last", q.Last, f.at.Last),
		agree("net", q.Net, &f.at.Net), agree("key", q.Key, f.at.Key))
	switch {
	case err != nil:
		return err
	case f.at.Through > f.view.Instant():
		return invalid("cursor reaches to %s, past the table's newest commit: it comes from another lake, so start again without it", f.at.Through)
	case f.at.Row == nil && f.view.CheckSince(f.at.After) != nil:
		return f.view.CheckSince(f.at.After)
	case f.More():
		f.to = f.at.Through
		return nil
	}
	return f.openRange(ctx)
}

// openRange begins a range where the last one ended, if the view has commits for one.
func (f *Feed) openRange(ctx context.Context) (err error) {
	f.to = f.view.Instant()
	if f.until < f.to {
		if f.to, err = f.view.Resolve(ctx, f.until); err != nil {
			return err
		}
	}
	if f.to > f.at.After {
		f.at.Through = f.to
	}
	return nil
}

// skipToLast moves the start of the range to n changes before its end.
func (f *Feed) skipToLast(ctx context.Context, n int64) error {
	for entry, err := range timelineBackward(ctx, f.view, f.at.After, f.at.Through) {
		if err != nil {
			return err
		}
		n -= entry.Total()
		if n <= 0 {
			before, err := f.view.Resolve(ctx, entry.Instant-1)
			f.at.After, f.at.Instant, f.at.Seq = max(before, f.at.After), entry.Instant, -n
			return err
		}
	}
	return nil
}

func (f *Feed) bounds() Bounds { return Bounds{f.lake, f.Name(), f.view} }
