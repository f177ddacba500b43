package table

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
)

// Explain turns a failure into one that says what to do. A missing object is damage
// only if the table still needs it; otherwise the cleaner overtook a slow caller.
func (t *Table) Explain(ctx context.Context, err error) error {
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, lakefmt.ErrRetry) {
		return lakefmt.Errorf(lakefmt.ErrRetry, "out of time, so try again: %w", err)
	}
	object, missing := blob.Missing(err)
	if !missing {
		t.noteDamage(err)
		return err
	}
	if removed := t.Journal.Confirm(ctx); removed != nil {
		return removed
	}
	head, refreshErr := t.Journal.Refresh(ctx)
	if refreshErr != nil {
		return refreshErr
	}
	if err := head.CheckPresent(); err != nil {
		return err
	}
	if head.Needs()[object] {
		t.noteDamage(err)
		return err
	}
	return lakefmt.Errorf(lakefmt.ErrRetry, "a table service removed %s while this request was reading: try again", object)
}

// Warn logs the failure of work whose caller has had its answer. One that was cancelled is no news, nor one whose table has left.
func (t *Table) Warn(ctx context.Context, what string, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) && t.Journal.Known().Seal == nil {
		t.Log.Warn(what, "table", t.Name, "error", t.Explain(ctx, err))
	}
}
