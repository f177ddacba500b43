// Package backup keeps a copy of a live lake.
//
// A first pass fetches the bulk of each table. Then all tables are looked at within a moment, and the little that is still
// lacking is fetched and verified. Only then does each table of the copy move on, by one write.
//
// Whatever holds a place in another table's history is read before that table, and written after it: the spool, a sync's
// cursor, the SQL definitions, and the tables of streams and views. So no cursor is ahead of its input, even after a crash.
package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/cdclake/cdclake/internal/sql/catalog"
	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/lake"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Options steers a run.
type Options struct {
	// Table narrows it to one table, with no definitions.
	Table  string
	DryRun bool
	// Quick compares each new object with its original, in place of verifying each table that has changed.
	Quick bool
	// MayRemove is asked before the copies of tables are deleted that the source has dropped, renamed or replaced.
	MayRemove func(tables []string) error
	// Progress hears what is going on, in words for a person. It must be safe for concurrent use.
	Progress func(string)
}

// Table says what a run did to one table's copy, or would do.
type Table struct {
	Table string `json:"table"`
	// Instant is the copy's newest commit.
	Instant lakefmt.Instant `json:"instant"`
	lakefmt.Transferred
	// Removed counts the objects that were deleted. Gone means that the source no longer has the table.
	Removed  int  `json:"removed"`
	Gone     bool `json:"gone,omitempty"`
	Verified bool `json:"verified,omitempty"`

	copy *lake.Copy
}

type run struct {
	Options
	source *lake.Lake
	target storage.Store
	tables map[string]*Table
	shared shared
	// names are the source's tables. derived are those of streams and views, each after its inputs, and plain the rest.
	names, plain, derived []string
}

// attempts is how often a run starts over because the source has moved on. Each has less to fetch than the last.
const attempts = 8

const tablesAtOnce = 4

// Run brings the copy in a target up to date, and reports on each table. It only reads the source.
func Run(ctx context.Context, source *lake.Lake, target storage.Store, opts Options) (report []*Table, err error) {
	r := &run{Options: opts, source: source, target: target, tables: map[string]*Table{}, shared: shared{source: source.Store(), target: target}}
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	if opts.DryRun {
		err = r.each(ctx, r.names, r.measure)
	} else {
		err = r.copy(ctx)
	}
	for _, name := range slices.Sorted(maps.Keys(r.tables)) {
		report = append(report, r.tables[name])
	}
	return report, err
}

func (r *run) each(ctx context.Context, names []string, do func(context.Context, *Table) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	for _, name := range names {
		group.Go(func() error { return do(ctx, r.tables[name]) })
	}
	return group.Wait()
}

func (r *run) measure(ctx context.Context, t *Table) (err error) {
	t.Instant = t.copy.Instant()
	t.Transferred, err = t.copy.Measure(ctx)
	return err
}

func (r *run) copy(ctx context.Context) error {
	// A table that cannot be replaced stops the run. One that is merely gone does not.
	replaced := r.named(func(t *Table) bool { return !t.Gone && t.copy.Unrelated() })
	if err := r.remove(ctx, replaced); err != nil {
		return err
	}
	err := r.each(ctx, r.names, func(ctx context.Context, t *Table) error {
		return t.copy.Fetch(ctx, lake.FetchOptions{Rough: true, ReadBack: r.Quick})
	})
	for attempt := 0; attempt == 0 && err == nil || isOvertaken(err); attempt++ {
		if attempt == attempts {
			return lakefmt.Errorf(lakefmt.ErrRetry, "the copy is as it was, since the source kept changing or is damaged: run cdclake verify on it, and copy again (%w)", err)
		}
		err = r.fetch(ctx)
	}
	if err == nil && !r.Quick {
		err = r.each(ctx, r.names, r.verify)
	}
	if err == nil {
		err = r.commit(ctx)
	}
	if err != nil {
		return err
	}
	return r.remove(ctx, r.named(func(t *Table) bool { return t.Gone }))
}

func isOvertaken(err error) bool {
	return errors.Is(err, lakefmt.ErrStale) || errors.Is(err, lakefmt.ErrNoTable)
}

func (r *run) named(selects func(*Table) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.tables)), func(name string) bool { return !selects(r.tables[name]) })
}

// fetch takes the moment that the copy will have.
func (r *run) fetch(ctx context.Context) error {
	definitions, err := r.readShared(ctx)
	if err != nil {
		return err
	}
	if err := r.list(ctx, definitions); err != nil {
		return err
	}
	for _, name := range slices.Backward(r.derived) {
		if err := r.tables[name].copy.Look(ctx); err != nil {
			return err
		}
	}
	if err := r.each(ctx, r.plain, look); err != nil {
		return err
	}
	if r.Table == "" {
		if now, err := catalog.Load(ctx, r.source.Store()); err != nil {
			return err
		} else if !reflect.DeepEqual(now, definitions) {
			return lakefmt.Errorf(lakefmt.ErrStale, "the SQL definitions have changed")
		}
	}
	return r.each(ctx, r.names, func(ctx context.Context, t *Table) error {
		return t.copy.Fetch(ctx, lake.FetchOptions{ReadBack: r.Quick})
	})
}

func look(ctx context.Context, t *Table) error { return t.copy.Look(ctx) }

func (r *run) verify(ctx context.Context, t *Table) error {
	if !t.copy.Changed() {
		return nil
	}
	r.Progress("verifying " + t.Table)
	verdict, err := t.copy.Verify(ctx)
	if err != nil {
		return fmt.Errorf("verify table %s: %w", t.Table, err)
	}
	if t.Verified = len(verdict.Problems) == 0; t.Verified {
		return nil
	}
	first := verdict.Problems[0]
	return lakefmt.Errorf(lakefmt.ErrCorrupt, "the copy is as it was, since table %s would be damaged in it (%s): run cdclake verify %[1]s on the source. "+
		"If that is sound, delete the object in the target, and copy again", t.Table, strings.TrimPrefix(first.Object+": "+first.Message, ": "))
}

func (r *run) commit(ctx context.Context) error {
	commit := func(ctx context.Context, t *Table) error {
		r.Progress("finishing " + t.Table)
		removed, err := t.copy.Commit(ctx)
		t.Instant, t.Transferred, t.Removed = t.copy.Instant(), t.copy.Figures(), t.Removed+removed
		return err
	}
	err := r.each(ctx, r.plain, commit)
	for i := 0; err == nil && i < len(r.derived); i++ {
		err = commit(ctx, r.tables[r.derived[i]])
	}
	if err != nil || r.Table != "" {
		return err
	}
	return r.shared.commit(ctx)
}

func (r *run) remove(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	if err := r.MayRemove(names); err != nil {
		return err
	}
	return r.each(ctx, names, func(ctx context.Context, t *Table) (err error) {
		r.Progress("removing " + t.Table)
		t.Removed, err = t.copy.Remove(ctx)
		return err
	})
}

func (r *run) open(ctx context.Context, name string) (t *Table, err error) {
	t = &Table{Table: name}
	t.copy, err = r.source.OpenCopy(ctx, name, r.target, func(n lakefmt.Transferred) {
		r.Progress(fmt.Sprintf("%s: copied %s, of %s in all", name, humanize.IBytes(uint64(n.CopiedBytes)), humanize.IBytes(uint64(n.Bytes))))
	})
	if err == nil {
		t.copy.Alone = r.Table != ""
	}
	return t, err
}
