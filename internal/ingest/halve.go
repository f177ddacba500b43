package ingest

import (
	"context"
	"errors"
	"fmt"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
)

// writeInHalves commits a batch in as many parts as its table demands.
//
// A first half keeps its batch's idempotency key, under another digest. So a repeat finds the key reused,
// and is cut in the same places until it meets the part that was committed, though it might fit by then.
func writeInHalves(ctx context.Context, table *lake.Table, batch *lakefmt.Batch) (lakefmt.Result, error) {
	result, err := table.Write(ctx, batch)
	half := len(batch.Events) / 2
	if half == 0 || !errors.Is(err, lakefmt.ErrTooLarge) && !errors.Is(err, lakefmt.ErrKeyReused) {
		return result, err
	}
	first, second := *batch, *batch
	first.Events, first.Digest = batch.Events[:half], batch.Digest+1
	second.Events, second.Bad, second.Notices = batch.Events[half:], nil, nil
	if batch.IdempotencyKey != "" {
		second.IdempotencyKey = fmt.Sprintf("%s+%d", batch.IdempotencyKey, half)
	}
	if result, err = writeInHalves(ctx, table, &first); err != nil {
		return result, err
	}
	rest, err := writeInHalves(ctx, table, &second)
	result.Merge(rest)
	return result, err
}
