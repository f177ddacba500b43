package catalog

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/internal/access"
)

// granted removes the definitions that the caller of ctx may not see. Scans and views go by their names, as tables do.
// A stream's statement and errors may show any column that it reads, so it takes the right to read them all.
func (c *Catalog) granted(ctx context.Context) *Catalog {
	caller := access.From(ctx)
	if c == nil || !caller.Restricted() {
		return c
	}
	partial := func(table string) bool { return !caller.Reads(table) || len(caller.Hidden(table)) > 0 }
	own := &Catalog{
		Scans:        slices.DeleteFunc(c.Scans, func(s Scan) bool { return !caller.Reads(s.Name) || !caller.Reads(s.Table) }),
		Views:        slices.DeleteFunc(c.Views, func(v View) bool { return !caller.Reads(v.Name) }),
		Streams:      slices.DeleteFunc(c.Streams, func(s Stream) bool { return partial(s.Target) || slices.ContainsFunc(s.Tables, partial) }),
		Materialized: slices.DeleteFunc(c.Materialized, func(m Materialized) bool { return !caller.Reads(m.Name) }),
	}
	for i := range own.Materialized {
		// The definition stays, so that its table is still known as a view's.
		if m := &own.Materialized[i]; len(caller.Hidden(m.Name)) > 0 || slices.ContainsFunc(m.Inputs, partial) {
			m.SQL, m.Why = "", ""
		}
	}
	return own
}

// Withheld reports a view whose query the caller may not see.
func (m *Materialized) Withheld() bool { return m.SQL == "" }
