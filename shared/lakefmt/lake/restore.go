package lake

import (
	"cmp"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// Restore returns the rows to how they were at an instant from [View.Resolve], by ordinary changes to those that differ.
// It takes effect as of its start, so a row that somebody writes while it runs keeps that write.
// It is one commit if that fits the memory. Otherwise it is several, and [Table.Compact] finishes what a failure leaves.
func (t *Table) Restore(ctx context.Context, to lakefmt.Instant, opts lakefmt.RestoreOptions) (lakefmt.Restored, error) {
	if err := cmp.Or(t.checkWrite(ctx), t.checkWhole(ctx, "a restore")); err != nil {
		return lakefmt.Restored{}, err
	}
	defer t.lake.keep(t)
	restored, err := t.writer.Restore(ctx, to, opts)
	if restored.Instant != 0 {
		t.followWrite(ctx)
	}
	return restored, t.table.Explain(ctx, err)
}
