package read

import (
	"cmp"
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// A reader needs a few row groups or frames, whatever it reads, and a few copies of a row.
const (
	workingSet = 4 << 20
	rowCopies  = 4
)

// admit waits for the memory without which a query cannot go on, so that it need not wait again while it streams.
// Stalled readers soon let go, but slow ones may not, so it waits only for a third of a lease.
func (r Reader) admit(ctx context.Context) (_ context.Context, leave func(), _ error) {
	var total, row int64
	for _, g := range r.State.Groups {
		total += g.Current().Bytes()
		if g.Rows > 0 {
			row = max(row, g.Bytes/g.Rows)
		}
	}
	ctx, leave = r.Table.Account.Enter(ctx, account.Reading)
	share := account.From(ctx)
	patient, cancel := context.WithTimeout(ctx, r.Table.Lease/3)
	defer cancel()
	if share.Reserve(patient, min(workingSet, share.Window(), rowCopies*total)+rowCopies*row) != nil {
		leave()
		return nil, nil, cmp.Or(ctx.Err(), lakefmt.Errorf(lakefmt.ErrRetry, "other readers fill the memory: ask again, add replicas, or raise LAKE_MEMORY"))
	}
	return ctx, leave, nil
}
