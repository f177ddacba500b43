package write

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi/timeline"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// bootstrap starts Hudi's timeline with an empty commit: with none completed, a reader
// would fail, or take the first commit's files for archived ones while they are being written.
func (a *attempt) bootstrap(ctx context.Context, draft *resolve.Draft) error {
	entry := &state.Entry{Config: draft.Entry.Config, Schema: draft.Entry.Schema, Write: &state.Write{}}
	entry.Write.Operation = "INSERT"
	err := a.claimFolder(ctx, entry)
	if err == nil {
		err = a.append(ctx, entry, nil)
	}
	switch {
	case err == nil:
		return again(a.table.Publish(ctx, entry.Version, nil))
	case errors.Is(err, journal.ErrRace):
		return again(a.table.Await(ctx, a.head.Version))
	}
	return err
}

// claimFolder comes before an attempt's first write. It proves the store, and makes a first entry create the table.
func (a *attempt) claimFolder(ctx context.Context, entry *state.Entry) error {
	if a.head.Version > 0 {
		return a.table.Prove(ctx)
	}
	switch _, err := a.table.Blobs.Stat(ctx, timeline.PropertiesKey); {
	case errors.Is(err, storage.ErrNotFound):
		entry.Create = &state.Identity{Name: a.table.Name, ID: a.table.Random()}
		return a.table.Prove(ctx)
	case err != nil:
		return blob.ReadFailure(timeline.PropertiesKey, err)
	}
	if err := a.refresh(ctx); err != nil || a.head.Version > 0 {
		return again(err)
	}
	return lakefmt.Errorf(lakefmt.ErrConflict, "the folder of table %q holds a Hudi table that cdclake did not create: choose another table name", a.table.Name)
}
