//go:build sql

package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/internal/host/app"
	"github.com/cdclake/cdclake/internal/sql"
	"github.com/cdclake/cdclake/internal/sql/catalog"
)

// catchUp runs the streams and the views. It fails if one that writes some tables has stopped.
func catchUp(ctx context.Context, a *app.App, definitions *catalog.Catalog, tables []string) error {
	run, err := sql.New(a).RunStreams(ctx, nil)
	for _, p := range run {
		target := p.Stream
		if stream := definitions.Stream(p.Stream); stream != nil {
			target = stream.Target
		}
		if err == nil && p.Err != nil && slices.Contains(tables, target) {
			err = fmt.Errorf("%s must take the changes first, and has stopped, so mend it or drop it: %w", p.Stream, p.Err)
		}
	}
	return err
}
