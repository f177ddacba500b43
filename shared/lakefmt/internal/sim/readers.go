package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// cleaned reports whether a query was refused as too old, and fails the run if it was not or on an unlikely error.
func (w *world) cleaned(err error, mayBe bool) bool {
	_, cleaned := errors.AsType[*lakefmt.CleanedError](err)
	if w.endedByNewKey(err) {
		w.count("read: ended by a new key")
		return true
	}
	if cleaned && mayBe {
		w.count("read: cleaned")
	} else {
		w.tolerate(err)
	}
	return cleaned
}

// follower reads the feed in pages, from any replica, and must get each change once.
type follower struct {
	cursor lakefmt.ChangeQuery
	// got holds all that it has read since start.
	start lakefmt.Instant
	got   []change
	// holds makes it ask the cleaner to wait for it. Once that is granted in time, it is safe.
	holds, held, safe bool
}

func (f *follower) read(w *world, r *replica, view *lake.View, limit int) {
	f.cursor.Through = lakefmt.Latest
	page, err := w.ledger.checkChanges(r.ctx, view, f.cursor, limit)
	f.got = append(f.got, page...)
	if len(page) > 0 {
		f.cursor.Resume = page[len(page)-1].place
		f.cursor.Resume.Seq++
		w.count("read: page of the feed")
	}
	earliest, _ := view.Earliest()
	f.safe = f.safe || f.held && earliest <= f.cursor.After
	switch {
	case w.cleaned(err, !f.safe && max(f.cursor.After, f.cursor.Resume.Instant-1) < earliest):
		*f = follower{start: earliest, cursor: lakefmt.ChangeQuery{After: earliest}, holds: f.holds}
	case err == nil && len(page) != limit:
		f.cursor = lakefmt.ChangeQuery{After: view.Instant()}
		if want := w.ledger.changes(f.start, view.Instant()); !slices.Equal(f.got, want) {
			w.check(fmt.Errorf("a follower\n got %v\nwant %v", f.got, want))
		}
		if f.holds {
			err := r.table.Hold(r.ctx, "follower", f.cursor.After)
			w.tolerate(describe(err, "hold"))
			f.held = f.held || err == nil
		}
	}
}

// scanner reads the rows of one instant in pages, from any replica, while the table moves on.
type scanner struct {
	query lakefmt.RowQuery
	got   rows
}

func (s *scanner) read(w *world, r *replica, view *lake.View, limit int) {
	if s.got == nil {
		*s = scanner{lakefmt.RowQuery{AsOf: view.Instant()}, rows{}}
	}
	more, err := readRows(r.ctx, view, &s.query, limit, s.got)
	// A scan's file groups are forgotten with the snapshots of their time, even if no row has changed since.
	if _, earliest := view.Earliest(); w.cleaned(err, s.query.AsOf < earliest || s.query.Resume.Moment != 0) {
		s.got = nil
	} else if !more {
		w.check(describe(sameRows(s.got, w.ledger.rowsAt(s.query.AsOf)), "pages of %+v", s.query))
		w.count("read: rows in pages")
		s.got = nil
	}
}

// probe draws a question about the past, to be put to a view that holds at least the ledger's present.
func (w *world) probe(s *source) func(*replica, *lake.View) {
	commits := w.ledger.commits
	a, b := pick(w.rng, commits...), pick(w.rng, commits...)
	// A bound need not be a commit.
	after, through := min(a.instant, b.instant)+lakefmt.Instant(w.rng.IntN(2)), max(a.instant, b.instant)+1
	var key []string
	if s.oneIn(3) {
		key = []string{strconv.Itoa(3 * w.rng.IntN(s.keys))}
	}
	if s.oneIn(2) {
		q := lakefmt.ChangeQuery{After: after, Through: pick(w.rng, through, lakefmt.Latest), Net: s.oneIn(2), Key: key}
		if len(b.changes) > 0 && s.oneIn(3) {
			q.Resume = pick(w.rng, b.changes...).place
		}
		return func(r *replica, view *lake.View) {
			earliest, _ := view.Earliest()
			if _, err := w.ledger.checkChanges(r.ctx, view, q, noLimit); !w.cleaned(err, q.After < earliest) && err == nil {
				w.count(fmt.Sprintf("read: changes, net %t, by key %t", q.Net, key != nil))
			}
		}
	}
	var q lakefmt.RowQuery
	if key != nil {
		q.Keys = [][]string{key, {"3"}}
	}
	if s.partitioned && s.oneIn(4) {
		q.Partitions = []string{"p=" + pick(w.rng, s.partitions[1:]...)}
	}
	return func(r *replica, view *lake.View) { w.probeRows(r, view, q, after) }
}

func (w *world) probeRows(r *replica, view *lake.View, q lakefmt.RowQuery, bound lakefmt.Instant) {
	changes, earliest := view.Earliest()
	var err error
	if q.AsOf, err = view.Resolve(r.ctx, bound); err == nil {
		if want := w.ledger.commits[w.ledger.index(bound)].instant; bound >= min(changes, earliest) && q.AsOf != want {
			w.check(fmt.Errorf("bound %s resolves to %s, not %s", bound, q.AsOf, want))
		}
		err = w.ledger.checkRows(r.ctx, view, q)
	}
	if !w.cleaned(err, bound < earliest) && err == nil {
		w.count(fmt.Sprintf("read: rows as of, by key %t", q.Keys != nil))
	}
}
