package lake

import (
	"context"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/cache"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/hudi"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/resolve/evolve"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/verify"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/write"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Table is safe for concurrent use. Every method fails with ErrNoTable
// if the table does not exist, except a Write that brings its Config.
type Table struct {
	table     *table.Table
	publisher *publish.Publisher
	services  *upkeep.Services
	writer    *write.Writer

	// The lake's mutex guards the rest: the handle's size in the account, as of an entry.
	lake      *Lake
	counted   int64
	countedAt uint64
}

// openTable is the one place that joins the engine to a table format.
func openTable(r *table.Replica, name string, folder storage.Store, clock *upkeep.StoreClock) *Table {
	format := hudi.Format{Store: folder}
	t := &Table{table: table.Open(r, name, folder, format.PublishedAfter)}
	t.publisher = publish.New(t.table, format)
	t.joinViews()
	t.services = upkeep.New(t.table, t.publisher, clock)
	t.services.Rebuilt = evolve.Rebuilt
	t.writer = write.New(t.table, t.publisher, t.services)
	return t
}

// Name returns the table's name.
func (t *Table) Name() string { return t.table.Name }

// Describe returns copies of the settings and schema. They may be a
// lease old, so a warm replica pays no request: Write checks against the present.
func (t *Table) Describe(ctx context.Context) (*lakefmt.Config, *schema.Schema, error) {
	if t.checkWrite(ctx) != nil {
		if err := t.checkWhole(ctx, "its settings"); err != nil {
			return nil, nil, err
		}
	}
	head, _, err := t.table.Journal.Recent(ctx)
	if head, err = t.table.Existing(head, err); err != nil {
		return nil, nil, t.table.Explain(ctx, err)
	}
	return head.Config.Clone(), head.Schema().Clone(), nil
}

// Write commits a batch and returns once every reader sees it, or with PublishLater every reader of
// cdclake's own. Concurrent calls share a commit.
// The first Write of a process proves that the store honours conditional writes.
// The batch's bytes may be reused once it returns.
func (t *Table) Write(ctx context.Context, batch *lakefmt.Batch) (lakefmt.Result, error) {
	if err := t.checkWrite(ctx); err != nil {
		return lakefmt.Result{}, err
	}
	if batch == nil {
		return lakefmt.Result{}, lakefmt.Errorf(lakefmt.ErrInvalid, "the batch is nil: pass one, which may be empty")
	}
	defer t.lake.keep(t)
	result, err := t.writer.Write(ctx, batch)
	if err != nil {
		return lakefmt.Result{}, t.table.Explain(ctx, err)
	}
	t.followWrite(ctx)
	return result, nil
}

// Configure replaces the settings of an existing table, shorter retentions included,
// and says what the cleaner would then remove. A dry run changes nothing.
// If it shortens the interval of publishing, or adds a format, it publishes the commits that were waiting.
func (t *Table) Configure(ctx context.Context, config *lakefmt.Config, dryRun bool) (expiry lakefmt.Expiry, _ error) {
	if err := t.checkWrite(ctx); err != nil {
		return expiry, err
	}
	var sooner bool
	err := t.commit(ctx, func(head *state.State) (state.Body, error) {
		next, err := resolve.Successor(head, config)
		if err == nil {
			err = resolve.CheckClusterBy(head, next)
		}
		if err == nil {
			expiry, err = upkeep.Expiry(ctx, t.table.History(head), next, t.table.Now())
		}
		if err != nil || dryRun || resolve.SameConfig(next, head.Config) {
			return nil, err
		}
		was, is := head.Config.Publish, next.Publish
		sooner = is.Interval() < was.Interval() || is.HasDeltaFeed() != was.HasDeltaFeed() ||
			slices.ContainsFunc(is.Formats, func(f lakefmt.Format) bool { return !slices.Contains(was.Formats, f) })
		if was, is := head.Config.Retain, next.Retain; is.Changes < was.Changes || is.Snapshots < was.Snapshots {
			detail := fmt.Sprintf("changes: %s to %s; snapshots: %s to %s", was.Changes, is.Changes, was.Snapshots, is.Snapshots)
			return state.Audited{Body: &state.Ingest{Config: next}, Audit: lakefmt.Audit{Operation: "shorten-retention", Detail: detail}}, nil
		}
		return &state.Ingest{Config: next}, nil
	})
	if err == nil && sooner {
		_, err = t.Publish(ctx)
	}
	return expiry, err
}

// MaxHold is the longest that a hold keeps changes beyond the table's retention.
const MaxHold = upkeep.MaxHold

// Hold makes the cleaner keep the changes after an instant for a named reader.
// Latest releases the hold. Each call that changes a hold is a journal entry.
func (t *Table) Hold(ctx context.Context, name string, after lakefmt.Instant) error {
	if err := t.checkRead(ctx); err != nil {
		return err
	}
	return t.commit(ctx, func(head *state.State) (state.Body, error) {
		switch held, exists := head.Holds[name]; {
		case after == lakefmt.Latest && !exists, exists && held == after:
			return nil, nil
		case after == lakefmt.Latest:
			return state.Holds{name: nil}, nil
		}
		return state.Holds{name: &after}, nil
	})
}

func (t *Table) commit(ctx context.Context, build func(head *state.State) (state.Body, error)) error {
	entry, err := t.table.Append(ctx, build)
	if entry != nil && err == nil {
		t.services.Tidy(ctx, entry.Version)
	}
	return t.table.Explain(ctx, err)
}

// Publish makes every commit visible in every format now. It returns how many commits that took in.
func (t *Table) Publish(ctx context.Context) (commits int, _ error) {
	if err := t.checkWrite(ctx); err != nil {
		return 0, err
	}
	head, err := t.publisher.Observe(ctx)
	if err == nil {
		err = t.table.Journal.Install(ctx, head)
	}
	if err == nil {
		err = t.publisher.Through(ctx, head.Version)
	}
	views := t.publisher.Views
	if err == nil && views.Due(t.table.Journal.Known(), views.LackingOrMoved) {
		err = views.Publish(ctx, views.LackingOrMoved)
	}
	if err == nil {
		err = views.RestoreHints(ctx, t.table.Journal.Known())
	}
	if err != nil {
		return 0, t.table.Explain(ctx, err)
	}
	commits = head.Backlog().Writes
	for _, status := range views.Status(head) {
		commits = max(commits, status.Behind)
	}
	return commits, nil
}

// Compact runs the compactor's tasks on the table.
func (t *Table) Compact(ctx context.Context, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	if err := t.checkWrite(ctx); err != nil {
		return lakefmt.Report{}, err
	}
	report, err := t.services.Compact(ctx, opts, t.writer)
	return t.finishLife(ctx, opts, report, t.table.Explain(ctx, err))
}

// Clean runs the cleaner's tasks on the table. A boundary holds as soon as it is
// committed; the files behind it go in a run at least four leases later.
func (t *Table) Clean(ctx context.Context, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	if err := t.checkWrite(ctx); err != nil {
		return lakefmt.Report{}, err
	}
	report, err := t.services.Clean(ctx, opts)
	return report, t.table.Explain(ctx, err)
}

// Verify reads the whole table and checks its parts against each other.
// Damage is in the verdict; an error means that the check could not run.
func (t *Table) Verify(ctx context.Context) (lakefmt.Verdict, error) {
	if err := t.checkWhole(ctx, "a verdict"); err != nil {
		return lakefmt.Verdict{}, err
	}
	cold := *t.table.Replica
	cold.Caches = blob.Caches{Objects: cache.NewObjects(nil, cold.Memory/16), Sections: cache.NewObjects(nil, 0)}
	reopened := openTable(&cold, t.Name(), t.table.Blobs.Store, &upkeep.StoreClock{})
	return verify.Table(ctx, reopened.table, reopened.publisher)
}

// View returns the table as of its newest commit. It writes nothing.
func (t *Table) View(ctx context.Context) (*View, error) {
	if err := t.checkRead(ctx); err != nil {
		return nil, err
	}
	head, err := t.publisher.Observe(ctx)
	if err == nil {
		_, err = t.table.Existing(head.Visible(), nil)
	}
	if err != nil {
		return nil, t.table.Explain(ctx, err)
	}
	whole := View{reader: read.Reader{Table: t.table, State: head.Visible()}, head: head, views: t.publisher.Views}
	return whole.For(ctx)
}
