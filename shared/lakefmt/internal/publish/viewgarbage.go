package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Owns reports whether a key is one of a view's, whether or not its format is on.
func (v *Views) Owns(key string) bool {
	for _, format := range v.Formats {
		if format.Owns(key) {
			return true
		}
	}
	return false
}

// FromBefore returns the objects of a listing that a format wrote before it was last turned on, or off.
func (v *Views) FromBefore(s *state.State, objects []storage.Object) (old []storage.Object) {
	for _, name := range state.ViewFormats {
		format, series := v.Formats[name], s.Views.Series[name]
		if format == nil {
			continue
		}
		through := series.Last
		if series.Since > 0 {
			through = series.Since - 1
		}
		remains, hints := format.Remains(through, objects), format.Remains(0, objects).InOrder
		old = slices.Concat(old, remains.Others, slices.DeleteFunc(remains.InOrder, func(o storage.Object) bool { return slices.Contains(hints, o) }))
	}
	return old
}

// Garbage returns the objects of a listing that no view needs. It goes by settled, a state that is old enough for every
// working replica to have seen it. With an error, it still returns the garbage of the formats that have not failed.
func (v *Views) Garbage(ctx context.Context, head, settled *state.State, objects []storage.Object) (all view.Garbage, failures error) {
	needed := map[string]bool{}
	for _, part := range settled.Views.Parts {
		needed[settled.Table.PatchKey(part)] = part.Patched
	}
	for _, object := range objects {
		if sequence, ok := state.ParsePatchKey(object.Key); ok && sequence <= settled.Views.Sequence && !needed[object.Key] {
			all.Others = append(all.Others, object)
		}
	}
	for _, name := range state.ViewFormats {
		format, series, present := v.Formats[name], settled.Views.Series[name], head.Views.Series[name]
		if format == nil || series.Last == 0 || series.Since != present.Since || series.On() != present.On() {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(objects), func(o storage.Object) bool { return !format.Owns(o.Key) })
		var (
			garbage view.Garbage
			err     error
		)
		switch versions := Versions(settled, name); {
		case !series.On() && series.Last == present.Last:
			garbage = format.Remains(series.Last, own)
		case len(versions) > 0 && head.Cursors[name] >= settled.Views.Snapshot(versions[0].Sequence).Version:
			garbage, err = format.Garbage(ctx, v.table.Blobs, versions[0], own)
		}
		// Another cleaner may have removed a version that the head no longer keeps.
		if err != nil && (!errors.Is(err, storage.ErrNotFound) || series.Number(0) == present.Number(0)) {
			failures = errors.Join(failures, fmt.Errorf("find what %s no longer needs: %w", name, err))
		}
		if err == nil {
			all.InOrder, all.Others = append(all.InOrder, garbage.InOrder...), append(all.Others, garbage.Others...)
		}
	}
	return all, failures
}
