package iceberg

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Garbage implements [view.Format]. A version takes over files only from the one before,
// so what an earlier version wrote and the oldest does not list, no later one lists.
func (Format) Garbage(ctx context.Context, store view.Reader, oldest *view.Version, objects []storage.Object) (garbage view.Garbage, _ error) {
	var list string
	var shared []storage.Object
	for _, object := range objects {
		switch number, kind := writtenBy(object.Key); {
		case kind == listName && number == oldest.Number:
			list = object.Key
		case kind == nil || number >= oldest.Number:
		case kind == metadataName || kind == listName:
			garbage.Others = append(garbage.Others, object)
		default:
			shared = append(shared, object)
		}
	}
	if len(shared) == 0 || list == "" {
		return garbage, nil
	}
	needed, err := neededBy(ctx, store, oldest, list)
	if errors.Is(err, lakefmt.ErrCorrupt) {
		// Another cleaner has removed that version, or it is damaged. Its files are judged once a later version is the oldest.
		return garbage, nil
	}
	if err != nil {
		return view.Garbage{}, err
	}
	for _, object := range shared {
		if !needed[object.Key] {
			garbage.Others = append(garbage.Others, object)
		}
	}
	return garbage, nil
}

// neededBy returns the keys of a list's manifests and delete files.
func neededBy(ctx context.Context, store view.Reader, v *view.Version, list string) (map[string]bool, error) {
	manifests, err := listFile.recall(ctx, store, list)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, m := range manifests {
		key := keyOf(v, m.Path)
		needed[key] = true
		if m.Content != deletesContent {
			continue
		}
		entries, err := manifestFile.recall(ctx, store, key)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e.Status != deleted {
				needed[keyOf(v, e.File.Path)] = true
			}
		}
	}
	return needed, nil
}

// Remains implements [view.Format]. The metadata files go from the oldest on,
// so that a reader which lists them never falls back to an older version.
func (Format) Remains(through int64, objects []storage.Object) (garbage view.Garbage) {
	numbers := map[string]int64{hintKey: through + 1}
	for _, object := range objects {
		switch number, kind := writtenBy(object.Key); {
		case object.Key == hintKey:
			garbage.InOrder = append(garbage.InOrder, object)
		case kind == nil || number > through:
		case kind == metadataName:
			garbage.InOrder, numbers[object.Key] = append(garbage.InOrder, object), number
		default:
			garbage.Others = append(garbage.Others, object)
		}
	}
	slices.SortFunc(garbage.InOrder, func(a, b storage.Object) int { return cmp.Compare(numbers[a.Key], numbers[b.Key]) })
	return garbage
}
