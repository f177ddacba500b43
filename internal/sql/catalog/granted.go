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
	return &Catalog{
		Scans: slices.DeleteFunc(c.Scans, func(s Scan) bool { return !caller.Reads(s.Name) || !caller.Reads(s.Table) }),
		Views: slices.DeleteFunc(c.Views, func(v View) bool { return !caller.Reads(v.Name) }),
		Streams: slices.DeleteFunc(c.Streams, func(s Stream) bool {
			return slices.ContainsFunc(append(slices.Clip(s.Tables), s.Target), func(table string) bool {
				return !caller.Reads(table) || len(caller.Hidden(table)) > 0
			})
		}),
	}
}
