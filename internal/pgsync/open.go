package pgsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// openFollowed opens the tables that the last session followed, which the catalog may no longer list.
func (s *session) openFollowed(ctx context.Context) error {
	var tables []*table
	for _, name := range s.source.Followed {
		tables = append(tables, &table{name: name})
	}
	if err := s.openAll(ctx, tables); err != nil {
		return err
	}
	for _, t := range slices.DeleteFunc(tables, func(t *table) bool { return !t.follows() }) {
		schema, name, _ := strings.Cut(t.path, ".")
		goesTo, err := s.followRename(ctx, LakeName(s.Tables, &postgres.Table{Schema: schema, Name: name}))
		if err != nil {
			return err
		}
		if goesTo == t.name {
			s.tables[t.path] = t
			continue
		}
		// The tables file has sent the source's table elsewhere since.
		if err := s.stop(ctx, t, gone); err != nil {
			return err
		}
		s.noteGone(t, "now goes to another table")
	}
	return nil
}

// followRename returns the name, unless its table has been renamed and no other has taken its place.
func (s *session) followRename(ctx context.Context, name string) (string, error) {
	handle, err := s.Lake.Table(name)
	if err != nil {
		return name, nil // Opening the table says what is wrong.
	}
	if _, _, err = handle.Describe(ctx); !errors.Is(err, lakefmt.ErrNoTable) {
		return name, nil
	}
	renamed, err := s.Lake.RenamedTo(ctx, name)
	return cmp.Or(renamed, name), err
}

// openNew opens the tables of the catalog, by path, that the session does not have yet.
func (s *session) openNew(ctx context.Context, present map[string]*postgres.Table) error {
	var tables []*table
	for path, layout := range present {
		if s.tables[path] == nil {
			s.tables[path] = &table{name: LakeName(s.Tables, layout), path: path}
			tables = append(tables, s.tables[path])
		}
	}
	return s.openAll(ctx, tables)
}

// openAll opens many tables at once, since a function does so in each time budget.
func (s *session) openAll(ctx context.Context, tables []*table) error {
	opening, ctx := errgroup.WithContext(ctx)
	opening.SetLimit(4 * concurrentTables)
	for _, t := range tables {
		opening.Go(func() error { return s.openTable(ctx, t) })
	}
	return opening.Wait()
}

// openTable reads where a table stands, and writes nothing. With no path, it takes the one that the table has stored.
func (s *session) openTable(ctx context.Context, t *table) error {
	// The source's record knows a renamed table by its old name, until the next round.
	recorded := t.name
	l, view, err := openLedger(ctx, s.Sync, t.name)
	if err == nil && view == nil {
		var renamed string
		if renamed, err = s.Lake.RenamedTo(ctx, t.name); renamed != "" && err == nil {
			t.name = renamed
			l, view, err = openLedger(ctx, s.Sync, t.name)
		}
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.name, err)
	}
	t.ledger = l
	if view == nil {
		return nil
	}
	t.config = view.Config()
	if t.path == "" {
		_, t.path = cut.ParseLabel(t.config.Source)
	}
	t.foreign = t.config.Source != cut.Label(s.Name, t.path) && (t.config.Source != "" || len(view.Schema().Columns) > 0)
	if slices.Contains(s.source.Followed, t.name) {
		recorded = t.name
	}
	at, member := s.source.Cut.Tables[recorded]
	member = member && t.mark != "" && !t.foreign && !view.Predates(at)
	if member && at <= t.instant {
		t.cutAt = at
	}
	switch {
	case t.Epoch != s.source.Epoch:
		t.At, t.Held, t.doubt = place{}, nil, "the slot is new"
	case member && at > t.instant:
		t.doubt = "the lake's table is an older copy"
	case t.At != place{} && !slices.Contains(s.source.Followed, recorded):
		t.doubt = "the sync has gone on without it"
	}
	return nil
}

// checkNextMark looks at one table, each in its turn, and ends the session if that has been deleted, replaced or rewritten.
// Only a commit would show it otherwise, and a table that is idle or has stopped makes none.
func (s *session) checkNextMark(ctx context.Context) error {
	if len(s.unchecked) == 0 {
		s.unchecked = slices.Collect(maps.Keys(s.tables))
		return nil
	}
	t := s.tables[s.unchecked[0]]
	s.unchecked = s.unchecked[1:]
	if t == nil || t.config == nil || t.copier != nil {
		return nil
	}
	view, err := t.handle.View(ctx)
	if errors.Is(err, lakefmt.ErrNoTable) || err == nil && !t.foreign && view.Mark(lakefmt.SyncMark) != t.mark {
		return lakefmt.Errorf(lakefmt.ErrStale, "table %s has been deleted or replaced", t.name)
	}
	if err == nil && t.config.CheckSuccessor(view.Config()) != nil {
		return lakefmt.Errorf(lakefmt.ErrStale, "table %s has been rewritten", t.name)
	}
	return err
}
