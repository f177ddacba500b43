package lake

import (
	"context"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// AwaitName returns once a name whose table was dropped can be used again, and at once for any other.
func (l *Lake) AwaitName(ctx context.Context, name string) error {
	if _, elsewhere := l.elsewhere[name]; elsewhere || !tableName.MatchString(name) {
		return nil
	}
	head, err := l.openFolder(name, l.store).Journal.Refresh(ctx)
	if err != nil || head.Seal == nil || *head.Seal != (state.Seal{}) {
		return err
	}
	defer l.forget(ctx, name)
	d := l.departing(lakefmt.DepartOptions{})
	d.Until, _ = ctx.Deadline()
	free, err := d.Finish(ctx, name)
	if err == nil && !free {
		err = lakefmt.Errorf(lakefmt.ErrRetry, "%s was dropped a moment ago, and its name is free a little over LAKE_LEASE later: try again then", name)
	}
	return err
}
