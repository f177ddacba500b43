package app

import (
	"github.com/cdclake/cdclake/internal/host/settings"
	"github.com/cdclake/cdclake/internal/ingest/tables"
)

// checkGrants holds the named tokens to the tables file. A key that only the table knows is checked at each read.
func checkGrants(s *settings.Settings, set *tables.Set) error {
	exposed := func(table string) []string { return new(set.Config(table, nil)).Exposed() }
	for _, grant := range s.Tokens.Named() {
		if err := grant.CheckHidden(exposed); err != nil {
			return err
		}
	}
	return nil
}
