package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/redact"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// deleteOld sweeps the table's folder, once a checkpoint after the last revision has stood for a grace period.
func (w *redacting) deleteOld(ctx context.Context) error {
	waits := waitError(fmt.Sprintf("until no replica can still need the old objects, which takes %s", w.grace()))
	if w.Now().Sub(w.Saved.Time()).Abs() < w.grace() {
		return waits
	}
	s, err := w.survey(ctx, w.publisher.Views.Observe(ctx, w.at))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.objects, func(o storage.Object) bool { v, _ := journal.ParseCheckpointKey(o.Key); return v >= w.Entered }) {
		return cmp.Or[error](w.Journal.Checkpoint(ctx), waits)
	}
	var (
		now time.Time
		g   garbage
	)
	if now, err = w.storeTime(ctx); err == nil {
		g, err = s.plan(ctx, now)
	}
	if err = cmp.Or(err, g.viewFailure); err != nil || g.floor < w.Entered {
		return cmp.Or[error](err, waits)
	}
	if err := w.deleteGarbage(ctx, g); err != nil {
		return err
	}
	w.Deleted += g.objects()
	objects, err := w.Blobs.List(ctx, storage.Listing{})
	if err != nil {
		return fmt.Errorf("list the table's folder: %w", err)
	}
	if left := w.publisher.Views.FromBefore(w.at, objects); len(left) > 0 {
		return waitError("until Iceberg's and Delta's earlier versions are gone, such as " + left[0].Key)
	}
	w.Foreign = len(slices.DeleteFunc(objects, w.isOurs))
	return w.advance(ctx, lakefmt.Proving, state.Revision{}, nil, fmt.Sprintf("%d old objects are deleted", w.Deleted))
}

func (w *redacting) isOurs(object storage.Object) bool {
	file, isData := groupfile.ParseDataFile(object.Key)
	return isData && w.at.Table.Owns(file) || w.publisher.Views.Owns(object.Key) ||
		strings.HasPrefix(object.Key, ".hoodie/") || strings.HasPrefix(path.Base(object.Key), ".hoodie")
}

// prove decodes all that the table keeps. If it finds the values, the redaction goes round again.
func (w *redacting) prove(ctx context.Context) error {
	checks := slices.DeleteFunc(w.finder().Checks(), func(c redact.Check) bool { return c.Name <= w.Cursor.Object })
	for chunk := range slices.Chunk(checks, 2*blob.Requests) {
		found, err := w.search(ctx, chunk)
		if err != nil {
			return err
		}
		if at := slices.Index(found, true); at >= 0 {
			// Deleting again would take a row that has been inserted since.
			stage := map[bool]lakefmt.RedactionStage{true: lakefmt.Changing, false: lakefmt.Compacting}[w.rule.Masks()]
			w.Scanned = 0
			return w.advance(ctx, stage, state.Revision{}, nil, chunk[at].Name+" still holds the values, so it goes round again")
		}
		w.Scanned, w.Cursor.Object = w.Scanned+len(chunk), chunk[len(chunk)-1].Name
		if err := w.pause(ctx); err != nil {
			return err
		}
	}
	return w.advance(ctx, lakefmt.Closing, state.Revision{}, nil, fmt.Sprintf("%d objects are decoded, and none holds the values", w.Scanned))
}

// search runs one check in any case, and others beside it while the account can spare them.
func (w *redacting) search(ctx context.Context, checks []redact.Check) ([]bool, error) {
	width, weight := 1, w.streamBytes(w.at.Rows(), w.at.Bytes())
	for share := account.From(ctx); !w.rule.Masks() && width < min(len(checks), blob.Requests/4) && share.TryHold(weight); width++ {
		defer share.Drop(weight)
	}
	found := make([]bool, len(checks))
	return found, stream.Parallel(ctx, len(checks), width, func(ctx context.Context, i int) (err error) {
		found[i], err = checks[i].Run(ctx)
		return err
	})
}

// finish deletes the list of keys. Only the redaction's own runs read that, so it needs no grace period.
func (w *redacting) finish(ctx context.Context) error {
	if w.List.Object != "" {
		if err := w.Blobs.Delete(ctx, w.List.Object); err != nil {
			return fmt.Errorf("delete %s: %w", w.List.Object, err)
		}
	}
	return w.advance(ctx, lakefmt.Finished, state.Revision{}, nil, "it is finished")
}
