package sim

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

const noLimit = -1

// readChanges returns up to limit changes, and on an error those that came before it.
func readChanges(ctx context.Context, view *lake.View, q lakefmt.ChangeQuery, limit int) (feed []change, _ error) {
	bounded := q
	bounded.Through = q.Through.Bound()
	for c, err := range view.Changes(ctx, bounded) {
		if err != nil {
			return feed, err
		}
		beforeKey, before, err := spell(view.Schema(), c.Before)
		afterKey, after, afterErr := spell(view.Schema(), c.After)
		got := change{lakefmt.FeedPlace{Instant: c.Instant, Seq: c.Seq}, max(beforeKey, afterKey), before, after, string(c.Source)}
		if err != nil || afterErr != nil || (before == "") != (c.Op == lakefmt.Inserted) || (after == "") != (c.Op == lakefmt.Deleted) {
			return feed, fmt.Errorf("change %v of kind %c is malformed", got, c.Op)
		}
		if feed = append(feed, got); len(feed) == limit {
			break
		}
	}
	return feed, nil
}

// readRows adds up to limit rows to a table, moves the query past them, and reports whether it stopped early.
func readRows(ctx context.Context, view *lake.View, q *lakefmt.RowQuery, limit int, into rows) (more bool, _ error) {
	q.AsOf = q.AsOf.Bound()
	for record, err := range view.Rows(ctx, *q) {
		if err != nil {
			return true, err
		}
		key, row, err := spell(view.Schema(), record.Row)
		if err != nil || into[key] != "" {
			return true, fmt.Errorf("row %q is malformed, or follows %q", row, into[key])
		}
		into[key], q.Resume, q.Resume.Key = row, record.Next, bytes.Clone(record.Next.Key)
		limit--
		if limit == 0 {
			return true, nil
		}
	}
	return false, nil
}

// answerChanges is the right answer to a query whose Through has been published.
func (l *ledger) answerChanges(q lakefmt.ChangeQuery) []change {
	feed := l.changes(q.After, q.Through)
	if q.Net {
		feed = net(feed, l.rowsAt(q.After))
	}
	return slices.DeleteFunc(feed, func(c change) bool {
		return q.Key != nil && c.key != q.Key[0] ||
			c.place.Instant < q.Resume.Instant || c.place.Instant == q.Resume.Instant && c.place.Seq < q.Resume.Seq
	})
}

// net keeps each key's last change, made to lead from the row that it had at the start.
func net(feed []change, start rows) (kept []change) {
	seen := map[string]bool{}
	for _, c := range slices.Backward(feed) {
		if c.before = start[c.key]; !seen[c.key] && c.before != c.after {
			kept = append(kept, c)
		}
		seen[c.key] = true
	}
	slices.Reverse(kept)
	return kept
}

// answerRows is the right answer to a query, from its start.
func (l *ledger) answerRows(q lakefmt.RowQuery) rows {
	table := maps.Clone(l.rowsAt(q.AsOf))
	maps.DeleteFunc(table, func(key string, row hudiread.Row) bool {
		return q.Keys != nil && !slices.ContainsFunc(q.Keys, func(k []string) bool { return k[0] == key }) ||
			q.Partitions != nil && !slices.Contains(strings.Fields(string(row)), q.Partitions[0])
	})
	return table
}

// checkChanges reads a page of the feed. What comes before an error, or before the limit, must be the answer's start.
func (l *ledger) checkChanges(ctx context.Context, view *lake.View, q lakefmt.ChangeQuery, limit int) ([]change, error) {
	got, err := readChanges(ctx, view, q, limit)
	q.Through = min(q.Through, view.Instant())
	want := l.answerChanges(q)
	if err != nil || len(got) == limit {
		want = want[:min(len(want), len(got))]
	}
	if !slices.Equal(got, want) {
		return nil, fmt.Errorf("wrong changes for %+v\n got %v\nwant %v", q, got, want)
	}
	return got, describe(err, "changes for %+v", q)
}

// checkRows reads the whole answer to a query from one view. What comes before an error must be part of it.
func (l *ledger) checkRows(ctx context.Context, view *lake.View, q lakefmt.RowQuery) error {
	got, page := rows{}, q
	_, err := readRows(ctx, view, &page, noLimit, got)
	q.AsOf = min(q.AsOf, view.Instant())
	want := l.answerRows(q)
	if err != nil {
		maps.DeleteFunc(want, func(key string, _ hudiread.Row) bool { return got[key] == "" })
	}
	if wrong := sameRows(got, want); wrong != nil {
		err = wrong
	}
	return describe(err, "rows for %+v", q)
}

// checkAll asks a view for the present, and for the past from about as many instants as it is told.
func (l *ledger) checkAll(ctx context.Context, view *lake.View, instants int) error {
	if view.Instant() != l.newest().instant {
		return fmt.Errorf("the view is at %s, but the newest commit is %s", view.Instant(), l.newest().instant)
	}
	changes, snapshots := view.Earliest()
	for i, step := l.index(min(changes, snapshots)), max(len(l.commits)/instants, 1); i < len(l.commits); i += step {
		at := l.commits[i].instant
		if at >= snapshots {
			if err := l.checkRows(ctx, view, lakefmt.RowQuery{AsOf: at}); err != nil {
				return err
			}
		}
		if _, err := l.checkChanges(ctx, view, lakefmt.ChangeQuery{After: max(at, changes), Through: lakefmt.Latest, Net: at > changes}, noLimit); err != nil {
			return err
		}
	}
	return l.checkRows(ctx, view, lakefmt.RowQuery{AsOf: lakefmt.Latest})
}

// checkTimeline wants an instant for each commit in the feed, with its count of changes, and none on a service's.
func (l *ledger) checkTimeline(ctx context.Context, view *lake.View) error {
	earliest, _ := view.Earliest()
	got, want := map[lakefmt.Instant]int{}, map[lakefmt.Instant]int{}
	for entry, err := range view.Timeline(ctx, earliest) {
		if err != nil {
			return err
		}
		if entry.Total() > 0 {
			got[entry.Instant] += int(entry.Total())
		}
	}
	for _, c := range l.commits[l.index(earliest)+1:] {
		want[c.instant] = len(c.changes)
	}
	if rows := int(view.Status().Rows); !maps.Equal(got, want) || rows != len(l.newest().rows) {
		return fmt.Errorf("the timeline has changes %v and the status %d rows, not %v and %d", got, rows, want, len(l.newest().rows))
	}
	return nil
}
