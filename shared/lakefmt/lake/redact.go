package lake

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/mask"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/redact"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// Erase deletes rows, and begins to remove them and all their history from every stored object. It returns
// once the deletes are committed. Redact or the compactor does the rest, which takes at least four leases.
// A replay of the keys' old events is dropped for good. A later event is stored, and is not erased.
func (t *Table) Erase(ctx context.Context, erasure lakefmt.Erasure) (lakefmt.Receipt, error) {
	if err := t.checkWrite(ctx); err != nil {
		return lakefmt.Receipt{}, err
	}
	receipt, err := t.services.Erase(ctx, erasure, t.writer)
	return receipt, t.table.Explain(ctx, err)
}

// MaskHistory begins to apply the table's masks to all that it has stored. Redact or the compactor carries that out.
// The present rows are masked by ordinary updates.
func (t *Table) MaskHistory(ctx context.Context) (lakefmt.Receipt, error) {
	if err := t.checkWrite(ctx); err != nil {
		return lakefmt.Receipt{}, err
	}
	receipt, err := t.services.MaskHistory(ctx)
	return receipt, t.table.Explain(ctx, err)
}

// Redact takes the erasures and the masking of history as far as they can go now. The report's Idle says what each waits for.
func (t *Table) Redact(ctx context.Context, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	if err := t.checkWrite(ctx); err != nil {
		return lakefmt.Report{}, err
	}
	report, err := t.services.Redact(ctx, opts, t.writer)
	return report, t.table.Explain(ctx, err)
}

// CountErased checks an erasure, and counts the present rows that it would delete, and the keys that the table does not know.
func (v *View) CountErased(ctx context.Context, erasure lakefmt.Erasure) (rows, unknown int, _ error) {
	t := v.reader.Table
	list, err := redact.List(v.head, erasure, t.Masks())
	if err != nil {
		return 0, 0, err
	}
	keys := make([][]byte, len(list))
	for i := range list {
		keys[i] = list[i].Record
	}
	items, err := index.Find(ctx, t.Blobs, v.head.Runs, keys)
	for _, item := range items {
		if v.head.Holder(item.Group, item.Key) != nil {
			rows++
		} else if item.Touched == 0 {
			unknown++
		}
	}
	return rows, unknown, t.Explain(ctx, err)
}

// Receipts lists the redactions that are under way, and the last 100 that are finished, oldest first.
func (v *View) Receipts() []lakefmt.Receipt {
	receipts := []lakefmt.Receipt{}
	for _, r := range v.head.Redactions {
		receipts = append(receipts, r.Receipt)
	}
	return receipts
}

// AwaitsHold reports whether a redaction waits for a hold that could move up to an instant.
func (v *View) AwaitsHold(name string, upTo lakefmt.Instant) bool {
	held, exists := v.head.Holds[name]
	return exists && held < upTo && slices.ContainsFunc(v.head.Redactions, func(r state.Redaction) bool { return r.Awaits(name, held) })
}

// Erasures lists those that wait for the table's holds. Until those move, the feed still has all of their keys' history.
func (v *View) Erasures(ctx context.Context) (all []lakefmt.PendingErasure, _ error) {
	for _, r := range v.head.Redacting() {
		if r.Keys == 0 || r.Stage != lakefmt.Compacting {
			continue
		}
		rule, err := redact.Load(ctx, v.reader.Table.Blobs, v.head, r, mask.Options{})
		if err != nil {
			return nil, v.reader.Table.Explain(ctx, err)
		}
		pending := lakefmt.PendingErasure{ID: r.ID}
		for _, key := range rule.Keys {
			pending.RecordKeys = append(pending.RecordKeys, key.Record)
		}
		all = append(all, pending)
	}
	return all, nil
}
