package stream

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt/account"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// maxAhead is the most loads that Ahead has under way.
const maxAhead = 16

// Ahead loads items in order, and starts on later ones while the consumer is busy. It begins with one at a time, so a consumer that wants little pays for little.
// An item's weight is the bytes that it takes of the context's share. Ahead waits for one item's, and reads further only while the account can spare that, up to a window.
// It keeps inputs past the next one, so unlike in the rest of this package their sequence must not reuse them.
func Ahead[T, U any](
	ctx context.Context, items iter.Seq2[T, error], weight func(T) int64, load func(context.Context, T) (U, error),
) iter.Seq2[U, error] {
	return ahead(ctx, items, 1, maxAhead, weight, load)
}

// Abreast is Ahead for loads that keep a core busy, and a consumer that wants them all.
func Abreast[T, U any](ctx context.Context, items []T, weight func(T) int64, load func(context.Context, T) (U, error)) iter.Seq2[U, error] {
	width := min(runtime.GOMAXPROCS(0)+1, len(items))
	return ahead(ctx, Values(items), width, width, weight, load)
}

func ahead[T, U any](
	ctx context.Context, items iter.Seq2[T, error], firstWidth, maxWidth int, weight func(T) int64, load func(context.Context, T) (U, error),
) iter.Seq2[U, error] {
	type job struct {
		done   chan struct{}
		weight int64
		result U
		err    error
	}
	return Of(func(emit func(U) error) error {
		share, held := account.From(ctx), int64(0)
		defer func() { share.Drop(held) }()
		var running sync.WaitGroup
		defer running.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var queue []*job
		width := firstWidth
		deliver := func() error {
			j := queue[0]
			queue[0], queue = nil, queue[1:]
			<-j.done
			if j.err != nil {
				return j.err
			}
			held, width = held-j.weight, min(2*width, maxWidth)
			paging.Touch(int(j.weight))
			defer share.Drop(j.weight)
			return emit(j.result)
		}
		err := Each(items, func(item T) error {
			j := &job{done: make(chan struct{}), weight: weight(item)}
			for len(queue) > 0 && (held+j.weight > share.Window() || !share.TryHold(j.weight)) {
				if err := deliver(); err != nil {
					return err
				}
			}
			if len(queue) == 0 {
				if err := share.Hold(ctx, j.weight); err != nil {
					return err
				}
			}
			queue, held = append(queue, j), held+j.weight
			run := func() {
				defer close(j.done)
				j.result, j.err = load(ctx, item)
			}
			if width == 1 {
				run()
			} else {
				running.Go(run)
			}
			// With a full window, the next input would only lie in memory and wait.
			for len(queue) >= width || held > share.Window() {
				if err := deliver(); err != nil {
					return err
				}
			}
			return nil
		})
		for err == nil && len(queue) > 0 {
			err = deliver()
		}
		return err
	})
}

// Values is a sequence of a slice's items that never fails.
func Values[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}
