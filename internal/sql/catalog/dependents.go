package catalog

import (
	"slices"
	"strings"
)

// CheckUnused fails with ErrConflict while a stream or a materialized view reads a table, or writes to it.
func (c *Catalog) CheckUnused(table string) error {
	for _, m := range c.Materialized {
		switch {
		case m.Name == table || m.Name == ViewOfState(table):
			return conflict("table %s belongs to materialized view %s: remove that with DROP MATERIALIZED VIEW %[2]s", table, m.Name)
		case slices.Contains(m.Inputs, table):
			return conflict("materialized view %s reads table %s: first run DROP MATERIALIZED VIEW %[1]s", m.Name, table)
		}
	}
	for _, s := range c.Streams {
		switch {
		case s.Target == table:
			return conflict("stream %s writes to table %s: first run DROP STREAM %[1]s", s.Name, table)
		case s.Feed.Table == table || slices.Contains(s.Tables, table):
			return conflict("stream %s reads table %s: first run DROP STREAM %[1]s", s.Name, table)
		}
	}
	return nil
}

// CheckTableName fails with ErrConflict if SQL would take a table's name for something else.
func (c *Catalog) CheckTableName(name string) error {
	if c.Scan(name) != nil || c.View(name) != nil || c.MaterializedView(name) != nil || ViewOfState(name) != "" {
		return conflict("a scan or a view has the name %s: choose another", name)
	}
	return nil
}

// Naming lists the scans and the plain views that name a table. They store nothing, and only fail while it is absent.
func (c *Catalog) Naming(table string) (definitions []string) {
	for _, s := range c.Scans {
		if strings.EqualFold(s.Table, table) {
			definitions = append(definitions, "scan "+s.Name)
		}
	}
	for _, v := range c.Views {
		if slices.Contains(v.Tables, table) {
			definitions = append(definitions, "view "+v.Name)
		}
	}
	return definitions
}

// Targets returns those of some tables that a stream or a materialized view writes to, each after all that it is made from.
func (c *Catalog) Targets(tables []string) (derived []string, _ error) {
	writers, err := c.order()
	for _, writer := range writers {
		for _, table := range tables {
			if ViewOfState(table) == writer.Target {
				derived = append(derived, table)
			}
		}
		// A table with several streams comes after the inputs of the last.
		derived = slices.DeleteFunc(derived, func(table string) bool { return table == writer.Target })
		if slices.Contains(tables, writer.Target) {
			derived = append(derived, writer.Target)
		}
	}
	return derived, err
}
