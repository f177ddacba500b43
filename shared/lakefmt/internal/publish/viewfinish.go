package publish

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
)

// Finish publishes the versions that are decided, and restores their hints. Unlike Publish, it never writes an entry.
func (v *Views) Finish(ctx context.Context) error {
	ctx, leave := v.table.Account.Enter(ctx, account.Tending)
	defer leave()
	failures := map[lakefmt.Format]error{}
	v.probe(ctx)
	v.finish(ctx, failures)
	if err := errors.Join(failures[lakefmt.Iceberg], failures[lakefmt.Delta]); err != nil {
		return err
	}
	return v.RestoreHints(ctx, v.table.Journal.Known())
}

// Probe tells the journal of all that the store shows to be published. Unlike Observe, it takes a sealed table too.
func (p *Publisher) Probe(ctx context.Context) error {
	_, err := p.probe(ctx, p.table.Journal.Known().Version)
	p.Views.probe(ctx)
	return err
}
