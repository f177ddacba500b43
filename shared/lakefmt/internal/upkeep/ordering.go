package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/datafile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/index"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/zorder"
	"github.com/cdclake/cdclake/shared/lakefmt/schema"
)

const orderTask = "order"

// samplePerCell points give cells whose sizes differ by about a tenth. perColumn is the most that a point holds for each column.
const samplePerCell, perColumn = 128, 112

// order carries out cluster_by. It begins with the rewrite that an earlier run has left.
func (r *run) order(ctx context.Context, s *state.State) error {
	if len(s.Config.ClusterBy) == 0 {
		return nil
	}
	if err := s.CheckClusterBy(s.Config.ClusterBy); err != nil {
		r.idle(orderTask, "%v", err)
		return nil
	}
	due, waiting := orderings(s, r.Now(), r.Force)
	if s.Rewrite != nil && s.Rewrite.Order != nil {
		due = slices.Insert(due, 0, resumed(s))
	}
	if len(due) == 0 {
		r.idle(orderTask, "%s", waiting)
	}
	return tryEach(ctx, due, func(w *rewrite) error { return r.orderBatch(ctx, w) })
}

func resumed(s *state.State) *rewrite {
	w := &rewrite{step: lakefmt.Step{Task: orderTask, Reason: "an earlier run began it"}, at: s}
	w.resume()
	for _, id := range w.Inputs {
		w.step.Subject, w.step.Bytes = s.Group(id).Partition, w.step.Bytes+s.Group(id).Bytes
	}
	return w
}

func (r *run) orderBatch(ctx context.Context, w *rewrite) error {
	s, err := r.current(ctx)
	if err != nil {
		return err
	}
	if w.saved == 0 {
		// Earlier batches may have taken long, and all that has changed since the basis stays unclustered.
		w.at, w.Basis = s, s.PublishedThrough()
	}
	columns := s.ClusterColumns()
	if !w.holds(s) || columns == nil || slices.Max(columns) >= len(s.SchemaAt(w.Basis).Columns) {
		return nil
	}
	var rows, rowBytes int64
	for _, id := range w.Inputs {
		g := s.Group(id)
		rows, rowBytes = rows+g.Rows, max(rowBytes, g.Bytes/max(g.Rows, 1))
	}
	cells := int(min(max(w.step.Bytes-1, 0)/s.Config.Compact.GroupSize+1, maxCells))
	if !r.DryRun {
		// The sample is done with before the moves are encoded.
		sample, moves := min(rows, int64(samplePerCell*cells))*perColumn*int64(len(columns)+1), perKey/2*min(rows, int64(r.Limits.ShardKeys))
		if err := r.reserve(ctx, r.streamBytes(rows, rows*rowBytes)+max(sample, moves)); err != nil {
			return err
		}
	}
	w.step.Reason = fmt.Sprintf("by %.60q: %s", s.Config.ClusterBy, w.step.Reason)
	return r.do(w.step, func(step *lakefmt.Step) (_ bool, err error) {
		if w.Order == nil {
			w.Order = &state.Order{Columns: columns, First: state.FirstGroupID(s.Version, r.Random())}
			err = r.chooseCuts(ctx, w, rows, cells)
		}
		if err == nil {
			err = r.stageCells(ctx, w, s.Rewrite == nil || w.saved > 0)
		}
		if err == nil {
			step.Instant, err = r.swap(ctx, w)
			step.Files = len(w.sizeCells(0))
		}
		if errors.Is(err, errOvertaken) {
			return false, nil
		}
		return happened(step.Instant, err)
	})
}

// chooseCuts reads the order's columns alone. It samples rows by the hashes of their keys, since every nth might follow a pattern.
func (r *run) chooseCuts(ctx context.Context, w *rewrite, rows int64, cells int) error {
	var sample []zorder.Point
	files, stride := w.files(r.Blobs), uint64(rows)/uint64(samplePerCell*cells)+1
	columns := w.at.SchemaAt(w.Basis)
	wanted := make([]bool, len(columns.Columns))
	for _, at := range w.Order.Columns {
		wanted[at] = true
	}
	err := stream.Each(files.ScanEach(ctx, w.slices(), wanted), func(record *groupfile.Record) error {
		hash := index.Hash(record.Key)
		if hash%stride != 0 {
			return nil
		}
		values, err := columns.Split(record.Row, nil)
		if err == nil {
			sample = append(sample, nil)
			sample[len(sample)-1].Set(columns, values, w.Order.Columns, hash)
		}
		return err
	})
	w.Order.Cuts = zorder.Divide(sample, cells)
	return err
}

// stageCells sorts the rows by cell and key, and stages the cells that are missing. Then it uploads the moves of all.
func (r *run) stageCells(ctx context.Context, w *rewrite, maySave bool) error {
	start, rows, moves := time.Now(), datafile.NewRecordSorter(ctx), newMoveSorter(ctx)
	defer rows.Close()
	defer moves.Close()
	if err := r.sortCells(ctx, w, rows, moves); err != nil {
		return err
	}
	// Each run has to sort all that remains, so it writes for at least as long, or a large batch would hardly advance.
	between, out := r.saver(ctx, w, maySave, time.Since(start)), r.newStager(ctx, w)
	defer out.close()
	err := stream.Each(rows.Sorted(), func(row *datafile.Placed) error {
		if out.Rows > 0 && row.Group != out.Group {
			if err := out.upload(ctx); err != nil {
				return err
			}
			if err := between(); err != nil {
				return err
			}
		}
		if out.Rows == 0 {
			out.begin(row.Group)
		}
		return out.add(&row.Record)
	})
	if err == nil && out.Rows > 0 {
		err = out.upload(ctx)
	}
	if err != nil {
		return err
	}
	rows.Close()
	order := *w.Order
	order.Moves, err = r.uploadMoves(ctx, w, moves)
	w.Order, w.Outputs = &order, append(w.Outputs, state.Output{Group: order.Rest()})
	return err
}

func (r *run) sortCells(ctx context.Context, w *rewrite, rows *datafile.RecordSorter, moves *moveSorter) error {
	var (
		staged uint64
		point  zorder.Point
		values []schema.Value
	)
	if n := len(w.Outputs); n > 0 {
		staged = w.Outputs[n-1].Group
	}
	columns := w.at.SchemaAt(w.Basis)
	return stream.Each(w.files(r.Blobs).ScanEach(ctx, w.slices(), nil), func(record *groupfile.Record) (err error) {
		if values, err = columns.Split(record.Row, values); err != nil {
			return err
		}
		point.Set(columns, values, w.Order.Columns, index.Hash(record.Key))
		group := w.Order.First + uint64(w.Order.Cuts.Cell(point))
		if err := moves.add(record.Key, group); err != nil || group <= staged {
			return err
		}
		return rows.Add(group, record)
	})
}
