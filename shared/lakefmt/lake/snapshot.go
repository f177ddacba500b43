package lake

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// FinishSnapshots removes the rows that a repeated snapshot did not have, as ordinary deletes, and reports on
// each such snapshot. It leaves one with an obstacle or a doubt as it is. A large removal takes several
// commits, and a second call carries on after one that failed. Writers may go on meanwhile.
func (t *Table) FinishSnapshots(ctx context.Context, opts lakefmt.FinishOptions) ([]lakefmt.RepeatedSnapshot, error) {
	if err := t.checkWrite(ctx); err != nil {
		return nil, err
	}
	head, err := t.table.Existing(t.table.Journal.Refresh(ctx))
	if err != nil {
		return nil, t.table.Explain(ctx, err)
	}
	reports, err := t.writer.FinishSnapshots(ctx, head, opts)
	return reports, t.table.Explain(ctx, err)
}
