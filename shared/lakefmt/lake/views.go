package lake

import (
	"context"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/delta"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/iceberg"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
)

// viewFormats holds the formats that are published beside Hudi.
var viewFormats = map[lakefmt.Format]view.Format{lakefmt.Iceberg: iceberg.Format{}, lakefmt.Delta: delta.Format{}}

func (t *Table) joinViews() {
	t.publisher.Views.Formats = viewFormats
	t.publisher.Views.Changes = func(ctx context.Context, s *state.State, q lakefmt.ChangeQuery) iter.Seq2[*lakefmt.Change, error] {
		return read.Reader{Table: t.table, State: s}.Changes(ctx, q)
	}
}

// followWrite leaves the views to the background, unless the table publishes everything at once.
// The commit stands whatever happens here.
func (t *Table) followWrite(ctx context.Context) {
	head, views := t.table.Journal.Known(), t.publisher.Views
	if head.Version > 0 && head.Config.Publish.Interval() == 0 && views.Due(head, publish.Lacking) {
		// On the request's own share, this could wait for the memory of requests that wait for their turn to publish.
		ctx, leave := t.table.Account.Enter(ctx, account.Committing)
		defer leave()
		t.table.Warn(ctx, "a commit is stored, and could not be published as Iceberg or Delta: this is tried again", views.Publish(ctx, publish.Lacking))
	}
	views.Owe(head.Version)
}
