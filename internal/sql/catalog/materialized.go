package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Materialized is a query whose answer is kept in the table of the same name.
type Materialized struct {
	Name string `json:"name"`
	// ID distinguishes it from a dropped one of the same name.
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// Columns renames the query's first columns.
	Columns []string `json:"columns,omitempty"`
	SQL     string   `json:"sql"`
	// Inputs lists the tables that it reads, materialized views among them, and Views the plain views through which it does.
	Inputs []string `json:"inputs"`
	Views  []string `json:"views,omitempty"`
	// State lists its intermediate tables, which hold values of its inputs. Some may not exist yet.
	State []string `json:"state,omitempty"`
	// Dropped lists, as table.column, the columns that its inputs had lost before it was made.
	Dropped []string `json:"dropped,omitempty"`
	// Incremental is false if each change has it recomputed. Why names its steps, or what has it recomputed.
	Incremental bool   `json:"incremental,omitempty"`
	Why         string `json:"why"`
}

// StateTable names one of the view's intermediate tables. A part is a letter and a number.
func (m *Materialized) StateTable(part string) string {
	return fmt.Sprintf("_view_%s_%s_%s", m.Name, m.ID, part)
}

var stateTable = regexp.MustCompile(`^_view_(.+)_[A-Z2-7]{8}_[a-z][0-9]+$`)

// ViewOfState returns the name of the materialized view that has an intermediate table, or "" for any other table.
func ViewOfState(table string) string {
	if match := stateTable.FindStringSubmatch(table); match != nil {
		return match[1]
	}
	return ""
}

// MaterializedView returns the one of that name, or nil.
func (c *Catalog) MaterializedView(name string) *Materialized {
	if i := slices.IndexFunc(c.Materialized, func(m Materialized) bool { return strings.EqualFold(m.Name, name) }); i >= 0 {
		return &c.Materialized[i]
	}
	return nil
}

// AddMaterialized fails with ErrConflict if the name is taken, or a view that it reads has gone.
func (c *Catalog) AddMaterialized(m Materialized) error {
	switch {
	case c.MaterializedView(m.Name) != nil || c.View(m.Name) != nil || c.Scan(m.Name) != nil:
		return conflict("the name %s is taken: drop what has it, or choose another", m.Name)
	case slices.ContainsFunc(m.Views, func(name string) bool { return c.View(name) == nil }):
		return conflict("a view that %s reads was dropped meanwhile: create it again", m.Name)
	}
	c.Materialized = append(c.Materialized, m)
	_, err := c.order()
	return err
}

// CheckUnread fails with ErrConflict while a stream or a view reads a materialized view.
func (c *Catalog) CheckUnread(name string) error {
	for _, m := range c.Materialized {
		if slices.Contains(m.Inputs, name) {
			return conflict("materialized view %s reads %s: drop that first", m.Name, name)
		}
	}
	for _, s := range c.Streams {
		if slices.Contains(s.Tables, name) {
			return conflict("stream %s reads %s: drop the stream first", s.Name, name)
		}
	}
	for _, v := range c.Views {
		if slices.Contains(v.Tables, name) {
			return conflict("view %s reads %s: drop or replace that view first", v.Name, name)
		}
	}
	return nil
}

// DropMaterialized removes the one with that ID, if it is there.
func (c *Catalog) DropMaterialized(id string) {
	c.Materialized = slices.DeleteFunc(c.Materialized, func(m Materialized) bool { return m.ID == id })
}

// Upkeep says in a word how the view is kept.
func (m *Materialized) Upkeep() string {
	if m.Incremental {
		return "incremental"
	}
	return "recomputed"
}
