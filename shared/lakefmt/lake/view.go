package lake

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/read"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/upkeep"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

// View is a table at one moment. It is safe for concurrent use and never moves on.
// One that is kept for minutes may lose files to the cleaner, and then fails with ErrRetry.
type View struct {
	reader read.Reader
	// head is ahead of the reader's state only in a table of format 1.
	head  *state.State
	views *publish.Views
	// shown is set if a [Guard] hides columns.
	shown *projection
	// gaveBeginning means that Resolve has returned Beginning, so a zero query may be a question about that instant.
	gaveBeginning atomic.Bool
}

// Config returns a copy of the settings.
func (v *View) Config() *lakefmt.Config { return v.reader.State.Config.Clone() }

// Schema returns a copy of the schema of every row and image that the view returns, however old.
// It has no columns if the table has had only dead letters or deletes.
func (v *View) Schema() *schema.Schema { return v.shown.schema(v.reader.State.Schema().Clone()) }

// Schemas returns the schema's history, oldest first.
func (v *View) Schemas() []lakefmt.SchemaVersion {
	versions := slices.Clone(v.reader.State.Schemas)
	for i := range versions {
		versions[i].Schema = versions[i].Schema.Clone()
	}
	return v.shown.history(versions)
}

// Instant is the newest commit that changed rows, or Beginning. No later commit can fall at or before it.
func (v *View) Instant() lakefmt.Instant { return v.reader.State.LastWrite }

// ID tells the table from any other, also from an earlier one of the same name.
func (v *View) ID() uint64 { return v.reader.State.Table.ID }

// Predates reports a commit that was made before the table had columns, and so belongs to another table. Beginning belongs to all.
func (v *View) Predates(commit lakefmt.Instant) bool {
	schemas := v.reader.State.Schemas
	return commit != lakefmt.Beginning && len(schemas) > 0 && commit < schemas[0].Instant
}

// Earliest returns the lowest ChangeQuery.After and the lowest RowQuery.AsOf that are accepted.
// Both are Beginning until history is cleaned, or the table is given a new key.
func (v *View) Earliest() (changes, snapshots lakefmt.Instant) {
	return max(v.reader.State.Bounds.Changes, v.reader.State.Rekeyed()), max(v.reader.State.Bounds.Snapshots, v.reader.State.Forgotten())
}

// Resolve returns the newest commit at or before a bound that changed rows, or Beginning.
// A bound in cleaned history comes back as it is, and a query from it fails with a CleanedError.
//
// A query for its result always answers for that instant. So once it has returned Beginning, a zero query of this view selects nothing.
func (v *View) Resolve(ctx context.Context, bound lakefmt.Instant) (lakefmt.Instant, error) {
	if bound >= v.Instant() {
		return v.Instant(), nil
	}
	instant, err := v.reader.Table.History(v.reader.State).Resolve(ctx, bound)
	if err == nil && instant == lakefmt.Beginning {
		v.gaveBeginning.Store(true)
	}
	return instant, v.reader.Table.Explain(ctx, err)
}

// Changes streams the feed. An error is the last item; a CleanedError is usually the first.
func (v *View) Changes(ctx context.Context, q lakefmt.ChangeQuery) iter.Seq2[*lakefmt.Change, error] {
	if q.IsZero() && !v.gaveBeginning.Load() {
		q.Through = lakefmt.Latest
	}
	changes := v.shown.changes(v.reader.Changes(ctx, q))
	if q.NoCopy {
		return explained(ctx, v, changes)
	}
	return explained(ctx, v, copiedChanges(changes))
}

// Rows streams rows. An error is the last item; a CleanedError is usually the first.
func (v *View) Rows(ctx context.Context, q lakefmt.RowQuery) iter.Seq2[*lakefmt.Record, error] {
	switch {
	case q.IsZero() && !v.gaveBeginning.Load():
		q.AsOf = lakefmt.Latest
	case q.AsOf == lakefmt.Beginning.Bound():
		q.AsOf = lakefmt.Beginning // A CleanedError names what was asked.
	}
	rows := v.shown.rows(ctx, v.reader, q)
	if q.NoCopy {
		return explained(ctx, v, rows)
	}
	return explained(ctx, v, copiedRecords(rows))
}

// Partitions lists the partitions that have file groups as of an instant, as RowQuery.Partitions takes them.
// It is nil for an instant before the table had its partitioning. It makes no request.
func (v *View) Partitions(asOf lakefmt.Instant) ([]string, error) { return v.reader.Partitions(asOf) }

// Timeline streams the instants after one, oldest first.
func (v *View) Timeline(ctx context.Context, after lakefmt.Instant) iter.Seq2[lakefmt.TimelineEntry, error] {
	return explained(ctx, v, v.reader.Timeline(ctx, after))
}

// DeadLetters streams the records that are set aside, oldest first.
func (v *View) DeadLetters(ctx context.Context) iter.Seq2[lakefmt.DeadLetter, error] {
	if v.shown != nil {
		return failed[lakefmt.DeadLetter](errPartial(v.reader.Table.Name, "its dead letters"))
	}
	return explained(ctx, v, v.reader.DeadLetters(ctx))
}

// Mark returns a value that a Batch set, or "".
func (v *View) Mark(name string) string { return v.reader.State.Marks[name] }

// Unpinned looks past a pin. It returns the last instant before the first later commit whose batch had a pin,
// or Latest if there is none; and the commits after that one whose batches had none.
func (v *View) Unpinned(ctx context.Context, after lakefmt.Instant) (through lakefmt.Instant, later []lakefmt.Instant, _ error) {
	pinned, after := false, max(after, v.reader.State.Bounds.Changes)
	for commit, err := range explained(ctx, v, v.reader.Table.History(v.reader.State).Commits(ctx, after, lakefmt.Latest)) {
		switch {
		case err != nil:
			return 0, nil, err
		case commit.Pinned:
			pinned = true
		case pinned:
			later = append(later, commit.Instant)
		default:
			after = commit.Instant
		}
	}
	if !pinned {
		return lakefmt.Latest, nil, nil
	}
	return after, later, nil
}

// Status measures the table. It makes no request.
func (v *View) Status() lakefmt.Status {
	status := upkeep.Status(v.reader.State, v.reader.Table.Now())
	status.Publishing, status.Unpublished = publish.Status(v.reader.Table, v.head), len(v.head.Pending)
	status.Publishing = append(status.Publishing, v.views.Status(v.head)...)
	return v.shown.status(status)
}

func explained[T any](ctx context.Context, v *View, items iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range items {
			if err != nil {
				err = v.reader.Table.Explain(ctx, err)
			}
			if !yield(item, err) {
				return
			}
		}
	}
}
