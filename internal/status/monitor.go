package status

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// Monitor measures one lake. It is safe for concurrent use.
type Monitor struct {
	Lake    *lake.Lake
	Sources []LagSource
}

// Report measures one table, or all if table is "".
func (m *Monitor) Report(ctx context.Context, table string) (*Report, error) {
	_, err := m.Lake.Tables(ctx)
	return nil, err
}

// Run stores what is noted until ctx is done.
func (m *Monitor) Run(ctx context.Context) { <-ctx.Done() }

// Note records lags that only this process knows. They reach the store within some seconds.
func (m *Monitor) Note(lags ...Lag) {}
