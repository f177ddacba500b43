package pgcheck

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strconv"

	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// suspect is a key that may differ, or in a table with no key a row that one side may have more often.
type suspect struct {
	// key is empty if the rows can only be found by reading all.
	key schema.Row
	evidence
	// recorded means that it is in the report. mended counts the rows that a repair has written, and has yet to see hold.
	recorded bool
	mended   int64
}

// evidence is what one trial finds.
type evidence struct {
	source, lake       tally
	sourceRow, lakeRow schema.Row
	// versions sums the transactions that wrote the database's rows, so it changes even if a row returns to its old values. xmin is one of them.
	versions uint64
	xmin     uint32
	// moved means that it has changed on either side during the trial.
	moved, maybeLag bool
}

// rows counts those that differ.
func (e *evidence) rows() int64 {
	return max(e.source.count-e.lake.count, e.lake.count-e.source.count, 1)
}

type suspects map[rowID]*suspect

// settle tries suspects until each is cleared or found to differ, and with a repair until that holds.
func (t *table) settle(ctx context.Context, open suspects) error {
	const trials = 5
	for trial := 1; len(open) > 0 && trial <= trials; trial++ {
		before := maps.Clone(open)
		view, behind, err := t.try(ctx, open)
		if err != nil {
			return err
		}
		for id, s := range before {
			if open[id] == nil {
				t.report.Repaired += s.mended
			}
		}
		var wrong []*suspect
		for _, id := range t.inOrder(open) {
			s := open[id]
			if s.moved {
				continue
			}
			s.maybeLag = behind.why != "" && !t.precedes(s, behind.horizon)
			if s.maybeLag {
				t.report.Note = behind.why
			}
			rows, err := t.split(s)
			if err != nil {
				return err
			}
			if !s.recorded {
				t.record(s, rows)
			}
			s.recorded = true
			if t.mayRepair(s, rows.source, behind, trial == trials) {
				wrong = append(wrong, s)
			} else {
				delete(open, id)
			}
		}
		if err := t.repair(ctx, view, open, wrong); err != nil {
			return err
		}
	}
	for _, s := range open {
		t.report.Busy++
		if s.recorded && s.mended == 0 {
			t.report.Refusal = "Some rows changed whenever they were to be repaired. Check again."
		}
		t.report.Repaired += s.mended
	}
	return nil
}

// precedes reports a row that was last written before a horizon. With no key, changes of equal rows may still be on their way.
func (t *table) precedes(s *suspect, horizon uint32) bool {
	return horizon != 0 && t.keyed > 0 && s.source.count > 0 && int32(s.xmin-horizon) < 0
}

// inOrder lists suspects by key, so that a short report reads well.
func (t *table) inOrder(open suspects) []rowID {
	isNumber := t.keyed > 0 && t.columns[0].lake.IsInteger()
	first := func(id rowID) (n int64) {
		if v, _, ok := t.columns[0].lake.Cut(open[id].key); isNumber && ok && v != nil {
			n = v.Int()
		}
		return n
	}
	return slices.SortedFunc(maps.Keys(open), func(a, b rowID) int {
		return cmp.Or(cmp.Compare(first(a), first(b)), bytes.Compare(open[a].key, open[b].key))
	})
}

// try removes the suspects that the lake has, or comes to have, as the database had them at one moment. The others have moved,
// or differ unless there is lag. The lake is viewed before that moment, so its feed shows whatever it gets from then on.
func (t *table) try(ctx context.Context, open suspects) (*lake.View, lag, error) {
	t.Doing("looking again at %d rows of %s", len(open), t.report.Table)
	view, err := t.view(ctx)
	if err != nil {
		return nil, lag{}, err
	}
	if err := t.fetchLake(ctx, view, open); err != nil {
		return nil, lag{}, err
	}
	snapshot, err := t.fetchSource(ctx, open, func(s *suspect, d digest, row schema.Row, xmin []byte) {
		n, _ := strconv.ParseUint(string(xmin), 10, 32) // The server spelled it.
		s.source.add(1, d.hash)
		s.versions, s.xmin, s.sourceRow = s.versions+maphash.Bytes(t.seeds[0], xmin), uint32(n), paging.Append(s.sourceRow[:0], row)
	})
	maps.DeleteFunc(open, func(_ rowID, s *suspect) bool { return s.source == s.lake })
	if err != nil || len(open) == 0 {
		return view, lag{}, err
	}
	t.Doing("waiting for %s to catch up", t.report.Table)
	behind, err := t.feeder.await(ctx, view, snapshot)
	if err == nil {
		view, err = t.follow(ctx, view.Instant(), open)
	}
	if err != nil || len(open) == 0 {
		return view, behind, err
	}
	versions := map[*suspect]uint64{}
	_, err = t.fetchSource(ctx, open, func(s *suspect, _ digest, _ schema.Row, xmin []byte) { versions[s] += maphash.Bytes(t.seeds[0], xmin) })
	for _, s := range open {
		s.moved = s.moved || versions[s] != s.versions
	}
	return view, behind, err
}

// view returns the lake's table as it is now, which must have the plan's columns.
func (t *table) view(ctx context.Context) (*lake.View, error) {
	view, err := t.handle.View(ctx)
	if err == nil && !view.Schema().Equal(t.stored) {
		return nil, errReshaped
	}
	return view, err
}

// follow takes in the feed since an instant, and returns the view that it ends at.
func (t *table) follow(ctx context.Context, since lakefmt.Instant, open suspects) (*lake.View, error) {
	view, err := t.view(ctx)
	if err != nil || view.Instant() == since {
		return view, err
	}
	h := hasher{plan: t.plan}
	for change, err := range view.Changes(ctx, lakefmt.ChangeQuery{After: since, Through: view.Instant(), NoCopy: true}) {
		if err != nil {
			return nil, err
		}
		var ids [2]rowID
		for i, row := range []schema.Row{change.Before, change.After} {
			if row == nil {
				continue
			}
			d, err := h.ofLake(row)
			if err != nil {
				return nil, err
			}
			if s := open[d.id]; s != nil {
				s.lake.add(int64(2*i-1), d.hash)
				s.moved, ids[i] = true, d.id
			}
		}
		for _, id := range ids {
			if s := open[id]; s != nil && s.lake == s.source {
				delete(open, id)
			}
		}
	}
	return view, nil
}

// keys spells the suspects' keys for the lake and for the database. It returns nil if some suspect has none.
func (t *table) keys(open suspects) (inLake [][]string, inSource []postgres.Key) {
	for _, s := range open {
		if len(s.key) == 0 {
			return nil, nil
		}
		texts, literals, rest := make([]string, t.keyed), make(postgres.Key, t.keyed), []byte(s.key)
		for i := range t.keyed {
			var v schema.Value
			c := &t.columns[i]
			if v, rest, _ = c.lake.Cut(rest); v == nil {
				return nil, nil
			}
			texts[i], literals[slices.Index(t.source.Key, c.number)] = string(c.lake.AppendText(nil, v)), postgres.Literal(&c.lake, v)
		}
		inLake, inSource = append(inLake, texts), append(inSource, literals)
	}
	return inLake, inSource
}

func (t *table) fetchLake(ctx context.Context, view *lake.View, open suspects) error {
	for _, s := range open {
		s.evidence = evidence{}
	}
	keys, _ := t.keys(open)
	return t.readLake(ctx, view, keys, func(d digest, row schema.Row) error {
		if s := open[d.id]; s != nil {
			s.lake.add(1, d.hash)
			s.lakeRow = paging.Append(s.lakeRow[:0], row)
		}
		return nil
	})
}

// fetchSource visits the suspects' rows. It returns a closed snapshot whose fence is after all that it has seen.
func (t *table) fetchSource(ctx context.Context, open suspects, visit func(*suspect, digest, schema.Row, []byte)) (*postgres.Snapshot, error) {
	_, keys := t.keys(open)
	seen := map[rowID]bool{}
	filter := func(d digest, row schema.Row, xmin []byte) error {
		// The server may take two keys of the lake for one, as citext does, and return its row to two look-ups.
		if s := open[d.id]; s != nil && (t.keyed == 0 || !seen[d.id]) {
			seen[d.id] = true
			visit(s, d, row, xmin)
		}
		return nil
	}
	if keys == nil {
		if err := t.scanSource(ctx, filter); err != nil {
			return nil, err
		}
	}
	snapshot, now, err := t.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close(ctx)
	return snapshot, t.lookUp(ctx, snapshot, now, keys, filter)
}
