package catalog

import (
	"slices"
	"strings"
)

// View is a name for a query.
type View struct {
	Name string `json:"name"`
	// Columns renames the query's first columns.
	Columns []string `json:"columns,omitempty"`
	SQL     string   `json:"sql"`
	// Reads lists the scans and views that the query names.
	Reads []string `json:"reads,omitempty"`
	// Tables lists the tables that it read when it was made, also through those.
	Tables []string `json:"tables,omitempty"`
}

// View returns the view of that name, or nil.
func (c *Catalog) View(name string) *View {
	if i := slices.IndexFunc(c.Views, func(v View) bool { return strings.EqualFold(v.Name, name) }); i >= 0 {
		return &c.Views[i]
	}
	return nil
}

// PutView fails with ErrConflict if the name is taken and may not be replaced, if something that the view reads has gone, or if it would read itself.
func (c *Catalog) PutView(view View, replace bool) error {
	old := c.View(view.Name)
	switch {
	case c.Scan(view.Name) != nil || old != nil && !replace:
		return conflict("the name %s is taken: drop what has it, or choose another", view.Name)
	case slices.ContainsFunc(view.Reads, func(name string) bool { return c.Scan(name) == nil && c.View(name) == nil }):
		return conflict("a scan or view that %s reads was dropped meanwhile: create it again", view.Name)
	case c.leadsTo(view.Reads, view.Name, map[string]bool{}):
		return conflict("view %s would read itself: give the new one another name", view.Name)
	case old == nil:
		c.Views = append(c.Views, view)
		return nil
	}
	// The order of the streams follows from the tables that they read when they were made.
	if err := c.checkNoStreamReads(old.Name); err != nil {
		return err
	}
	view.Name = old.Name
	*old = view
	return nil
}

func (c *Catalog) leadsTo(names []string, goal string, seen map[string]bool) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if seen[name] {
			return false
		}
		seen[name] = true
		view := c.View(name)
		return strings.EqualFold(name, goal) || view != nil && c.leadsTo(view.Reads, goal, seen)
	})
}

// DropView fails with ErrConflict while a stream or another view reads the view.
func (c *Catalog) DropView(name string) error {
	if err := c.checkNoStreamReads(name); err != nil {
		return err
	}
	if err := c.checkNoViewReads("view", name); err != nil {
		return err
	}
	c.Views = slices.DeleteFunc(c.Views, func(v View) bool { return v.Name == name })
	return nil
}

func (c *Catalog) checkNoStreamReads(view string) error {
	for _, s := range c.Streams {
		if slices.Contains(s.Views, view) {
			return conflict("stream %s reads view %s: drop the stream first", s.Name, view)
		}
	}
	for _, m := range c.Materialized {
		if slices.Contains(m.Views, view) {
			return conflict("materialized view %s reads view %s: drop that first", m.Name, view)
		}
	}
	return nil
}

func (c *Catalog) checkNoViewReads(kind, name string) error {
	for _, v := range c.Views {
		if slices.Contains(v.Reads, name) {
			return conflict("view %s reads %s %s: drop or replace that view first", v.Name, kind, name)
		}
	}
	return nil
}
