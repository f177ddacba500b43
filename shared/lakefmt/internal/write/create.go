package write

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// bootstrap starts the published timeline with an empty commit: with none completed, a reader
// would fail, or take the first commit's files for archived ones while they are being written.
func (a *attempt) bootstrap(ctx context.Context, draft *resolve.Draft) error {
	ingest := &state.Ingest{Config: draft.Ingest.Config, Schema: draft.Ingest.Schema, Notices: draft.Ingest.Notices, Write: &state.Write{}}
	ingest.Write.Operation = "INSERT"
	entry := &state.Entry{Body: ingest}
	err := a.claimFolder(ctx, ingest)
	if err == nil {
		err = a.append(ctx, entry, nil)
	}
	if err == nil {
		err = a.publisher.Finish(ctx, entry.Version, nil)
	}
	if err == nil || errors.Is(err, journal.ErrRace) {
		return errAgain
	}
	return err
}

// claimFolder comes before an attempt's first write. It proves the store, and makes a first entry create the table.
func (a *attempt) claimFolder(ctx context.Context, ingest *state.Ingest) error {
	if a.head.Version > 0 {
		return a.table.Prove(ctx)
	}
	occupied, err := a.publisher.Format.Occupied(ctx)
	if err != nil {
		return err
	}
	if !occupied {
		ingest.Create = &state.Identity{Name: a.table.Name, ID: a.table.Random()}
		return a.table.Prove(ctx)
	}
	if err := a.refresh(ctx); err != nil || a.head.Version > 0 {
		return again(err)
	}
	return lakefmt.Errorf(lakefmt.ErrConflict, "the folder of table %q holds a Hudi table that cdclake did not create: choose another table name", a.table.Name)
}
