package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// preview is a target as it will be once a plan is committed and installed. It cannot be written.
type preview struct {
	target storage.Store
	// objects is sorted. actual says where each is now, except for the checkpoint.
	objects    []storage.Object
	actual     map[string]string
	checkpoint []byte
}

// Preview lets a plan that was fetched whole be checked, while the target's readers still see its last state.
func (t *Transfer) Preview(p *Plan) storage.Store {
	v := &preview{target: t.Target, actual: map[string]string{}, checkpoint: p.checkpoint}
	for key := range p.items {
		object, staged := t.present[journal.StagedKey(p.State.Version, key)]
		if !staged {
			object = t.present[key]
		}
		v.actual[key], object.Key = object.Key, key
		v.objects = append(v.objects, object)
	}
	v.objects = append(v.objects, storage.Object{Key: journal.CheckpointKey(p.State.Version), Size: int64(len(p.checkpoint))})
	slices.SortFunc(v.objects, func(a, b storage.Object) int { return strings.Compare(a.Key, b.Key) })
	return v
}

func (v *preview) find(key string) (int, bool) {
	return slices.BinarySearchFunc(v.objects, key, func(o storage.Object, key string) int { return strings.Compare(o.Key, key) })
}

func (v *preview) Stat(_ context.Context, key string) (storage.Object, error) {
	i, found := v.find(key)
	if !found {
		return storage.Object{}, fmt.Errorf("%w: %s", storage.ErrNotFound, key)
	}
	return v.objects[i], nil
}

func (v *preview) Get(ctx context.Context, key string) ([]byte, error) {
	if actual, stored := v.actual[key]; stored {
		return v.target.Get(ctx, actual)
	}
	return v.GetRange(ctx, key, 0, int64(len(v.checkpoint)))
}

func (v *preview) GetRange(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	if actual, stored := v.actual[key]; stored {
		return v.target.GetRange(ctx, actual, offset, length)
	}
	object, err := v.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	return v.checkpoint[min(offset, object.Size):min(offset+length, object.Size)], nil
}

func (v *preview) List(_ context.Context, q storage.Listing) (answer []storage.Object, _ error) {
	start, _ := v.find(max(q.Folder, q.After))
	for _, object := range v.objects[start:] {
		name, inside := strings.CutPrefix(object.Key, q.Folder)
		if !inside || q.Full(answer) {
			break
		}
		if folder, _, deeper := strings.Cut(name, "/"); deeper && q.Shallow {
			object = storage.Object{Key: q.Folder + folder + "/"}
		}
		if object.Key > q.After && (len(answer) == 0 || answer[len(answer)-1].Key != object.Key) {
			answer = append(answer, object)
		}
	}
	return answer, nil
}

func (*preview) Create(context.Context, string, []byte) error { return errors.ErrUnsupported }
func (*preview) Delete(context.Context, string) error         { return errors.ErrUnsupported }
