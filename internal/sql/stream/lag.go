package stream

import (
	"context"
	"slices"
	"time"

	"github.com/cdclake/cdclake/internal/read/status"
	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/internal/sql/matview"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Lags measures every stream, in dependency order, and then every materialized view. It needs no DuckDB and writes nothing.
func Lags(l *lake.Lake, definitions *catalog.Reader, now func() time.Time) status.LagSource {
	return func(ctx context.Context) ([]status.Lag, error) {
		c, err := definitions.Load(ctx)
		if err != nil {
			return nil, err
		}
		lags := make([]status.Lag, len(c.Streams))
		for i := range c.Streams {
			lags[i] = Lag(ctx, l, &c.Streams[i], now())
		}
		return slices.Concat(lags, matview.Lags(ctx, l, c, now())), ctx.Err()
	}
}

// Lag measures one stream. What keeps it from being measured is its Error.
func Lag(ctx context.Context, l *lake.Lake, def *catalog.Stream, now time.Time) status.Lag {
	lag := status.Lag{Kind: status.StreamLag, Name: def.Name, Table: def.Target}
	s, err := Load(ctx, l, def)
	if err == nil {
		lag.Error = s.cursor().Error
		err = s.measure(ctx, &lag, now)
	}
	if err != nil {
		lag.Error = err.Error()
	}
	return lag
}

func (s *State) measure(ctx context.Context, lag *status.Lag, now time.Time) error {
	at := s.cursor()
	unread := func(instant lakefmt.Instant, changes int64) {
		if changes > 0 {
			lag.Records += changes
			lag.Seconds = max(lag.Seconds, float64(now.Sub(instant.Time()).Milliseconds())/1000)
		}
	}
	if at.Snapshot != nil {
		unread(lakefmt.InstantAt(s.def.Created), at.Snapshot.Rows-at.Snapshot.Done)
	}
	for entry, err := range s.Source.Timeline(ctx, at.After) {
		if err != nil {
			return err
		}
		if entry.Instant == at.Inside.Instant {
			unread(entry.Instant, entry.Total()-at.Inside.Seq)
		} else {
			unread(entry.Instant, entry.Total())
		}
	}
	return nil
}
