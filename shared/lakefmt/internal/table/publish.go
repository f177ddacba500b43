package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/blob"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/journal"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/state"
	"github.com/cdclake/cdclake/shared/lakefmt/internal/stream"
	"github.com/cdclake/cdclake/shared/lakefmt/storage"
)

// An entry's author is probably publishing it, so others give it a moment before they do the same work.
const (
	basePatience = 200 * time.Millisecond
	maxPatience  = 2 * time.Second
)

// errPublished ends the publishing of an entry that somebody else has finished.
var errPublished = errors.New("the entry is published already")

// Publish makes the caller's own entry, and all before it, visible. content spares it reading that back.
// Data files go first and at once, even while earlier entries are pending: no reader counts them before the marker.
func (t *Table) Publish(ctx context.Context, version lakefmt.Version, content *Content) error {
	steps := t.pending(version)
	if len(steps) == 0 {
		return nil
	}
	return t.publish(ctx, steps[len(steps)-1], content)
}

// Await returns once all entries through a version are published, by their authors or else by the caller.
func (t *Table) Await(ctx context.Context, through lakefmt.Version) error {
	return t.await(ctx, through, basePatience)
}

func (t *Table) pending(through lakefmt.Version) []journal.Step {
	published, steps := t.Journal.Pending()
	return steps[:min(len(steps), int(max(through, published.Version)-published.Version))]
}

func (t *Table) publish(ctx context.Context, step journal.Step, content *Content) error {
	version, start := step.Entry.Version, time.Now()
	defer t.announce(version)()
	marker, err := t.prepare(ctx, step, content)
	if err == nil {
		err = t.await(ctx, version-1, min(basePatience+2*time.Since(start), maxPatience))
	}
	if err == nil && step.Marker() != "" {
		_, err = t.create(ctx, step, step.Marker(), marker)
	}
	if _, missing := blob.Missing(err); missing {
		// Whoever finishes first deletes the staged rows.
		if _, probeErr := t.probe(ctx, version); probeErr != nil || len(t.pending(version)) == 0 {
			return probeErr
		}
	}
	if err != nil && !errors.Is(err, errPublished) {
		return fmt.Errorf("publish commit %s, which is stored and will be published by the next writer: %w", step.Entry.Instant, err)
	}
	t.Journal.MarkPublished(version)
	if _, uploaded := blob.ParseUpload(staged(step.Entry).Object); uploaded {
		_ = t.Blobs.Delete(ctx, staged(step.Entry).Object) // The cleaner sweeps it if this fails.
	}
	return nil
}

func staged(e *state.Entry) blob.Ref {
	switch {
	case e.Write != nil:
		return e.Write.Staged
	case e.Cluster != nil:
		return e.Cluster.Staged
	}
	return blob.Ref{}
}

// announce tells this process that an entry is being published, until the returned function is called.
func (t *Table) announce(version lakefmt.Version) (finish func()) {
	done := make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	t.publishing[version] = done
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if close(done); t.publishing[version] == done {
			delete(t.publishing, version)
		}
	}
}

// announced returns the channel of the last of steps that this process is publishing, or nil.
func (t *Table) announced(steps []journal.Step) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, step := range slices.Backward(steps) {
		if done := t.publishing[step.Entry.Version]; done != nil {
			return done
		}
	}
	return nil
}

func (t *Table) await(ctx context.Context, through lakefmt.Version, patience time.Duration) error {
	start := time.Now()
	for lastProgress := start; ; {
		steps := t.pending(through)
		if len(steps) == 0 {
			return nil
		}
		if done, left := t.announced(steps), t.Lease-time.Since(start); done != nil && left > 0 {
			if err := Pause(ctx, left, done); err != nil {
				return err
			}
			continue
		}
		progress, err := t.probe(ctx, through)
		switch waited := time.Since(lastProgress); {
		case err != nil:
		case progress:
			lastProgress = time.Now()
		case waited < patience:
			// Markers appear one after another, so any delay of the next in line holds up all writers.
			pause := waited / 4
			if len(steps) == 1 {
				pause = waited / 32
			}
			err = Pause(ctx, time.Millisecond+pause, nil)
		default:
			err = t.publish(ctx, steps[0], nil)
		}
		if err != nil {
			return err
		}
	}
}

// Pause waits for a duration, or until wake is closed.
func Pause(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// probe looks for the markers of pending entries, and reports whether it found one.
func (t *Table) probe(ctx context.Context, through lakefmt.Version) (progress bool, err error) {
	if len(t.pending(through)) == 0 {
		return false, nil
	}
	err = t.Journal.Leased(ctx, func(ctx context.Context) error {
		steps := t.pending(through)
		err := stream.Parallel(ctx, len(steps), blob.Requests, func(ctx context.Context, i int) error {
			marker := steps[i].Marker()
			if marker == "" {
				return nil
			}
			_, err := t.Blobs.Stat(ctx, marker)
			if err == nil {
				t.Journal.MarkPublished(steps[i].Entry.Version)
			} else if !errors.Is(err, storage.ErrNotFound) {
				return blob.ReadFailure(marker, err)
			}
			// Past the lease, a marker may be missing because it was archived.
			return ctx.Err()
		})
		progress = len(t.pending(through)) < len(steps)
		return err
	})
	return progress, err
}

// create writes one of a step's objects, and reports whether it was there already. Once the
// step is published the cleaner may remove them, so from then on none is written.
func (t *Table) create(ctx context.Context, step journal.Step, key string, body []byte) (existed bool, err error) {
	err = t.Journal.Leased(ctx, func(ctx context.Context) error {
		if len(t.pending(step.Entry.Version)) == 0 {
			return errPublished
		}
		err := t.Blobs.Create(ctx, key, body)
		if existed = errors.Is(err, storage.ErrExists); err != nil && !existed {
			return fmt.Errorf("write %s: %w", key, err)
		}
		return nil
	})
	return existed, err
}

// createSized is create for a file whose size goes on the timeline. Another release may have encoded it.
func (t *Table) createSized(ctx context.Context, step journal.Step, key string, body []byte) (int64, error) {
	existed, err := t.create(ctx, step, key, body)
	if !existed {
		return int64(len(body)), err
	}
	object, err := t.Blobs.Stat(ctx, key)
	return object.Size, blob.ReadFailure(key, err)
}
