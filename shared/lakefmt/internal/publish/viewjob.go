package publish

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/snapshot"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Versions returns those that a format keeps, oldest first.
func Versions(s *state.State, format lakefmt.Format) (versions []*view.Version) {
	series := s.Views.Series[format]
	for i, sequence := range series.Sequences {
		n := s.Views.Snapshot(sequence)
		versions = append(versions, &view.Version{
			Number: series.Number(i), Since: series.Since, Sequence: sequence, Time: n.Time, Instant: n.Instant,
			Schema: s.Schemas[n.Schema].Schema, SchemaID: n.Schema, Location: n.Location, HasHints: !n.NoHints, Feed: n.Feed, Rows: n.Rows,
		})
	}
	return versions
}

// Job loads the last version that a format has in a state.
func (v *Views) Job(ctx context.Context, s *state.State, format lakefmt.Format) (_ *view.Job, err error) {
	job := &view.Job{Name: s.Table.Name, TableID: s.Table.ID, History: Versions(s, format)}
	work := &viewWork{Store: v.table.Blobs, views: v, state: s, format: format, job: job, masks: map[view.Mask]*snapshot.Details{}}
	job.Store, job.Source = work, work
	last := len(job.History) - 1
	if last > 0 {
		if job.Previous, err = work.load(ctx, job.History[last-1]); err != nil {
			return nil, err
		}
	}
	job.Snapshot, err = work.load(ctx, job.History[last])
	return job, err
}

// viewWork is a job's store and source.
type viewWork struct {
	*blob.Store
	views  *Views
	state  *state.State
	format lakefmt.Format
	job    *view.Job
	masks  map[view.Mask]*snapshot.Details
}

func (w *viewWork) reader() snapshot.Reader { return snapshot.Reader{Blobs: w.Store, State: w.state} }

func (w *viewWork) load(ctx context.Context, version *view.Version) (*view.Snapshot, error) {
	details, err := w.reader().Details(ctx, w.state.Views.PartsOf(version.Sequence))
	loaded := &view.Snapshot{Version: *version}
	for _, d := range details {
		if d.Base != nil || d.Patch != nil {
			loaded.Groups = append(loaded.Groups, &view.Group{ID: d.Group, Base: d.Base, Mask: d.Mask, Patch: d.Patch})
		}
		if d.Mask != nil {
			w.masks[*d.Mask] = d
		}
	}
	return loaded, err
}

// Positions implements [view.Source].
func (w *viewWork) Positions(ctx context.Context, mask *view.Mask) ([]int64, error) {
	d := w.masks[*mask]
	if d == nil {
		return nil, fmt.Errorf("version %d of %s has no mask %+v", w.job.Number, w.format, *mask)
	}
	return w.reader().Positions(ctx, d)
}

// Changes implements [view.Source].
func (w *viewWork) Changes(ctx context.Context, net bool) iter.Seq2[*lakefmt.Change, error] {
	then := *w.state
	then.Schemas = then.Schemas[:w.job.SchemaID+1]
	return w.views.Changes(ctx, &then, lakefmt.ChangeQuery{After: w.job.Previous.Instant, Through: w.job.Instant, Net: net})
}

// write runs a request inside the lease, and only while the version is unpublished. Later, the cleaner may remove what it would write.
func (w *viewWork) write(ctx context.Context, key string, request func(context.Context) error) error {
	t := w.views.table
	return t.Journal.Leased(ctx, func(ctx context.Context) error {
		head := t.Journal.Known()
		if !stillDue(head, w.state, w.format) {
			return errFinished
		}
		if err := head.CheckWritable(); err != nil {
			return err
		}
		if err := request(ctx); err != nil {
			return fmt.Errorf("write %s: %w", key, err)
		}
		return nil
	})
}

// Create implements [view.Store].
func (w *viewWork) Create(ctx context.Context, key string, body []byte) (existed bool, _ error) {
	err := w.write(ctx, key, func(ctx context.Context) error { return w.Store.Create(ctx, key, body) })
	if errors.Is(err, storage.ErrExists) {
		return true, nil
	}
	return false, err
}

// Raise implements [view.Store].
func (w *viewWork) Raise(ctx context.Context, key string, body []byte, stale func(present []byte) bool) error {
	if !w.job.HasHints {
		return nil
	}
	return w.write(ctx, key, func(ctx context.Context) error {
		return storage.Update(ctx, w.Store.Store, key, func(present []byte) []byte {
			if present != nil && stale(present) {
				return nil
			}
			return body
		})
	})
}
