package delta

import (
	"context"
	"reflect"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/publish/view"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
)

// table is what a reader makes of the log.
type table struct {
	protocol *protocol
	metadata *metadata
	files    map[string]*add
	// stray holds the paths that were added while a file with another vector had them, so that readers see both.
	stray []string
	// origins holds the object that last added each path.
	origins map[string]string
}

// replay reads the log up to a version.
func replay(ctx context.Context, store view.Reader, v *view.Version) (*table, error) {
	start := logStart(v)
	logs, keys := make([][]action, v.Number-start+1), make([]string, v.Number-start+1)
	err := stream.Parallel(ctx, len(logs), blob.Requests, func(ctx context.Context, i int) (err error) {
		key, read := commitKey, readCommit
		if i == 0 && start > 1 {
			key, read = checkpointKey, readCheckpoint
		}
		keys[i] = key(start + int64(i))
		logs[i], err = read(ctx, store, start+int64(i))
		return err
	})
	t := &table{files: map[string]*add{}, origins: map[string]string{}}
	for i, actions := range logs {
		for _, a := range actions {
			t.apply(a, keys[i])
		}
	}
	return t, err
}

func (t *table) apply(a action, origin string) {
	switch {
	case a.Protocol != nil:
		t.protocol = a.Protocol
	case a.Metadata != nil:
		t.metadata = a.Metadata
	case a.Remove != nil:
		if present := t.files[a.Remove.Path]; present != nil && reflect.DeepEqual(present.Vector, a.Remove.Vector) {
			delete(t.files, a.Remove.Path)
		}
	case a.Add != nil:
		if t.files[a.Add.Path] != nil {
			t.stray = append(t.stray, a.Add.Path)
		}
		t.files[a.Add.Path], t.origins[a.Add.Path] = a.Add, origin
	}
}

// vectors holds the deletion vectors of a version by the path that each masks.
type vectors map[string]*vector

// vectorsAt takes up to ten reads on a replica that has not published that version. The result must not be changed.
func vectorsAt(ctx context.Context, store view.Reader, v *view.Version) (vectors, error) {
	if all, ok := store.Cached(commitKey(v.Number), 0).(vectors); ok {
		return all, nil
	}
	t, err := replay(ctx, store, v)
	if err != nil {
		return nil, err
	}
	all := vectors{}
	for path, file := range t.files {
		if file.Vector != nil {
			all[path] = file.Vector
		}
	}
	all.keep(store, v)
	return all, nil
}

func (all vectors) keep(store view.Reader, v *view.Version) {
	const bytesEach = 256
	store.Keep(commitKey(v.Number), 0, all, bytesEach*int64(1+len(all)))
}
