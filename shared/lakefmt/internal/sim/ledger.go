package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/sim/hudiread"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// rows is a table by key. The text of a row survives every change of schema that a world makes.
type rows = map[string]hudiread.Row

// change is a change of the feed. A missing image is empty.
type change struct {
	place         lakefmt.FeedPlace
	key           string
	before, after hudiread.Row
	source        string
}

func (c change) String() string {
	return fmt.Sprintf("{%s/%d: %q to %q %s}", c.place.Instant, c.place.Seq, c.before, c.after, c.source)
}

// apply fails unless the change starts from what the table holds.
func (c change) apply(table rows) error {
	if table[c.key] != c.before {
		return fmt.Errorf("change %v meets the row %q", c, table[c.key])
	}
	table[c.key] = c.after
	if c.after == "" {
		delete(table, c.key)
	}
	return nil
}

// commit is an instant that changed rows, with the table as it left it.
type commit struct {
	instant lakefmt.Instant
	changes []change
	rows    rows
}

// ledger takes down the feed as it is committed, so it outlasts every retention.
type ledger struct {
	auditor *lake.Table
	// commits starts with an empty one at the Beginning.
	commits []commit
	// total counts the changes.
	total int
	hudi  *hudiread.Table
	views *viewJudge
	// published and completed are the highest times of a write on Hudi's timeline.
	published, completed lakefmt.Instant
	// rekeyed is the last commit that gave the table a new key.
	rekeyed lakefmt.Instant
	// format is the table's, and upgraded means that it was once lower.
	format   int
	upgraded bool
}

func newLedger(auditor *lake.Table) *ledger {
	return &ledger{auditor: auditor, commits: []commit{{rows: rows{}}}, hudi: hudiread.New(), views: newViewJudge()}
}

func (l *ledger) newest() *commit { return &l.commits[len(l.commits)-1] }

// index returns the place of the newest commit at or before an instant.
func (l *ledger) index(instant lakefmt.Instant) int {
	return sort.Search(len(l.commits), func(i int) bool { return l.commits[i].instant > instant }) - 1
}

func (l *ledger) rowsAt(instant lakefmt.Instant) rows { return l.commits[l.index(instant)].rows }

// changes returns the feed in (after, through].
func (l *ledger) changes(after, through lakefmt.Instant) (feed []change) {
	for i := l.index(after) + 1; i <= l.index(through); i++ {
		feed = append(feed, l.commits[i].changes...)
	}
	return feed
}

// created and removed follow the table's folder.
func (l *ledger) created(key string, body []byte) error {
	if err := l.hudi.Put(key, body); err != nil {
		return err
	}
	// A commit of format 1 counts once it is published.
	file, isInstant := timeline.ParseTimelineFile(key)
	if isEntry(key) || isInstant && l.format < 2 {
		if err := l.follow(); err != nil {
			return fmt.Errorf("the feed after %s was written: %w", key, err)
		}
	}
	if isPrivate(key) {
		return nil
	}
	if isInstant {
		if err := l.notePublished(file); err != nil {
			return describe(err, "%s", key)
		}
	}
	return describe(l.checkHudi(1), "after %s was written", key)
}

func (l *ledger) removed(key string) error {
	l.hudi.Remove(key)
	if isPrivate(key) {
		return describe(l.hudi.Timeline().CheckFiles(), "after %s was deleted", key)
	}
	return describe(l.checkHudi(2), "after %s was deleted", key)
}

// describe says where an error arose, if there is one.
func describe(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

func (l *ledger) follow() error {
	view, err := l.auditor.View(context.Background())
	if errors.Is(err, lakefmt.ErrNoTable) && l.total == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	if l.format < 2 {
		format := view.Status().Format
		l.format, l.upgraded = format, l.format == 1 && format == 2
	}
	l.followNewKey(view)
	feed, err := readChanges(context.Background(), view, lakefmt.ChangeQuery{After: l.newest().instant, Through: lakefmt.Latest}, noLimit)
	if err != nil {
		return err
	}
	for _, c := range feed {
		if c.place.Instant > l.newest().instant {
			l.commits = append(l.commits, commit{instant: c.place.Instant, rows: maps.Clone(l.newest().rows)})
		}
		newest := l.newest()
		if c.place != (lakefmt.FeedPlace{Instant: newest.instant, Seq: int64(len(newest.changes))}) {
			return fmt.Errorf("change %v is out of place", c)
		}
		if err := c.apply(newest.rows); err != nil {
			return err
		}
		newest.changes, l.total = append(newest.changes, c), l.total+1
	}
	if view.Instant() != l.newest().instant {
		return fmt.Errorf("the view is at %s, and its last change at %s", view.Instant(), l.newest().instant)
	}
	return nil
}

// checkHudi holds Hudi's reader to the ledger at some instants: the newest, and then from the oldest that it retains.
func (l *ledger) checkHudi(instants int) error {
	active := l.hudi.Timeline()
	writes := active.Writes
	if l.published > 0 && (len(writes) == 0 || writes[len(writes)-1] != l.published.String()) {
		return fmt.Errorf("the timeline %v does not end at %s", writes, l.published)
	}
	if len(writes) == 0 || l.hudi.Closed {
		return nil
	}
	oldest, _ := slices.BinarySearch(writes[:len(writes)-1], max(active.Retained, l.hudi.Switched))
	retained := slices.Concat(writes[len(writes)-1:], writes[oldest:len(writes)-1])
	for _, asOf := range retained[:min(instants, len(retained))] {
		instant, _ := lakefmt.ParseInstant(asOf)
		got, err := active.Rows(asOf)
		if err == nil {
			err = sameRows(got, l.rowsAt(instant))
		}
		if err != nil {
			return fmt.Errorf("a Hudi reader as of %s: %w", asOf, err)
		}
	}
	return active.CheckFiles()
}

func sameRows(got, want rows) error {
	if !maps.Equal(got, want) {
		return fmt.Errorf("wrong rows\n got %q\nwant %q", got, want)
	}
	return nil
}

// spell returns a row's key and text.
func spell(s *schema.Schema, row schema.Row) (key string, text hudiread.Row, _ error) {
	if row == nil {
		return "", "", nil
	}
	values, err := s.Split(row, nil)
	var columns []string
	for i, v := range values {
		if c := &s.Columns[i]; v != nil {
			value := string(c.Type.AppendText(nil, v))
			columns = append(columns, cmp.Or(c.Was, c.Name)+"="+value)
			if c.Name == "id" {
				key = value
			}
		}
	}
	slices.Sort(columns)
	return key, hudiread.Row(strings.Join(columns, " ")), err
}
