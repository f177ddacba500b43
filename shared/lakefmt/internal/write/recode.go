package write

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// beginRecoding commits a draft's schema without its rows, which follow once every file has that schema.
func (a *attempt) beginRecoding(ctx context.Context, draft *resolve.Draft) error {
	in := &draft.Ingest
	ingest := &state.Ingest{Config: in.Config, Schema: in.Schema, Notices: in.Notices, Recode: true}
	err := a.claimFolder(ctx, ingest)
	if err == nil {
		err = a.append(ctx, &state.Entry{Body: ingest}, nil)
	}
	if err != nil && !errors.Is(err, journal.ErrRace) {
		return err
	}
	return again(a.refresh(ctx))
}

// finishRecoding joins in the compaction that all writes wait for. The files of one that runs out of time are kept.
func (a *attempt) finishRecoding(ctx context.Context) error {
	// The caller's own share could wait for the requests behind it, which wait for this one's turn to end.
	ctx, leave := a.table.Account.Enter(ctx, account.Committing)
	defer leave()
	if err := a.services.Recode(ctx); err != nil {
		return err
	}
	return again(a.refresh(ctx))
}
