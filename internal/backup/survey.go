package backup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// survey looks at both lakes, and refuses whatever it can before anything is written.
func (r *run) survey(ctx context.Context) error {
	from, to := placeOf(r.source.Store()), placeOf(r.target)
	if from != "/" && (strings.HasPrefix(from, to) || strings.HasPrefix(to, from)) {
		return lakefmt.Errorf(lakefmt.ErrInvalid, "the source and the target are the same place, or one lies inside the other: copy to a place of its own")
	}
	if err := r.list(ctx, &catalog.Catalog{}); err != nil {
		return err
	}
	if len(r.names) == 0 {
		return lakefmt.Errorf(lakefmt.ErrNoTable, "the source has no tables: check its URL, and that it comes first")
	}
	if err := r.each(ctx, r.names, look); err != nil {
		return err
	}
	if r.Table != "" {
		return r.checkAlone(ctx)
	}
	if err := r.shared.check(ctx); err != nil {
		return err
	}
	return r.findGone(ctx)
}

// placeOf returns a store's location, with a slash at its end. A folder's links are followed, as far as it exists.
func placeOf(store storage.Store) string {
	location := storage.Location(store)
	for path, rest := location, ""; filepath.IsAbs(path) && path != filepath.Dir(path); path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, rest) + "/"
		}
		rest = filepath.Join(filepath.Base(path), rest)
	}
	return location + "/"
}

// checkAlone keeps one table from getting ahead of the tables that it is made from.
func (r *run) checkAlone(ctx context.Context) error {
	definitions, err := catalog.Load(ctx, r.target)
	if err != nil {
		return err
	}
	derived, err := definitions.Targets(r.names)
	if len(derived) > 0 {
		return lakefmt.Errorf(lakefmt.ErrConflict, "a stream or a view of the target writes to table %s, which must not get ahead of its inputs: copy the whole lake", r.Table)
	}
	return err
}

// list finds the source's tables, and opens those that are new to the run.
func (r *run) list(ctx context.Context, definitions *catalog.Catalog) (err error) {
	r.names = []string{r.Table}
	if r.Table == "" {
		if r.names, err = r.source.Tables(ctx); err != nil {
			return err
		}
	}
	opened, opening := make([]*Table, len(r.names)), new(errgroup.Group)
	opening.SetLimit(tablesAtOnce)
	for i, name := range r.names {
		if opened[i] = r.tables[name]; opened[i] == nil {
			opening.Go(func() (err error) {
				opened[i], err = r.open(ctx, name)
				return err
			})
		}
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	for name, t := range r.tables {
		if !t.Gone && !slices.Contains(r.names, name) {
			delete(r.tables, name) // It has left during the run, and the next one removes its copy.
		}
	}
	for _, t := range opened {
		t.Gone, r.tables[t.Table] = false, t
	}
	r.derived, err = definitions.Targets(r.names)
	r.plain = slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return slices.Contains(r.derived, name) })
	return err
}

// findGone adds the target's copies of tables that the source no longer has. One that is amid a rename stays.
func (r *run) findGone(ctx context.Context) error {
	folders, err := r.target.List(ctx, storage.Listing{Shallow: true})
	if err != nil {
		return fmt.Errorf("list the target: %w", err)
	}
	tables, err := lake.Open(r.target, lake.Options{}).Tables(ctx)
	if err != nil {
		return fmt.Errorf("the target: %w", err)
	}
	for _, folder := range folders {
		name, isFolder := strings.CutSuffix(folder.Key, "/")
		if !isFolder || r.tables[name] != nil {
			continue
		}
		t, err := r.open(ctx, name)
		switch foreign := errors.Is(err, lakefmt.ErrInvalid) || errors.Is(err, lakefmt.ErrConflict); {
		case foreign && !slices.Contains(tables, name):
		case err != nil:
			return err
		case t.copy.Begun() && !r.isMoving(ctx, name):
			t.Gone, r.tables[name] = true, t
		}
	}
	return nil
}

// isMoving reports a table that has left its name, and has yet to arrive at the new one. In any doubt it is true.
func (r *run) isMoving(ctx context.Context, name string) bool {
	to, err := r.source.RenamedTo(ctx, name)
	return err != nil || to != "" && r.tables[to] == nil
}

// readShared reads what lies beside the tables. The definitions come first, so that a later change of them shows.
func (r *run) readShared(ctx context.Context) (*catalog.Catalog, error) {
	if r.Table != "" {
		return &catalog.Catalog{}, nil
	}
	definitions, err := catalog.Load(ctx, r.source.Store())
	if err != nil {
		return nil, err
	}
	return definitions, r.shared.fetch(ctx)
}
