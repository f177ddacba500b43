// Package lake opens the tables under one store and acts on them.
package lake

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Options tunes one replica. The zero value is ready for use.
type Options struct {
	// Memory is the process's budget in bytes. Caches and services take about half of it. Default 1 GiB.
	Memory int64
	// Elsewhere holds tables that live outside the lake, each in a store rooted at its folder.
	Elsewhere map[string]storage.Store
	// Lease is the deadline of every write to the store. Nothing is deleted until it has been
	// unneeded for four leases, so all replicas of a lake must agree on it. Default 30 s.
	Lease time.Duration
	// Scratch is the folder for sorts that outgrow memory. Default: the system's temporary folder.
	Scratch string
	// Now is the wall clock. It may be skewed and may jump. Default time.Now.
	Now func() time.Time
	// Random must be safe for concurrent use. Default math/rand/v2's Uint64.
	Random func() uint64
}

// Lake is one replica's handle on the tables of a store. It is safe for concurrent use,
// holds only caches, and needs no closing.
type Lake struct{ store storage.Store }

// Open makes no request. Table T lives in the folder T of store.
func Open(store storage.Store, opts Options) *Lake { return &Lake{store} }

// Store returns the lake's store. Names that start with a dot are never tables,
// so others may keep their objects under ".cdclake/".
func (l *Lake) Store() storage.Store { return l.store }

// Tables lists the names of the tables, sorted. Folders that are not our tables are left out.
func (l *Lake) Tables(ctx context.Context) ([]string, error) { return nil, errUnbuilt }

// Table returns a table, which need not exist yet. It makes no request, and fails with
// ErrInvalid unless the name is 1 to 200 of the characters A-Z, a-z, 0-9, _ and -.
func (l *Lake) Table(name string) (*Table, error) { return &Table{name}, nil }

// Table is safe for concurrent use. Every method but Write and Configure
// fails with ErrNoTable if the table does not exist.
type Table struct{ name string }

// Name returns the table's name.
func (t *Table) Name() string { return t.name }

// Describe returns the settings and schema, which must not be changed. They may be a
// lease old, so a warm replica pays no request: Write checks against the present.
func (t *Table) Describe(ctx context.Context) (*lakefmt.Config, *schema.Schema, error) {
	return nil, nil, errUnbuilt
}

// Write commits a batch and returns once every reader sees it. Concurrent calls share a commit.
// The first Write of a process proves that the store honours conditional writes.
// The batch's bytes may be reused once it returns.
func (t *Table) Write(ctx context.Context, batch *lakefmt.Batch) (lakefmt.Result, error) {
	return lakefmt.Result{}, errUnbuilt
}

// Configure replaces the settings of an existing table, shorter retentions included,
// and says what the cleaner would then remove. A dry run changes nothing.
func (t *Table) Configure(ctx context.Context, config *lakefmt.Config, dryRun bool) (lakefmt.Expiry, error) {
	return lakefmt.Expiry{}, errUnbuilt
}

// MaxHold is the longest that a hold keeps changes beyond the table's retention.
const MaxHold = 30 * 24 * time.Hour

// Hold makes the cleaner keep the changes after an instant for a named reader.
// Latest releases the hold. Each call that changes a hold is a journal entry.
func (t *Table) Hold(ctx context.Context, name string, after lakefmt.Instant) error {
	return errUnbuilt
}

// Compact runs the compactor's tasks on the table.
func (t *Table) Compact(ctx context.Context, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	return lakefmt.Report{}, errUnbuilt
}

// Clean runs the cleaner's tasks on the table. A boundary holds as soon as it is
// committed; the files behind it go in a run at least four leases later.
func (t *Table) Clean(ctx context.Context, opts lakefmt.RunOptions) (lakefmt.Report, error) {
	return lakefmt.Report{}, errUnbuilt
}

// Verify reads the whole table and checks its parts against each other.
// Damage is in the verdict; an error means that the check could not run.
func (t *Table) Verify(ctx context.Context) (lakefmt.Verdict, error) {
	return lakefmt.Verdict{}, errUnbuilt
}

// View returns the table as of its newest published entry. It writes nothing.
func (t *Table) View(ctx context.Context) (*View, error) { return nil, errUnbuilt }

// View is a table at one moment. It is safe for concurrent use and never moves on.
type View struct{}

// Config returns the settings, which must not be changed.
func (v *View) Config() *lakefmt.Config { return nil }

// Schema is the schema of every row and image that the view returns, however old.
func (v *View) Schema() *schema.Schema { return nil }

// Schemas returns the schema's history, oldest first.
func (v *View) Schemas() []lakefmt.SchemaVersion { return nil }

// Instant is the newest commit that changed rows, or Beginning. No later commit can fall at or before it.
func (v *View) Instant() lakefmt.Instant { return 0 }

// Earliest returns the lowest ChangeQuery.After and the lowest RowQuery.AsOf that are accepted.
// Both are Beginning until history is cleaned.
func (v *View) Earliest() (changes, snapshots lakefmt.Instant) { return 0, 0 }

// Resolve returns the newest commit at or before a bound that changed rows, or Beginning.
// A bound in cleaned history comes back as it is, and a query from it fails with a CleanedError.
func (v *View) Resolve(ctx context.Context, bound lakefmt.Instant) (lakefmt.Instant, error) {
	return 0, errUnbuilt
}

// Changes streams the feed. An error is the last item; a CleanedError is usually the first.
func (v *View) Changes(ctx context.Context, q lakefmt.ChangeQuery) iter.Seq2[*lakefmt.Change, error] {
	return nil
}

// Rows streams rows. An error is the last item; a CleanedError is usually the first.
func (v *View) Rows(ctx context.Context, q lakefmt.RowQuery) iter.Seq2[*lakefmt.Record, error] {
	return nil
}

// Timeline streams the instants after one, oldest first.
func (v *View) Timeline(ctx context.Context, after lakefmt.Instant) iter.Seq2[lakefmt.TimelineEntry, error] {
	return nil
}

// DeadLetters streams the records that are set aside, oldest first.
func (v *View) DeadLetters(ctx context.Context) iter.Seq2[lakefmt.DeadLetter, error] { return nil }

// Mark returns a value that a Batch set, or "".
func (v *View) Mark(name string) string { return "" }

// Status measures the table. It makes no request.
func (v *View) Status() lakefmt.Status { return lakefmt.Status{} }

var errUnbuilt = errors.New("the engine is not built yet")
