package delta

import (
	"context"
	"errors"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// Garbage implements [view.Format]. The log is trimmed up to the oldest version's checkpoint.
func (Format) Garbage(ctx context.Context, store view.Reader, oldest *view.Version, objects []storage.Object) (garbage view.Garbage, _ error) {
	var files []storage.Object
	for _, object := range objects {
		switch number, k := writtenBy(object.Key); {
		case k == logFile && number < logStart(oldest):
			garbage.InOrder = append(garbage.InOrder, object)
		case k == feedFile && number < oldest.Number:
			garbage.Others = append(garbage.Others, object)
		case k == vectorFile && number < oldest.Number:
			files = append(files, object)
		}
	}
	if len(files) == 0 {
		return garbage, nil
	}
	// A version takes over vectors only from the one before, so a file that the oldest does not use, no later one does.
	all, err := vectorsAt(ctx, store, oldest)
	if errors.Is(err, lakefmt.ErrCorrupt) {
		// Another cleaner has removed that version, or it is damaged. Its files are judged once a later version is the oldest.
		return view.Garbage{}, nil
	}
	if err != nil {
		return view.Garbage{}, err
	}
	needed := map[string]bool{}
	for _, v := range all {
		needed[v.key()] = true
	}
	for _, object := range files {
		if !needed[object.Key] {
			garbage.Others = append(garbage.Others, object)
		}
	}
	return garbage, nil
}

// Remains implements [view.Format]. The log goes from its start, so that it never ends at an older version.
func (Format) Remains(through int64, objects []storage.Object) (garbage view.Garbage) {
	for _, object := range objects {
		switch number, k := writtenBy(object.Key); {
		case object.Key == hintKey: // Its key comes after the log's.
			garbage.InOrder = append(garbage.InOrder, object)
		case k == foreign || number > through:
		case k == logFile:
			garbage.InOrder = append(garbage.InOrder, object)
		default:
			garbage.Others = append(garbage.Others, object)
		}
	}
	return garbage
}
