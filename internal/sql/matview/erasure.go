//go:build sql

package matview

import (
	"context"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/internal/sql/dataflow"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// An erasure deletes rows, and then waits for the table's holds before it removes their history. A view applies the deletes
// as any others. Before it moves its hold, it finds the rows of its own tables that the erased ones have ever gone into, and
// erases the history of those. The views that read this one then do the same.

// rest follows a round, and reports whether that leaves nothing to do. A hold moves by strides, unless an erasure waits for it.
func (s *step) rest(ctx context.Context) (done bool, err error) {
	moves := commits{}
	for table, commit := range s.Applied {
		view := s.tables[table]
		// An erasure waits for the hold to pass its own start, which may be after the last commit.
		if receipts := view.Receipts(); len(receipts) > 0 && commit == view.Instant() {
			commit = max(commit, receipts[len(receipts)-1].ID)
		}
		if held, _ := view.Held(holdName(s.Def)); view.HoldStride(held) < view.HoldStride(commit) || view.AwaitsHold(holdName(s.Def), commit) {
			moves[table] = commit
		}
	}
	if s.Erasing {
		if err := s.openTables(ctx); err != nil {
			return false, err
		}
		for _, input := range s.plan.Histories {
			moves[HistoryTable(s.Def, input)] = lakefmt.Latest
		}
	}
	erased := map[string][][]byte{}
	for table := range moves {
		if erased[table], err = s.awaited(ctx, table); errors.Is(err, errDeleting) {
			delete(moves, table)
		} else if err != nil {
			return false, err
		}
		if erased[table] == nil {
			delete(erased, table)
		}
	}
	switch {
	case len(erased) > 0:
		return false, s.erase(ctx, erased, moves)
	case s.Erasing:
		return false, s.endErasing(ctx)
	}
	return true, s.moveHolds(ctx, moves)
}

// errDeleting means that an erasure is still deleting rows, and would not wait for a hold that moved now.
var errDeleting = errors.New("an erasure has not listed its keys yet")

// awaited returns the keys of the erasures that wait for the view's hold on a table.
func (s *step) awaited(ctx context.Context, table string) (keys [][]byte, _ error) {
	view := s.tables[table]
	if slices.ContainsFunc(view.Receipts(), func(r lakefmt.Receipt) bool { return r.Stage == lakefmt.Changing }) {
		return nil, errDeleting
	}
	if !view.AwaitsHold(holdName(s.Def), lakefmt.Latest) {
		return nil, nil
	}
	erasures, err := view.Erasures(ctx)
	for _, erasure := range erasures {
		keys = append(keys, erasure.RecordKeys...)
	}
	return keys, err
}

func (s *step) moveHolds(ctx context.Context, moves commits) error {
	for table, commit := range moves {
		if err := s.hold(ctx, table, commit); err != nil {
			return err
		}
	}
	return nil
}

// openTables plans the view, and views all of its tables.
func (s *step) openTables(ctx context.Context) (err error) {
	if s.plan, err = s.Evaluator.Plan(ctx, s.Def, s.Shapes, s.tables); err != nil {
		return err
	}
	s.tables[s.Def.Name] = s.view.View
	for _, name := range s.plan.state(s.Def, s.Fill) {
		t, err := open(ctx, s.Lake, name)
		if err != nil {
			return err
		}
		s.tables[name] = t.View
	}
	return nil
}

// erase passes erasures on to the view's tables. That writes to them, so each intermediate one is held until a further round has read it.
func (s *step) erase(ctx context.Context, erased map[string][][]byte, moves commits) error {
	if err := s.openTables(ctx); err != nil {
		return err
	}
	erasures, err := s.trace(ctx, erased)
	if err != nil {
		return err
	}
	s.Erasing = true
	if err := s.saveControl(ctx); err != nil {
		return err
	}
	for _, e := range erasures {
		if e.table != s.Def.Name {
			delete(moves, e.table)
			if err := s.hold(ctx, e.table, s.tables[e.table].Instant()); err != nil {
				return err
			}
		}
		if err := eraseKeys(ctx, s.Lake, e); err != nil {
			return err
		}
		s.Wrote(e.table)
	}
	if s.view, err = openView(ctx, s.Lake, s.Def); err != nil {
		return err
	}
	s.control = *s.view.Control
	if s.Busy {
		return lakefmt.ErrStale
	}
	s.beginRound(s.Goal)
	if err := s.saveControl(ctx); err != nil {
		return err
	}
	return s.moveHolds(ctx, moves)
}

func eraseKeys(ctx context.Context, l *lake.Lake, e erasure) error {
	table, err := l.Table(e.table)
	for keys := range slices.Chunk(e.keys, lakefmt.MaxErasedKeys) {
		if err == nil {
			_, err = table.Erase(ctx, lakefmt.Erasure{RecordKeys: keys, KeepRows: !e.rowsToo})
		}
	}
	return err
}

func (s *step) endErasing(ctx context.Context) error {
	for _, table := range s.plan.state(s.Def, s.Fill) {
		if err := release(ctx, s.Lake, s.Def, table); err != nil {
			return err
		}
	}
	s.Erasing = false
	return s.saveControl(ctx)
}

// erasure is the history of some keys of a table, and with rowsToo their rows.
type erasure struct {
	table   string
	keys    [][]byte
	rowsToo bool
}

// trace returns what must go of the view's tables, given the erased keys of some that it reads. It adds to those.
func (s *step) trace(ctx context.Context, erased map[string][][]byte) (erasures []erasure, err error) {
	for _, input := range s.plan.Histories {
		var ids []string
		for _, key := range erased[input] {
			ids = append(ids, dataflow.Token(key))
		}
		table := HistoryTable(s.Def, input)
		keys, err := keysEver(ctx, s.tables[table], 2*dataflow.TokenLength, ids)
		if err != nil {
			return nil, err
		}
		// A row that has been inserted again keeps its current version.
		isCurrent := func(key []byte) bool { return string(key[dataflow.TokenLength:]) == currentVersion }
		ended := slices.DeleteFunc(slices.Clone(keys), isCurrent)
		current := slices.DeleteFunc(keys, func(key []byte) bool { return !isCurrent(key) })
		erasures = append(erasures, erasure{table, ended, true}, erasure{table, current, false})
	}
	for i := 0; s.plan.Flow != nil && i < len(s.plan.Flow.Stages); i++ {
		table := s.stageTable(i)
		if erased[table], err = s.traceStage(ctx, s.plan.Flow.Stages[i], erased); err != nil {
			return nil, err
		}
		erasures = append(erasures, erasure{table: table, keys: erased[table]})
	}
	// Nothing says where the rows came from that a recomputation or an earlier fill has written. But those that are left hold nothing erased.
	if oldest, _ := s.view.Earliest(); s.plan.Flow == nil || s.Refilled > oldest {
		keys, err := keysGone(ctx, s.view.View)
		if err != nil {
			return nil, err
		}
		erasures = append(erasures, erasure{table: s.Def.Name, keys: keys})
	}
	return slices.DeleteFunc(erasures, func(e erasure) bool { return len(e.keys) == 0 }), nil
}
