package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/frame"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// objectsAtOnce is small, since each object has a buffer.
const objectsAtOnce = 8

// Transfer moves objects from one folder to another. It may carry out several plans, each of which spares the next its objects.
type Transfer struct {
	Source storage.Store
	Target *blob.Store
	// ReadBack compares each object that is written with its original.
	ReadBack bool
	// Frozen means that the source cannot have changed since the target got its first object, so equal sizes show equal objects.
	Frozen bool
	// Progress, if set, hears the figures after each object, from one goroutine at a time.
	Progress func(lakefmt.Transferred)

	mu      sync.Mutex
	figures lakefmt.Transferred
	// present is the target's objects. origins has the source's object for each that is known to equal it.
	present map[string]storage.Object
	origins map[string]storage.Object
	// recorded holds the stamps that an earlier run has left.
	recorded map[uint64]bool
}

// Figures returns what has been written so far, and the size of the last plan.
func (t *Transfer) Figures() lakefmt.Transferred { return t.figures }

func (t *Transfer) list(ctx context.Context) error {
	objects, err := t.Target.List(ctx, storage.Listing{})
	if err != nil {
		return fmt.Errorf("list the new folder: %w", err)
	}
	t.present = make(map[string]storage.Object, len(objects))
	for _, object := range objects {
		t.present[object.Key] = object
	}
	if t.origins == nil {
		t.origins = map[string]storage.Object{}
	}
	return nil
}

// Measure lists the target, and counts the objects that it lacks. It writes nothing.
func (t *Transfer) Measure(ctx context.Context, p *Plan) (lacking lakefmt.Transferred, _ error) {
	if err := t.list(ctx); err != nil {
		return lacking, err
	}
	for _, it := range p.items {
		size := max(it.from.Size, int64(len(it.body)))
		lacking.Objects, lacking.Bytes = lacking.Objects+1, lacking.Bytes+size
		if _, present := t.present[it.key]; !present {
			lacking.Copied, lacking.CopiedBytes = lacking.Copied+1, lacking.CopiedBytes+size
		}
	}
	t.figures.Objects, t.figures.Bytes = lacking.Objects, lacking.Bytes
	return lacking, nil
}

// Fetch gives the target a plan's objects, and changes nothing that its readers see.
// Unless whole is set, it leaves out those that have to be staged, which serve only this very plan.
func (t *Transfer) Fetch(ctx context.Context, p *Plan, whole bool) error {
	if _, err := t.Measure(ctx, p); err != nil {
		return err
	}
	keys := p.keys()
	return stream.Parallel(ctx, len(keys), objectsAtOnce, func(ctx context.Context, i int) error {
		it := p.items[keys[i]]
		if it.visible && !whole {
			return nil
		}
		return t.fetch(ctx, it, journal.StagedKey(p.State.Version, it.key), whole)
	})
}

// fetch stages an object that is visible, and one that must replace another, which the target's present state may need.
func (t *Transfer) fetch(ctx context.Context, it *item, stagedKey string, mayStage bool) error {
	inPlace, exists := t.known(it, it.key)
	if staged, _ := t.known(it, stagedKey); inPlace || staged {
		return nil
	}
	body := stream.NewBuffer(ctx)
	defer body.Close()
	sum, err := t.read(ctx, it, body)
	if err == nil && exists {
		inPlace, err = blob.Matches(ctx, t.Target, it.key, body.Size(), sum)
	}
	switch {
	case err != nil:
		return err
	case inPlace:
		t.note(it, it.key, body.Size(), false)
		return nil
	case !exists && !it.visible:
		return t.write(ctx, it, it.key, body, sum)
	case !mayStage:
		return nil
	}
	if _, leftOver := t.known(it, stagedKey); leftOver {
		if err := t.Target.Delete(ctx, stagedKey); err != nil {
			return err
		}
	}
	return t.write(ctx, it, stagedKey, body, sum)
}

// known reports whether the target has an object that is known to equal an item, and whether it has one at all.
func (t *Transfer) known(it *item, key string) (equal, exists bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	object, exists := t.present[key]
	if !exists || it.from.Key == "" {
		return false, exists
	}
	if t.recorded[stamp(it.from, object)] || t.Frozen && object.Size == it.from.Size {
		t.origins[key] = it.from
	}
	origin := t.origins[key]
	return origin.Key == it.from.Key && origin.Size == it.from.Size && origin.Modified.Equal(it.from.Modified), true
}

func (t *Transfer) read(ctx context.Context, it *item, into *stream.Buffer) (uint32, error) {
	if it.from.Key == "" {
		into.Adopt(it.body)
		return frame.Checksum(0, it.body), into.Finish(nil)
	}
	sum, err := blob.Download(ctx, t.Source, it.from, into)
	if errors.Is(err, storage.ErrNotFound) {
		return 0, fmt.Errorf("%w: %s", ErrOvertaken, it.from.Key)
	}
	return sum, err
}

func (t *Transfer) write(ctx context.Context, it *item, key string, body *stream.Buffer, sum uint32) error {
	if err := t.Target.PutFrom(ctx, key, body); err != nil {
		return err
	}
	if t.ReadBack {
		if same, err := blob.Matches(ctx, t.Target, key, body.Size(), sum); !same {
			return cmp.Or(err, lakefmt.Errorf(lakefmt.ErrRetry, "%s reads back other than it was written: check the store, and try again", key))
		}
	}
	t.note(it, key, body.Size(), true)
	return nil
}

func (t *Transfer) note(it *item, key string, size int64, written bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.origins[key] = it.from
	if !written {
		return
	}
	t.present[key] = storage.Object{Key: key, Size: size}
	t.figures.Copied, t.figures.CopiedBytes = t.figures.Copied+1, t.figures.CopiedBytes+size
	if t.Progress != nil {
		t.Progress(t.figures)
	}
}

// Commit makes a plan that was fetched whole the target's state. [Folder.Settle] must follow.
func (t *Transfer) Commit(ctx context.Context, p *Plan) error {
	return t.Target.Put(ctx, journal.CheckpointKey(p.State.Version), p.checkpoint)
}
