// Package depart drops and renames tables.
//
// # Invariants
//
//  1. A table leaves its folder by an entry, the seal, which no other follows. So every acknowledged write is before it.
//  2. A rename first reserves the new name, with a sealed first entry there. Whoever finds that carries the rename on.
//     The table arrives with one checkpoint, and nothing of the old folder is deleted before that.
//  3. The old journal stays for over a lease after the seal. By then every replica has seen the seal, or must list
//     the journal before it writes. The last object to go is a checkpoint, which keeps the name taken until then.
//     People wait for this, so the margin for a write that lands after its deadline is smaller than the cleaner's.
//  4. Keys are used again by the next table of a name. So only the process that has the name's claim copies or deletes.
//
// Each step starts from what the folders hold, so a crash after any of them leaves work that the compactor finishes.
package depart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/table"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/transfer"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Lake is one call's way to a lake's tables.
type Lake struct {
	*table.Replica
	lakefmt.DepartOptions
	Store storage.Store
	// Open returns a handle with nothing cached, on the folder of a name in a store.
	Open func(name string, lake storage.Store) transfer.Folder
	// Until, if not zero, is the time after which no wait ends and no further object is copied.
	Until time.Time
}

// patience is a lease, and a margin for the store's clock.
func (l *Lake) patience() time.Duration { return l.Lease + l.Lease/6 }

func (l *Lake) tell(format string, args ...any) {
	if l.Progress != nil {
		l.Progress(fmt.Sprintf(format, args...))
	}
}

// Drop reports whether the name is free again.
func (l *Lake) Drop(ctx context.Context, name string) (finished bool, _ error) {
	f := l.Open(name, l.Store)
	head, err := f.Journal.Refresh(ctx)
	if err != nil {
		return false, err
	}
	// A drop that was cut short may be run again.
	if head.Seal == nil || *head.Seal != (state.Seal{}) {
		if _, err = f.Existing(head, nil); err == nil {
			err = head.CheckWritable()
		}
		if err == nil && !l.DryRun {
			err = seal(ctx, f, head.Table, state.Seal{}, lakefmt.Audit{Operation: "drop", Detail: fmt.Sprintf("rows removed: %d", head.Rows())}, nil)
		}
	}
	if err != nil || l.DryRun {
		return false, err
	}
	return l.Finish(ctx, name)
}

var errGone = lakefmt.Errorf(lakefmt.ErrConflict, "the table was dropped, renamed or replaced meanwhile: look at cdclake tables")

// seal fails with errGone if the folder no longer has the table, or has it after another arrival than the given one.
func seal(ctx context.Context, f transfer.Folder, id state.Identity, with state.Seal, audit lakefmt.Audit, arrived *lakefmt.Version) error {
	_, err := f.Append(ctx, func(head *state.State) (state.Body, error) {
		if head.Table != id || arrived != nil && head.Arrival.Version != *arrived {
			return nil, errGone
		}
		return state.Audited{Body: &state.Ingest{Seal: &with}, Audit: audit}, nil
	})
	switch head := f.Journal.Known(); {
	case err == nil, head.Table == id && head.Seal != nil && *head.Seal == with:
		return nil
	case head.Seal != nil, errors.Is(err, lakefmt.ErrNoTable):
		return errGone
	}
	return err
}

// Rename reports whether the old name is free again.
func (l *Lake) Rename(ctx context.Context, from, to string) (finished bool, _ error) {
	source, target := l.Open(from, l.Store), l.Open(to, l.Store)
	head, err := source.Look(ctx)
	if err != nil {
		return false, err
	}
	taken, err := target.Journal.Refresh(ctx)
	if err != nil {
		return false, err
	}
	// A rename that was cut short may be run again.
	if begun := head.Seal != nil && head.Seal.To == to || taken.Seal != nil && taken.Seal.From == from; !begun {
		if err = l.checkRename(ctx, source, target, head, taken); err == nil && !l.DryRun {
			err = l.reserve(ctx, from, to, head)
		}
	}
	if err != nil || l.DryRun {
		return false, err
	}
	if finished, err := l.Finish(ctx, to); !finished {
		return false, err
	}
	arrived, err := target.Journal.Refresh(ctx)
	if err == nil && (arrived.Table != head.Table || arrived.Version == 0) {
		err = errGone
	}
	if err != nil {
		return false, err
	}
	return l.Finish(ctx, from)
}

// checkRename refuses whatever would leave the table sealed and unable to arrive.
func (l *Lake) checkRename(ctx context.Context, source, target transfer.Folder, head, taken *state.State) error {
	if _, err := source.Existing(head, nil); err != nil {
		return err
	}
	if err := cmp.Or(head.CheckWritable(), taken.CheckWritable()); err != nil {
		return err
	}
	// A reservation that was cut short leaves a few of our own objects.
	objects, err := target.Blobs.List(ctx, storage.Listing{Limit: 100})
	for _, object := range objects {
		if taken.Version > 0 || !strings.HasPrefix(object.Key, blob.Private) {
			return errTaken(target.Name)
		}
	}
	if err != nil {
		return err
	}
	for range lookAgain {
		plan, err := transfer.NewPlan(ctx, source, head, target.Blobs.Store, state.Arrival{Name: target.Name})
		if err != nil || len(plan.Missing) == 0 {
			return err
		}
		if head, err = source.Existing(source.Look(ctx)); err != nil {
			return err
		}
	}
	return lakefmt.Errorf(lakefmt.ErrRetry, "table %s keeps losing objects that it needs: try again, and run cdclake verify %[1]s", source.Name)
}

// lookAgain is how often a plan is made anew because the source has moved on. After that, what is missing is taken for lost.
const lookAgain = 4

func errTaken(name string) error {
	return lakefmt.Errorf(lakefmt.ErrConflict, "the lake has a table or a folder %s already: choose another name, or drop that first", name)
}

// reserve races with any writer that would create a table of the new name.
func (l *Lake) reserve(ctx context.Context, from, to string, head *state.State) error {
	c, err := l.claim(ctx, to)
	if _, busy := errors.AsType[*waitError](err); busy {
		return lakefmt.Errorf(lakefmt.ErrRetry, "another process is moving a table to or from the name %s: try again in a minute", to)
	} else if err != nil {
		return err
	}
	defer c.release(ctx)
	f := l.Open(to, c)
	empty, err := f.Journal.Refresh(ctx)
	if err != nil || empty.Version > 0 {
		return cmp.Or(err, errTaken(to))
	}
	entry := &state.Entry{Body: &state.Ingest{Create: &head.Table, Config: head.Config, Seal: &state.Seal{From: from, Arrived: head.Arrival.Version}}}
	entry.Audit = &lakefmt.Audit{Operation: "rename", Who: lakefmt.Actor(ctx), Detail: "from " + from + " to " + to}
	if err = f.Prove(ctx); err == nil {
		_, err = f.Journal.Append(ctx, empty, entry, nil)
	}
	if errors.Is(err, journal.ErrRace) {
		return errTaken(to)
	}
	return err
}
