package matview

import (
	"context"
	"time"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Lags measures every view.
func Lags(ctx context.Context, l *lake.Lake, c *catalog.Catalog, now time.Time) (lags []status.Lag) {
	for i := range c.Materialized {
		lags = append(lags, Lag(ctx, l, &c.Materialized[i], now))
	}
	return lags
}

// Lag counts the changes of its inputs that a view does not show yet. It needs no DuckDB and writes nothing.
// What keeps it from being measured is its Error.
func Lag(ctx context.Context, l *lake.Lake, def *catalog.Materialized, now time.Time) status.Lag {
	lag := status.Lag{Kind: status.ViewLag, Name: def.Name, Table: def.Name}
	if err := measure(ctx, l, def, now, &lag); err != nil {
		lag.Error = err.Error()
	}
	return lag
}

func measure(ctx context.Context, l *lake.Lake, def *catalog.Materialized, now time.Time, lag *status.Lag) error {
	view, err := openView(ctx, l, def)
	if err != nil {
		return err
	}
	c := view.Control
	lag.Error = c.Error
	unread := func(since lakefmt.Instant, changes int64) {
		if changes > 0 {
			lag.Records += changes
			lag.Seconds = max(lag.Seconds, float64(now.Sub(since.Time()).Milliseconds())/1000)
		}
	}
	for _, name := range def.Inputs {
		input, err := open(ctx, l, name)
		if err != nil {
			return err
		}
		switch {
		case !c.Filled:
			unread(lakefmt.InstantAt(def.Created), max(input.Status().Rows, 1))
			continue
		case c.Began != 0:
			unread(c.Began, max(input.Status().Rows, 1))
			continue
		}
		for entry, err := range input.Timeline(ctx, c.Applied[name]) {
			if err != nil {
				return err
			}
			unread(entry.Instant, entry.Total())
		}
	}
	return nil
}
