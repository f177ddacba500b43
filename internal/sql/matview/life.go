//go:build sql

package matview

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// Create makes a view's table, with no rows, and adds the view to the catalog. ErrStale means that there is such a table.
// A crash between the two leaves a table that Drop removes.
func Create(ctx context.Context, l *lake.Lake, def *catalog.Materialized, plan *Plan, config lakefmt.Config) error {
	def.State = plan.state(def, 1)
	if err := l.AwaitName(ctx, def.Name); err != nil {
		return err
	}
	err := create(ctx, l, def.Name, config, plan.viewLayout(0).shape, mark{Owner: def.ID, Control: &control{Columns: plan.viewColumns()}})
	if err != nil {
		return err
	}
	err = catalog.Update(ctx, l.Store(), func(c *catalog.Catalog) error { return c.AddMaterialized(*def) })
	if errors.Is(err, lakefmt.ErrConflict) {
		return errors.Join(err, dropTable(ctx, l, def.Name))
	}
	return err
}

// Orphan returns a definition for a view's table that the catalog lacks, so that it can be dropped, or nil if there is none.
func Orphan(ctx context.Context, l *lake.Lake, name string) (*catalog.Materialized, error) {
	t, err := open(ctx, l, name)
	if errors.Is(err, lakefmt.ErrNoTable) || err == nil && t.Control == nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &catalog.Materialized{Name: name, ID: t.Owner}, nil
}

// Drop removes a view with its tables. After a crash it can be repeated.
func Drop(ctx context.Context, l *lake.Lake, def *catalog.Materialized) error {
	err := edit(ctx, l, def, func(c *control) { c.Dropped = true })
	if err != nil && !errors.Is(err, errGone) {
		return err
	}
	for _, input := range def.Inputs {
		if err := release(ctx, l, def, input); err != nil {
			return err
		}
	}
	if err := dropState(ctx, l, def, nil); err != nil {
		return err
	}
	if t, err := Orphan(ctx, l, def.Name); err != nil {
		return err
	} else if t != nil && t.ID == def.ID {
		if err := dropTable(ctx, l, def.Name); err != nil {
			return err
		}
	}
	return catalog.Update(ctx, l.Store(), func(c *catalog.Catalog) error {
		c.DropMaterialized(def.ID)
		return nil
	})
}

// Refresh has a view filled anew.
func Refresh(ctx context.Context, l *lake.Lake, def *catalog.Materialized) error {
	return edit(ctx, l, def, func(c *control) { c.Plan, c.Shrink = "", 0 })
}

func edit(ctx context.Context, l *lake.Lake, def *catalog.Materialized, change func(*control)) error {
	for {
		view, err := openView(ctx, l, def)
		if err != nil {
			return err
		}
		next := view.next()
		change(next.Control)
		if _, err := view.commit(ctx, &lakefmt.Batch{}, next); !errors.Is(err, lakefmt.ErrStale) {
			return err
		}
	}
}

// dropState drops a view's intermediate tables, but for those that keep returns true for.
func dropState(ctx context.Context, l *lake.Lake, def *catalog.Materialized, keep func(table string) bool) error {
	tables, err := l.Tables(ctx)
	for _, table := range tables {
		if err == nil && strings.HasPrefix(table, def.StateTable("")) && (keep == nil || !keep(table)) {
			err = dropTable(ctx, l, table)
		}
	}
	return err
}

func dropTable(ctx context.Context, l *lake.Lake, name string) error {
	_, err := l.Drop(ctx, name, lakefmt.DepartOptions{NoWait: true})
	if errors.Is(err, lakefmt.ErrNoTable) {
		return nil
	}
	return err
}

// beginFill gives the view the plan's columns, and starts a round in which every stage reads all rows of its sources.
func (s *step) beginFill(ctx context.Context, goal commits) error {
	for table, commit := range goal {
		if !s.lacksHold(table) {
			continue
		}
		if len(s.plan.Histories) > 0 {
			commit, _ = s.tables[table].Earliest() // A history starts with the oldest change that there is.
		}
		if err := s.hold(ctx, table, commit); err != nil {
			return err
		}
	}
	s.beginRound(goal)
	s.Fill, s.Began, s.Net = s.Fill+1, lakefmt.InstantAt(s.Now()), false
	state := s.plan.state(s.Def, s.Fill)
	if !slices.Equal(state, s.Def.State) || s.Def.Why != s.plan.Why {
		err := catalog.Update(ctx, s.Lake.Store(), func(c *catalog.Catalog) error {
			if def := c.MaterializedView(s.Def.Name); def != nil && def.ID == s.Def.ID {
				def.State, def.Incremental, def.Why = state, s.plan.Flow != nil, s.plan.Why
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	s.Leftovers = s.Fill > 1
	if s.Leftovers {
		s.Refilled = s.view.Instant()
	}
	return s.declare(ctx)
}

// dropLeftovers drops the intermediate tables of earlier fills.
func (s *step) dropLeftovers(ctx context.Context) error {
	// The names of later fills are longer, or else sort after this one's.
	state, first := s.plan.state(s.Def, s.Fill), s.Def.StateTable(stagePart(s.Fill, 0))
	err := dropState(ctx, s.Lake, s.Def, func(table string) bool {
		return slices.Contains(state, table) || len(table) > len(first) || len(table) == len(first) && table >= first
	})
	if err != nil {
		return err
	}
	s.Leftovers = false
	return s.saveControl(ctx)
}

// checkColumns makes sure that the table gives back what is written under each name. It would keep a number as text
// in a column of text, and send a type that a column has had before to the old column.
func (s *step) checkColumns() error {
	if masked := s.view.Config().Mask.Hidden(); len(masked) > 0 {
		return lakefmt.Errorf(lakefmt.ErrConflict, "setting mask names %q, but a materialized view cannot have masks: "+
			"mask the tables that it reads, take the setting from its entry, drop the view and create it again", masked)
	}
	stored := s.view.Schema()
	for _, column := range s.plan.viewLayout(0).shape.Columns {
		have := stored.Columns[stored.Index(column.Name)].Type
		if wider, ok := schema.Promote(have, column.Type); !ok || !wider.Equal(have) || isText(have) && !isText(column.Type) && column.Type.Kind != schema.Unknown {
			return lakefmt.Errorf(lakefmt.ErrConflict, "column %s was %s and is now %s: drop the view and create it again", column.Name, have, column.Type)
		}
	}
	return nil
}

func isText(t schema.Type) bool { return t.Kind == schema.String }

func holdName(def *catalog.Materialized) string { return "view " + def.Name + " " + def.ID }

func (s *step) lacksHold(input string) bool {
	_, held := s.tables[input].Held(holdName(s.Def))
	return !held
}

// hold keeps a table's changes after a commit from the cleaner, and from an erasure.
func (s *step) hold(ctx context.Context, name string, after lakefmt.Instant) error {
	table, err := s.Lake.Table(name)
	if err == nil {
		err = table.Hold(ctx, holdName(s.Def), after)
	}
	if err != nil {
		return err
	}
	// A Drop may have released the hold just before this set it again.
	if _, err = openView(ctx, s.Lake, s.Def); errors.Is(err, errGone) {
		return errors.Join(err, release(ctx, s.Lake, s.Def, name))
	}
	return err
}

func release(ctx context.Context, l *lake.Lake, def *catalog.Materialized, name string) error {
	table, err := l.Table(name)
	if err == nil {
		err = table.Hold(ctx, holdName(def), lakefmt.Latest)
	}
	if errors.Is(err, lakefmt.ErrNoTable) {
		return nil
	}
	return err
}
