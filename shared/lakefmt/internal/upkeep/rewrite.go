package upkeep

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/changeset"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/history"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// rewrite is a [state.Rewrite] under way. It has three steps:
//
//  1. stage, or stageCells, streams the inputs' rows as of the basis into base files, and uploads them.
//  2. swap counts what writers have changed since, and commits. No write can make that fail, so none starves it.
//  3. The publication carries those changes over into the files. Anybody can finish it.
type rewrite struct {
	state.Rewrite
	// step is what the run reports.
	step lakefmt.Step
	// size is the bytes of rows at which an output ends, and limit those that it never passes with two rows.
	size, limit int64
	// at is the state that the uploads since the last save are based on, and saved counts the outputs before them.
	at    *state.State
	saved int
	// counted is the last commit whose changes are in the outputs' figures.
	counted lakefmt.Instant
	// unsized counts, for each output, the changes whose size is unknown, since their change set lacks an image.
	unsized []int64
}

// newRewrite begins with what is published, since a row of the open range does not know its instant yet.
func newRewrite(s *state.State, inputs []*state.Group, step lakefmt.Step) *rewrite {
	w := &rewrite{Rewrite: state.Rewrite{Basis: s.PublishedThrough()}, step: step, size: math.MaxInt64, limit: math.MaxInt64, at: s}
	for _, g := range inputs {
		w.Inputs = append(w.Inputs, g.ID)
	}
	return w
}

// rewritable reports whether a group may be an input of a new rewrite.
func rewritable(s *state.State, g *state.Group) bool {
	return len(g.Bases) > 0 && !planned(s, g.ID) && !s.Recoding() && s.Rebuild == nil && (s.Rewrite == nil || !slices.Contains(s.Rewrite.Inputs, g.ID))
}

// errOvertaken means that another run has saved or finished a rewrite first.
var errOvertaken = errors.New("another run is at the rewrite")

// resume takes up the rewrite that the state has.
func (w *rewrite) resume() {
	w.Rewrite, w.saved = *w.at.Rewrite, len(w.at.Rewrite.Outputs)
	w.Outputs = slices.Clone(w.Outputs)
}

// files reads rows in the schema of the basis.
func (w *rewrite) files(blobs *blob.Store) datafile.Reader {
	return datafile.Reader{Blobs: blobs, State: w.at, Schema: w.at.SchemaIndex(w.Basis)}
}

// slices returns the inputs as of the basis.
func (w *rewrite) slices() (inputs []state.Slice) {
	for _, id := range w.Inputs {
		slice, _ := w.at.Group(id).SliceAt(w.Basis)
		inputs = append(inputs, slice)
	}
	return inputs
}

// stage adds the ranges of keys that are missing. between is called after each but the last.
func (r *run) stage(ctx context.Context, w *rewrite, nextID uint64, between func() error) error {
	var after []byte
	if n := len(w.Outputs); n > 0 {
		after, nextID = w.Outputs[n-1].Last, max(nextID, w.Outputs[n-1].Group+1)
	}
	out := r.newStager(ctx, w)
	defer out.close()
	out.begin(nextID)
	err := stream.Each(w.files(r.Blobs).ScanAfter(ctx, after, w.slices()...), func(record *groupfile.Record) error {
		if size := int64(len(record.Row)); out.Rows > 0 && (out.Bytes >= w.size || size > w.limit-out.Bytes) {
			if err := out.upload(ctx); err != nil {
				return err
			}
			if err := between(); err != nil {
				return err
			}
			nextID++
			out.begin(nextID)
		}
		out.Last = append(out.Last[:0], record.Key...)
		return out.add(record)
	})
	if err != nil {
		return err
	}
	out.Last = nil
	return out.upload(ctx)
}

// holds reports whether the rewrite may be committed on a head, as far as no other run has taken it further.
func (w *rewrite) holds(head *state.State) bool {
	stored := head.Rewrite.Staged()
	return w.Possible(head) && (w.saved == 0 || len(stored) >= w.saved && stored[w.saved-1].Staged == w.Outputs[w.saved-1].Staged)
}

// save commits the outputs so far, so that they outlast the process.
func (r *run) save(ctx context.Context, w *rewrite) error {
	progress := w.Rewrite
	progress.Outputs = slices.Clone(w.Outputs)
	done, err := happened(r.commit(ctx, w.at, &progress, func(head *state.State) bool {
		return w.holds(head) && len(head.Rewrite.Staged()) == w.saved
	}))
	if !done {
		return cmp.Or(err, errOvertaken)
	}
	w.at, w.saved = r.Journal.Known(), len(w.Outputs)
	return err
}

// swap replaces the inputs. It returns the entry's instant, or zero if the table no longer allows that.
func (r *run) swap(ctx context.Context, w *rewrite) (lakefmt.Instant, error) {
	w.counted, w.unsized = w.Basis, make([]int64, len(w.Outputs))
	isPlanned := func(head *state.State) bool {
		return slices.ContainsFunc(w.Inputs, func(id uint64) bool { return planned(head, id) })
	}
	for {
		tries := 0
		entry, err := r.publisher.Commit(ctx, func(head *state.State) (state.Body, error) {
			if head.Table != w.at.Table || head.Fence > w.at.Version || !w.holds(head) || isPlanned(head) || head.Recoding() {
				return nil, nil
			}
			// Counting takes reads, and so may lose every race to a steady writer. A reservation takes none.
			tries++
			if tries > patientTries && w.Order != nil {
				return &state.Reservation{Holder: r.Random(), Millis: (r.Lease / 6).Milliseconds()}, nil
			}
			if err := w.catchUp(ctx, r.History(head)); err != nil {
				return nil, err
			}
			return w.finished(head)
		})
		if entry == nil {
			return 0, err
		}
		r.committed = true
		if _, reserved := entry.Body.(*state.Reservation); !reserved {
			return entry.Instant, err
		}
	}
}

// patientTries is how many races a swap loses before it asks writers to wait.
const patientTries = 4

// catchUp counts the changes of the inputs that it has not seen yet.
func (w *rewrite) catchUp(ctx context.Context, h history.Reader) error {
	through := w.counted
	for _, id := range w.Inputs {
		through = max(through, h.State.Group(id).Written)
	}
	count := func(c *changeset.Change, group uint64, sign int64, image []byte) {
		if !slices.Contains(w.Inputs, group) {
			return
		}
		i := w.OutputOf(c.Key)
		o := &w.Outputs[i]
		o.Changed, o.Rows = true, o.Rows+sign
		if c.LacksBefore() || c.LacksAfter() {
			w.unsized[i]++
		} else {
			o.Bytes += sign * int64(len(image))
		}
	}
	commits := h.Commits(ctx, w.counted, through)
	w.counted = through
	return stream.Each(h.Sets(ctx, commits, history.Selection{}), func(set history.Set) error {
		if w.Order != nil {
			return w.countInCells(ctx, h.Blobs, set.Changes)
		}
		for i := range set.Changes {
			c := &set.Changes[i]
			count(c, c.From, -1, c.Before)
			count(c, c.To, 1, c.After)
		}
		return nil
	})
}

// finished returns the entry. Growth that no image explains is shared among the outputs by their unsized changes.
func (w *rewrite) finished(head *state.State) (state.Body, error) {
	done := state.Rewrite{Basis: w.Basis, Inputs: w.Inputs, Order: w.Order, Outputs: slices.Clone(w.Outputs), Done: true}
	var rows, grown, logged, unsized int64
	for _, id := range w.Inputs {
		g := head.Group(id)
		rows, grown = rows+g.Rows, grown+g.Bytes
		logged += state.Slice{Logs: g.LogsAfter(w.Basis), Open: g.Open}.Bytes()
	}
	for i, o := range w.Outputs {
		rows, grown, unsized = rows-o.Rows, grown-o.Bytes, unsized+w.unsized[i]
	}
	if rows != 0 {
		return nil, lakefmt.Errorf(lakefmt.ErrCorrupt, "the rows of file group %s differ by %d from the journal's count: run cdclake verify",
			subject(head, head.Group(w.Inputs[0])), rows)
	}
	if w.Order != nil {
		done.Outputs = w.sizeCells(grown)
		return &done, nil
	}
	// More than was written is an earlier estimate's error. Handed on, it would have a busy group split again and again.
	perChange := float64(min(grown, logged)) / float64(max(unsized, 1))
	for i := range done.Outputs {
		o := &done.Outputs[i]
		o.Bytes = max(o.Bytes+int64(perChange*float64(w.unsized[i])), o.Rows)
	}
	return &done, nil
}
