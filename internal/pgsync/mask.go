package pgsync

import (
	"github.com/cdclake/cdclake/internal/source/postgres"
	"github.com/cdclake/cdclake/shared/lakefmt"
)

// checkRenames returns an ErrConflict if a masked column has a new name that the masks do not mention. old may be nil.
func checkRenames(masks lakefmt.Masks, old, now *postgres.Table) error {
	if old == nil || old.OID != now.OID {
		return nil
	}
	for _, column := range now.Columns {
		if was := old.Column(column.Number); was != nil && masks.Of(was.Name).Hides() && masks.Of(column.Name) == "" {
			return lakefmt.Errorf(lakefmt.ErrConflict, "its masked column %q was renamed to %q: in the setting mask, give that a mask too, and start the sync again", was.Name, column.Name)
		}
	}
	return nil
}

// copyKey returns the key by which a table is copied in ranges. A hashed key cannot be looked up in the source,
// and a range's end would store a clear one in the mark. So such a table is copied at once, like one with no key.
func copyKey(config *lakefmt.Config) []string {
	if config.HashesKey() {
		return nil
	}
	return config.Key
}
