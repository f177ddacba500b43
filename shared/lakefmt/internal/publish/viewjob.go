package publish

import (
	"context"
	"fmt"
	"iter"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/snapshot"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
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
	last := len(job.History) - 1
	store := &viewStore{Store: v.table.Blobs, table: v.table, hasHints: job.History[last].HasHints}
	store.wanted = func(head *state.State) bool { return stillDue(head, s, format) }
	source := &viewSource{views: v, state: s, job: job, masks: map[view.Mask]*snapshot.Details{}}
	job.Store, job.Source = store, source
	if last > 0 {
		job.Rekeyed = s.LastRebuilt(func(r *state.Rebuilt) bool {
			return r.Rekeyed && job.History[last-1].Instant < r.Instant && r.Instant <= job.History[last].Instant
		}) != 0
		if job.Previous, err = source.load(ctx, job.History[last-1]); err != nil {
			return nil, err
		}
	}
	job.Snapshot, err = source.load(ctx, job.History[last])
	return job, err
}

// carryOut publishes a job within the account.
func (v *Views) carryOut(ctx context.Context, format lakefmt.Format, job *view.Job) error {
	// A format may hold all files' statistics as they were, as they are, and encoded.
	const copies = 3
	var weight int64
	for _, g := range job.Groups {
		weight += copies * (g.Base.Footprint() + g.Patch.Footprint())
	}
	share := account.From(ctx)
	if err := share.Hold(ctx, weight); err != nil {
		return err
	}
	defer share.Drop(weight)
	return v.Formats[format].Publish(ctx, job)
}

// viewSource reads a job's snapshots, masks and changes.
type viewSource struct {
	views *Views
	state *state.State
	job   *view.Job
	masks map[view.Mask]*snapshot.Details
}

func (w *viewSource) reader() snapshot.Reader {
	return snapshot.Reader{Blobs: w.views.table.Blobs, State: w.state}
}

func (w *viewSource) load(ctx context.Context, version *view.Version) (*view.Snapshot, error) {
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
func (w *viewSource) Positions(ctx context.Context, mask *view.Mask) ([]int64, error) {
	d := w.masks[*mask]
	if d == nil {
		return nil, fmt.Errorf("version %d has no mask %+v", w.job.Number, *mask)
	}
	return w.reader().Positions(ctx, d)
}

// Changes implements [view.Source].
func (w *viewSource) Changes(ctx context.Context, net bool) iter.Seq2[*lakefmt.Change, error] {
	then := *w.state
	then.Schemas = then.Schemas[:w.job.SchemaID+1]
	return w.views.Changes(ctx, &then, lakefmt.ChangeQuery{After: w.job.Previous.Instant, Through: w.job.Instant, Net: net})
}
