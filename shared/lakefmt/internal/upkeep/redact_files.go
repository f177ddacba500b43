package upkeep

import (
	"context"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/basefile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/groupfile"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// reviseFiles sees to the data files that outlast the cut for our own history: a retired group's last slice, and a bulk insert's base file.
func (w *redacting) reviseFiles(ctx context.Context) error {
	for _, g := range w.at.Groups {
		if g.ID <= w.Cursor.Group || g.Created > w.Cut {
			continue
		}
		if g.Retired != 0 && g.Retired <= w.Cut && len(g.Bases) > 0 {
			if err := w.reviseSlice(ctx, g.Current(), true); err != nil {
				return err
			}
		}
		// The step before may have left the first base file to the feed alone.
		if now := w.at.Group(g.ID); now != nil && now.KeepsBulkBase() {
			if err := w.reviseSlice(ctx, state.Slice{Group: now, Base: state.Base{Instant: now.Created}}, false); err != nil {
				return err
			}
		}
		w.Cursor.Group = g.ID
		if err := w.pause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// reviseSlice replaces a slice with one base file, if it holds the values.
func (w *redacting) reviseSlice(ctx context.Context, slice state.Slice, isLast bool) error {
	g := slice.Group
	found, err := w.finder().InLogs(ctx, g, slice.Logs)
	if !found && err == nil {
		found, err = w.finder().InBase(ctx, g, slice.Base)
	}
	if !found || err != nil {
		return err
	}
	revised := &state.RevisedFile{Group: g.ID, StandIn: state.StandIn{Instant: slice.Base.Instant}}
	if n := len(slice.Logs); n > 0 {
		revised.Instant = slice.Logs[n-1].Instant
	}
	gaps, err := w.uploadRedacted(ctx, slice, &revised.StandIn)
	if err != nil {
		return err
	}
	if isLast && g.Dropped && gaps != nil {
		revised.Gaps = slices.Sorted(slices.Values(append(gaps, g.Gaps...)))
	}
	w.Rewritten++
	return w.step(ctx, state.Revision{File: revised}, func(head *state.State) bool { return head.Group(g.ID) != nil })
}

// uploadRedacted fills in a stand-in's object, and returns the places of the rows that it lacks.
func (w *redacting) uploadRedacted(ctx context.Context, slice state.Slice, standIn *state.StandIn) (gaps []int64, _ error) {
	files, out, places := w.finder().Files(standIn.Instant), stream.NewBuffer(ctx), slice.Group.Places()
	defer out.Close()
	writer := basefile.NewWriter(out, files.Layout(standIn.Instant), slice.Group.Partition, w.at.Table.FileID(slice.Group.ID))
	err := stream.Each(files.Scan(ctx, slice), func(record *groupfile.Record) error {
		place := places()
		record, err := w.rule.Record(record, files.Schema)
		if record == nil {
			gaps = append(gaps, place)
		}
		if record == nil || err != nil {
			return err
		}
		return writer.Add(record)
	})
	if err == nil {
		err = writer.Finish()
	}
	if err != nil {
		return nil, err
	}
	ref, err := w.Blobs.UploadFrom(ctx, w.at.Version, out)
	standIn.Object = ref.Object
	return gaps, err
}
