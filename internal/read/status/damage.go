package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// filesToSample is how many of each table's files a report looks for in the store. Each costs a request.
func filesToSample(tables int, scrape bool) int {
	const inAll = 32
	if scrape {
		return 0
	}
	return max(inAll/max(tables, 1), 1)
}

// damageWarnings has one warning if a file is known to be missing or damaged.
func damageWarnings(ctx context.Context, name string, view *lake.View, sample int) ([]Warning, error) {
	switch err := view.Damage(ctx, sample); {
	case errors.Is(err, lakefmt.ErrCorrupt):
		return []Warning{{Code: "damaged", Message: fmt.Sprintf("Part of table %s cannot be read: %v.", name, err)}}, nil
	case errors.Is(err, lakefmt.ErrRetry) && ctx.Err() == nil:
		return nil, nil // a table service has replaced the file since the view was taken
	default:
		return nil, err
	}
}

// MarshalJSON leaves out the figures of a table that could not be measured, so that none is taken for a zero.
func (t Table) MarshalJSON() ([]byte, error) {
	if t.Version == 0 {
		return json.Marshal(map[string]any{"table": t.Table, "healthy": t.Healthy, "warnings": t.Warnings})
	}
	type measured Table
	return json.Marshal(measured(t))
}
