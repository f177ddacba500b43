//go:build sql

package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/nearmatch"
	"github.com/cdclake/cdclake/internal/source/cut"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/internal/sql/stream"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// snapshot is the lake as one statement sees it: each table is viewed once, when it is first named.
type snapshot struct {
	replica *app.App
	views   map[string]*lake.View
	catalog *catalog.Catalog
	cuts    cut.Reader
	// running is set while a stream's statement runs. step then replaces the rows of the stream's scan.
	running *catalog.Stream
	step    *stream.Step
	// empty makes every input empty, to check a statement without running it.
	empty bool
	// materialized is set while that view's query runs, with each table as of its commit in at. without is a table.column to leave out.
	materialized *catalog.Materialized
	at           map[string]lakefmt.Instant
	without      string
}

func newSnapshot(a *app.App) *snapshot {
	return &snapshot{replica: a, views: map[string]*lake.View{}, cuts: cut.Reader{Store: a.Lake.Store()}}
}

func (s *snapshot) loadCatalog(ctx context.Context) (err error) {
	if s.catalog == nil {
		s.catalog, err = catalog.Load(ctx, s.replica.Lake.Store())
	}
	return err
}

// definedView is scan for the views of CREATE VIEW.
func (s *snapshot) definedView(ctx context.Context, name string) (*catalog.View, error) {
	if err := s.loadCatalog(ctx); err != nil {
		return nil, err
	}
	def := s.catalog.View(name)
	if def != nil && s.running != nil && !slices.Contains(s.running.Views, def.Name) {
		return nil, nil
	}
	return def, nil
}

// scan returns the scan of that name, or nil. If a table of the same name was created later, the scan wins.
func (s *snapshot) scan(ctx context.Context, name string) (*catalog.Scan, error) {
	if err := s.loadCatalog(ctx); err != nil {
		return nil, err
	}
	scan := s.catalog.Scan(name)
	// A scan that came after a stream does not change what the stream reads.
	if scan != nil && s.running != nil && !slices.Contains(s.running.Scans, scan.Name) {
		return nil, nil
	}
	return scan, nil
}

// view finds a table by its exact name, or else in any case, and returns the lake's spelling.
func (s *snapshot) view(ctx context.Context, name string) (string, *lake.View, error) {
	view, failure := s.exactView(ctx, name)
	if !unfit(failure) {
		return name, view, failure
	}
	names, err := s.tables(ctx)
	if err != nil {
		return "", nil, err
	}
	if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); i >= 0 {
		view, err := s.exactView(ctx, names[i])
		return names[i], view, err
	}
	if s.catalog != nil {
		if s.catalog.View(name) != nil {
			return "", nil, invalid("%s is a view, which has no changes of its own: name one of its tables", name)
		}
		for _, def := range s.catalog.Views {
			names = append(names, def.Name)
		}
		for _, scan := range s.catalog.Scans {
			names = append(names, scan.Name)
		}
	}
	if errors.Is(failure, lakefmt.ErrForbidden) {
		return "", nil, fmt.Errorf("%w%s", failure, nearmatch.Hint(name, names))
	}
	return "", nil, lakefmt.Errorf(lakefmt.ErrNoTable, "the lake has no table %.100q%s: see SHOW TABLES", name, nearmatch.Hint(name, names))
}

func (s *snapshot) tables(ctx context.Context) ([]string, error) {
	if s.materialized != nil {
		return slices.Clone(s.materialized.Inputs), nil
	}
	return shownTables(ctx, s.replica.Lake)
}

// shownTables leaves out the intermediate tables of materialized views.
func shownTables(ctx context.Context, l *lake.Lake) ([]string, error) {
	names, err := l.Tables(ctx)
	return slices.DeleteFunc(names, func(name string) bool { return catalog.ViewOfState(name) != "" }), err
}

func (s *snapshot) exactView(ctx context.Context, name string) (*lake.View, error) {
	if view := s.views[name]; view != nil {
		return view, nil
	}
	if s.materialized != nil {
		// It has viewed all of its inputs, so this finds one of those in another case, or nothing.
		return nil, lakefmt.ErrNoTable
	}
	if err := s.checkConfined(name); err != nil {
		return nil, err
	}
	view, _, err := s.cuts.View(ctx, s.replica.Lake, name)
	if err != nil {
		return nil, err
	}
	if len(view.Schema().Columns) == 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrConflict, "table %s has had no row yet, so it has no columns: see its dead letters", name)
	}
	s.views[name] = view
	return view, nil
}

// moment places a table at its source's newest cut, and a materialized view where it last settled.
// A stream takes each change once, so what it joins to them must not be older.
func (s *snapshot) moment(ctx context.Context, name string, view *lake.View) (cut.Moment, error) {
	switch {
	case s.empty:
		return cut.Moment{AsOf: lakefmt.Latest}, nil
	case s.materialized != nil:
		return cut.Moment{AsOf: s.at[name]}, nil
	case matview.Columns(view) != nil:
		settled, err := matview.Settled(name, view)
		if err == nil && settled != lakefmt.Latest && s.running != nil {
			err = lakefmt.Errorf(lakefmt.ErrRetry, "materialized view %s is partly written: the stream goes on once that has caught up", name)
		}
		return cut.Moment{AsOf: settled}, err
	}
	newest, err := s.cuts.Newest(ctx, view)
	if err != nil || s.running != nil {
		return cut.Moment{AsOf: lakefmt.Latest}, err
	}
	return newest.Of(ctx, name, view)
}

// check fails with ErrStale if a table has changed since it was viewed.
func (s *snapshot) check(ctx context.Context) error {
	for name, seen := range s.views {
		now, err := s.replica.Lake.View(ctx, name)
		if err != nil {
			return err
		}
		if now.Instant() != seen.Instant() {
			return lakefmt.ErrStale
		}
	}
	return nil
}
